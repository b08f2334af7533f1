"""What a session asks of the store. The operations ledger is in `ledger`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from antiphon.core.context import Entry
from antiphon.ports.ledger import Ledger
from antiphon.ports.tokens import Tokens


@dataclass(frozen=True, slots=True)
class SessionRecord:
    session_id: str
    principal: str
    channel: str
    agent: str
    provider: str
    started_at: float  # Unix seconds


@dataclass(frozen=True, slots=True)
class StoredSession:
    record: SessionRecord
    entries: Sequence[Entry]  # in the order spoken
    checkpoint: Mapping[str, Any]
    end_reason: str | None


class SessionLog(Protocol):
    """Writes are queued, redacted and grouped off the event loop. The plain methods never block or raise."""

    def journal(self, at_ms: int, record: object) -> None:
        """Append a dataclass of the core: its policy, an input or a command. None of them holds words."""

    def put_entry(self, entry: Entry) -> None:
        """Add a line of the transcript, or replace the one with its id."""

    def delete_entry(self, entry_id: str) -> None: ...

    def put_event(self, at_ms: int, kind: str, payload: Mapping[str, Any]) -> None:
        """Append an audit or timing event."""

    def put_audio(self, at_ms: int, pcm: bytes, rate: int) -> None:
        """Append to the recording: 16-bit frames of two channels, the user's and then the agent's."""

    def checkpoint(self, state: Mapping[str, Any]) -> None:
        """Replace what is needed, beside the transcript, to reopen the session."""

    def set_principal(self, principal: str) -> None: ...

    async def close(self, reason: str) -> None:
        """Record the end, and return once all is written."""


class Store(Protocol):
    @property
    def ledger(self) -> Ledger: ...

    @property
    def tokens(self) -> Tokens: ...

    def log(self, record: SessionRecord) -> SessionLog:
        """Start a session's log, or carry on with it if the id is known."""

    async def load(self, session_id: str, principal: str) -> StoredSession | None:
        """None unless the session exists and is this principal's."""
