"""`antiphon dial`: place an outbound call."""

import argparse

from antiphon.app.cli.options import add_config_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("to", metavar="NUMBER", help="a number with its country code, or a sip: address")
    parser.add_argument("--from", dest="from_number", metavar="NUMBER", help="the number to call from")
    parser.add_argument("--carrier", choices=("twilio", "telnyx"), help="needed only if both are configured")
    parser.add_argument("--profile", metavar="NAME", help="the agent's profile for this call")
    parser.add_argument(
        "--metadata", type=_pair, action="append", default=[], metavar="NAME=VALUE", help="for the agent's on_call"
    )
    add_config_argument(parser)


async def run(args: argparse.Namespace) -> None:
    from antiphon.app.config import load_config
    from antiphon.app.dialling import dial

    config = load_config(args.config, without=("server", "store"))
    options = {"from_number": args.from_number, "carrier": args.carrier, "profile": args.profile}
    print(await dial(args.to, config, metadata=dict(args.metadata), **options))


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("must be NAME=VALUE")
    return name, value
