"""A phone's keys: 1 and 2 answer a read-back, and other digits make a typed turn."""

import asyncio

from antiphon.core.inputs import Decided
from antiphon.runtime.line import Line
from antiphon.runtime.listening import Listening
from antiphon.runtime.tool_calls import ToolCalls

GAP_S = 3.0  # after the last key, if no hash sign ends the entry
MAX_KEYS = 64


class Keypad:
    def __init__(self, line: Line, listening: Listening, tool_calls: ToolCalls) -> None:
        self._line = line
        self._listening = listening
        self._tool_calls = tool_calls
        self._keys = ""
        self._timer: asyncio.TimerHandle | None = None

    def press(self, key: str) -> None:
        self.close()
        self._line.publish("user.keypad")
        if self._tool_calls.at_gate and not self._keys and key in ("1", "2"):
            self._line.submit(Decided(approved=key == "1"))
            return
        self._keys += key.strip("#")
        if key == "#" or len(self._keys) >= MAX_KEYS:
            self._enter()
        else:
            self._timer = asyncio.get_running_loop().call_later(GAP_S, self._enter)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _enter(self) -> None:
        keys, self._keys = self._keys, ""
        if keys:
            self._listening.type(f"(keypad) {keys}", respond=True)
