"""What the commands that list stored things share."""

import argparse
from datetime import UTC, datetime

MAX_LISTED = 100_000


def count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_LISTED:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {MAX_LISTED}")
    return int(text)


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
