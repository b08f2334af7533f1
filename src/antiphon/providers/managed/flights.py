"""The responses under way on a connection, and the watchdog that notices when they stop moving."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

# Of silence from a provider that owes a response. Less would catch models that reason before they speak.
STALL_S = 10.0
MAX_FLIGHTS = 64


@dataclass(slots=True)
class Flight:
    private: bool = False
    running: bool = True
    settled: bool = False
    in_context: bool = True  # the connection in use made it, and so has it


class Flights:
    def __init__(self, on_stall: Callable[[], None]) -> None:
        self.watched = True
        self._flights: dict[str, Flight] = {}
        self._on_stall = on_stall
        self._moved_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def running(self) -> bool:
        return any(flight.running and flight.in_context for flight in self._flights.values())

    @property
    def unsettled(self) -> bool:
        return any(not flight.settled for flight in self._flights.values())

    def start(self, response_id: str, *, private: bool = False, in_context: bool = True) -> None:
        if response_id in self._flights:
            return
        if not self.running:
            self.moved()
        self._flights[response_id] = Flight(private, in_context=in_context)
        if len(self._flights) > MAX_FLIGHTS:
            del self._flights[next(iter(self._flights))]
        if self.watched and in_context and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(STALL_S, self._check)

    def moved(self) -> None:
        self._moved_at = asyncio.get_running_loop().time()

    def get(self, response_id: str) -> Flight | None:
        return self._flights.get(response_id)

    def end(self, response_id: str) -> None:
        if flight := self._flights.get(response_id):
            flight.running = False
            if flight.settled:
                del self._flights[response_id]

    def settle(self, response_id: str) -> Flight | None:
        if flight := self._flights.get(response_id):
            flight.settled = True
            if not flight.running:
                del self._flights[response_id]
        return flight

    def ground(self) -> list[str]:
        """The connection is gone. Returns the responses that it left unfinished."""
        unfinished = [key for key, flight in self._flights.items() if flight.running and flight.in_context]
        for flight in self._flights.values():
            flight.in_context = False
        for response_id in unfinished:
            self.end(response_id)
        if self._timer:
            self._timer.cancel()
            self._timer = None
        return unfinished

    def _check(self) -> None:
        loop, self._timer = asyncio.get_running_loop(), None
        if not self.running:
            return
        if (left_s := self._moved_at + STALL_S - loop.time()) > 0.001:
            self._timer = loop.call_later(left_s, self._check)
        else:
            self._on_stall()
