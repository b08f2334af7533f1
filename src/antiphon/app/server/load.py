"""Whether this process can carry more calls, judged from what the calls that it has are costing.

Three signs count, because each misses what another sees. Lag shows a full event loop, but only once it is full. The
cost of a call foresees a flood, but cannot tell 90% from 110%: a loop that falls behind does its work in larger and
cheaper batches. Neither sees the local models, which run beside the loop.
"""

import asyncio
import math
import statistics
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter, thread_time

from antiphon.app.server.settings import ServerSettings
from antiphon.models.lane import LANE

ALWAYS_ROOM_FOR = 4  # so few are slow only on a machine that is busy with other work, and refusing would not cure that

_EVERY_S, _SAMPLES, _LEAST_SAMPLES = 0.05, 20, 5
_WAKING = 0.15  # of a core goes on waking up for single frames, and is won back as the loop fills
_OPENING_S = 0.003  # of processor time to open a call, which says nothing of what it will cost from then on
_YOUNG_S, _YOUNG_SAVING = 6, 0.15  # until its first answer, a call costs this much less
_MAX_GROWTH = 2  # what a handful of calls cost says little about a crowd
_ON_TIME_S = 0.002  # a timer that fires this promptly found the loop idle
_OWN_LAG_ABOVE = 0.2  # a loop that uses less of its core is late for other reasons
_QUICK_RUN_PER_S = 28  # arrivals faster than this make the loop late for a moment, by up to twice the limit
_CALM_S = 3  # lag comes in waves, and filling each trough with calls would end far over the limit

_LANE_SHARE = 0.7  # turns come at random, so any fuller and most of them queue
_LOCAL_CALL_GUESS = 0.1  # of the lane, until calls have shown their cost
_LANE_MEMORY_S = 120  # of calls, summed


@dataclass(frozen=True, slots=True)
class Sample:
    at_s: float
    late_s: float
    loop_s: float  # this and the next two are running totals
    lane_s: float
    arrivals: int
    calls: int


class Load:
    def __init__(self, settings: ServerSettings, *, local_models: bool) -> None:
        self._settings = settings
        self._samples: deque[Sample] = deque(maxlen=int(_YOUNG_S / _EVERY_S))
        self._late_until_s = -math.inf
        self._loop_share = 0.0  # of what the loop can get, that the calls need
        self._seen_calls = 0.0  # how many that is for, with young ones counting for less
        self._lane_share = _LOCAL_CALL_GUESS if local_models else 0.0  # for each call

    @property
    def late(self) -> bool:
        return bool(self._samples) and self._samples[-1].at_s < self._late_until_s

    def expected(self, calls: int) -> float:
        """How full the loop or the local models would be with so many calls, where 1 is all that they can carry."""
        growth = min(calls / max(self._seen_calls, 1), _MAX_GROWTH)
        return max(self._loop_share * growth, self._lane_share * calls / _LANE_SHARE)

    async def watch(self, count: Callable[[], tuple[int, int]]) -> None:
        """`count` gives the arrivals so far and the calls now."""
        while True:
            due = perf_counter() + _EVERY_S
            await asyncio.sleep(_EVERY_S)
            now = perf_counter()
            self.add(Sample(now, now - due, thread_time(), LANE.busy_s, *count()))

    def add(self, sample: Sample) -> None:
        self._samples.append(sample)
        if len(self._samples) > 1:
            self._judge_lane(self._samples[-2], sample)
        if len(self._samples) > _LEAST_SAMPLES:
            self._judge_loop(list(self._samples)[-_SAMPLES - 1 :])

    def _judge_lane(self, before: Sample, now: Sample) -> None:
        if now.calls:
            call_s = now.calls * (now.at_s - before.at_s)
            share = (now.lane_s - before.lane_s) / call_s
            self._lane_share += (share - self._lane_share) * min(1, call_s / _LANE_MEMORY_S)

    def _judge_loop(self, window: list[Sample]) -> None:
        first, *recent = window
        last = recent[-1]
        seconds = last.at_s - first.at_s
        busy, arriving = (last.loop_s - first.loop_s) / seconds, (last.arrivals - first.arrivals) / seconds
        if busy < _OWN_LAG_ABOVE:
            self._loop_share = 0.0
            return

        lag_ms = 1000 * statistics.median(sample.late_s for sample in recent)  # so that one pause counts for nothing
        if lag_ms > self._settings.max_lag_ms * min(max(1, arriving / _QUICK_RUN_PER_S), 2):
            self._late_until_s = last.at_s + _CALM_S

        # On a core that is shared or rationed, a loop that is never idle has all that it will get.
        idle = sum(sample.late_s < _ON_TIME_S for sample in recent) / len(recent)
        available = busy + (1 - busy) * idle
        self._loop_share = (busy - arriving * _OPENING_S) / available - _WAKING
        young = min(1, (last.arrivals - self._samples[0].arrivals) / max(last.calls, 1))
        self._seen_calls = sum(sample.calls for sample in recent) / len(recent) * (1 - _YOUNG_SAVING * young)
