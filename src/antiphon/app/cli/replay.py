"""`antiphon replay`: run a stored call through the core again, and save it as a scenario."""

import argparse
import asyncio
import sys
from pathlib import Path

import orjson

from antiphon.app.cli.listing import write_new
from antiphon.app.cli.options import add_config_argument
from antiphon.errors import AntiphonError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="SESSION", help="see `antiphon sessions list`")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write it as a new scenario for `antiphon eval`")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    add_config_argument(parser)


async def run(args: argparse.Namespace) -> int:
    from antiphon.app.config import load_config
    from antiphon.app.insight.replaying import replay
    from antiphon.store import archive, open_store

    async with open_store(load_config(args.config).store.url) as store:
        session = await archive.get_session(store, args.id)
        journal, events = await store.read_journal(session.id), await store.read_events(session.id)
        entries = await archive.read_transcript(store, session)
    if not journal:
        raise AntiphonError(f"{session.id} has no journal yet. If the call has only just begun, try again.")
    result = replay(journal)
    print(orjson.dumps(result.fields()).decode() if args.json else result.explain())
    if args.save:
        from antiphon.app.insight.capture import StoredCall, capture

        saved = await asyncio.to_thread(capture, StoredCall(session.id, entries, events, journal))
        write_new(saved.text.encode(), args.save, "--save")
        note = f"Saved {args.save}, which reproduces {saved.reproduced} of {saved.reproduced + saved.missed} lines"
        print(f"{note} and tool results. Run it with `antiphon eval`.", file=sys.stderr if args.json else sys.stdout)
    return 1 if result.difference else 0
