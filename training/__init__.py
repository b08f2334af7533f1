"""Trains the end-of-turn model. See docs/end-of-turn.md."""
