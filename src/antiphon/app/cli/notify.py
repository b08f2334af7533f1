"""`antiphon notify`: leave something for the agent to say at the next lull."""

import argparse

from antiphon.app.cli.options import add_config_argument
from antiphon.app.talk import OWNER
from antiphon.errors import AntiphonError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("text", nargs="?", metavar="TEXT", help="what to say")
    action.add_argument("--resolve", metavar="KEY", help="withdraw one, because its condition is over")
    action.add_argument("--list", action="store_true", help="print those not yet heard, one JSON object a line")
    parser.add_argument("--principal", default=OWNER, metavar="NAME", help=f"whom it is for (default: {OWNER})")
    parser.add_argument("--severity", type=str.lower, choices=("info", "warning", "critical"), default="info")
    parser.add_argument("--key", help="names a condition, so that posting it again only renews it")
    parser.add_argument("--expires-in", type=float, metavar="SECONDS", help="drop it if unheard (default: a day)")
    parser.add_argument("--keep", action="store_true", help="put it in the conversation's history once it is said")
    add_config_argument(parser)


async def run(args: argparse.Namespace) -> None:
    import orjson

    from antiphon.app.background.notifying import notify, open_queue

    if args.text is not None:
        options = {"principal": args.principal, "severity": args.severity, "key": args.key, "private": not args.keep}
        if args.expires_in is not None:
            options["expires_in"] = args.expires_in
        print(await notify(args.text, args.config, **options))
        return
    async with open_queue(args.config) as queue:
        if args.list:
            for each in await queue.pending(args.principal):
                print(orjson.dumps(each.public()).decode())
        elif not await queue.resolve(args.principal, args.resolve):
            raise AntiphonError(f"{args.principal} has no notification with that key. See `antiphon notify --list`.")
