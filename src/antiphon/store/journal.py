"""The stored form of the control journal: zlib over a JSON list of [at_ms, class name, fields].

The names of the core's classes, fields and values are thus part of the stored format. A field can be added with a
default, or removed. Whoever renames or removes anything else translates the old form in `_record`.
"""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any

import orjson
from pydantic import TypeAdapter

from antiphon.core import commands, inputs, policy
from antiphon.errors import StoreError

CLASSES = {
    name: each
    for module in (inputs, commands, policy)
    for name, each in vars(module).items()
    if isinstance(each, type) and is_dataclass(each)
}


@dataclass(frozen=True, slots=True)
class Foreign:
    """A record that this release's core has no class for, as when a newer worker shares the store."""

    name: str
    fields: Any


def encode(records: Sequence[tuple[int, object]]) -> bytes:
    return zlib.compress(orjson.dumps([(at_ms, type(record).__name__, record) for at_ms, record in records]), 1)


def decode(batch: bytes) -> list[tuple[int, object]]:
    try:
        return [(at_ms, _record(name, fields)) for at_ms, name, fields in orjson.loads(zlib.decompress(batch))]
    except (TypeError, ValueError, zlib.error) as error:
        raise StoreError("This session's journal is damaged. Restore the store from a backup.") from error


def _record(name: str, fields: Any) -> object:
    try:
        return _adapter(name).validate_python(fields)
    except (KeyError, ValueError):
        return Foreign(name, fields)


@functools.cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(CLASSES[name])
