"""`antiphon sessions`: read, export and erase stored calls."""

import argparse
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from antiphon.app.cli.listing import MAX_LISTED, count, moment
from antiphon.app.cli.options import add_config_argument
from antiphon.errors import AntiphonError

if TYPE_CHECKING:
    from antiphon.store import SqlStore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="List sessions, newest first")
    listing.add_argument("--principal", metavar="NAME", help="only this caller's")
    listing.add_argument("--search", metavar="TEXT", help="only those in which this was said")
    listing.add_argument("--limit", type=count, default=50, metavar="N", help="at most this many (default: 50)")
    show = actions.add_parser("show", help="Show transcripts")
    export = actions.add_parser("export", help="Write transcripts or a recording for another program")
    export.add_argument("--format", type=str.lower, choices=("jsonl", "text", "vtt", "wav"), default="jsonl")
    export.add_argument("--output", type=Path, metavar="FILE", help="a new file (default: standard output)")
    erase = actions.add_parser("erase", help="Remove sessions for good")
    for action in (show, export, erase):
        chosen = action.add_mutually_exclusive_group(required=True)
        chosen.add_argument("id", nargs="?", metavar="SESSION")
        chosen.add_argument("--principal", metavar="NAME", help="all of this caller's")
    for action in (listing, show, erase):
        action.add_argument("--json", action="store_true", help="print one JSON object a line")
    for action in (listing, show, export, erase):
        add_config_argument(action)


async def run(args: argparse.Namespace) -> None:
    from antiphon.app.config import load_config
    from antiphon.store import open_store

    async with open_store(load_config(args.config).store.url) as store:
        if args.action == "list":
            await _list(store, args)
        elif args.action == "erase":
            await _erase(store, args)
        elif args.action == "show":
            _write(await _export(store, args, "jsonl" if args.json else "text"), None)
        else:
            _write(await _export(store, args, args.format), args.output)


async def _list(store: "SqlStore", args: argparse.Namespace) -> None:
    from antiphon.store.archive import find_sessions
    from antiphon.store.export import printable

    found = await find_sessions(store, principal=args.principal, containing=args.search, limit=args.limit)
    if not args.json:
        print(f"{'ID':<39}{'STARTED':<22}{'CHANNEL':<11}{'ENDED':<16}PRINCIPAL" if found else "No sessions.")
    for each in found:
        row = f"{each.id:<39}{moment(each.started_at):<22}{each.channel:<11}{each.end_reason or '':<16}{each.principal}"
        print(orjson.dumps(each).decode() if args.json else printable(row))


async def _erase(store: "SqlStore", args: argparse.Namespace) -> None:
    from antiphon.store.erasure import erase_principal, erase_session

    erased = await (erase_principal(store, args.principal) if args.id is None else erase_session(store, args.id))
    if args.json:
        print(orjson.dumps(asdict(erased)).decode())
        return
    print(f"Sessions erased: {erased.sessions}.")
    if erased.unsettled_operations:
        print(f"Operations kept until they are settled: {erased.unsettled_operations}. See `antiphon operations list`.")


async def _export(store: "SqlStore", args: argparse.Namespace, form: str) -> bytes:
    from antiphon.store.archive import find_sessions, get_session
    from antiphon.store.export import export

    if args.id is not None:
        return await export(store, await get_session(store, args.id), form)
    if form in ("vtt", "wav"):
        raise AntiphonError(f"A {form} file holds one session. Name it, or choose jsonl or text.")
    found = await find_sessions(store, principal=args.principal, limit=MAX_LISTED)
    if not found:
        raise AntiphonError(f"There are no sessions of {args.principal!r}. `antiphon sessions list` shows the callers.")
    return b"".join([await export(store, session, form) for session in reversed(found)])


def _write(data: bytes, path: Path | None) -> None:
    if path is None:
        sys.stdout.buffer.write(data)
        return
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:  # noqa: PTH123
            file.write(data)
    except OSError as error:
        raise AntiphonError(f"{path} cannot be written ({error.strerror}). Choose another --output.") from None
