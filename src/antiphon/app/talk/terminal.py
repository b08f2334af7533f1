"""The live view on a terminal."""

import asyncio
import os
import shutil
import unicodedata
from typing import TextIO

from antiphon.app.talk.views import describe
from antiphon.runtime.events import Event
from antiphon.transports.device.sound_card import SoundCard
from antiphon.words.printable import printable

_FLOORS = {"idle": "listening", "user": "you", "thinking": "thinking", "agent": "speaking", "tool": "working"}
_METER_CELLS, _METER_FLOOR_DB = 8, -60
_REDRAW_S = 0.1
_ERASE_LINE = "\r\x1b[K"


def is_live(out: TextIO) -> bool:
    return out.isatty() and os.environ.get("TERM") != "dumb"


class LiveView:
    """The transcript scrolls above one line that shows the floor, both levels and the words being said."""

    def __init__(self, out: TextIO, card: SoundCard) -> None:
        self._out, self._card = out, card
        self._state = "starting"
        self._caption = self._drawn = ""

    def show(self, event: Event) -> None:
        match event.type:
            case "floor.changed":
                self._state = _FLOORS[event.payload["floor"]]
            case "session.started":
                self._state = _FLOORS["idle"]
            case "standby.entered":
                self._state, self._caption = "standby", ""
            case "standby.left":
                self._state = "waking"
            case "user.transcript.partial" | "assistant.caption":
                self._caption = printable(event.payload["text"])
            case "user.transcript.final" | "user.turn.discarded" | "assistant.turn.ended":
                self._caption = ""
        if line := describe(event):
            self.note(line)

    def note(self, text: str) -> None:
        print(_ERASE_LINE + text, file=self._out, flush=True)
        self._drawn = ""

    async def keep_drawing(self) -> None:
        try:
            while True:
                if (line := self.status(shutil.get_terminal_size().columns - 1)) != self._drawn:
                    self._drawn = line
                    print(_ERASE_LINE + line, end="", file=self._out, flush=True)
                await asyncio.sleep(_REDRAW_S)
        finally:
            print(_ERASE_LINE, end="", file=self._out, flush=True)

    def status(self, width: int) -> str:
        heard, played = self._card.levels_db
        microphone = " muted  " if self._card.muted else _meter(heard)
        head = f"{self._state:<9} mic [{microphone}] out [{_meter(played)}] "[:width]
        return head + _tail(self._caption, width - len(head))


def _meter(level_db: float) -> str:
    return ("#" * round(_METER_CELLS * (1 - level_db / _METER_FLOOR_DB))).ljust(_METER_CELLS)


def _tail(text: str, cells: int) -> str:
    """As much of its end as fits. A line that wrapped could not be erased."""
    for index in reversed(range(len(text))):
        cells -= 2 if unicodedata.east_asian_width(text[index]) in "WF" else 1
        if cells < 0:
            return text[index + 1 :]
    return text
