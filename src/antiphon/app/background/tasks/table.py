"""Each task's state and all of its words. They are kept here, where erasure finds them, and never in DBOS."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Executable, Row, case, delete, func, literal, select, update

from antiphon.agent.tasks import OPEN, TaskRecord, TaskState
from antiphon.errors import ToolError
from antiphon.store.database import Database
from antiphon.store.schema import Words, task_steps, tasks
from antiphon.store.scratch import ScratchDatabase

MAX_OPEN_EACH, MAX_OPEN = 8, 5_000
LEASE_S = 9.0  # shorter, and a waiting task keeps a small board's disk busy; longer, and a crash costs more time
KEPT_S = 7 * 86_400  # after its end

_TASK, _STEP = tasks.c, task_steps.c
_IS_OPEN = _TASK.state.in_(OPEN)


@dataclass(frozen=True, slots=True)
class Stored:
    record: TaskRecord
    runner: str | None
    crashes: int
    waits_on: int | None
    age_s: float


class TaskTable:
    def __init__(self, database: Database | ScratchDatabase) -> None:
        self._database = database
        self._columns = (*_TASK, (database.now - _TASK.created_at).label("age_s"))

    async def add(self, **values: Any) -> TaskRecord:
        now = self._database.now
        times = {"due_at": now, "created_at": now, "updated_at": now}
        statement = tasks.insert().values(id=f"task_{uuid.uuid4().hex}", state="queued", crashes=0, **times, **values)
        count = select(func.count()).where(_TASK.due_at.is_not(None), _IS_OPEN)

        def work(connection: Connection) -> TaskRecord:
            if (connection.scalar(count.where(_TASK.principal == values["principal"])) or 0) >= MAX_OPEN_EACH:
                raise ToolError(f"There are {MAX_OPEN_EACH} tasks under way already. Cancel one, or wait.")
            if (connection.scalar(count) or 0) >= MAX_OPEN:
                raise ToolError("Too many tasks are under way. Try again later.")
            return _stored(connection.execute(statement.returning(*self._columns)).one()).record

        return await self._database.write(work)

    async def get(self, *ids: str) -> list[Stored]:
        return await self._read(select(*self._columns).where(_TASK.id.in_(ids)))

    async def find(self, principals: Collection[str], session_id: str | None = None, limit: int = 20) -> list[Stored]:
        """The open ones first, and otherwise the newest."""
        query = select(*self._columns).where(_TASK.principal.in_(principals))
        if session_id is not None:
            query = query.where(_TASK.session_id == session_id)
        return await self._read(query.order_by(_IS_OPEN.desc(), _TASK.created_at.desc()).limit(limit))

    async def claim(self, names: Collection[str]) -> list[Stored]:
        """Those that are new, or whose worker has gone. The claimer has one lease in which to get them running."""
        is_due = _TASK.due_at <= self._database.now
        due = await self._read(select(*self._columns).where(is_due, _TASK.name.in_(names)).limit(32))
        if not due:
            return []
        crashes = _TASK.crashes + case((_TASK.runner.is_not(None), 1), else_=0)
        chosen = _TASK.id.in_([each.record.id for each in due]) & is_due
        return await self._update(chosen, runner=None, crashes=crashes, due_at=self._lease)

    async def take(self, task_id: str, runner: str) -> Stored | None:
        """Become its one run. Whatever an earlier run tries from now on is refused."""
        state = case((_TASK.state == "queued", "running"), else_=_TASK.state)
        chosen = (_TASK.id == task_id) & _TASK.due_at.is_not(None)
        return next(iter(await self._update(chosen, runner=runner, state=state, due_at=self._lease)), None)

    async def renew(self, runners: Mapping[str, str]) -> None:
        await self._update(_runs(runners), due_at=self._lease)

    async def hand_back(self, runners: Mapping[str, str]) -> None:
        await self._update(_runs(runners), runner=None, due_at=self._database.now)

    async def move(
        self, task_id: str, runner: str | None, state: TaskState, output: str | None = None, waits_on: int | None = None
    ) -> TaskRecord | None:
        """None if it has ended, or is no longer this runner's. Cancelling needs no runner."""
        chosen = _IS_OPEN & (_TASK.id == task_id if runner is None else _runs({runner: task_id}))
        moved = await self._update(chosen, state=state, output=output, waits_on=waits_on, updated_at=self._database.now)
        return moved[0].record if moved else None

    async def close(self, task_id: str, runner: str) -> None:
        """Its end has been delivered, so its steps are needed no more."""
        if await self._update(_runs({runner: task_id}), runner=None, due_at=None):
            await self._write(delete(task_steps).where(_STEP.task_id == task_id))

    async def step(self, task_id: str, step: int) -> dict[str, Any] | None:
        query = select(_STEP.outcome).where(_STEP.task_id == task_id, _STEP.step == step)
        outcome = await self._database.read(lambda connection: connection.scalar(query))
        return orjson.loads(outcome) if outcome else None

    async def complete_step(self, task_id: str, step: int, outcome: Mapping[str, Any]) -> bool:
        """The first outcome stands. Nothing is written for a task that has ended or been erased."""
        text = literal(orjson.dumps(outcome).decode(), Words)
        chosen = (_TASK.id == task_id) & _IS_OPEN
        row = select(_TASK.id, literal(step), _TASK.principal, _TASK.session_id, text).where(chosen)
        statement = self._database.insert(task_steps).from_select(list(_STEP), row).on_conflict_do_nothing()
        added = await self._database.write(lambda connection: connection.scalar(statement.returning(_STEP.task_id)))
        await self._update(chosen, updated_at=self._database.now)  # which its run watches
        return added is not None

    async def purge(self) -> None:
        await self._write(delete(tasks).where(_TASK.due_at.is_(None), _TASK.updated_at < self._database.now - KEPT_S))

    @property
    def _lease(self) -> ColumnElement[float]:
        return self._database.now + LEASE_S

    async def _read(self, query: Executable) -> list[Stored]:
        return await self._database.read(lambda connection: list(map(_stored, connection.execute(query))))

    async def _update(self, chosen: ColumnElement[bool], **values: Any) -> list[Stored]:
        statement = update(tasks).where(chosen).values(values).returning(*self._columns)
        return await self._database.write(lambda connection: list(map(_stored, connection.execute(statement))))

    async def _write(self, statement: Executable) -> None:
        await self._database.write(lambda connection: connection.execute(statement))


def _runs(runners: Mapping[str, str]) -> ColumnElement[bool]:
    """`runners` gives each runner's task."""
    return _TASK.id.in_(list(runners.values())) & _TASK.runner.in_(list(runners))


def _stored(row: Row[Any]) -> Stored:
    values = {each.name: getattr(row, each.name) for each in fields(TaskRecord)}
    record = TaskRecord(**values | {"arguments": orjson.loads(row.arguments)})
    return Stored(record, row.runner, row.crashes, row.waits_on, row.age_s)
