"""Opens the next connection before the one in use expires, and says how pressing the switch has become."""

import asyncio
from collections.abc import Awaitable, Callable

from antiphon.errors import ProviderError
from antiphon.providers.managed.connection import Connection

LEAD_S = 60  # long enough to hold a quiet moment, short enough that the spare does not idle out
URGENT_S = 15  # from here, any moment with nothing under way at the provider will do
LAST_S = 1  # from here, the switch is made whatever it cuts
RETRY_S = 1


class Rotation:
    """`on_change` is called whenever the switch may have become possible."""

    def __init__(self, open_next: Callable[[], Awaitable[Connection]], on_change: Callable[[], None]) -> None:
        self.spare: Connection | None = None
        self._open_next = open_next
        self._on_change = on_change
        self._expires_at = float("inf")
        self.task: asyncio.Task[None] | None = None

    @property
    def urgent(self) -> bool:
        return self._left_s <= URGENT_S + 0.001

    @property
    def overdue(self) -> bool:
        return self._left_s <= LAST_S + 0.001

    def expect(self, in_s: float, *, fresh: bool) -> None:
        """`fresh` is for a connection that has only just replaced another. Short leases would otherwise spin."""
        self._expires_at = min(self._expires_at, asyncio.get_running_loop().time() + in_s)
        left_s = self._left_s
        wait_s = max(left_s - LEAD_S, left_s / 2, RETRY_S / 4) if fresh or left_s > URGENT_S else 0
        if self.task:
            self.task.cancel()
        self.task = asyncio.create_task(self._prepare(wait_s))

    def take(self) -> Connection | None:
        """Stop, and hand over the spare if there is one."""
        if self.task:
            self.task.cancel()
        spare, self.spare, self.task, self._expires_at = self.spare, None, None, float("inf")
        return spare

    @property
    def _left_s(self) -> float:
        return self._expires_at - asyncio.get_running_loop().time()

    async def _prepare(self, wait_s: float) -> None:
        await asyncio.sleep(wait_s)
        pause_s = RETRY_S / 4
        while not self.spare:
            try:
                self.spare = await self._open_next()
            except ProviderError as error:
                if not error.retryable or self.overdue:
                    return  # The connection then ends as any other does, and the fallbacks get their turn.
                await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, 4 * RETRY_S)
        for margin_s in (LEAD_S, URGENT_S, LAST_S):
            await asyncio.sleep(max(0, self._left_s - margin_s))
            self._on_change()
