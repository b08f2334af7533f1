"""Running things side by side so that no task outlives its owner."""

import asyncio
from collections.abc import Awaitable
from typing import Any


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    """Cancel the tasks, and wait until they have cleaned up."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def together(*jobs: Awaitable[object]) -> None:
    """Wait for all. The first failure stops the others and is raised as itself, where a task group would wrap it."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel(*tasks)


async def first_of(*jobs: Awaitable[object]) -> None:
    """Wait until one ends or fails, and stop the others."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        await cancel(*tasks)
