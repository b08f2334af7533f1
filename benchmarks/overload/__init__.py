"""Twice as many phone calls as a worker can carry."""
