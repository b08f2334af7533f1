"""`antiphon talk`: a conversation through the microphone and speaker, or with a recording."""

import argparse
import asyncio
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from antiphon.app.cli.options import add_agent_arguments, port_number
from antiphon.errors import AntiphonError

if TYPE_CHECKING:
    from antiphon.app.config import Config
    from antiphon.app.talk.views import View


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_agent_arguments(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--input", type=Path, metavar="IN", help="play this recording as the microphone, in real time")
    source.add_argument("--say", metavar="TEXT", help="synthesise this line and play it as the microphone")
    source.add_argument("--standby", action="store_true", help="wait to be woken, instead of listening at once")
    parser.add_argument("--output", type=Path, metavar="OUT.wav", help="with --input or --say: save what was heard")
    parser.add_argument("--port", type=port_number, metavar="N", help="for /api/chat (default: 8000, or a free one)")
    parser.add_argument("--json", action="store_true", help="print the events, one a line, and nothing else")


async def run(args: argparse.Namespace) -> None:
    from antiphon.app.config import load_config
    from antiphon.app.talk.views import JsonLines, plain_lines

    config = load_config(args.config, without=["telephony"])
    lines = JsonLines(sys.stdout) if args.json else plain_lines(sys.stdout)
    # What a tool prints must not land among the events.
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        if args.input is not None or args.say is not None:
            from antiphon.app.talk.recording import talk_to_recording

            await talk_to_recording(args.agent, config, lines, source=args.input or args.say, output=args.output)
        elif args.output:
            raise AntiphonError("--output saves the answer to a recording. Add --input FILE or --say TEXT.")
        else:
            await _run_daemon(args, config, lines)


async def _run_daemon(args: argparse.Namespace, config: "Config", lines: "View") -> None:
    from antiphon.app.talk.hands_free import talk_hands_free
    from antiphon.app.talk.terminal import is_live

    device = config.device.model_copy(update={"standby": args.standby or config.device.standby})
    server = config.server if args.port is None else config.server.model_copy(update={"port": args.port})
    config = config.model_copy(update={"device": device, "server": server})
    with suppress(asyncio.CancelledError):  # being stopped is how it is meant to end
        await talk_hands_free(args.agent, config, None if is_live(sys.stdout) and not args.json else lines)
