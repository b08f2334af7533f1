"""Many calls in one process, to see whether they leave anything behind."""

import asyncio
import gc
import threading
import time
import tracemalloc
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import cycle

import psutil

from antiphon.runtime.garbage import prompt_collection
from antiphon.testing.scenarios.format.schema import Run, Scenario
from antiphon.testing.scenarios.judging.facts import Record
from antiphon.testing.scenarios.results import RunResult

WARM_CALLS = 100  # caches and the allocator's pools fill during these
SAMPLE_S = 60
DRAIN_S = 30  # for what ended calls still have running, such as a write

Play = Callable[[Run, str], Awaitable[RunResult]]


class Crowd:
    """Runs of several `calls` are mixed, and shared among the providers. The others follow, one at a time."""

    def __init__(self, scenario: Scenario, providers: Sequence[str], play: Play) -> None:
        assert scenario.load is not None
        self._at_once = scenario.load.at_once
        self._play = play
        self._process = psutil.Process()
        self._kept: dict[tuple[int, str], RunResult] = {}
        self._mixed: list[tuple[float, Run, str]] = []
        self._single: list[tuple[Run, str]] = []
        for run in scenario.runs:
            for place, provider in zip(range(run.calls), cycle(p for p in providers if p in run.providers)):
                if run.calls > 1:
                    self._mixed.append((place / run.calls, run, provider))
                else:
                    self._single.append((run, provider))

    async def run(self, record: Record) -> list[RunResult]:
        """One result for each run and provider: a failed call's, if there was one. The figures go into `record`."""
        with prompt_collection():  # as under `antiphon serve`
            await self._measure(record)
        return list(self._kept.values())

    async def _measure(self, record: Record) -> None:
        calls = [(run, provider) for _, run, provider in sorted(self._mixed, key=lambda call: call[0])]
        before, width = self._counts(), self._at_once
        first, middle, last = calls[:-width][:WARM_CALLS], calls[WARM_CALLS:-width], calls[-width:]
        await self._serve(first)
        warm, cpu_s = self._resident(), time.process_time()
        await self._serve(middle)
        cpu_ms = 1000 * (time.process_time() - cpu_s) / max(1, len(middle))
        growth = 100 * (self._resident() / warm - 1)
        # Tracing costs time and memory itself, so it is kept for the last few.
        tracemalloc.start()
        await self._serve(last)
        memory_kb = tracemalloc.get_traced_memory()[1] / 1024 / max(1, len(last))
        tracemalloc.stop()
        late_growth = await self._serve_singly()
        await asyncio.sleep(DRAIN_S)
        left = {name: count - before[name] for name, count in self._counts().items()}
        total, figures = len(calls) + len(self._single), {"late_growth": late_growth}
        text = f"{total} calls; CPU and memory are measured only with over {WARM_CALLS + width}"
        if middle:
            figures |= {"growth": growth, "cpu_ms": cpu_ms, "memory_kb": memory_kb}
            text = (
                f"{total} calls; each took {cpu_ms:.1f} ms of CPU and {memory_kb:.0f} kB, "
                f"its caller and provider included; resident memory grew {growth:.1f}%"
            )
        record.add("resources", text, calls=total, **left, **figures)

    async def _serve(self, calls: Iterable[tuple[Run, str]]) -> None:
        waiting = iter(calls)

        async def answer() -> None:
            for run, provider in waiting:
                result = await self._play(run, provider)
                if self._kept.setdefault((id(run), provider), result).passed and not result.passed:
                    self._kept[id(run), provider] = result

        await asyncio.gather(*(answer() for _ in range(self._at_once)))

    async def _serve_singly(self) -> float:
        """The most that memory grew in the second half of any of them, in percent."""
        growth = 0.0
        for call in self._single:
            serving, samples = asyncio.create_task(self._serve([call])), []
            while not serving.done():
                samples.append(self._process.memory_info().rss)
                await asyncio.wait([serving], timeout=SAMPLE_S)
            await serving
            growth = max(growth, 100 * (samples[-1] / samples[len(samples) // 2] - 1))
        return growth

    def _resident(self) -> int:
        gc.collect()
        return self._process.memory_info().rss

    def _counts(self) -> dict[str, int]:
        gc.collect()
        sockets = len(self._process.net_connections("all"))
        return {"tasks": len(asyncio.all_tasks()), "threads": threading.active_count(), "sockets": sockets}
