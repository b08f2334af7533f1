"""Keeps secrets out of what a tool's use leaves behind: the model's context, the ledger and the log."""

import logging
import re
import traceback
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

import orjson
from pydantic_core import to_json, to_jsonable_python

from antiphon.errors import ToolError
from antiphon.words.redaction import redact

logger = logging.getLogger(__name__)

MASK = "[secret]"
# About 2,000 tokens. More is no use aloud, and would crowd the conversation out of a small model's context.
MAX_OUTPUT_CHARS = 8_000
_LOGGED_CHARS = 2_000  # of an exception's message
# Shorter secrets are masked only as whole words, so that a PIN of 1234 leaves receipt 912345 alone.
_DISTINCTIVE_CHARS = 8
_PART_CHARS = 3  # a card's security code is masked, but not its month, which could as well be an amount


def secret_handle(name: str) -> str:
    """What the model is given in place of a secret, and may pass to a tool's sensitive argument."""
    return f"[secret:{name}]"


def stands_for_a_secret(value: object) -> bool:
    """A handle, or the mask."""
    return isinstance(value, str) and re.fullmatch(r"\[secret(:.*)?\]", value) is not None


class Scrubber:
    def __init__(self, secrets: Iterable[Any], spoken: Collection[str] = ()) -> None:
        self._spoken = spoken
        values = [part for secret in to_jsonable_python(list(secrets), fallback=str) for part in _parts(secret)]
        forms = {
            form
            for value in values
            for form in (value, quote(value, safe=""), quote_plus(value), orjson.dumps(value).decode()[1:-1])
            if form
        }
        self._patterns = [_pattern(form) for form in sorted(forms, key=len, reverse=True)]

    def scrub(self, text: str) -> str:
        return re.sub("|".join(self._patterns), MASK, text) if self._patterns else text

    def reason(self, error: ToolError) -> str:
        return self.scrub(str(error))[:MAX_OUTPUT_CHARS]

    def for_storage(self, text: str) -> str:
        return redact(self.scrub(text), self._spoken)

    def render(self, result: Any) -> str | None:
        """A tool's result as the model sees it, or None if it is too large."""
        text = result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
        return self.scrub(text.encode(errors="replace").decode()) if len(text) <= MAX_OUTPUT_CHARS else None

    def log_failure(self, what: str, error: BaseException) -> None:
        # An exception may quote a whole response, and redacting megabytes would hold up every call.
        parts = (_shorten(self.scrub(part)) for part in traceback.format_exception(error))
        logger.warning("%s failed:\n%s", what, redact("".join(parts), self._spoken).rstrip())


def _shorten(text: str) -> str:
    """A number is not cut in two, since half of a card's would no longer be recognised."""
    return text if len(text) <= _LOGGED_CHARS else text[:_LOGGED_CHARS].rstrip("0123456789 -") + "…\n"


def _parts(value: Any) -> Iterator[str]:
    """A sensitive argument may be a list or a model, whose parts a result quotes one by one."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from (text for text in _parts(part) if len(text) >= _PART_CHARS)
    elif value is not None:
        yield str(value)


def _pattern(secret: str) -> str:
    if len(secret) < _DISTINCTIVE_CHARS:
        return rf"(?<![0-9A-Za-z]){re.escape(secret)}(?![0-9A-Za-z])"
    return "[ -]?".join(secret) if secret.isdecimal() else re.escape(secret)
