"""Putting numbered packets back in order."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

Packet = TypeVar("Packet")

PACKET_S = 0.02  # the usual length
MIN_PATIENCE_S = 0.03
MAX_PATIENCE_S = 0.2  # longer, and a loss just before the end of a turn is felt as a slow answer
MAX_HELD = 50
MAX_GAP = 50  # a longer jump is a new run of numbers, not a loss
_MARGIN_S = 0.01
_REMEMBERED = 250  # packets


class JitterBuffer(Generic[Packet]):
    """Delays nothing that is in order, because its listener is a model and needs no steady beat.

    A missing packet is waited for until it is a little slower than the slowest of the last seconds. Then the next is
    delivered with the number that are missing before it. A packet that comes after that, or twice, is dropped.
    """

    def __init__(self, deliver: Callable[[Packet, int], None]) -> None:
        self._deliver = deliver
        self._loop = asyncio.get_running_loop()
        self._next: int | None = None
        self._held: dict[int, tuple[Packet, float, float]] = {}  # with the times of sending and of arrival
        self._transits_s: deque[float] = deque(maxlen=_REMEMBERED)  # each includes the offset between the two clocks
        self._timer: asyncio.TimerHandle | None = None

    def push(self, number: int, packet: Packet, sent_s: float | None = None) -> None:
        """`sent_s` is on the sender's clock. Without it, packets are taken to be of the usual length."""
        now, sent_s = self._loop.time(), number * PACKET_S if sent_s is None else sent_s
        if self._next is not None and number < self._next - MAX_HELD - MAX_GAP:  # the numbering has started again
            self._release(len(self._held))
            self._next = None
        self._transits_s.append(now - sent_s)
        if self._next is None or (number == self._next and not self._held):
            self._next = number + 1
            self._deliver(packet, 0)
        elif number >= self._next and number not in self._held:
            self._held[number] = packet, sent_s, now
            self._release(len(self._held) - MAX_HELD)

    def close(self) -> None:
        self._held.clear()
        if self._timer:
            self._timer.cancel()

    def _release(self, at_least: int) -> None:
        """Deliver so many packets whatever is missing, then those in order, and start to wait for the next gap."""
        if self._timer:
            self._timer.cancel()
        while self._held and self._next is not None:
            number = min(self._held)
            missing = number - self._next
            if missing and at_least <= 0:
                self._timer = self._loop.call_at(self._give_up_at(number), self._release, 1)
                return
            self._next, at_least = number + 1, at_least - 1
            self._deliver(self._held.pop(number)[0], 0 if missing > MAX_GAP else missing)

    def _give_up_at(self, after_gap: int) -> float:
        missed_at = min(arrived for _, _, arrived in self._held.values())
        overdue_at = self._held[after_gap][1] - PACKET_S + max(self._transits_s) + _MARGIN_S
        return min(max(overdue_at, missed_at + MIN_PATIENCE_S), missed_at + MAX_PATIENCE_S)
