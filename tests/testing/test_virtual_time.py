import asyncio
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

from antiphon.testing import run_virtual


def test_threads_are_joined_before_the_run_returns():
    finished = []

    async def main():
        asyncio.get_running_loop().run_in_executor(None, lambda: finished.append(threading.Event().wait(0.1)))

    with warnings.catch_warnings(action="error"):
        run_virtual(main())
    assert finished


def test_without_threads_blocking_work_takes_no_time_in_any_pool():
    async def main():
        loop = asyncio.get_running_loop()
        loop.call_later(0.001, lambda: None)
        with ThreadPoolExecutor(1) as pool:
            await loop.run_in_executor(pool, threading.Event().wait, 0.05)
        return loop.time()

    assert run_virtual(main(), threads=False) == 0
