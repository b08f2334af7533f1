"""How late the event loop runs. Every step of every reply waits that long, whatever the cause."""

import asyncio
import statistics
import time
from collections import deque

_EVERY_S = 0.05
_WINDOW_S = 1.0


class LagMeter:
    def __init__(self) -> None:
        self._samples: deque[float] = deque(maxlen=round(_WINDOW_S / _EVERY_S))

    @property
    def ms(self) -> float:
        """The median of about the last second, so that one pause counts for nothing."""
        return 1000 * statistics.median(self._samples) if len(self._samples) == self._samples.maxlen else 0.0

    async def run(self) -> None:
        while True:
            due = time.perf_counter() + _EVERY_S
            await asyncio.sleep(_EVERY_S)
            self._samples.append(time.perf_counter() - due)
