"""Counts what a call uses, and says when its budget has run out."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields

from antiphon.agent.profiles import Budget
from antiphon.ports.provider import Usage
from antiphon.runtime.line import Line

_COUNTS = [field.name for field in fields(Usage)]
RECEIPT_LIMIT_S = 30  # a call runs on this long at most, so that the user hears how an approved write ended


class Spending:
    def __init__(
        self,
        line: Line,
        budget: Budget,
        spent: Usage,
        outcomes_told: asyncio.Event,
        on_exhausted: Callable[[str], None],
    ) -> None:
        self.usage = spent
        self._line = line
        self._budget = budget
        self._outcomes_told = outcomes_told
        self._on_exhausted = on_exhausted
        self._exhausted = False
        left_s = budget.duration_s - line.now_ms() / 1000
        self._timer = asyncio.get_running_loop().call_later(left_s, self._exhaust, "out_of_time")

    def add(self, usage: Usage) -> None:
        more = {name: getattr(usage, name) for name in _COUNTS}
        self.usage = Usage(*(getattr(self.usage, name) + count for name, count in more.items()))
        self._line.publish("usage", **more, cost=self._cost(usage))
        budget, tokens = self._budget, self.usage.input_tokens + self.usage.output_tokens
        if (budget.tokens is not None and tokens >= budget.tokens) or (
            budget.cost is not None and self._cost(self.usage) >= budget.cost
        ):
            self._exhaust("out_of_budget")

    def close(self) -> None:
        self._timer.cancel()
        self._exhausted = True  # there is no call left to end

    def _cost(self, usage: Usage) -> float:
        return float(sum(getattr(usage, name) * price for name, price in self._line.services.prices.items()))

    def _exhaust(self, reason: str) -> None:
        if self._exhausted:
            return
        self._exhausted = True
        if self._outcomes_told.is_set():
            self._on_exhausted(reason)
        else:
            self._line.spawn(self._exhaust_after_receipt(reason))

    async def _exhaust_after_receipt(self, reason: str) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._outcomes_told.wait(), RECEIPT_LIMIT_S)
        self._on_exhausted(reason)
