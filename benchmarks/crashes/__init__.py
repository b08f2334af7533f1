"""Payments under `kill -9`."""
