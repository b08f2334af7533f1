"""Judgements and renderings of text, as pure functions."""
