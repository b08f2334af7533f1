"""One session's log. The event loop only appends to queues; the writer's thread turns them into redacted rows."""

import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from importlib.metadata import distributions
from typing import Any, Literal, TypeVar

import orjson

from antiphon.core.context import Entry
from antiphon.ports.store import SessionRecord
from antiphon.store import journal
from antiphon.store.entries import entry_values
from antiphon.store.redacting import TranscriptRedactor, redact_data

logger = logging.getLogger(__name__)
T = TypeVar("T")

# The writer empties these several times a second, whether or not the database is up. Past this, the oldest go.
MAX_QUEUED = 20_000
# The journal and events wait this long for company. They also go out with each change to the transcript.
BATCH_S = 2.0
_RELEASE = next((each.version for each in distributions(name="antiphon")), None)

Change = Literal["session", "principal", "entry", "deletion", "journal", "events", "audio"]


@dataclass(frozen=True, slots=True)
class Row:
    change: Change
    values: dict[str, Any]

    @property
    def size(self) -> int:
        return 500 + sum(len(value) for value in self.values.values() if isinstance(value, str | bytes))


class SqlSessionLog:
    def __init__(self, record: SessionRecord, flush: Callable[["SqlSessionLog"], Awaitable[None]]) -> None:
        self.record = record
        self.finished = False  # its last rows have been made
        self._flush = flush
        self._opened_at = time.time()
        self._records: deque[tuple[int, object]] = deque(maxlen=MAX_QUEUED)
        self._events: deque[tuple[int, str, Mapping[str, Any]]] = deque(maxlen=MAX_QUEUED)
        self._entries: deque[Entry | str] = deque(maxlen=MAX_QUEUED)  # a bare id is a deletion
        self._audio: deque[tuple[int, bytes, int]] = deque(maxlen=MAX_QUEUED)
        self._checkpoint: deque[bytes] = deque(maxlen=1)
        self._principal: deque[str] = deque(maxlen=1)
        self._end: tuple[float, str] | None = None
        # Only the writer's thread touches these.
        self._redactor = TranscriptRedactor()
        self._drained_at: float | None = None
        self._serial = time.time_ns() // 1000  # above any that an earlier opening of the session used

    def journal(self, at_ms: int, record: object) -> None:
        self._records.append((at_ms, record))

    def put_entry(self, entry: Entry) -> None:
        self._entries.append(entry)

    def delete_entry(self, entry_id: str) -> None:
        self._entries.append(entry_id)

    def put_event(self, at_ms: int, kind: str, payload: Mapping[str, Any]) -> None:
        self._events.append((at_ms, kind, payload))

    def put_audio(self, at_ms: int, pcm: bytes, rate: int) -> None:
        self._audio.append((at_ms, pcm, rate))

    def checkpoint(self, state: Mapping[str, Any]) -> None:
        # Encoded at once, because the session goes on changing what it passed.
        try:
            self._checkpoint.append(_to_json(state))
        except TypeError as error:
            logger.error("A checkpoint of session %s is not JSON (%s).", self.record.session_id, error)

    def set_principal(self, principal: str) -> None:
        self._principal.append(principal)

    async def close(self, reason: str) -> None:
        self._end = self._end or (time.time(), reason)
        await self._flush(self)

    def drain(self, *, everything: bool) -> Iterator[Row]:
        """On the writer's thread: the rows that are due. The session's own comes first, and its end last."""
        end, now = self._end, time.monotonic()
        if self._drained_at is None:
            self._drained_at = now
            yield self._session_row(None, None)
        urgent = everything or end or self._entries or self._checkpoint or self._principal
        if not urgent and now - self._drained_at < BATCH_S:
            return
        self._drained_at, self.finished = now, end is not None
        for principal in _take(self._principal):
            yield Row("principal", {"session": self.record.session_id, "new": principal})
        yield from self._transcript_rows(closed=self.finished)
        for at_ms, pcm, rate in _take(self._audio):
            place = {"session_id": self.record.session_id, "serial": self._next_serial()}
            yield Row("audio", place | {"at_ms": at_ms, "rate": rate, "pcm": pcm})
        if records := _take(self._records):
            yield self._batch_row("journal", journal.encode(records))
        if events := [(at_ms, kind, redact_data(payload)) for at_ms, kind, payload in _take(self._events)]:
            yield self._batch_row("events", _to_json(events).decode())
        states = [_to_json(redact_data(orjson.loads(state))).decode() for state in _take(self._checkpoint)]
        if states or end:
            yield self._session_row(states[-1] if states else None, end)

    def _transcript_rows(self, *, closed: bool) -> Iterator[Row]:
        changed: dict[str, Entry] = {}
        for each in _take(self._entries):
            if isinstance(each, str):
                changed.pop(each, None)
                self._redactor.forget(each)
                yield Row("deletion", {"session": self.record.session_id, "entry": each})
            else:
                changed[each.id] = each
        serials = {entry_id: self._next_serial() for entry_id in changed}
        for entry in self._redactor.revise(list(changed.values()), closed=closed):
            serial = serials.get(entry.id, self._serial)  # an entry that is stored already keeps its own
            yield Row("entry", {"session_id": self.record.session_id, "serial": serial, **entry_values(entry)})

    def _session_row(self, checkpoint: str | None, end: tuple[float, str] | None) -> Row:
        values = asdict(self.record)
        ended_at, reason = end or (None, None)
        state = {"opened_at": self._opened_at, "checkpoint": checkpoint, "ended_at": ended_at, "end_reason": reason}
        return Row("session", {"id": values.pop("session_id"), "release": _RELEASE, **values, **state})

    def _batch_row(self, change: Change, batch: str | bytes) -> Row:
        return Row(change, {"session_id": self.record.session_id, "serial": self._next_serial(), "batch": batch})

    def _next_serial(self) -> int:
        self._serial += 1
        return self._serial


def _take(queue: deque[T]) -> list[T]:
    return [queue.popleft() for _ in range(len(queue))]


def _to_json(value: Any) -> bytes:
    def plain(other: Any) -> Any:
        return dict(other) if isinstance(other, Mapping) else list(other)

    return orjson.dumps(value, default=plain, option=orjson.OPT_NON_STR_KEYS)
