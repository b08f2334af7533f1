"""The public events of a session."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from antiphon.errors import AntiphonError
from antiphon.ports.store import SessionLog


@dataclass(frozen=True, slots=True)
class Event:
    event_id: str
    session_id: str
    turn_id: str | None
    sequence: int
    type: str
    timestamp: str  # RFC 3339, UTC
    correlation_id: str | None  # the response, call or turn that the event is about
    causation_id: str | None  # the previous event of that response, call or turn, or else of the turn behind it
    payload: Mapping[str, Any]


Subscriber = Callable[[Event], None]

# A reader that falls this far behind has stopped reading, and its stream ends in an error.
MAX_UNREAD = 10_000
_REMEMBERED_CAUSES = 256
_FLEETING = frozenset({"assistant.text.delta", "assistant.caption", "user.transcript.partial", "floor.changed"})
# Words are stored in the transcript alone, where redaction, retention and erasure can find them.
_WORDS = frozenset({"text", "generated_text", "heard_text", "read_back", "summary"})

logger = logging.getLogger(__name__)


class Publisher:
    def __init__(self, session_id: str, log: SessionLog, now_ms: Callable[[], int], origin: float, first: int) -> None:
        self._session_id = session_id
        self._log = log
        self._now_ms = now_ms
        self._origin = origin
        self._sequence = first - 1
        self._last_about: dict[str, str] = {}
        self._unsent: deque[Event] = deque()
        self._ended = False
        self.turn_id: str | None = None

    def publish(
        self,
        subscribers: Sequence[Subscriber],
        kind: str,
        about: str | None,
        payload: dict[str, Any],
        stored: Mapping[str, Any] | None = None,
    ) -> None:
        if self._ended:
            return
        at_ms, self._ended = self._now_ms(), kind == "session.ended"
        if kind not in _FLEETING:
            kept = {key: value for key, value in (payload if stored is None else stored).items() if key not in _WORDS}
            self._log.put_event(at_ms, kind, kept | {"turn_id": self.turn_id})
        self._sequence += 1
        if not subscribers:
            return
        event_id = f"{self._session_id}.{self._sequence}"
        cause = self._last_about.pop(about, None) or self._last_about.get(self.turn_id or "") if about else None
        if about:
            self._last_about[about] = event_id
            if len(self._last_about) > _REMEMBERED_CAUSES:
                del self._last_about[next(iter(self._last_about))]
        timestamp = datetime.fromtimestamp(self._origin + at_ms / 1000, UTC).isoformat(timespec="milliseconds")
        self._unsent.append(
            Event(event_id, self._session_id, self.turn_id, self._sequence, kind, timestamp, about, cause, payload)
        )
        # A subscriber may cause further events. They wait here, so that everybody sees one order.
        if len(self._unsent) == 1:
            while self._unsent:
                _deliver(self._unsent[0], subscribers)
                self._unsent.popleft()


def _deliver(event: Event, subscribers: Sequence[Subscriber]) -> None:
    for subscriber in tuple(subscribers):
        try:
            subscriber(event)
        except Exception:
            logger.exception("An event subscriber failed", extra={"session_id": event.session_id})


class EventStream:
    """A session's events from the moment of its creation to `session.ended`."""

    def __init__(self, subscribe: Callable[[Subscriber], Callable[[], None]], *, ended: bool) -> None:
        self._queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self._unsubscribe = subscribe(self._put)
        self._ended = ended

    def _put(self, event: Event) -> None:
        if self._queue.qsize() < MAX_UNREAD:
            self._queue.put_nowait(event)
        else:
            self._queue.put_nowait(None)
            self._unsubscribe()

    def __aiter__(self) -> "EventStream":
        return self

    async def __anext__(self) -> Event:
        if self._ended:
            raise StopAsyncIteration
        event = await self._queue.get()
        self._ended = event is None or event.type == "session.ended"
        if event is None:
            raise AntiphonError(f"More than {MAX_UNREAD} events went unread. Keep reading session.events().")
        return event
