"""One lane through which all local models take turns, the most urgent step first.

Each model uses every core, and two at once are far slower than one after the other, because their threads wait for
each other at every layer. So work is cut into short steps (a token, a window of audio), each with the time at which
a caller would notice its absence. A step that is cancelled before its turn never runs.
"""

import asyncio
import atexit
import itertools
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from antiphon.errors import AntiphonError, ProviderError
from antiphon.models.hub import first_line, model_error

T = TypeVar("T")

MAX_WAITING_STEPS = 256
PATIENCE_S = 120.0  # a busy machine is slow, not stalled
MAX_THREADS = 8  # models this small gain nothing from more

# OpenMP's threads spin for milliseconds while they wait for each other. If any other program wants a core, the one
# that is waited for cannot run, and a 10 ms token takes half a second. This must be set before the libraries load.
os.environ.setdefault("GOMP_SPINCOUNT", "5000")

_native_work: "set[threading.Lock]" = set()
_exiting = threading.Event()


def thread_count(chosen: int | None) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return chosen or min(cores, MAX_THREADS)


@contextmanager
def delaying_exit() -> Iterator[None]:
    """For work in a native library on a daemon thread. Python aborts if it shuts down round that."""
    inside = threading.Lock()
    with inside:
        _native_work.add(inside)
        try:
            if _exiting.is_set():
                raise model_error("The program is ending.")
            yield
        finally:
            _native_work.discard(inside)


@atexit.register
def _await_native_work() -> None:
    _exiting.set()
    for inside in list(_native_work):
        inside.acquire(timeout=10)


def _fulfil(future: Future[T], work: Callable[[], T], failure: Callable[[str], ProviderError]) -> None:
    try:
        future.set_result(work())
    except AntiphonError as error:
        future.set_exception(error)
    except Exception as error:  # each native library has error types of its own
        wrapped = failure(first_line(error).rstrip("."))
        wrapped.__cause__ = error
        future.set_exception(wrapped)


class Lane:
    def __init__(self) -> None:
        self._steps: queue.PriorityQueue[tuple[float, int, Future[Any], Callable[[], Any]]] = queue.PriorityQueue()
        self._arrivals = itertools.count()
        self.busy_s = 0.0  # spent inside steps so far
        threading.Thread(target=self._serve, name="antiphon-models", daemon=True).start()

    async def run(self, step: Callable[[], T], due: float | None = None) -> T:
        """`due` is on the monotonic clock, and is now unless given."""
        if self._steps.qsize() >= MAX_WAITING_STEPS:
            raise ProviderError("The local models are overloaded. Take fewer calls.", retryable=True, code="overloaded")
        future: Future[T] = Future()
        self._steps.put((time.monotonic() if due is None else due, next(self._arrivals), future, step))
        return await asyncio.wrap_future(future)

    def _serve(self) -> None:
        while True:
            self._take(*self._steps.get()[2:])

    def _take(self, future: Future[Any], step: Callable[[], Any]) -> None:
        if future.set_running_or_notify_cancel():
            began = time.monotonic()
            _fulfil(future, delaying_exit()(step), lambda cause: model_error(f"A local model failed: {cause}."))
            self.busy_s += time.monotonic() - began


LANE = Lane()


class Loaded(Generic[T]):
    """A model that loads once, on a daemon thread so that Ctrl-C can end a download. A failed load is retried."""

    def __init__(self, name: str, load: Callable[[], T]) -> None:
        self._name = name
        self._load = load
        self._future: Future[T] | None = None

    async def get(self) -> T:
        future = self._future
        if future is None:
            future = self._future = Future()
            future.set_running_or_notify_cancel()  # so that one impatient caller cannot cancel it for all
            threading.Thread(target=_fulfil, args=(future, self._load, self._failure), daemon=True).start()
        try:
            return future.result() if future.done() else await asyncio.wrap_future(future)
        except AntiphonError:
            self._future = None
            raise

    def release(self) -> T | None:
        future, self._future = self._future, None
        return future.result() if future and future.done() and not future.exception() else None

    def _failure(self, cause: str) -> ProviderError:
        return model_error(f"Could not load {self._name}: {cause}. Check that it is a model of the right kind.")
