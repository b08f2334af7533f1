"""Finds and reads the file, and checks nothing. It is quick to import."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from antiphon.errors import ConfigError

DEFAULT_PATH = Path("antiphon.toml")
MAX_BYTES = 2**20


def find_file(path: str | Path | None) -> Path | None:
    """A broken link counts as a file, or calls would quietly go to the default provider and store."""
    if path is not None:
        return Path(os.path.expanduser(path))  # noqa: PTH111 (`Path`'s own raises for an unknown user)
    return DEFAULT_PATH if os.path.lexists(DEFAULT_PATH) else None


def read_tables(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path} is over 1 MB, which is too large for a configuration. Check the path.")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"Cannot read the configuration {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before what is found wrong in it."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
