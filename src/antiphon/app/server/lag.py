"""How late the event loop runs. Every step of every reply waits that long."""

import asyncio
import statistics
from collections import deque
from time import perf_counter, thread_time

_EVERY_S = 0.05
_SAMPLES = 20


class LagMeter:
    """Over about the last second."""

    def __init__(self) -> None:
        self.ms = 0.0  # the median, so that one pause counts for nothing
        self.busy = 0.0  # the share of a core that the loop itself used

    async def run(self) -> None:
        late_s = deque([0.0] * _SAMPLES, _SAMPLES)
        clocks = deque([(perf_counter(), thread_time())], _SAMPLES)
        while True:
            await asyncio.sleep(_EVERY_S)
            now, used, (then, used_then) = perf_counter(), thread_time(), clocks[0]
            late_s.append(now - clocks[-1][0] - _EVERY_S)
            clocks.append((now, used))
            self.ms, self.busy = 1000 * statistics.median(late_s), (used - used_then) / (now - then)
