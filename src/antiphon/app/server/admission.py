"""How many calls there may be. A call beyond that is refused before it costs anything."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Literal, Self

from antiphon.agent.call import Call
from antiphon.app.server.lag import LagMeter
from antiphon.app.server.settings import ServerSettings
from antiphon.app.server.web import RefusedError
from antiphon.transports.allowance import Allowance

Status = Literal["ready", "draining", "full", "overloaded"]

_BURST_S = 2
_BUSY = 0.2  # a loop that uses less of its core is late for other reasons, which refusing calls would not cure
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
    def __init__(self, settings: ServerSettings) -> None:
        self.calls = 0
        self.draining = False
        self.lag = LagMeter()
        self.refusals: Counter[str] = Counter()  # by code
        self._settings = settings
        self._by_principal: Counter[str] = Counter()
        self._arrivals = Allowance(settings.max_new_calls_per_s, max(1, settings.max_new_calls_per_s * _BURST_S))
        self._empty = asyncio.Event()
        self._empty.set()

    @property
    def status(self) -> Status:
        if self.draining:
            return "draining"
        if self.calls >= self._settings.max_calls:
            return "full"
        if self.lag.ms > self._settings.max_lag_ms and self.lag.busy > _BUSY:
            return "overloaded"
        return "ready"

    def check(self) -> None:
        """Raise `RefusedError` unless there is room for one more call."""
        if (status := self.status) != "ready":
            raise self._refusal(503, f"server_{status}", _REFUSALS[status])

    def pass_on_if_draining(self) -> None:
        """For a route that answers a refusal politely: a 503 has the balancer or carrier try another server."""
        if self.draining:
            self.check()

    def admit(self, call: Call, *, answered: bool = False) -> Seat:
        """A call that a webhook has `answered` is not turned away again for lag, which comes and goes."""
        if not (answered and self.status == "overloaded"):
            self.check()
        if self._by_principal[call.principal] >= self._settings.max_calls_per_principal:
            raise self._refusal(429, "too_many_calls", "End a call first, or raise [server] max_calls_per_principal.")
        if not self._arrivals.take(1):
            raise self._refusal(429, "rate_limit_exceeded", "Calls are arriving too quickly. Try again.")
        self._count(call.principal, 1)
        return Seat(lambda: self._count(call.principal, -1))

    async def wait_empty(self) -> None:
        await self._empty.wait()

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
        self.refusals[code] += 1
        return RefusedError(status, code, message)
