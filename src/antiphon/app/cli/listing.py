"""What the commands that list stored things share."""

import argparse
from datetime import UTC, datetime
from pathlib import Path

from antiphon.errors import AntiphonError
from antiphon.private_files import create_private

MAX_LISTED = 100_000


def count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_LISTED:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MAX_LISTED}")
    return int(text)


def write_new(data: bytes, path: Path, option: str) -> None:
    """It holds what callers said, so only its owner may read it."""
    try:
        with create_private(path) as file:
            file.write(data)
    except OSError as error:
        raise AntiphonError(f"{path} cannot be written ({error.strerror}). Choose another {option}.") from None


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
