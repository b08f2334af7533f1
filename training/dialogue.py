"""Reads the dialogue corpora, and splits them."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any


def read_rows(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_held_out(row: dict[str, Any]) -> bool:
    """A tenth of the groups. A series of AMI meetings has the same speakers, so it is one group."""
    group = row["group"][:6] if row["source"] == "ami" else row["group"]
    return zlib.crc32(group.encode()) % 10 == 0
