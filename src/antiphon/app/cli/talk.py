"""`antiphon talk`: a conversation through the microphone and speaker, or with a recording."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from antiphon.app.cli.options import add_agent_arguments
from antiphon.errors import AntiphonError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_agent_arguments(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--input", type=Path, metavar="IN", help="play this recording as the microphone, in real time")
    source.add_argument("--say", metavar="TEXT", help="synthesise this line and play it as the microphone")
    source.add_argument("--standby", action="store_true", help="wait to be woken, instead of listening at once")
    parser.add_argument("--output", type=Path, metavar="OUT.wav", help="with --input or --say: save what was heard")
    parser.add_argument("--json", action="store_true", help="print the events, one a line, and nothing else")


async def run(args: argparse.Namespace) -> None:
    from antiphon.app.config import load_config
    from antiphon.app.talk.views import JsonLines, PlainLines

    config = load_config(args.config, without=["telephony"])
    recorded = args.input is not None or args.say is not None
    if args.output and not recorded:
        raise AntiphonError("--output saves the answer to a recording. Add --input FILE or --say TEXT.")
    view = JsonLines(sys.stdout) if args.json else PlainLines(sys.stdout)
    # What a tool prints must not land among the events.
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        from antiphon.app.talk.recording import talk_to_recording

        await talk_to_recording(args.agent, config, view, source=args.input or args.say, output=args.output)
