"""The `antiphon` command.

Each command is a module of this package with `add_arguments(parser)` and `run(args)`, which may be a coroutine
function and returns the exit status or None. One with actions names its `DEFAULT_ACTION`.
Only the chosen module is imported, so that `--help` is quick.
"""

import argparse
import errno
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

from antiphon.app.cli.starting import INTERRUPTED, importing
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
PIPE_CLOSED = 141
# The status of these is a verdict, which one that was cut short has not reached.
_VERDICTS = ("eval", "doctor", "replay")
# These do little but import.
_BRIEF = ("sessions", "operations", "replay", "notify", "providers", "devices", "dial", "doctor")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None, *, agent: "Agent | None" = None) -> int:
    """Run a command line and return its exit status. `agent` answers where the line names no agent file."""
    for stream in ("stdin", "stdout", "stderr"):
        if getattr(sys, stream) is None:  # started with it closed, so a socket or the store would take its number
            setattr(sys, stream, Path(os.devnull).open("r+"))  # noqa: SIM115
    words = list(sys.argv[1:] if argv is None else argv)
    name = words[0] if words else None
    try:
        with importing() if name in _BRIEF else nullcontext():
            status = _dispatch(words, agent)
        sys.stdout.flush()
    except AntiphonError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        discard_output(sys.stdout)
        return PIPE_CLOSED if name in _VERDICTS else 0
    except PermissionError as error:
        return _fail(f"{error.filename or 'A file'} cannot be used ({error.strerror}). Check its permissions.")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        discard_output(sys.stdout)
        return _fail(f"{error.filename or 'The output'} cannot be written ({error.strerror}). Free some space.")
    finally:
        if argv is not None:  # the calling program goes on, and its garbage must not stay frozen
            gc.unfreeze()
    return status


def _fail(message: str) -> int:
    print(f"antiphon: {' '.join(message.split())}", file=sys.stderr)
    return 1


def discard_output(out: TextIO) -> None:
    """Make a broken pipe swallow what is left, so that the flush at exit does not fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())


def _dispatch(argv: list[str], agent: "Agent | None") -> int:
    parser = _Parser(prog="antiphon", description="A runtime for live, full-duplex voice agents.")
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary}.")
        if argv[:1] == [name]:
            command = importlib.import_module(f"{__name__}.{name}")
            command.add_arguments(subparser)
            no_action = len(argv) == 1 or (argv[1].startswith("--") and argv[1] != "--help")
            if no_action and hasattr(command, "DEFAULT_ACTION"):
                argv = [name, command.DEFAULT_ACTION, *argv[1:]]
    if argv and argv[0].startswith("--config"):
        parser.error("--config goes after the command")
    args = parser.parse_args(argv)
    if any(isinstance(value, str) and re.search("[\ud800-\udfff]", value) for value in vars(args).values()):
        parser.error("an argument is not valid text. Set the terminal's encoding to UTF-8")
    if args.version:
        from importlib.metadata import version

        print(f"antiphon {version('antiphon')}")
        return 0
    if args.command is None:
        parser.print_help()
        return 0

    from antiphon.app.cli.running import run_command

    return run_command(command.run, args, agent)
