"""An event loop whose clock jumps to the next timer, so that a long call takes moments and runs the same each time."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent import futures
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from looptime import LoopTimeEventLoop

P = ParamSpec("P")
T = TypeVar("T")

THREAD_PATIENCE_S = 3.0  # of real time; work that takes longer may be waiting for the loop


class _Loop(LoopTimeEventLoop, asyncio.SelectorEventLoop):
    threads = True

    def run_in_executor(self, executor: Any, function: Any, *arguments: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        """The clock stands still for the work, or else a run would depend on how busy the machine is."""
        outcome: futures.Future[Any] = futures.Future()

        def work() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(function(*arguments))
                except BaseException as error:
                    outcome.set_exception(error)

        if self.threads:
            super().run_in_executor(executor, work)
            futures.wait([outcome], THREAD_PATIENCE_S)
        else:
            work()
        return asyncio.wrap_future(outcome, loop=self)

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:  # noqa: ASYNC109
        """With no time limit, as this clock would jump to it before any thread could be joined."""
        await super().shutdown_default_executor()


def run_virtual(main: Coroutine[Any, Any, T], *, threads: bool = True) -> T:
    """Like `asyncio.run`, on a clock that starts at zero.

    Work in a thread takes no time on it. If that goes on for seconds, the loop carries on beside it in real time.
    Without `threads`, such work is done in place.
    """
    loop = _Loop(start=0, noop_cycles=0)
    loop.threads = threads
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(main)


def virtual_time(test: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Make an async test an ordinary one that runs on virtual time."""

    @wraps(test)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_virtual(test(*args, **kwargs))

    return run
