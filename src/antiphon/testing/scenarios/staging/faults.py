"""What is wrong with a provider at the moment."""

import asyncio
from dataclasses import dataclass

from antiphon.testing.scenarios.judging.facts import Record


@dataclass(slots=True)
class Faults:
    record: Record
    refusals: int = 0
    back_at: float = 0.0  # an attempt to connect that is not refused hangs until then
    stalled_until: float = 0.0
    deaf_until: float = 0.0
    voice_stalls_on: str | None = None

    @property
    def deaf(self) -> bool:
        return self.record.time() < self.deaf_until

    @property
    def stall_s(self) -> float:
        return max(0.0, self.stalled_until - self.record.time())

    async def stall(self) -> None:
        await asyncio.sleep(self.stall_s)

    async def admit(self) -> bool:
        if self.refusals:
            self.refusals -= 1
            self.record.add("refusal")
            return False
        await asyncio.sleep(self.back_at - self.record.time())
        return True
