import asyncio
import threading
import time

import pytest

from antiphon.errors import ProviderError
from antiphon.models.lane import LANE, MAX_WAITING_STEPS, Loaded


@pytest.fixture
async def gate():
    """Holds the lane until it is set."""
    entered, gate = threading.Event(), threading.Event()
    holder = asyncio.create_task(LANE.run(lambda: (entered.set(), gate.wait())))
    await asyncio.to_thread(entered.wait)
    yield gate
    gate.set()
    await holder


async def test_the_most_urgent_step_goes_first_and_a_cancelled_one_never(gate):
    done = []
    now = time.monotonic()
    steps = {
        name: asyncio.create_task(LANE.run(lambda name=name: done.append(name), now + delay))
        for name, delay in {"priming": 10, "stale": 0, "speculation": 0.3, "turn": 0}.items()
    }
    await asyncio.sleep(0)
    steps["stale"].cancel()
    await asyncio.wait([steps["stale"]])
    gate.set()
    await steps["priming"]
    assert done == ["turn", "speculation", "priming"]


async def test_a_full_lane_refuses_at_once(gate):
    waiting = [asyncio.create_task(LANE.run(int)) for _ in range(MAX_WAITING_STEPS)]
    await asyncio.sleep(0)
    with pytest.raises(ProviderError, match="overloaded"):
        await LANE.run(int)
    gate.set()
    await asyncio.gather(*waiting)


async def test_a_broken_step_harms_no_other():
    with pytest.raises(ProviderError, match="A local model failed: division by zero"):
        await LANE.run(lambda: 1 / 0)
    assert await LANE.run(lambda: 2) == 2


async def test_a_failed_load_is_tried_again_and_a_good_one_is_kept():
    divisors = iter([0, 1])
    loaded = Loaded("the model", lambda: 7 // next(divisors))
    with pytest.raises(ProviderError, match="Could not load the model"):
        await loaded.get()
    assert [await loaded.get(), await loaded.get()] == [7, 7]
