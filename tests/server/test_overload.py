"""A server whose event loop falls behind."""

import asyncio
import time

import httpx

from antiphon import Call
from tests.server.client import eventually
from tests.server.serving import serving


async def hold_up_the_loop():
    while True:
        time.sleep(0.05)  # noqa: ASYNC251
        await asyncio.sleep(0)


async def test_a_loop_that_is_late_with_its_own_work_refuses_new_calls_until_it_catches_up(monkeypatch):
    monkeypatch.setattr("antiphon.app.server.lag.thread_time", time.perf_counter)  # always at work
    async with serving(max_lag_ms=30) as site:
        admission = site.server.admission
        await eventually(lambda: admission.status == "ready")
        async with site.connect() as call:
            work = asyncio.create_task(hold_up_the_loop())
            await eventually(lambda: admission.status == "overloaded")
            assert await site.refusal() == 503
            admission.admit(Call(), answered=True).release()
            async with httpx.AsyncClient(trust_env=False, verify=False) as http:
                health = await http.get(f"{site.url}/healthz")
            assert (health.status_code, health.json()) == (503, {"status": "overloaded"})

            work.cancel()
            await eventually(lambda: admission.status == "ready")
            await call.type("hello")
            assert await call.answer() == "Hello."


async def test_a_loop_that_is_late_but_has_little_work_still_takes_calls(monkeypatch):
    monkeypatch.setattr("antiphon.app.server.lag.thread_time", lambda: 0.0)
    async with serving(max_lag_ms=30) as site:
        delay = asyncio.create_task(hold_up_the_loop())
        await eventually(lambda: site.server.admission.lag.ms > 30)
        assert site.server.admission.status == "ready"
        delay.cancel()
