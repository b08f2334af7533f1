"""How many calls there may be. A call beyond that is refused before it costs anything."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Literal, Self

from antiphon.agent.call import Call
from antiphon.app.server.load import ALWAYS_ROOM_FOR, Load
from antiphon.app.server.settings import ServerSettings
from antiphon.app.server.web import RefusedError
from antiphon.transports.allowance import Allowance

log = logging.getLogger(__name__)

Status = Literal["ready", "draining", "full", "overloaded"]

_BURST_S = 2
_PROMISE_S = 3  # for a carrier to open the media socket, which may well reach another worker
_ANSWERED_MARGIN = 1.25
_WARN_EVERY_S = 10
_REFUSALS = {
    "draining": "The server is shutting down. Try again.",
    "full": "The server is full. Try again, or raise [server] max_calls.",
    "overloaded": "The server is too busy for another call. Try again, or add workers.",
}


class Seat:
    """One call's place. Give it back with `release`, any number of times, or use `with`."""

    def __init__(self, give_back: Callable[[], None]) -> None:
        self._give_back: Callable[[], None] | None = give_back

    def release(self) -> None:
        if self._give_back:
            self._give_back()
            self._give_back = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


class Admission:
    def __init__(self, settings: ServerSettings, load: Load) -> None:
        self.calls = 0
        self.draining = False
        self._settings = settings
        self._load = load
        self._admitted = 0
        self._promised: deque[float] = deque(maxlen=settings.max_calls)  # when each promise lapses
        self._by_principal: Counter[str] = Counter()
        self._arrivals = Allowance(settings.max_new_calls_per_s, max(1, settings.max_new_calls_per_s * _BURST_S))
        self._warnings = Allowance(1 / _WARN_EVERY_S, 1)
        self._empty = asyncio.Event()
        self._empty.set()

    @property
    def status(self) -> Status:
        return self._status(answered=False)

    async def watch_load(self) -> None:
        await self._load.watch(lambda: (self._admitted, self.calls))

    def check(self, *, answered: bool = False) -> None:
        """Raise `RefusedError` unless there is room for one more call."""
        if (status := self._status(answered=answered)) != "ready":
            raise self._refusal(503, f"server_{status}", _REFUSALS[status])

    def promise(self) -> None:
        """For a webhook that answers a call: check, and count on the call until its socket comes."""
        self.check()
        self._promised.append(time.monotonic() + _PROMISE_S)

    def pass_on_if_draining(self) -> None:
        """For a route that answers a refusal politely: a 503 has the balancer or carrier try another server."""
        if self.draining:
            self.check()

    def admit(self, call: Call, *, answered: bool = False) -> Seat:
        """A call already `answered`, by a webhook or another worker, is refused only for load far over the limit."""
        if answered and self._promised:
            self._promised.popleft()
        self.check(answered=answered)
        if self._by_principal[call.principal] >= self._settings.max_calls_per_principal:
            raise self._refusal(429, "too_many_calls", "End a call first, or raise [server] max_calls_per_principal.")
        if not self._arrivals.take(1):
            raise self._refusal(429, "rate_limit_exceeded", "Calls are arriving too quickly. Try again.")
        self._admitted += 1
        self._count(call.principal, 1)
        return Seat(lambda: self._count(call.principal, -1))

    async def wait_empty(self) -> None:
        await self._empty.wait()

    def _status(self, *, answered: bool) -> Status:
        if self.draining:
            return "draining"
        if self.calls >= self._settings.max_calls:
            return "full"
        while self._promised and self._promised[0] < time.monotonic():
            self._promised.popleft()
        calls, most = self.calls + 1, self._settings.max_load
        if answered:
            overloaded = self._load.expected(calls) > most * _ANSWERED_MARGIN
        else:
            calls += len(self._promised)
            overloaded = self._load.late or self._load.expected(calls) > most
        return "overloaded" if overloaded and calls > ALWAYS_ROOM_FOR else "ready"

    def _count(self, principal: str, change: int) -> None:
        self.calls += change
        self._by_principal[principal] += change
        if not self._by_principal[principal]:
            del self._by_principal[principal]
        if self.calls:
            self._empty.clear()
        else:
            self._empty.set()

    def _refusal(self, status: int, code: str, message: str) -> RefusedError:
        if not self.draining and self._warnings.take(1):
            log.warning("A call was refused, with %d live. %s", self.calls, message)
        return RefusedError(status, code, message)
