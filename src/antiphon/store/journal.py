"""The stored form of the control journal: zlib over a JSON list of [at_ms, class name, fields]."""

import functools
import zlib
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

import orjson
from pydantic import TypeAdapter

from antiphon.core import commands, inputs, policy
from antiphon.errors import StoreError

_CLASSES = {
    name: each
    for module in (inputs, commands, policy)
    for name, each in vars(module).items()
    if isinstance(each, type) and is_dataclass(each)
}


def encode(records: Sequence[tuple[int, object]]) -> bytes:
    return zlib.compress(orjson.dumps([(at_ms, type(record).__name__, record) for at_ms, record in records]), 1)


def decode(batch: bytes) -> list[tuple[int, object]]:
    try:
        return [
            (at, _adapter(name).validate_python(values)) for at, name, values in orjson.loads(zlib.decompress(batch))
        ]
    except (KeyError, ValueError, zlib.error) as error:
        raise StoreError(
            "This journal is damaged, or from another release. Read it with the one that wrote it."
        ) from error


@functools.cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_CLASSES[name])
