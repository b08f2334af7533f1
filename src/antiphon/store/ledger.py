"""The operations ledger. It has a thread of its own, so its writes keep their order and wait for no transcript."""

import asyncio
import logging
import os
import socket
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from typing import Any

from sqlalchemy import Connection, Executable, Update, select, tuple_, update

from antiphon.errors import StoreError
from antiphon.ports.ledger import (
    CLAIM_LIMIT,
    LEASE_S,
    PREDECESSORS,
    Operation,
    State,
    next_look_s,
    signature,
)
from antiphon.store.database import Database
from antiphon.store.schema import operations

logger = logging.getLogger(__name__)

RENEW_S = LEASE_S / 6
_FIELDS = [each.name for each in fields(Operation)]
_COLUMNS = [operations.c[name] for name in _FIELDS]


class SqlLedger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="antiphon-ledger")
        self._owner = f"{socket.gethostname()}:{os.getpid()}"
        self._owned: dict[str, int] = {}  # with each one's fence
        # Bounded by what was under way when the database went, because nothing starts without it.
        self._unwritten: deque[Update] = deque()
        self._claim_after = 0.0
        self._lease = database.now + LEASE_S
        times = {"created_at": database.now, "updated_at": database.now, "due_at": self._lease}
        self._insert = operations.insert().values(owner=self._owner, **times).returning(*_COLUMNS)

    async def record(self, operation: Operation) -> Operation:
        self._owned[operation.id] = operation.fence
        values = {name: getattr(operation, name) for name in _FIELDS if not name.endswith("_at")}
        try:
            return (await self._write(self._insert, values))[0]
        except BaseException:
            self.release(operation.id)
            raise

    async def advance(
        self, operation: Operation, state: State, *, output: str | None = None, by: str | None = None
    ) -> Operation | None:
        now = self._database.now
        values: dict[str, Any] = {"state": state, "output": output, "updated_at": now, **signature(state, by)}
        keeps_owner = state in ("recorded", "started")
        if state == "started":
            values |= {"started_at": now, "due_at": self._lease}
        elif not keeps_owner:
            values["due_at"] = now + next_look_s(operation) if state == "unknown" else None
        row = operations.c
        statement = (
            update(operations)
            .where(row.id == operation.id, row.fence == operation.fence, row.state.in_(PREDECESSORS[state]))
            .values(values)
            .returning(*_COLUMNS)
        )
        try:
            moved = await self._write(statement)
        except StoreError:
            if not keeps_owner and operation.id in self._owned:
                self._unwritten.append(statement)
                self.release(operation.id)
            raise
        if moved and not keeps_owner:
            self.release(operation.id)
        return moved[0] if moved else None

    async def claim(self, operation_id: str | None = None) -> Sequence[Operation]:
        await self._catch_up()
        if time.monotonic() < self._claim_after:
            return []
        row = operations.c
        due = [row.due_at < self._database.now, row.id.not_in(list(self._owned))]
        if operation_id is not None:
            due.append(row.id == operation_id)
        chosen = select(row.serial).where(*due).order_by(row.due_at).limit(CLAIM_LIMIT).correlate(None)
        # The conditions are repeated, as PostgreSQL checks only the outer ones again after waiting for a rival.
        claimed = await self._write(
            update(operations)
            .where(row.serial.in_(chosen), *due)
            .values(owner=self._owner, fence=row.fence + 1, due_at=self._lease, updated_at=self._database.now)
            .returning(*_COLUMNS)
        )
        self._owned |= {operation.id: operation.fence for operation in claimed}
        return claimed

    def release(self, operation_id: str) -> None:
        self._owned.pop(operation_id, None)

    async def get(self, operation_id: str) -> Operation | None:
        statement = select(*_COLUMNS).where(operations.c.id == operation_id)
        found = await self._database.read(lambda connection: _fetch(connection, statement), self._thread)
        return found[0] if found else None

    async def find(
        self,
        *,
        session_id: str | None = None,
        principal: str | None = None,
        states: Sequence[State] | None = None,
        limit: int = 100,
    ) -> Sequence[Operation]:
        statement = select(*_COLUMNS).order_by(operations.c.serial.desc()).limit(limit)
        if session_id is not None:
            statement = statement.where(operations.c.session_id == session_id)
        if principal is not None:
            statement = statement.where(operations.c.principal == principal)
        if states is not None:
            statement = statement.where(operations.c.state.in_(states))
        return await self._database.read(lambda connection: _fetch(connection, statement))

    async def keep_leases(self) -> None:
        """Runs until cancelled. It is on the event loop so that a process whose loop is stuck loses its leases."""
        row = operations.c
        while True:
            await asyncio.sleep(RENEW_S)
            with suppress(StoreError):  # whoever needs the ledger meanwhile reports that it is down
                await self._catch_up()
                if self._owned:
                    mine = tuple_(row.id, row.fence).in_(list(self._owned.items()))
                    await self._write(
                        update(operations).where(mine, row.due_at.is_not(None)).values(due_at=self._lease)
                    )

    async def close(self) -> None:
        try:
            await self._catch_up()
        except StoreError as error:
            logger.error("%d outcomes were not written, and are left to recovery. %s", len(self._unwritten), error)
        await asyncio.to_thread(self._thread.shutdown)

    async def _catch_up(self) -> None:
        while self._unwritten:
            statement = self._unwritten[0]
            await self._write(statement)
            if self._unwritten and self._unwritten[0] is statement:  # another task may have been catching up too
                self._unwritten.popleft()

    async def _write(self, statement: Executable, values: dict[str, Any] | None = None) -> list[Operation]:
        try:
            return await self._database.write(lambda connection: _fetch(connection, statement, values), self._thread)
        except StoreError:
            # Nobody can renew a lease during an outage, so living owners get the time to do so afterwards.
            self._claim_after = time.monotonic() + LEASE_S
            raise


def _fetch(connection: Connection, statement: Executable, values: dict[str, Any] | None = None) -> list[Operation]:
    result = connection.execute(statement, values)
    rows = result.mappings().all() if result.returns_rows else []
    return [Operation(**{**row, "withheld": tuple(row["withheld"])}) for row in rows]
