"""A task sees its arguments and its steps' results as they are stored, so that a replay sees the same."""

from collections.abc import Collection
from typing import Any

import orjson

from antiphon.errors import ToolError
from antiphon.store.redacting import redact_json
from antiphon.words.redaction import MASK


def storable(text: str, spoken: Collection[str] = ()) -> str:
    """Redact JSON. Prose can lose a secret, but a task must not compute with a mask in place of a whole value."""
    redacted = redact_json(text, spoken)
    if name := _masked(orjson.loads(text), orjson.loads(redacted), "result"):
        raise ToolError(f"The {name} looks like a secret, which a background task cannot keep.")
    return redacted


def _masked(given: Any, stored: Any, name: str) -> str | None:
    match stored:
        case dict():
            parts = [(given[key], stored[key], key) for key in stored if key in given]
        case list():
            parts = [(before, after, name) for before, after in zip(given, stored, strict=True)]
        case _:
            return name if stored == MASK != given else None
    return next(filter(None, (_masked(*part) for part in parts)), None)
