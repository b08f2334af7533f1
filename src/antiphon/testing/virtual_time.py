"""An event loop whose clock jumps to the next timer, so that a long call takes moments and runs the same each time."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from looptime import LoopTimeEventLoop

P = ParamSpec("P")
T = TypeVar("T")


class _Loop(LoopTimeEventLoop, asyncio.SelectorEventLoop):
    async def shutdown_default_executor(self, timeout: float | None = None) -> None:  # noqa: ASYNC109
        """With no time limit, as this clock would jump to it before any thread could be joined."""
        await super().shutdown_default_executor()


class _ThreadlessLoop(_Loop):
    def run_in_executor(self, executor: Any, function: Any, *arguments: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


def run_virtual(main: Coroutine[Any, Any, T], *, threads: bool = True) -> T:
    """Like `asyncio.run`, on a clock that starts at zero.

    While a thread works, the clock keeps real time. Without `threads`, that work is done in place and takes no time.
    """
    loop = (_Loop if threads else _ThreadlessLoop)(start=0, noop_cycles=0)
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(main)


def virtual_time(test: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """Make an async test an ordinary one that runs on virtual time."""

    @wraps(test)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return run_virtual(test(*args, **kwargs))

    return run
