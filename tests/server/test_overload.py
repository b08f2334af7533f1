"""A server that is offered more calls than it can carry."""

import asyncio
import contextlib
import time

import httpx
import pytest

from antiphon import Agent, Call, Config, Host
from antiphon.app.server.admission import Admission
from antiphon.app.server.load import ALWAYS_ROOM_FOR, Load, Sample
from antiphon.app.server.settings import ServerSettings
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError
from tests.server.client import eventually
from tests.server.serving import serving

STEP_S = 0.05


class Machine:
    """A model of a worker, shaped after traces of the overload benchmark.

    `cost` is the share of a core that a call needs, `core` the share that the loop can get, and `lane` the share of
    the local models that a call needs once it has spoken.
    """

    def __init__(self, cost, *, core=1.0, lane=0.0):
        settings = ServerSettings(max_calls=10_000, max_new_calls_per_s=10_000)
        self.load = Load(settings, local_models=bool(lane))
        self.admission = Admission(settings, self.load)
        self.cost, self.core, self.lane = cost, core, lane
        self.arrived_at = []
        self.now = self.loop_s = self.lane_s = 0.0
        self.run(2)

    def run(self, seconds, per_s=0):
        """Offer calls at that rate, and return how many it has afterwards."""
        for step in range(round(seconds / STEP_S)):
            before = len(self.arrived_at)
            for _ in range(round((step + 1) * STEP_S * per_s) - round(step * STEP_S * per_s)):
                with contextlib.suppress(RefusedError):
                    self.admission.admit(Call())
                    self.arrived_at.append(self.now)
            calls, young = len(self.arrived_at), sum(self.now - at < 5 for at in self.arrived_at)
            opening = (calls - before) * self.cost * 0.6 / STEP_S
            need = ((calls - 0.2 * young) * self.cost + opening) / self.core
            self.now += STEP_S
            self.loop_s += STEP_S * self.core * min(1, need + 0.15 * bool(calls))
            self.lane_s += STEP_S * min(1, (calls - young) * self.lane)
            late_s = 0.0003 if need < 0.85 else 0.01 + 0.1 * (need - 0.85)
            self.load.add(Sample(self.now, late_s, self.loop_s, self.lane_s, calls, calls))
        return self.admission.calls


@pytest.mark.parametrize("seconds", [4, 5, 10, 40])
def test_a_crowd_that_the_core_can_carry_all_gets_in(seconds):
    assert Machine(0.003).run(seconds, 280 / seconds) == 280


@pytest.mark.parametrize("per_s", [5, 20, 60])
@pytest.mark.parametrize(("cost", "core"), [(0.003, 1), (0.01, 1), (0.003, 0.5), (0.02, 1)])
def test_a_flood_is_stopped_near_what_the_machine_carries(cost, core, per_s):
    assert 0.7 < Machine(cost, core=core).run(80, per_s) * cost / core < 1.2


def test_local_models_take_a_handful_of_calls_and_more_once_they_prove_cheap():
    assert Machine(0.003, lane=0.3).run(30, 20) < 10
    assert 15 < Machine(0.003, lane=0.03).run(120, 1) < 33


def test_calls_that_webhooks_have_answered_count_before_their_sockets_come():
    admission, answered = Server(Host(Agent(), Config()), "key").admission, 0  # local models, not yet measured
    with contextlib.suppress(RefusedError):
        for answered in range(100):  # noqa: B007
            admission.promise()
    assert ALWAYS_ROOM_FOR <= answered < 10
    for _ in range(answered):
        admission.admit(Call(), answered=True)


async def hold_up_the_loop():
    while True:
        time.sleep(0.1)  # noqa: ASYNC251
        await asyncio.sleep(0)


async def test_a_late_loop_takes_its_first_few_calls_and_no_more_until_it_catches_up(monkeypatch, caplog):
    monkeypatch.setattr("antiphon.app.server.load.thread_time", time.perf_counter)  # always at work
    monkeypatch.setattr("antiphon.app.server.load._CALM_S", 0.1)
    async with serving(max_lag_ms=40) as site, site.connect() as call:
        admission, work = site.server.admission, asyncio.create_task(hold_up_the_loop())
        await asyncio.sleep(3)
        seats = [admission.admit(Call()) for _ in range(ALWAYS_ROOM_FOR - 1)]
        await eventually(lambda: admission.status == "overloaded")
        assert await site.refusal() == 503
        assert "A call was refused, with 4 live" in caplog.text
        admission.admit(Call(), answered=True).release()
        async with httpx.AsyncClient(trust_env=False, verify=False) as http:
            health = await http.get(f"{site.url}/healthz")
        assert (health.status_code, health.json()) == (503, {"status": "overloaded"})

        work.cancel()
        await eventually(lambda: admission.status == "ready")
        await call.type("hello")
        assert await call.answer() == "Hello."
        for seat in seats:
            seat.release()


def test_a_loop_that_is_late_but_has_little_work_still_takes_calls():
    load = Load(ServerSettings(), local_models=False)
    for step in range(40):
        load.add(Sample(step * 0.1, 0.05, step * 0.01, 0, 10, 10))
    assert not load.late
    assert load.expected(11) < 1
