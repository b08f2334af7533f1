"""Putting numbered packets back in order."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

Packet = TypeVar("Packet")

MIN_PATIENCE_S = 0.04
MAX_PATIENCE_S = 0.2  # longer, and a loss just before the end of a turn is felt as a slow answer
MAX_HELD = 50
MAX_GAP = 50  # a longer jump is a new run of numbers, not a loss
_MARGIN = 1.25
_DECAY = 0.999  # for each packet: patience halves in 14 s of 20 ms packets


class JitterBuffer(Generic[Packet]):
    """Delays nothing that is in order, because its listener is a model and needs no steady beat.

    After a gap it waits a little longer than packets have recently been late, and then delivers the next packet with
    the number that are missing before it. A packet that comes after that, or twice, is dropped.
    """

    def __init__(self, deliver: Callable[[Packet, int], None]) -> None:
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._next: int | None = None
        self._held: dict[int, tuple[Packet, float]] = {}  # with the time of arrival
        self._given_up: dict[int, float] = {}  # with the time at which each was first missed
        self._patience_s = 2 * MIN_PATIENCE_S
        self._timer: asyncio.TimerHandle | None = None

    def push(self, number: int, packet: Packet) -> None:
        self._patience_s = max(MIN_PATIENCE_S, self._patience_s * _DECAY)
        if self._next is None or (number == self._next and not self._held):
            self._next = number + 1
            self._deliver(packet, 0)
        elif number < self._next - MAX_HELD - MAX_GAP:  # the numbering has started again
            self._release(len(self._held))
            self._next = None
            self.push(number, packet)
        elif number < self._next:
            if number in self._given_up:
                self._learn(self._given_up.pop(number))
        elif number not in self._held:
            if overtakers := [arrived for other, (_, arrived) in self._held.items() if other > number]:
                self._learn(min(overtakers))
            self._held[number] = packet, self._loop.time()
            self._release(len(self._held) - MAX_HELD)

    def close(self) -> None:
        self._held.clear()
        if self._timer:
            self._timer.cancel()

    def _learn(self, missed_at: float) -> None:
        self._patience_s = min(MAX_PATIENCE_S, max(self._patience_s, (self._loop.time() - missed_at) * _MARGIN))

    def _release(self, at_least: int) -> None:
        """Deliver so many packets whatever is missing, then those in order, and start to wait for the next gap."""
        if self._timer:
            self._timer.cancel()
        while self._held and self._next is not None:
            number, missed_at = min(self._held), min(arrived for _, arrived in self._held.values())
            missing = number - self._next
            if missing and at_least <= 0:
                self._timer = self._loop.call_at(missed_at + self._patience_s, self._release, 1)
                return
            if missing > MAX_GAP:
                missing = 0
            if missing:
                self._given_up = {lost: at for lost, at in self._given_up.items() if lost > number - MAX_GAP}
                self._given_up |= dict.fromkeys(range(self._next, number), missed_at)
            self._next, at_least = number + 1, at_least - 1
            self._deliver(self._held.pop(number)[0], missing)
