"""A phone's keys: they enter a secret, answer a read-back with 1 or 2, or else make a typed turn."""

import asyncio
from collections.abc import Callable

from antiphon.core.commands import ReportGate
from antiphon.core.inputs import Decided, KeyPressed
from antiphon.runtime.line import Line
from antiphon.runtime.user_side.listening import Listening
from antiphon.runtime.user_side.privacy import Privacy
from antiphon.words.redaction import redact

GAP_S = 4.0  # after the last key, if no hash sign ends the entry
MAX_KEYS = 64
REST_WITHIN_MS = 25_000
ANSWER_S = 1.5  # a 1 or a 2 must stand alone this long: it may be the start of a corrected amount, such as 150


class Keypad:
    def __init__(
        self, line: Line, listening: Listening, privacy: Privacy, keep_secret: Callable[[str, str], str]
    ) -> None:
        self._line = line
        self._listening = listening
        self._privacy = privacy
        self._keep_secret = keep_secret
        self._keys = ""
        self._secret = False
        self._rest_until_ms = 0  # after a secret that a pause ended, the next keys may be the rest of it
        self._may_be_rest = False
        self._gate: ReportGate | None = None  # as it stood at the first key
        self._timer: asyncio.TimerHandle | None = None

    def press(self, key: str) -> None:
        self.close()
        self._line.submit(KeyPressed())
        if not self._keys:
            self._secret = self._privacy.entry is not None
            self._may_be_rest = self._line.now_ms() < self._rest_until_ms
            self._gate = self._line.gate if self._line.inbox.conversation.at_gate else None
        if not self._secret:
            self._line.publish("user.keypad")
        self._keys = "" if key == "*" and self._secret else self._keys + key.strip("#")
        if self._secret:
            self._rest_until_ms = 0 if key == "#" else self._line.now_ms() + REST_WITHIN_MS
        if key == "#" or len(self._keys) >= MAX_KEYS:
            self._enter()
        else:
            # Somebody who is reading from a card may take their time.
            gap_s = 2 * GAP_S if self._secret else ANSWER_S if self._is_answer(self._keys) else GAP_S
            self._timer = asyncio.get_running_loop().call_later(gap_s, self._enter)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _is_answer(self, keys: str) -> bool:
        return self._gate is not None and keys in ("1", "2")

    def _enter(self) -> None:
        keys, self._keys = self._keys, ""
        if not keys:
            return
        if self._secret or self._privacy.entry:
            self._privacy.submit_secret(keys)  # dropped if the tool has stopped waiting
        elif self._is_answer(keys):
            then, now = self._gate, self._line.gate
            # A 1 counts only if the read-back had ended when it was pressed, and neither key counts for a later one.
            if then is now or (keys == "2" and then and now and then.call_id == now.call_id):
                self._line.submit(Decided(approved=keys == "1"))
        else:
            shown = self._keep_secret("keypad", keys) if self._may_be_rest or redact(keys) != keys else keys
            self._listening.type(f"(keypad) {shown}", respond=True)
