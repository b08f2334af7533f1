"""Calls users' functions, plain or async, without letting them hold up the event loop or end the process."""

import asyncio
import contextvars
import functools
import inspect
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# A pool of their own, so that stuck handlers cannot starve name lookups, with a thread for each call of a full worker.
# Past this, handlers wait out their deadlines.
_THREADS = ThreadPoolExecutor(max_workers=256, thread_name_prefix="antiphon-handler")


async def call_handler(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    call = functools.partial(function, *args, **kwargs)
    try:
        if inspect.iscoroutinefunction(function):
            return await call()
        result = await asyncio.get_running_loop().run_in_executor(_THREADS, contextvars.copy_context().run, call)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError("The handler tried to end the process.") from error


def describe_failure(error: BaseException) -> str:
    """Its type and place, for a log. The message is left out, since it may quote the caller."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(frame.filename).name}, line {frame.lineno}"


class OnLoop:
    """Stands in for the session in a plain function's thread. Each use runs on the event loop, and is waited for."""

    def __init__(self, target: object) -> None:
        self._target = target
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()

    def __getattr__(self, name: str) -> Any:
        if threading.get_ident() == self._thread:  # the plain function returned a coroutine
            return getattr(self._target, name)
        member = self._call(getattr, self._target, name)
        return functools.partial(self._call, member) if inspect.ismethod(member) else member

    def _call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        async def call() -> Any:
            result = function(*args, **kwargs)
            return await result if inspect.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result()
