"""A tool's time limit, which does not count the time that its caller takes to answer or key something in."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextvars import ContextVar
from typing import Any

_current: ContextVar["TimeLimit | None"] = ContextVar("time_limit", default=None)


class TimeLimit:
    """`on_restart` runs before the tool goes on after a wait for the caller, and may raise to stop it."""

    def __init__(self, on_restart: Callable[[], Awaitable[None]] | None = None) -> None:
        self._on_restart = on_restart
        self._unfinished = 0  # a cancelled run stays in the count, since its thread may go on
        self._waits = 0
        self._restarted_at = 0.0

    async def run(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """Do the work under this limit. Give it a task of its own."""
        _current.set(self)
        self._unfinished += 1
        try:
            result = await work()
        except Exception:
            self._unfinished -= 1
            raise
        self._unfinished -= 1
        return result

    async def wait(self, tasks: Collection[asyncio.Future[Any]], seconds: float) -> None:
        """Until one of the tasks ends, or `seconds` have passed since the caller was last waited for."""
        loop, left = asyncio.get_running_loop(), seconds
        while True:
            began = loop.time()
            done, _ = await asyncio.wait(tasks, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            if done or not seconds or not (self._waits or self._restarted_at > began):
                return
            left = seconds if self._waits else self._restarted_at + seconds - loop.time()

    @contextlib.asynccontextmanager
    async def suspended(self) -> AsyncIterator[None]:
        self._waits += 1
        try:
            yield
        except Exception:
            await self._restart()  # the tool may go on without its answer
            raise
        else:
            await self._restart()
        finally:
            self._waits -= 1
            self._restarted_at = asyncio.get_running_loop().time()

    async def _restart(self) -> None:
        # A task that the tool started inherits this limit, and may outlive the tool.
        if self._on_restart and self._unfinished:
            await self._on_restart()


def start_unlogged(work: Awaitable[Any]) -> asyncio.Future[Any]:
    """A failure that comes when nobody waits for it any longer must not reach the log unscrubbed."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


def waiting_for_caller() -> contextlib.AbstractAsyncContextManager[None]:
    """Within a tool, its time limit starts afresh after this block. The block must have a limit of its own."""
    limit = _current.get()
    return limit.suspended() if limit else contextlib.nullcontext()
