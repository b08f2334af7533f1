"""A live conversation, as applications and transports see it."""

from antiphon.runtime.session.session import Session
from antiphon.runtime.session.state import MAX_TEXT_CHARS

__all__ = ["MAX_TEXT_CHARS", "Session"]
