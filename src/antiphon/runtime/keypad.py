"""A phone's keys: they enter a secret, answer a read-back with 1 or 2, or else make a typed turn."""

import asyncio
from collections.abc import Callable

from antiphon.core.inputs import Decided
from antiphon.runtime.line import Line
from antiphon.runtime.listening import Listening
from antiphon.runtime.privacy import Privacy
from antiphon.words.redaction import redact

GAP_S = 4.0  # after the last key, if no hash sign ends the entry
MAX_KEYS = 64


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
        self._timer: asyncio.TimerHandle | None = None

    def press(self, key: str) -> None:
        self.close()
        if not self._keys:
            self._secret = self._privacy.entry is not None
        if not self._secret:
            self._line.publish("user.keypad")
            if self._line.inbox.conversation.at_gate and not self._keys and key in ("1", "2"):
                self._line.submit(Decided(approved=key == "1"))
                return
        self._keys = "" if key == "*" and self._secret else self._keys + key.strip("#")
        if key == "#" or len(self._keys) >= MAX_KEYS:
            self._enter()
        else:
            # Somebody who is reading from a card may take their time.
            self._timer = asyncio.get_running_loop().call_later(GAP_S * (2 if self._secret else 1), self._enter)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _enter(self) -> None:
        keys, self._keys = self._keys, ""
        if not keys:
            return
        if self._secret or self._privacy.entry:
            self._privacy.submit_secret(keys)  # dropped if the tool has stopped waiting
        else:
            shown = keys if redact(keys) == keys else self._keep_secret("keypad", keys)
            self._listening.type(f"(keypad) {shown}", respond=True)
