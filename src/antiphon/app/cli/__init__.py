"""The `antiphon` command.

Each command is a module of this package with `add_arguments(parser)` and `run(args)`, which may be a coroutine
function and returns the exit status or None. Only the chosen module is imported, so that `--help` is quick.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

from antiphon.errors import AntiphonError

if TYPE_CHECKING:
    from antiphon.agent.agent import Agent

COMMANDS = {
    "serve": "Serve the web pages, Realtime clients and phone calls",
    "talk": "Talk to an agent through the microphone and speaker, or play it a recording",
    "sessions": "List, show, measure, export and erase stored calls",
    "replay": "Run a stored call through the core again, or save it as a scenario",
    "eval": "Run scenario files against an agent",
    "dial": "Place an outbound phone call, which a running server takes",
    "notify": "Leave a notification, which is spoken at the next lull",
    "operations": "List, approve and settle what tools have done",
    "providers": "List the provider types, with their capabilities and settings",
    "devices": "List the microphones and speakers",
    "doctor": "Check the configuration, devices, models and store",
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None, *, agent: "Agent | None" = None) -> int:
    """Run a command line and return its exit status. `agent` answers where the line names no agent file."""
    try:
        return _dispatch(sys.argv[1:] if argv is None else list(argv), agent)
    except AntiphonError as error:
        print(f"antiphon: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        discard_output(sys.stdout)
        return 0


def discard_output(out: TextIO) -> None:
    """Make a broken pipe swallow what is left, so that the flush at exit does not fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())


def _dispatch(argv: list[str], agent: "Agent | None") -> int:
    parser = argparse.ArgumentParser(prog="antiphon", description="A runtime for live, full-duplex voice agents.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary}.")
        if argv[:1] == [name]:
            command = importlib.import_module(f"{__name__}.{name}")
            command.add_arguments(subparser)
    args = parser.parse_args(argv)
    if args.version:
        from importlib.metadata import version

        print(f"antiphon {version('antiphon')}")
        return 0
    if args.command is None:
        parser.print_help()
        return 0

    from antiphon.app.cli.running import run_command

    return run_command(command.run, args, agent)
