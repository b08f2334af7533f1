"""Sending events to one client."""

import secrets
from collections import deque
from typing import Any, Protocol

import orjson

from antiphon.errors import AntiphonError

KEPT_CHARS = 2**18  # of recent events, for a client that resumes: some minutes of talk


class ProtocolError(AntiphonError):
    """The client asked for something wrong. Unless that is `fatal`, the call goes on."""

    def __init__(self, code: str, message: str, param: str | None = None, *, fatal: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.param = param
        self.fatal = fatal


class Link(Protocol):
    """What carries a client's events: a WebSocket or a data channel. Neither method blocks or raises."""

    def send(self, text: str) -> None: ...

    def close(self, code: int) -> None:
        """Send what is queued, then close. The code is a WebSocket's."""


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(10)}"


class Wire:
    """Its link is None while the client is away."""

    def __init__(self, link: Link, *, resumable: bool) -> None:
        self.link: Link | None = link
        self._resumable = resumable
        self._id_prefix = f"event_{secrets.token_hex(6)}_"
        self._sent = 0
        self._sequence = 0
        self._kept: deque[str] = deque()
        self._kept_chars = 0

    def send(self, kind: str, /, **fields: Any) -> None:
        if not self._resumable:
            self.send_once(kind, **fields)
            return
        self._sequence += 1
        text = self.send_once(kind, sequence=self._sequence, **fields)
        self._kept.append(text)
        self._kept_chars += len(text)
        while self._kept_chars > KEPT_CHARS:
            self._kept_chars -= len(self._kept.popleft())

    def send_once(self, kind: str, /, **fields: Any) -> str:
        """Send an event that is never repeated to a client that missed it, such as audio."""
        self._sent += 1
        text = orjson.dumps(
            {"type": kind, "event_id": f"{self._id_prefix}{self._sent}", **fields}, default=dict
        ).decode()
        if self.link:
            self.link.send(text)
        return text

    def send_error(self, code: str, message: str, *, ours: bool = False, **details: str | None) -> None:
        kind = "server_error" if ours else "invalid_request_error"
        self.send("error", error={"type": kind, "code": code, "message": message, **details})

    def resume(self, link: Link, after: int) -> bool:
        """Send the events after that sequence number again. Return whether all of them were still kept."""
        self.link = link
        first = self._sequence - len(self._kept) + 1
        for sequence, text in enumerate(self._kept, first):
            if sequence > after:
                link.send(text)
        return after + 1 >= first
