"""Inference on this machine."""
