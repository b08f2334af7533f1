"""A part and its backups: notices a failure or a stall, and moves on to the next."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Generic, TypeVar

from antiphon.errors import AntiphonError, ProviderError
from antiphon.ports.models import Patient
from antiphon.ports.provider import Degraded, Emit

log = logging.getLogger(__name__)

P = TypeVar("P")
T = TypeVar("T")

# A part that failed goes to the back for this long, or every sentence would wait for the same stall.
BENCH_S = 30.0


@dataclass(frozen=True, slots=True)
class Stage:
    """A silence of `patience_s` is reported and a backup takes over. The last part gets `limit_s` to come back."""

    code: str
    noun: str
    patience_s: float
    limit_s: float


RECOGNITION = Stage("recognition", "recogniser", patience_s=4.0, limit_s=20.0)
# The limit lets a server load its model on the first request.
GENERATION = Stage("generation", "language model", patience_s=8.0, limit_s=45.0)
SYNTHESIS = Stage("synthesis", "voice", patience_s=1.5, limit_s=3.0)


class Chain(Generic[P]):
    """One call's view of a stage's parts, so that one call's bad luck does not move the others."""

    def __init__(self, stage: Stage, parts: Sequence[P], emit: Emit) -> None:
        self._stage = stage
        self._parts = parts
        self._patience_s = [_patience_of(part) or stage.patience_s for part in parts]
        self._benched_until = [float("-inf")] * len(parts)
        self._emit = emit

    @property
    def preferred(self) -> P:
        return self._parts[self._order()[0]]

    async def stream(self, attempt: Callable[[P], AsyncGenerator[T, None]]) -> AsyncGenerator[T, None]:
        """Yield from each part's attempt until one finishes. Every failure is reported; the last is also raised."""
        order = self._order()
        for index in order:
            is_last = index == order[-1]
            try:
                async with aclosing(attempt(self._parts[index])) as items:
                    while True:
                        try:
                            item = await self._next(items, index, is_last)
                        except StopAsyncIteration:
                            return
                        yield item
            except Exception as cause:
                error = self._explain(cause)
                self._bench(index, error)
                if is_last:
                    raise error from None

    def _order(self) -> list[int]:
        now = asyncio.get_running_loop().time()
        return sorted(range(len(self._parts)), key=lambda index: self._benched_until[index] > now)

    async def _next(self, items: AsyncGenerator[T, None], index: int, is_last: bool) -> T:
        patience_s = self._patience_s[index]
        async with asyncio.timeout(None) as deadline:
            loop = asyncio.get_running_loop()

            def stalled() -> None:
                self._bench(index, self._explain(TimeoutError()))
                deadline.reschedule(loop.time() + (max(0, self._stage.limit_s - patience_s) if is_last else 0))

            timer = loop.call_later(patience_s, stalled)
            try:
                return await anext(items)
            finally:
                timer.cancel()

    def _bench(self, index: int, error: ProviderError) -> None:
        now = asyncio.get_running_loop().time()
        # Overlapping requests meet the same fault together, and one report is enough.
        just_reported = self._benched_until[index] - BENCH_S > now - self._stage.patience_s - 0.1
        self._benched_until[index] = now + BENCH_S
        if not just_reported:
            self._emit(Degraded(error))

    def _explain(self, cause: Exception) -> ProviderError:
        noun, code = self._stage.noun, self._stage.code
        if isinstance(cause, TimeoutError):
            message = f"The {noun} stalled. Check its server, raise its timeout_s or configure a backup."
            return ProviderError(message, retryable=True, code=code)
        if isinstance(cause, AntiphonError):
            return ProviderError(str(cause), retryable=isinstance(cause, ProviderError) and cause.retryable, code=code)
        log.error("The %s broke", noun, exc_info=cause)
        return ProviderError(f"The {noun} broke with {type(cause).__name__}. See the log.", retryable=True, code=code)


def _patience_of(part: object) -> float | None:
    return part.patience_s if isinstance(part, Patient) else None
