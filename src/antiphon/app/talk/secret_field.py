"""Secure entry at a terminal."""

from collections.abc import Callable

from antiphon.runtime.events import Event
from antiphon.runtime.session import MAX_TEXT_CHARS
from antiphon.words.printable import printable


class SecretField:
    """Takes the keys from the moment a tool asks for a secret until Enter."""

    def __init__(self, submit: Callable[[str], object], note: Callable[[str], None]) -> None:
        self.how = "Type it and press Enter. Nothing is shown."
        self._submit, self._note = submit, note
        self._wanted = False
        self._typed = ""

    def on_event(self, event: Event) -> None:
        if event.type == "secure_entry.requested":
            self._wanted, self._typed = True, ""
            self._note(f"[secret] {printable(event.payload['prompt'])} {self.how}")
        elif event.type == "secure_entry.ended":
            self._wanted = False
            if self._typed:
                self._note("[secret] It is no longer wanted. Press Enter.")

    def take(self, key: str) -> bool:
        """False if the key is not for this field. The end of a secret that comes too late is not taken for commands."""
        if not (self._wanted or self._typed) or key == "\x03":
            return False
        if key in "\r\n":
            typed, self._typed = self._typed, ""
            if typed and self._wanted:
                self._submit(typed)
        elif key in "\b\x7f":
            self._typed = self._typed[:-1]
        elif key == "\x15":  # Ctrl-U
            self._typed = ""
        elif key.isprintable():
            self._typed = (self._typed + key)[:MAX_TEXT_CHARS]
        return True
