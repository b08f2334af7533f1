"""`antiphon sessions`: read, export and erase stored calls."""

import argparse
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from antiphon.app.cli.listing import add_limit_argument, configured_store, moment, new_file
from antiphon.app.cli.options import add_config_argument
from antiphon.errors import AntiphonError
from antiphon.words.printable import printable

if TYPE_CHECKING:
    from antiphon.store import SqlStore

DEFAULT_ACTION = "list"
_FORMATS = {".jsonl": "jsonl", ".txt": "text", ".vtt": "vtt", ".wav": "wav"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="List sessions, newest first")
    listing.add_argument("--principal", metavar="NAME", help="only this caller's")
    listing.add_argument("--search", metavar="TEXT", help="only those in which this was said")
    add_limit_argument(listing)
    show = actions.add_parser("show", help="Show transcripts")
    export = actions.add_parser("export", help="Write transcripts or a recording for another program")
    export.add_argument(
        "--format", type=str.lower, choices=_FORMATS.values(), help="default: by the file's ending, or jsonl"
    )
    export.add_argument("--output", type=Path, metavar="FILE", help="a new file (default: standard output)")
    metrics = actions.add_parser("metrics", help="Show waits, rates and cost: of one session by turn, or of many")
    metrics.add_argument("id", nargs="?", metavar="SESSION")
    metrics.add_argument("--principal", metavar="NAME", help="only this caller's")
    add_limit_argument(metrics)
    erase = actions.add_parser("erase", help="Remove sessions for good")
    for action in (show, export, erase):
        chosen = action.add_mutually_exclusive_group(required=True)
        chosen.add_argument("id", nargs="?", metavar="SESSION")
        chosen.add_argument("--principal", metavar="NAME", help="all of this caller's")
    for action in (listing, show, metrics, erase):
        action.add_argument("--json", action="store_true", help="print one JSON object a line")
    for action in (listing, show, metrics, export, erase):
        add_config_argument(action)


async def run(args: argparse.Namespace) -> None:
    async with configured_store(args, writes=args.action == "erase") as store:
        if args.action == "list":
            await _list(store, args)
        elif args.action == "metrics":
            await _metrics(store, args)
        elif args.action == "erase":
            await _erase(store, args)
        elif args.action == "show":
            await _export(store, args, "jsonl" if args.json else "text", None)
        else:
            path = None if args.output == Path("-") else args.output
            await _export(store, args, args.format or _FORMATS.get(path.suffix.lower() if path else "", "jsonl"), path)


async def _list(store: "SqlStore", args: argparse.Namespace) -> None:
    from antiphon.store.archive import find_sessions

    found = await find_sessions(store, principal=args.principal, containing=args.search, limit=args.limit)
    if not args.json:
        print(f"{'ID':<39}{'STARTED':<22}{'CHANNEL':<11}{'ENDED':<18}PRINCIPAL" if found else _none(store))
    for each in found:
        row = f"{each.id:<39}{moment(each.started_at):<22}{each.channel:<11}{each.end_reason or '':<18}{each.principal}"
        print(orjson.dumps(each).decode() if args.json else printable(row))


async def _metrics(store: "SqlStore", args: argparse.Namespace) -> None:
    from antiphon.app.insight.stored import read_report, summarise
    from antiphon.app.insight.tables import summary_lines, turn_lines
    from antiphon.store.archive import find_sessions, get_session

    if args.id is None:
        found = await find_sessions(store, principal=args.principal, limit=args.limit)
        summary = await summarise(store, found)
        data, lines = orjson.dumps(summary), [*summary_lines(summary)] if found else [_none(store)]
    else:
        report = await read_report(store, await get_session(store, args.id, args.principal))
        data, lines = orjson.dumps(report), [*turn_lines(report.turns), "", *summary_lines(report.summary)]
    print(data.decode() if args.json else "\n".join(map(printable, lines)))


async def _erase(store: "SqlStore", args: argparse.Namespace) -> None:
    from antiphon.store.erasure import erase_principal, erase_session

    erased = await (erase_principal(store, args.principal) if args.id is None else erase_session(store, args.id))
    if args.json:
        print(orjson.dumps(erased).decode())
        return
    print(f"Sessions erased: {erased.sessions}, in {store.database.name}.")
    if erased.unsettled_operations:
        print(f"Operations kept until they are settled: {erased.unsettled_operations}. See `antiphon operations list`.")


async def _export(store: "SqlStore", args: argparse.Namespace, form: str, path: Path | None) -> None:
    from antiphon.store.archive import get_session
    from antiphon.store.export import export, export_principal

    if form == "wav" and path is None and sys.stdout.isatty():
        raise AntiphonError("A recording cannot be shown on a terminal. Add --output FILE.")
    if args.id is None:
        pieces = await export_principal(store, args.principal, form)
    else:
        pieces = await export(store, await get_session(store, args.id), form)
    with new_file(path, "--output") if path else nullcontext(sys.stdout.buffer) as file:
        async for piece in pieces:
            file.write(piece)


def _none(store: "SqlStore") -> str:
    """It names the store, since a missing --config is the usual reason."""
    return f"No sessions found in {store.database.name}."
