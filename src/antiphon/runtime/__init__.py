"""Runs the core against the ports."""
