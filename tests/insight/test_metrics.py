import asyncio

import pytest

from antiphon.app.insight import measures
from antiphon.app.insight.live import MAX_LABEL_SETS
from antiphon.app.insight.report import Spread, Tally, report_call
from antiphon.testing import SimulatedCaller, virtual_time
from antiphon.words.repair import is_repair
from tests.insight.calls import Clinic


@virtual_time
async def test_the_wait_is_the_listeners_own_and_its_stages_add_up_to_it():
    clinic = Clinic()
    async with clinic.host, clinic.call(lag_s=0.15):
        await clinic.caller.say("what are your hours")
        spoke_s = clinic.caller.now_s
        heard_s = await clinic.caller.next_sound()
        await clinic.settle()
    [turn] = report_call(clinic.log.events).turns
    assert turn.wait_ms == pytest.approx((heard_s - spoke_s) * 1000, abs=30)
    assert sum(turn.stages.values()) == turn.wait_ms
    assert turn.stages["line"] == pytest.approx(150, abs=25)
    assert turn.stages["model"] == pytest.approx(220, abs=5)
    assert turn.end_of_turn_ms == pytest.approx(500, abs=25)


@virtual_time
async def test_a_slow_tool_is_a_stage_of_its_own_and_the_holding_phrase_is_timed_apart():
    clinic = Clinic()
    async with clinic.host, clinic.call():
        await clinic.ask("find me a slot")
    report = report_call(clinic.log.events)
    [turn] = report.turns
    assert turn.holding_wait_ms < 3000 < turn.wait_ms
    assert turn.stages["tools"] == pytest.approx(3000, abs=5)
    assert report.summary.times_ms["wait"] == Spread(1, turn.wait_ms, turn.wait_ms)
    assert report.summary.times_ms["holding_wait"].p50 == turn.holding_wait_ms


@virtual_time
async def test_an_eventful_call_is_measured_the_same_live_and_from_the_store():
    clinic, live = Clinic(prices={"characters": 0.001}), Tally()
    clinic.host.telemetry.sinks.append(live.note)
    await clinic.eventful_call()
    report = report_call(clinic.log.events)
    summary = report.summary
    for part in ("times_ms", "stages_ms", "tools_ms", "counts", "rates", "cost"):
        assert getattr(live.summary(), part) == getattr(summary, part)
    assert [turn.repair for turn in report.turns] == [False, False, True, False, False]
    assert [response.interrupted for response in report.turns[1].responses] == [True]
    assert summary.times_ms["stop"].count == summary.counts["interruptions"] == 1
    assert summary.counts["reconnects"] == {"lost": 1, "restored": 1}
    assert summary.tools_ms["book"].p50 == pytest.approx(200, abs=5)  # the read-back is no part of it
    assert (summary.rates["repair"], summary.rates["tool_success"], summary.rates["task_success"]) == (0.2, 0.5, 1)
    spoken = sum(payload["characters"] for payload in clinic.payloads("usage"))
    assert summary.per_completed_session["cost"] == summary.cost_per_success == pytest.approx(spoken / 1000)


@virtual_time
async def test_a_backchannel_is_a_false_stop_and_a_dropped_listener_is_no_stop_at_all():
    clinic = Clinic()
    async with clinic.host, clinic.call():
        await clinic.caller.say("what are your hours")
        await clinic.caller.next_sound()
        await asyncio.sleep(1.2)
        await clinic.caller.say("mm-hm")
        await asyncio.sleep(1.5)
        await clinic.caller.close()
        clinic.session.detach()
        await clinic.session.attach(SimulatedCaller(clinic.provider.speech))
        await clinic.settle()
    summary = report_call(clinic.log.events).summary
    assert len(clinic.payloads("assistant.paused")) == 2
    assert (summary.counts["false_stops"], summary.times_ms["stop"].count, summary.counts["turns"]) == (1, 1, 1)
    assert (summary.rates["interruption"], summary.rates["resume"], summary.rates["task_success"]) == (0, 1, None)


