"""Showing a conversation as lines: for people, or as JSON for programs."""

import os
import sys
from contextlib import suppress
from typing import Protocol, TextIO

import orjson

from antiphon.app.cli import discard_output
from antiphon.runtime.events import Event
from antiphon.words.printable import printable


class View(Protocol):
    def show(self, event: Event) -> None: ...

    def note(self, text: str) -> None:
        """Something for the person at the terminal, that is no event."""


def describe(event: Event) -> str | None:
    """The line of the transcript that an event makes, if any."""
    payload = event.payload
    match event.type:
        case "user.transcript.final" if payload["text"]:
            line = f"You: {payload['text']}"
        case "assistant.turn.ended" if payload["heard_text"]:
            line = f"Agent: {payload['heard_text']}{' [interrupted]' if payload['interrupted'] else ''}"
        case "assistant.text.fallback":
            line = f"Agent, not spoken: {payload['text']}"
        case "tool.finished":
            line = f"Tool {payload['name']}: {payload['status']}"
        case "standby.entered":
            line = "[standby]"
        case "session.started":
            line = "[listening]"
        case _ if "message" in payload:
            line = f"[{event.type}] {payload['message']}"
        case _:
            return None
    return printable(line)


class PlainLines:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def show(self, event: Event) -> None:
        if line := describe(event):
            self._write(line)

    def note(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def _write(self, line: str) -> None:
        try:
            print(line, file=self._out, flush=True)
        except BrokenPipeError:  # the reader has gone, and the conversation goes on without it
            discard_output(self._out)


class JournalLines(PlainLines):
    """The system's log is no place for the conversation, which is unredacted here and could not be erased there."""

    def show(self, event: Event) -> None:
        if event.type in ("standby.entered", "session.started") or "message" in event.payload:
            super().show(event)


def plain_lines(out: TextIO) -> PlainLines:
    """systemd tells a service which stream leads to its journal."""
    if journal := os.environ.get("JOURNAL_STREAM"):
        with suppress(OSError):  # it is no file at all
            stream = os.fstat(out.fileno())
            if journal == f"{stream.st_dev}:{stream.st_ino}":
                return JournalLines(out)
    return PlainLines(out)


class JsonLines(PlainLines):
    def show(self, event: Event) -> None:
        self._write(orjson.dumps(event, default=str).decode())
