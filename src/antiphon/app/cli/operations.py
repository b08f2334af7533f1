"""`antiphon operations`: look into the ledger, and decide what only a person can."""

import argparse
import getpass
from collections.abc import Sequence
from dataclasses import asdict
from typing import get_args

import orjson

from antiphon.app.cli.listing import add_limit_argument, configured_store, moment
from antiphon.app.cli.options import add_config_argument
from antiphon.errors import AntiphonError
from antiphon.ports.ledger import UNSETTLED, Ledger, Operation, State
from antiphon.words.printable import printable

DEFAULT_ACTION = "list"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    listing = actions.add_parser("list", help="List operations, newest first")
    states = listing.add_mutually_exclusive_group()
    states.add_argument("--state", type=str.lower, choices=get_args(State), help="only those in this state")
    states.add_argument("--unsettled", action="store_true", help="only those with no outcome yet")
    listing.add_argument("--session", metavar="ID", help="only this session's")
    listing.add_argument("--principal", metavar="NAME", help="only this caller's")
    add_limit_argument(listing)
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

    async with configured_store(args, writes=args.action not in ("list", "show")) as store:
        if args.action == "list":
            states = UNSETTLED if args.unsettled else args.state and [args.state]
            found = await store.ledger.find(
                session_id=args.session, principal=args.principal, states=states, limit=args.limit
            )
        else:
            found = [await _act(store.ledger, args)]
    if args.json:
        lines = [orjson.dumps(_fields(each) | {"arguments": orjson.loads(each.arguments)}).decode() for each in found]
    elif not found:
        lines = [f"No operations found in {store.database.name}."]
    else:
        lines = [printable(line) for line in (_table(found) if args.action == "list" else _details(found[0]))]
    for line in lines:
        print(line)


async def _act(ledger: Ledger, args: argparse.Namespace) -> Operation:
    from antiphon.runtime.actions.people import decide_operation, get_operation, resolve_operation

    if args.action == "show":
        return await get_operation(ledger, args.id)
    if args.action == "resolve":
        return await resolve_operation(ledger, args.id, done=args.outcome == "done", by=_person(args), note=args.note)
    return await decide_operation(ledger, args.id, approved=args.action == "approve", by=_person(args))


def _person(args: argparse.Namespace) -> str:
    try:
        return args.by or getpass.getuser()
    except (KeyError, OSError):  # as in a container that runs under a bare number
        raise AntiphonError("This account has no name to record. Add --by NAME.") from None


def _fields(operation: Operation) -> dict[str, object]:
    return {
        name: moment(value) if name.endswith("_at") and value else value for name, value in asdict(operation).items()
    }


def _table(operations: Sequence[Operation]) -> list[str]:
    rows = [("ID", "CREATED", "STATE", "TOOL")]
    rows += [(each.id, moment(each.created_at), each.state, f"{each.tool} {each.arguments}") for each in operations]
    return [f"{operation_id:<42}{created:<22}{state:<10}{tool}" for operation_id, created, state, tool in rows]


def _details(operation: Operation) -> list[str]:
    fields = _fields(operation) | {"withheld": ", ".join(operation.withheld) or None}
    lines = [f"{name.replace('_', ' '):<13}{value}" for name, value in fields.items() if value is not None]
    if operation.state == "unknown":
        lines += ["", f"Look it up in the backend, then run: antiphon operations resolve {operation.id} done|failed"]
    return lines
