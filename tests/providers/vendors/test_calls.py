"""Whole calls: the real session and each real adapter, on virtual time."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from antiphon import Agent, tool
from antiphon.core.context import Message
from antiphon.testing import SimulatedCall, virtual_time
from antiphon.testing.tones import ToneSpeech
from antiphon.testing.vendors import KINDS, Call, Reply, Said, Script, stand_in
from tests.providers.vendors.harness import GEMINI_WIRE

SETUPS = [(kind, None) for kind in KINDS] + [(kind, "core") for kind in ("openai", "xai", "qwen", "gemini")]
pytestmark = pytest.mark.parametrize(("kind", "control"), [*SETUPS, ("openai", "provider")])

LONG = " ".join(f"word{number}" for number in range(30))


@asynccontextmanager
async def calling(kind, control, answers, tools=(), **script):
    """`answers` maps words to replies. The newest line of the context that holds one of them decides."""
    speech = ToneSpeech()

    def answer(prompt):
        lines = (str(item) for item in reversed(prompt.context) if getattr(item, "role", "") != "assistant")
        reply = next((answers[key] for line in lines for key in answers if key in line), "Pardon?")
        return Reply(reply) if isinstance(reply, str) else reply

    vendor = stand_in(kind, Script(lambda heard: Said(speech.decode(heard.pcm, heard.rate)), answer, **script))
    provider = vendor.provider()
    open_session = provider.open
    provider.open = lambda settings, emit: open_session(replace(settings, turn_control=control), emit)
    agent = Agent("Be brief.", tools=tools)
    async with SimulatedCall(agent, {}, providers=[provider], speech=speech) as call:
        yield call, vendor
    await provider.close()
    assert vendor.violations == []


def said(call, role):
    return [text for speaker, text in call.transcript if speaker == role]


@virtual_time
async def test_speech_that_resumes_gets_one_answer(kind, control):
    answers = {"three": "Monday at four is free.", "Monday": Reply("Monday is free.", delay_s=0.3)}
    async with calling(kind, control, answers) as (call, _):
        await call.caller.say("I need a slot on Monday")
        await asyncio.sleep(0.65)
        await call.caller.say("after three if you can")
        early_s = call.caller.heard_s()
        await asyncio.sleep(5)
    assert early_s <= 0.25
    assert " ".join(said(call, "user")) == "I need a slot on Monday after three if you can"
    assert said(call, "assistant") == ["Monday at four is free."]


@virtual_time
async def test_an_interruption_is_answered_promptly_from_what_was_heard(kind, control):
    async with calling(kind, control, {"other": "The other one.", "hours": LONG}, latency_s=0.03) as (call, vendor):
        await call.caller.say("what are your hours")
        await call.caller.next_sound()
        await asyncio.sleep(2.4)
        await call.caller.say("no the other clinic", 1.0)
        stopped_s = call.caller.now_s
        assert await call.caller.next_sound() - stopped_s < 1.5
        await asyncio.sleep(3)
    cut, answer = said(call, "assistant")
    assert 7 <= len(cut.split()) <= 9 and answer == "The other one."
    if kind in GEMINI_WIRE:
        assert cut in str(vendor.context[2:])
    else:
        (kept,) = [item.text for item in vendor.context if item.role == "assistant" and "word0" in item.text]
        assert 7 <= len(kept.split()) <= 9


@virtual_time
async def test_a_backchannel_costs_no_word_and_gets_no_reply(kind, control):
    async with calling(kind, control, {"hours": LONG}) as (call, vendor):
        await call.caller.say("what are your hours")
        await call.caller.next_sound()
        await asyncio.sleep(3)
        await call.caller.say("mm-hm")
        await asyncio.sleep(15)
    assert call.transcript == [("user", "what are your hours"), ("assistant", LONG)]
    if kind not in GEMINI_WIRE:
        assert vendor.context == [Message(*line) for line in call.transcript]


@virtual_time
async def test_a_payment_is_read_back_approved_made_once_and_reported(kind, control):
    payments = []

    @tool(confirm="Pay {euros} euros?")
    async def pay(euros: int) -> str:
        """Pay the bill."""
        payments.append(euros)
        return "receipt-7"

    answers = {"receipt-7": "It is paid.", "my bill": Reply(calls=[Call("pay", {"euros": 40})]), "yes": "Thanks."}
    async with calling(kind, control, answers, [pay]) as (call, vendor):
        await call.caller.say("pay my bill")
        await call.until("approval.armed")
        await asyncio.sleep(0.4)
        await call.caller.say("yes")
        stopped_s = call.caller.now_s
        assert await call.caller.next_sound() - stopped_s < 1.6
        await asyncio.sleep(10)
    assert payments == [40]
    assert said(call, "assistant") == ["Pay 40 euros?", "It is paid."]
    assert str(vendor.context).count("receipt-7") == 1 and not vendor.peer.unanswered


@pytest.mark.parametrize("late_s", [0.8, 2.6])
@virtual_time
async def test_a_partial_yes_that_becomes_something_else_pays_nothing(kind, control, late_s):
    payments = []

    @tool(confirm="Pay the bill?")
    async def pay() -> None:
        """Pay the bill."""
        payments.append("paid")

    async with calling(kind, control, {"one": "Which?", "my bill": Reply(calls=[Call("pay")])}, [pay]) as (
        call,
        vendor,
    ):
        await call.caller.say("pay my bill")
        await call.until("approval.armed")
        await asyncio.sleep(0.4)
        vendor.script.hear = lambda heard: Said("yesterday's one", late_s, partial="yes")
        await call.caller.say("yesterday's one")
        await asyncio.sleep(8)
    assert payments == [] and "yesterday's one" in said(call, "user")


@virtual_time
async def test_a_slow_lookup_survives_small_talk_and_is_spoken_once(kind, control):
    @tool(read_only=True)
    async def lookup() -> str:
        """Find a slot."""
        await asyncio.sleep(9)
        return "slot-4"

    answers = {"slot-4": "Four is free.", "hello": "Still looking.", "a slot": Reply(calls=[Call("lookup")])}
    async with calling(kind, control, answers, [lookup]) as (call, _):
        await call.caller.say("find me a slot")
        await asyncio.sleep(5)
        await call.caller.say("hello are you there")
        await asyncio.sleep(15)
    assert said(call, "assistant")[-2:] == ["Still looking.", "Four is free."]
    assert said(call, "assistant").count("Four is free.") == 1


@virtual_time
async def test_a_question_asked_during_an_outage_is_answered_once(kind, control):
    async with calling(kind, control, {"parking": "Behind the shop.", "hours": "Nine to six."}) as (call, vendor):
        await call.caller.say("what are your hours")
        await asyncio.sleep(4)
        vendor.refuse(2)
        vendor.drop()
        await asyncio.sleep(0.2)
        await call.caller.say("where is the parking")
        await asyncio.sleep(15)
    assert said(call, "assistant") == ["Nine to six.", "Behind the shop."]
    assert vendor.context[:2] == [Message("user", "what are your hours"), Message("assistant", "Nine to six.")]


@virtual_time
async def test_a_connection_that_is_about_to_end_is_replaced_in_time(kind, control):
    answers = {"parking": "Behind the shop.", "hours": "Nine to six."}
    async with calling(kind, control, answers, lease_s=20) as (call, vendor):
        first = vendor.peer
        await call.caller.say("what are your hours")
        await asyncio.sleep(4)
        vendor.go_away(10)
        await asyncio.sleep(4)
        await call.caller.say("where is the parking")
        await asyncio.sleep(9)
    assert said(call, "assistant") == ["Nine to six.", "Behind the shop."]
    assert vendor.peer is not first and vendor.peer.instructions == first.instructions
    if kind in GEMINI_WIRE:  # the others give no warning
        assert first.closure.code == 1000 and not call.payloads("provider.reconnecting")


@virtual_time
async def test_a_cough_does_not_start_the_answer_again(kind, control):
    async with calling(kind, control, {"hours": LONG}) as (call, _):
        await call.caller.say("what are your hours")
        await call.caller.next_sound()
        await asyncio.sleep(3)
        await call.caller.say("", 0.5)
        stopped_s = call.caller.now_s
        assert await call.caller.next_sound() - stopped_s < 1.5
        await asyncio.sleep(15)
    assert call.transcript == [("user", "what are your hours"), ("assistant", LONG)]
