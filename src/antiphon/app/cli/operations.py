"""`antiphon operations`: look into the ledger, and decide what only a person can."""

import argparse
import getpass
from collections.abc import Sequence
from dataclasses import asdict
from typing import get_args

import orjson

from antiphon.app.cli.listing import count, moment
from antiphon.app.cli.options import add_config_argument
from antiphon.ports.ledger import UNSETTLED, Operation, State


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="List operations, newest first")
    states = listing.add_mutually_exclusive_group()
    states.add_argument("--state", type=str.lower, choices=get_args(State), help="only those in this state")
    states.add_argument("--unsettled", action="store_true", help="only those with no outcome yet")
    listing.add_argument("--session", metavar="ID", help="only this session's")
    listing.add_argument("--principal", metavar="NAME", help="only this caller's")
    listing.add_argument("--limit", type=count, default=50, metavar="N", help="at most this many (default: 50)")
    show = actions.add_parser("show", help="Show one operation, from its read-back to its result")
    resolve = actions.add_parser("resolve", help="Record what became of an operation of unknown outcome")
    approve = actions.add_parser("approve", help="Let a waiting operation run")
    deny = actions.add_parser("deny", help="Refuse a waiting operation")
    for action in (show, resolve, approve, deny):
        action.add_argument("id", metavar="ID")
    resolve.add_argument("outcome", type=str.lower, choices=("done", "failed"), help="what the backend's records show")
    resolve.add_argument("--note", default="", help="added to the result, which the model may be shown")
    for action in (resolve, approve, deny):
        action.add_argument("--by", metavar="NAME", help="who decided (default: your user name)")
    for action in (listing, show, resolve, approve, deny):
        action.add_argument("--json", action="store_true", help="print one JSON object a line")
        add_config_argument(action)


async def run(args: argparse.Namespace) -> None:
    from antiphon.app.config import load_config
    from antiphon.runtime.actions import decide_operation, get_operation, resolve_operation
    from antiphon.store import open_store
    from antiphon.store.export import printable

    async with open_store(load_config(args.config).store.url) as store:
        ledger = store.ledger
        if args.action == "list":
            states = UNSETTLED if args.unsettled else args.state and [args.state]
            found = await ledger.find(
                session_id=args.session, principal=args.principal, states=states, limit=args.limit
            )
        elif args.action == "show":
            found = [await get_operation(ledger, args.id)]
        elif args.action == "resolve":
            done = args.outcome == "done"
            found = [await resolve_operation(ledger, args.id, done=done, by=_person(args), note=args.note)]
        else:
            found = [await decide_operation(ledger, args.id, approved=args.action == "approve", by=_person(args))]
    if args.json:
        lines = [orjson.dumps(_fields(each) | {"arguments": orjson.loads(each.arguments)}).decode() for each in found]
    else:
        lines = [printable(line) for line in (_table(found) if args.action == "list" else _details(found[0]))]
    for line in lines:
        print(line)


def _person(args: argparse.Namespace) -> str:
    return args.by or getpass.getuser()


def _fields(operation: Operation) -> dict[str, object]:
    return {
        name: moment(value) if name.endswith("_at") and value else value for name, value in asdict(operation).items()
    }


def _table(operations: Sequence[Operation]) -> list[str]:
    if not operations:
        return ["No operations."]
    rows = [("ID", "CREATED", "STATE", "TOOL")]
    rows += [(each.id, moment(each.created_at), each.state, f"{each.tool} {each.arguments}") for each in operations]
    return [f"{operation_id:<42}{created:<22}{state:<10}{tool}" for operation_id, created, state, tool in rows]


def _details(operation: Operation) -> list[str]:
    fields = _fields(operation) | {"withheld": ", ".join(operation.withheld) or None}
    lines = [f"{name.replace('_', ' '):<13}{value}" for name, value in fields.items() if value is not None]
    if operation.state == "unknown":
        lines += ["", f"Look it up in the backend, then run: antiphon operations resolve {operation.id} done|failed"]
    return lines
