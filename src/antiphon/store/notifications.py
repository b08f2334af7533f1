"""What waits to be said to each user. Any process can add to it, and the one that has the user's call takes from it."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from sqlalchemy import ColumnElement, Connection, Row, case, delete, func, select, tuple_, update

from antiphon.errors import AntiphonError
from antiphon.store.database import Database
from antiphon.store.schema import notifications
from antiphon.store.scratch import ScratchDatabase
from antiphon.words.redaction import redact

Severity = Literal["info", "warning", "critical"]
Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
DAY_S = 86_400
MAX_PENDING = 8
MAX_TEXT_CHARS = 2_000
HOLD_S = 6.0  # a worker that dies while it speaks keeps the others from saying it for this long

_ROW = notifications.c


class QueueFullError(AntiphonError):
    """Too much is waiting to be said to this user."""


class Notification(BaseModel):
    """One with a `key` is a condition: posting it again renews it, and only a higher severity has it said again."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, hide_input_in_errors=True)

    text: str = Field(min_length=1, max_length=MAX_TEXT_CHARS)
    principal: Name = "device"
    severity: Severity = "info"
    key: Name | None = None
    expires_in: float = Field(default=DAY_S, gt=0, le=30 * DAY_S)  # seconds
    private: bool = True  # it stays out of the history


@dataclass(frozen=True, slots=True)
class Pending:
    principal: str
    key: str
    text: str
    severity: Severity
    private: bool
    task: Mapping[str, Any] | None  # what a background task adds to its own

    def public(self) -> dict[str, Any]:
        return {"key": self.key, "text": self.text, "severity": self.severity, "private": self.private}


class NotificationQueue:
    def __init__(self, database: Database | ScratchDatabase, max_pending: int = MAX_PENDING) -> None:
        self._database = database
        self._max_pending = max_pending
        self._alive = _ROW.expires_at > database.now
        self._pending = self._alive & (_ROW.severity > _ROW.heard_severity)
        self._free = self._pending & (_ROW.held_until <= database.now)

    async def post(
        self, notification: Notification, *, session_id: str | None = None, task: Mapping[str, Any] | None = None
    ) -> str:
        """Returns its key. A task's own is never refused, as tasks have their own bound."""
        database, rank = self._database, _rank(notification.severity)
        key = notification.key or f"note_{uuid.uuid4().hex}"
        renewed = {
            "text": redact(notification.text),
            "severity": rank,
            "private": notification.private,
            "expires_at": database.now + notification.expires_in,
        }
        first = {"heard_severity": 0, "held_until": 0, "keyed": bool(notification.key)}
        statement = (
            database.insert(notifications)
            .values(principal=notification.principal, key=key, session_id=session_id, task=task, **first, **renewed)
            .on_conflict_do_update(
                index_elements=[_ROW.principal, _ROW.key],
                set_=renewed | {"heard_severity": case((self._alive, _ROW.heard_severity), else_=0)},
            )
        )
        # Lesser ones do not count, so that they can never keep out what matters more.
        theirs = (_ROW.principal == notification.principal) & (_ROW.severity >= rank)
        ahead = select(func.count()).where(theirs, self._pending)
        known = select(func.count()).where(theirs, self._alive, _ROW.key == key)

        def work(connection: Connection) -> None:
            if not task and not self._max_pending:
                raise QueueFullError("Notifications are turned off. Set [voice_notifications] enabled = true.")
            if not task and (connection.scalar(ahead) or 0) >= self._max_pending and not connection.scalar(known):
                raise QueueFullError(
                    f"{self._max_pending} notifications are waiting for this user already. "
                    "Resolve some, or raise [voice_notifications] max_pending."
                )
            connection.execute(statement)

        await database.write(work)
        return key

    async def resolve(self, principal: str, key: str) -> bool:
        """The condition is over. False if there was no such condition."""
        statement = delete(notifications).where(_ROW.principal == principal, _ROW.key == key, self._alive)
        return bool(await self._database.write(lambda connection: connection.execute(statement).rowcount))

    async def pending(self, *principals: str) -> list[Pending]:
        """In the order in which they will be said."""
        return await self._find(principals, self._pending)

    async def free(self, principals: Collection[str]) -> list[Pending]:
        """Those that nobody is saying now."""
        return await self._find(principals, self._free)

    async def hold(self, wanted: Pending, holder: str) -> Pending | None:
        """Take the sole right to say it, and get it as it stands now. None if it has been taken, or has gone."""
        statement = update(notifications).where(_same(wanted), self._free)
        statement = statement.values(holder=holder, held_until=self._database.now + HOLD_S).returning(notifications)
        row = await self._database.write(lambda connection: connection.execute(statement).first())
        return _pending(row) if row else None

    async def keep_holding(self, holders: Mapping[str, Pending]) -> None:
        held = tuple_(_ROW.principal, _ROW.key, _ROW.holder).in_(
            [(each.principal, each.key, holder) for holder, each in holders.items()]
        )
        statement = update(notifications).where(held).values(held_until=self._database.now + HOLD_S)
        await self._database.write(lambda connection: connection.execute(statement))

    async def release(self, held: Pending, holder: str, *, heard: bool) -> bool:
        """False if it was no longer held. A condition that was heard is kept, so that its renewals stay quiet."""
        mine = _same(held) & (_ROW.holder == holder)
        values = {"holder": None, "held_until": 0, **({"heard_severity": _rank(held.severity)} if heard else {})}

        def work(connection: Connection) -> bool:
            if heard and connection.execute(delete(notifications).where(mine, ~_ROW.keyed)).rowcount:
                return True
            return bool(connection.execute(update(notifications).where(mine).values(values)).rowcount)

        return await self._database.write(work)

    async def purge(self) -> None:
        await self._database.write(lambda connection: connection.execute(delete(notifications).where(~self._alive)))

    async def _find(self, principals: Collection[str], chosen: ColumnElement[bool]) -> list[Pending]:
        statement = select(notifications).where(_ROW.principal.in_(principals), chosen)
        statement = statement.order_by(_ROW.severity.desc(), _ROW.serial)
        return await self._database.read(lambda connection: list(map(_pending, connection.execute(statement))))


def _rank(severity: Severity) -> int:
    return SEVERITIES.index(severity) + 1


def _same(pending: Pending) -> ColumnElement[bool]:
    return (_ROW.principal == pending.principal) & (_ROW.key == pending.key)


def _pending(row: Row[Any]) -> Pending:
    return Pending(row.principal, row.key, row.text, SEVERITIES[row.severity - 1], row.private, row.task)
