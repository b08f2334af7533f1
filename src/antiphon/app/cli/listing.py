"""What the commands that list stored things share."""

import argparse
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from antiphon.app.cli.options import whole_number
from antiphon.errors import AntiphonError
from antiphon.private_files import create_private

if TYPE_CHECKING:
    from antiphon.store import SqlStore

MAX_LISTED = 100_000


def add_limit_argument(parser: argparse.ArgumentParser) -> None:
    count = whole_number(1, MAX_LISTED)
    parser.add_argument("--limit", type=count, default=50, metavar="N", help="the newest so many (default: 50)")


def configured_store(args: argparse.Namespace, *, writes: bool = False) -> AbstractAsyncContextManager["SqlStore"]:
    from antiphon.app.config.store_url import load_store_url
    from antiphon.store import open_store

    return open_store(load_store_url(args.config), checked=writes)


@contextmanager
def new_file(path: Path, option: str) -> Iterator[BinaryIO]:
    """It holds what callers said, so only its owner may read it. If it cannot be finished, none of it is left."""
    try:
        file = create_private(path)
        try:
            with file:
                yield file
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise AntiphonError(f"{path} cannot be written ({error.strerror}). Choose another {option}.") from None


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
