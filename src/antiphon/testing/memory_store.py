"""A store that lives in dictionaries and does not redact.

Its leases and tokens run out by the event loop's clock, where a database's go by its own. So it suits virtual time.
"""

import asyncio
import copy
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from antiphon.core.context import Entry
from antiphon.errors import StoreError
from antiphon.ports.ledger import CLAIM_LIMIT, LEASE_S, PREDECESSORS, Operation, State, next_look_s, signature
from antiphon.ports.store import SessionRecord, StoredSession


def _now() -> float:
    return asyncio.get_running_loop().time()


class MemoryLedger:
    """Set `down` to refuse every call, and `delay_s` to slow each write. `crash` forgets what this process owns."""

    def __init__(self) -> None:
        self.operations: dict[str, Operation] = {}
        self.down = False
        self.delay_s = 0.0
        self._owned: set[str] = set()
        self._due: dict[str, float] = {}
        self._unwritten: list[tuple[Operation, State, str | None, str | None]] = []
        self._in_order = asyncio.Lock()

    def crash(self) -> None:
        self._unwritten.clear()
        for operation_id in list(self._owned):
            self.release(operation_id)

    async def record(self, operation: Operation) -> Operation:
        await self._write()
        if operation.id in self.operations:
            raise StoreError(f"Operation {operation.id} is on record already.")
        self._owned.add(operation.id)
        return self._put(replace(operation, created_at=_now()))

    async def advance(
        self, operation: Operation, state: State, *, output: str | None = None, by: str | None = None
    ) -> Operation | None:
        try:
            await self._write()
        except StoreError:
            if state not in ("recorded", "started") and operation.id in self._owned:
                self._unwritten.append((operation, state, output, by))
            raise
        return self._move(operation, state, output, by)

    async def claim(self, operation_id: str | None = None) -> Sequence[Operation]:
        await self._write()
        due = [
            each
            for each in self.operations.values()
            if operation_id in (None, each.id)
            and not each.settled
            and each.id not in self._owned
            and self._due.get(each.id, 0) <= _now()
        ][:CLAIM_LIMIT]
        self._owned.update(each.id for each in due)
        return [self._put(replace(each, fence=each.fence + 1)) for each in due]

    def release(self, operation_id: str) -> None:
        if operation_id in self._owned:
            self._owned.remove(operation_id)
            self._due[operation_id] = _now() + LEASE_S

    async def get(self, operation_id: str) -> Operation | None:
        self._reach()
        return self.operations.get(operation_id)

    async def find(
        self,
        *,
        session_id: str | None = None,
        principal: str | None = None,
        states: Sequence[State] | None = None,
        limit: int = 100,
    ) -> Sequence[Operation]:
        self._reach()
        return [
            each
            for each in reversed(self.operations.values())
            if session_id in (None, each.session_id)
            and principal in (None, each.principal)
            and (states is None or each.state in states)
        ][:limit]

    async def _write(self) -> None:
        async with self._in_order:
            await asyncio.sleep(self.delay_s)
        self._reach()

    def _reach(self) -> None:
        if self.down:
            raise StoreError("The store cannot be reached.")
        while self._unwritten:
            self._move(*self._unwritten.pop(0))

    def _move(self, operation: Operation, state: State, output: str | None, by: str | None) -> Operation | None:
        stored = self.operations.get(operation.id)
        if stored is None or stored.fence != operation.fence or stored.state not in PREDECESSORS[state]:
            return None
        changes: dict[str, Any] = {"started_at": _now()} if state == "started" else {}
        moved = self._put(replace(stored, state=state, output=output, **changes | signature(state, by)))
        if state not in ("recorded", "started"):
            self._owned.discard(moved.id)
            self._due[moved.id] = _now() + next_look_s(moved)
        return moved

    def _put(self, operation: Operation) -> Operation:
        self.operations[operation.id] = replace(operation, updated_at=_now())
        return self.operations[operation.id]


@dataclass
class _Token:
    kind: str
    claims: Mapping[str, Any]
    expires_at: float
    single_use: bool


class MemoryTokens:
    def __init__(self) -> None:
        self._tokens: dict[str, _Token] = {}

    async def issue(
        self, kind: str, claims: Mapping[str, Any], *, ttl_s: float, single_use: bool = False, prefix: str = ""
    ) -> str:
        token = prefix + secrets.token_urlsafe()
        self._tokens[token] = _Token(kind, copy.deepcopy(claims), _now() + ttl_s, single_use)
        return token

    async def redeem(self, kind: str, token: str) -> Mapping[str, Any] | None:
        found = self._good(kind, token)
        if found and found.single_use:
            del self._tokens[token]
        return found.claims if found else None

    async def extend(self, kind: str, token: str, *, ttl_s: float) -> bool:
        if found := self._good(kind, token):
            found.expires_at = _now() + ttl_s
        return found is not None

    async def revoke(self, token: str) -> None:
        self._tokens.pop(token, None)

    def _good(self, kind: str, token: str) -> _Token | None:
        found = self._tokens.get(token)
        return found if found and found.kind == kind and found.expires_at > _now() else None


@dataclass
class MemoryLog:
    record: SessionRecord
    records: list[tuple[int, object]] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    events: list[tuple[int, str, Mapping[str, Any]]] = field(default_factory=list)
    audio: list[tuple[int, bytes, int]] = field(default_factory=list)
    state: Mapping[str, Any] = field(default_factory=dict)
    end_reason: str | None = None

    def journal(self, at_ms: int, record: object) -> None:
        self.records.append((at_ms, record))

    def put_entry(self, entry: Entry) -> None:
        self.entries[entry.id] = entry

    def delete_entry(self, entry_id: str) -> None:
        self.entries.pop(entry_id, None)

    def put_event(self, at_ms: int, kind: str, payload: Mapping[str, Any]) -> None:
        self.events.append((at_ms, kind, payload))

    def put_audio(self, at_ms: int, pcm: bytes, rate: int) -> None:
        self.audio.append((at_ms, pcm, rate))

    def checkpoint(self, state: Mapping[str, Any]) -> None:
        self.state = copy.deepcopy(state)

    def set_principal(self, principal: str) -> None:
        self.record = replace(self.record, principal=principal)

    async def close(self, reason: str) -> None:
        self.end_reason = reason


class MemoryStore:
    def __init__(self) -> None:
        self.ledger = MemoryLedger()
        self.tokens = MemoryTokens()
        self.logs: dict[str, MemoryLog] = {}

    def log(self, record: SessionRecord) -> MemoryLog:
        log = self.logs.setdefault(record.session_id, MemoryLog(record))
        log.end_reason = None
        return log

    async def load(self, session_id: str, principal: str) -> StoredSession | None:
        log = self.logs.get(session_id)
        if log is None or log.record.principal != principal:
            return None
        entries = sorted(log.entries.values(), key=lambda entry: entry.started_ms)
        return StoredSession(log.record, entries, log.state, log.end_reason)
