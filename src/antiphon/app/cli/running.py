"""Runs a command so that Ctrl-C and SIGTERM end it cleanly."""

import argparse
import asyncio
import inspect
import io
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import redirect_stdout
from types import FrameType
from typing import TYPE_CHECKING, Any

from antiphon.app.cli.starting import INTERRUPTED, importing
from antiphon.app.insight import logs

if TYPE_CHECKING:
    from antiphon.agent.agent import Agent

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_THREAD_GRACE_S = 2.0


def run_command(run: Callable[[argparse.Namespace], Any], args: argparse.Namespace, agent: "Agent | None") -> int:
    logs.install()
    if isinstance(sys.stdout, io.TextIOWrapper):  # people say things that the terminal's encoding may not hold
        sys.stdout.reconfigure(encoding="utf-8" if getattr(args, "json", False) else None, errors="replace")
    if "agent_file" in args:
        with importing():
            import antiphon.app.host  # noqa: F401 (whoever has an agent will need it)
            from antiphon.app.agent_file import load_agent
            from antiphon.app.assistant import ASSISTANT

        # Before the loop starts, as the file may run one of its own; and what it prints is not the command's output.
        with redirect_stdout(sys.stderr):
            args.agent = load_agent(args.agent_file) if args.agent_file else agent or ASSISTANT
    if not inspect.iscoroutine(result := run(args)):
        return result or 0
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(_until_stopped(result))


def new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


async def _until_stopped(command: Awaitable[int | None]) -> int:
    """The first signal cancels the command, which then saves its work. A second one ends the process."""
    loop, task = asyncio.get_running_loop(), asyncio.ensure_future(command)
    stopped = False

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal stopped
        stopped = True
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        loop.call_soon_threadsafe(task.cancel)

    previous = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        status = await task or 0
    except asyncio.CancelledError:
        status = INTERRUPTED
    finally:
        if not stopped:
            for number, handler in previous.items():
                signal.signal(number, handler)
    if stopped:
        _leave_soon(status)
    return status


def _leave_soon(status: int) -> None:
    """All is saved by now, but a thread that is downloading a model cannot be cancelled and would hold up the exit."""
    sys.stdout.flush()
    timer = threading.Timer(_THREAD_GRACE_S, os._exit, [status])
    timer.daemon = True
    timer.start()
