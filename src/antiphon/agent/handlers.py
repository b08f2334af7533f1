"""Calls users' functions, plain or async, without letting them hold up the event loop or end the process."""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# A pool of their own, so that stuck handlers cannot starve name lookups. Past this, calls wait out their deadlines.
_THREADS = ThreadPoolExecutor(max_workers=64, thread_name_prefix="antiphon-handler")


async def call_handler(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    call = functools.partial(function, *args, **kwargs)
    try:
        if inspect.iscoroutinefunction(function):
            return await call()
        result = await asyncio.get_running_loop().run_in_executor(_THREADS, contextvars.copy_context().run, call)
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError("The handler tried to end the process.") from error
