"""A server whose event loop falls behind."""

import asyncio
import contextlib
import time

import httpx

from tests.server.client import eventually
from tests.server.serving import serving


async def hog():
    while True:
        time.sleep(0.03)  # noqa: ASYNC251
        await asyncio.sleep(0)


async def test_a_late_loop_refuses_new_calls_until_it_catches_up_or_has_few():
    async with serving(max_lag_ms=20) as site, contextlib.AsyncExitStack() as stack:
        calls = [await stack.enter_async_context(site.connect()) for _ in range(16)]
        admission = site.server.admission
        busy = asyncio.create_task(hog())
        await eventually(lambda: admission.status == "overloaded")
        assert await site.refusal() == 503
        async with httpx.AsyncClient(trust_env=False, verify=False) as http:
            health = await http.get(f"{site.url}/healthz")
        assert (health.status_code, health.json()) == (503, {"status": "overloaded"})

        await calls.pop().socket.close()
        await eventually(lambda: admission.calls == 15)
        await stack.enter_async_context(site.connect())
        assert admission.status == "overloaded"

        busy.cancel()
        await eventually(lambda: admission.status == "ready")
        await calls[0].type("hello")
        assert await calls[0].answer() == "Hello."
