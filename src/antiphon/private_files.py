"""Files that hold what callers said, or keys, and so are readable by their owner alone."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def create_private(path: Path) -> BinaryIO:
    """A new file to write. Raises `FileExistsError` if the name is taken."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def ensure_private(path: Path) -> None:
    """For SQLite to fill. One that exists is not opened, as closing it would drop this process's locks on it."""
    with suppress(FileExistsError):
        create_private(path.resolve()).close()
