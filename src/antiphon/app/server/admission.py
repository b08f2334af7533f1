"""How many calls there may be. A call beyond that is refused before it costs anything."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Self

from antiphon.agent.call import Call
from antiphon.app.server.settings import ServerSettings
from antiphon.app.server.web import RefusedError
from antiphon.transports.allowance import Allowance

_BURST_S = 2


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
        self.refusals: Counter[str] = Counter()  # by code
        self._settings = settings
        self._by_principal: Counter[str] = Counter()
        self._arrivals = Allowance(settings.max_new_calls_per_s, max(1, settings.max_new_calls_per_s * _BURST_S))
        self._empty = asyncio.Event()
        self._empty.set()

    def check(self) -> None:
        """Raise `RefusedError` unless there is room for one more call."""
        if self.draining:
            raise self._refusal(503, "server_draining", "The server is shutting down. Try again.")
        if self.calls >= self._settings.max_calls:
            raise self._refusal(503, "server_full", "The server is full. Try again, or raise [server] max_calls.")

    def admit(self, call: Call) -> Seat:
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
