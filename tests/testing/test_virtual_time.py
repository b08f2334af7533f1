import asyncio
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from antiphon.testing import run_virtual


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(sys.modules[run_virtual.__module__], "THREAD_PATIENCE_S", 0)


@pytest.mark.parametrize("threads", [True, False])
def test_blocking_work_takes_no_time_in_any_pool(threads):
    async def main():
        loop = asyncio.get_running_loop()
        loop.call_later(0.001, lambda: None)
        with ThreadPoolExecutor(1) as pool:
            await loop.run_in_executor(pool, time.sleep, 0.05)
        return loop.time()

    assert run_virtual(main(), threads=threads) == 0


def test_a_thread_that_waits_for_the_loop_is_not_waited_for_for_ever(impatient):
    async def main():
        released = threading.Event()
        asyncio.get_running_loop().call_later(0.01, released.set)
        return await asyncio.to_thread(released.wait)

    assert run_virtual(main())


def test_threads_are_joined_before_the_run_returns(impatient):
    finished = []

    async def main():
        started = threading.Event()
        asyncio.get_running_loop().run_in_executor(None, lambda: finished.append((started.set(), time.sleep(0.1))))
        started.wait()

    with warnings.catch_warnings(action="error"):
        run_virtual(main())
    assert finished
