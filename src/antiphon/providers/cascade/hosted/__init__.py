"""Cascade parts that run on a server."""
