"""Says notifications to whoever is on a call in this process, at a lull, until each has been heard to its end."""

import asyncio
import logging
import uuid
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from antiphon.core.agent_side import LULL_MS
from antiphon.errors import StoreError
from antiphon.runtime.session import Session
from antiphon.store.notifications import HOLD_S, Notification, NotificationQueue, Pending, QueueFullError

logger = logging.getLogger(__name__)

POLL_S = 0.5  # for what other processes post
# Somebody who cuts the same announcement off again and again wants peace, and a voice that fails needs time.
_PROMPT_OFFERS, _REST_S = 2, 30.0


def private_principal(session_id: str) -> str:
    """The owner of what belongs to one session alone."""
    return f"anonymous:{session_id}"


def principal_of(session: Session) -> str:
    """Anonymous callers share nothing, even when one client secret gave them the same name."""
    principal = session.call.principal
    return private_principal(session.id) if principal.startswith("anonymous:") else principal


async def announce(session: Session, pending: Pending) -> bool:
    return await session.announce(pending.text, private=pending.private, attempts=1) == "heard"


@dataclass(slots=True)
class _Listener:
    delivering: asyncio.Task[None] | None = None
    offers: Counter[str] = field(default_factory=Counter)
    rests_until: dict[str, float] = field(default_factory=dict)

    def takes(self, pending: Pending) -> bool:
        return self.rests_until.get(pending.key, 0) <= asyncio.get_running_loop().time()


class Notifier:
    """`sessions` are the live ones, by id. Keep `run()` running beside them."""

    def __init__(self, queue: NotificationQueue, sessions: Mapping[str, Session]) -> None:
        self.queue = queue
        self.present: Callable[[Session, Pending], Awaitable[bool]] = announce  # true once it has been delivered
        self._sessions = sessions
        self._listeners: dict[Session, _Listener] = {}
        self._held: dict[str, Pending] = {}
        self._posted = asyncio.Event()

    async def post(self, notification: Notification, **origin: Any) -> str:
        """Returns its key, once it is stored."""
        try:
            key = await self.queue.post(notification, **origin)
        except QueueFullError as error:
            self.publish(notification.principal, "notification.refused", message=str(error))
            raise
        self._posted.set()
        return key

    def publish(self, principal: str, kind: str, about: str | None = None, /, **payload: Any) -> None:
        """An event for each call that the principal has in this process."""
        for session in list(self._sessions.values()):
            if principal in _names(session) and not session.ended:
                session.publish(kind, about, **payload)

    async def deliver(self, session: Session) -> None:
        """Returns once all that waits for this session has been offered."""
        await asyncio.wait([self._start(session)])

    async def run(self) -> None:
        """Until cancelled. One query serves all the calls, and with no call there is none."""
        loop, renewed = asyncio.get_running_loop(), 0.0
        try:
            while True:
                with suppress(StoreError):  # it is all still there when the store is back
                    if self._held and loop.time() - renewed > HOLD_S / 4:
                        await self.queue.keep_holding(dict(self._held))
                        renewed = loop.time()
                    await self._look()
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_S):
                        await self._posted.wait()
                self._posted.clear()
        finally:
            await self._stop()

    async def _stop(self) -> None:
        """The sessions have ended by now, so what was heard last needs only a moment to be put on record."""
        if tasks := [each.delivering for each in self._listeners.values() if each.delivering]:
            await asyncio.wait(tasks, timeout=2)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _look(self) -> None:
        for session, listener in list(self._listeners.items()):
            if session.ended and (listener.delivering is None or listener.delivering.done()):
                del self._listeners[session]
        names = {session: _names(session) for session in self._sessions.values() if not session.ended}
        if names and (found := await self.queue.free(set().union(*names.values()))):
            for session, own in names.items():
                listener = self._listeners.get(session) or _Listener()
                if any(each.principal in own and listener.takes(each) for each in found):
                    self._start(session)

    def _start(self, session: Session) -> asyncio.Task[None]:
        listener = self._listeners.setdefault(session, _Listener())
        if listener.delivering is None or listener.delivering.done():
            listener.delivering = asyncio.create_task(self._deliver(session, listener))
        return listener.delivering

    async def _deliver(self, session: Session, listener: _Listener) -> None:
        """One is chosen only when it can be said at once, so that it is the most pressing, and still true."""
        with suppress(StoreError):
            while await _lull(session):
                waiting = await self.queue.free(_names(session))
                wanted = next(filter(listener.takes, waiting), None)
                if wanted is None:
                    return
                holder = uuid.uuid4().hex
                if held := await self.queue.hold(wanted, holder):
                    self._held[holder] = held
                    try:
                        await self._offer(session, listener, held, holder)
                    finally:
                        del self._held[holder]

    async def _offer(self, session: Session, listener: _Listener, held: Pending, holder: str) -> None:
        key, heard = held.key, False
        if not session.ended:
            session.publish("notification.offered", key, key=key, severity=held.severity)
            try:
                heard = await self.present(session, held)
            except Exception:
                logger.exception("A notification could not be offered", extra={"session_id": session.id})
        if heard:
            listener.offers.pop(key, None)
            listener.rests_until.pop(key, None)
        else:
            listener.offers[key] += 1
            rest_s = _REST_S * max(0, listener.offers[key] + 1 - _PROMPT_OFFERS)
            listener.rests_until[key] = asyncio.get_running_loop().time() + rest_s
        while True:  # giving up would have it said twice
            with suppress(StoreError):
                released = await self.queue.release(held, holder, heard=heard)
                break
            await asyncio.sleep(POLL_S)
        if heard and released and not session.ended:
            session.publish("notification.acknowledged", key, key=key)


def _names(session: Session) -> set[str]:
    return {principal_of(session), private_principal(session.id)}


async def _lull(session: Session) -> bool:
    """Wait until nothing has been going on for a moment. False if the session has ended instead."""
    while True:
        await session.wait_idle()
        if session.ended:
            return False
        await asyncio.sleep(LULL_MS / 1000)
        if session.idle:
            return not session.ended