@virtual_time
async def test_a_turn_that_ends_just_before_the_caller_goes_on_was_cut_off():
    clinic = Clinic()
    async with clinic.host, clinic.call():
        await clinic.caller.say("what are")
        await asyncio.sleep(0.7)
        await clinic.ask("your opening hours")
        await clinic.ask("and the other clinic")
    assert [turn.cut_off for turn in report_call(clinic.log.events).turns] == [True, False, False]


@virtual_time
async def test_a_withdrawn_early_reply_and_one_cut_short_by_a_hang_up_are_both_paid_for():
    clinic = Clinic()
    async with clinic.host, clinic.call():
        await clinic.caller.say("tell me what")
        await asyncio.sleep(0.3)
        await clinic.ask("your hours are")
        await clinic.caller.say("and the other clinic")
        await asyncio.sleep(0.3)
    assert (len(clinic.provider.model.prompts), len(clinic.payloads("assistant.turn.started"))) == (3, 1)
    assert sum(payload["input_tokens"] > 0 for payload in clinic.payloads("usage")) == 3
    spent = report_call(clinic.log.events).summary.per_completed_session
    assert spent["input_tokens"] == (await clinic.session.wait_ended()).usage.input_tokens


@virtual_time
async def test_what_failed_calls_spent_falls_on_those_that_were_completed():
    clinic, tally = Clinic(prices={"characters": 1}), Tally()
    async with clinic.host:
        for reason in ("hang_up", "provider_failed"):
            async with clinic.call():
                await clinic.ask("the other one")
                await clinic.session.end(reason)
            tally.add_call(clinic.log.events)
    summary = tally.summary()
    assert summary.rates["completion"] == 0.5
    assert summary.per_completed_session["cost"] == summary.cost == 2 * len("That opens at eight.")


@virtual_time
async def test_each_missed_objective_raises_one_event_and_a_holding_phrase_excuses_nothing():
    clinic = Clinic(telemetry={"wait_objective_ms": 2500, "stop_objective_ms": 1})
    async with clinic.host, clinic.call():
        await clinic.ask("find me a slot")
        await clinic.interrupt("what are your hours", "no, the other clinic")
    wait, stop = clinic.payloads("objective.breached")
    assert (wait["objective"], wait["limit_ms"], stop["objective"]) == ("wait", 2500, "stop")
    assert wait["measured_ms"] > 3000
    assert [turn.breaches for turn in report_call(clinic.log.events).turns] == [["wait"], ["stop"], []]


@virtual_time
async def test_a_slow_line_alone_can_miss_the_objective():
    clinic = Clinic(telemetry={"wait_objective_ms": 1000})
    async with clinic.host:
        for lag_s in (0, 0.6):
            async with clinic.call(lag_s=lag_s):
                await clinic.ask("the other one")
    [breach] = (event for event in clinic.events if event.type == "objective.breached")
    assert breach.session_id == clinic.session.id


@virtual_time
async def test_labels_that_others_choose_cannot_grow_without_bound():
    clinic, codes = Clinic(), set()
    clinic.host.telemetry.sinks.append(lambda measure, _, labels: measure is measures.ERRORS and codes.add(labels))
    async with clinic.host, clinic.call():
        for number in range(2 * MAX_LABEL_SETS):
            clinic.session.publish("error", code=f"code-{number}", message="")
    assert len(codes) == MAX_LABEL_SETS + 1


def test_percentiles_are_times_that_really_occurred():
    tally = Tally()
    for wait_ms in range(100, 0, -1):
        tally.note(measures.WAIT, wait_ms, ())
    assert tally.summary().times_ms == {"wait": Spread(100, 50, 95)}
    assert report_call([]).turns == []


@pytest.mark.parametrize(
    "text", ["No, I said Tuesday.", "Sorry?", "That’s not what I asked", "Повторите", "我说的是周二"]
)
def test_corrections_are_repairs(text):
    assert is_repair(text)


@pytest.mark.parametrize("text", ["No.", "No, not today.", "What is my balance?", "Sorry I am late", "I mean, sure"])
def test_ordinary_turns_are_not(text):
    assert not is_repair(text)
