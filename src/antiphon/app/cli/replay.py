"""`antiphon replay`: run a stored call through the core again, and save it as a scenario."""

import argparse
import asyncio
import sys
from pathlib import Path

import orjson

from antiphon.app.cli.listing import configured_store, new_file
from antiphon.app.cli.options import add_config_argument
from antiphon.errors import AntiphonError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="SESSION", help="see `antiphon sessions list`")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write it as a new scenario for `antiphon eval`")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    add_config_argument(parser)


async def run(args: argparse.Namespace) -> int:
    from antiphon.app.insight.replaying import replay
    from antiphon.store import archive

    async with configured_store(args) as store:
        session = await archive.get_session(store, args.id)
        journal, events = await store.read_journal(session.id), await store.read_events(session.id)
        entries = await archive.read_transcript(store, session)
    if not journal:
        raise AntiphonError(f"{session.id} has no journal: it has expired, or the call has only just begun.")
    result = replay(journal, session.release)
    print(orjson.dumps(result.fields()).decode() if args.json else result.explain())
    if args.save:
        from antiphon.app.insight.capture import StoredCall, capture

        with new_file(args.save, "--save") as file:
            saved = await asyncio.to_thread(capture, StoredCall(session.id, entries, events, journal))
            file.write(saved.text.encode())
        note = f"Saved {args.save}, which reproduces {saved.reproduced} of {saved.reproduced + saved.missed} lines"
        print(f"{note} and tool results. Run it with `antiphon eval`.", file=sys.stderr if args.json else sys.stdout)
    return 0 if result.same else 1
