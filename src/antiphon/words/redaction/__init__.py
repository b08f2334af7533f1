"""Finds secrets in what was said, and masks them."""

from antiphon.words.redaction.masking import MASK, find_secrets, redact, redact_turns, turns_of

__all__ = ["MASK", "find_secrets", "redact", "redact_turns", "turns_of"]
