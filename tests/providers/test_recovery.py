"""Whole calls through the runtime and the real adapters, while the vendor has a bad day."""

import asyncio

import pytest

from antiphon import Agent, tool
from antiphon.core.context import Message
from antiphon.testing import SimulatedCall, virtual_time
from antiphon.testing.calls import ScriptedProvider
from antiphon.testing.tones import ToneSpeech
from antiphon.testing.vendors import Call, Reply, Said, Script, stand_in

KINDS = ["openai", "xai", "qwen", "gemini", "speko-xai"]
QUESTION, ANSWER = "is monday morning free", "Monday is free."
OPENING = [("user", "hello there"), ("assistant", "Hi.")]


def answer(prompt):
    said = " ".join(item.text if isinstance(item, Message) else item.output for item in prompt.context)
    if "monday" in said:
        return Reply(ANSWER, delay_s=0.8)
    if "look it up" in said:
        return Reply("Here it is.") if "found" in said else Reply(calls=[Call("look_up")])
    return Reply("Hi.")


def vendor_call(kind, *, fallback=None, tools=(), **script):
    speech = ToneSpeech()

    def vendor_of(kind):
        return stand_in(kind, Script(lambda heard: Said(speech.decode(heard.pcm, heard.rate)), answer, **script))

    vendor = vendor_of(kind)
    providers = [vendor.provider()]
    if fallback == "cascade":
        providers.append(ScriptedProvider({"monday": ANSWER}, speech))
    elif fallback:
        providers.append(vendor_of(fallback).provider("fallback"))
    return vendor, SimulatedCall(Agent("Be brief.", tools), {}, providers=providers, speech=speech)


async def ask_through(call, fault, at_s):
    """The question runs from 1 s to 2 s."""
    await call.ask("hello there")
    asyncio.get_running_loop().call_later(at_s, fault)
    await asyncio.sleep(1)
    await call.caller.say(QUESTION, 1)
    await asyncio.sleep(15)


@pytest.mark.parametrize("at_s", [0, 0.9, 1.5, 2.2, 2.55, 2.7])
@pytest.mark.parametrize("refusals", [0, 2])
@pytest.mark.parametrize("kind", KINDS)
@virtual_time
async def test_a_question_asked_round_a_drop_is_answered_once(kind, refusals, at_s):
    vendor, call = vendor_call(kind, connect_s=0.6)

    def drop():
        vendor.refuse(refusals)
        vendor.drop()

    async with call:
        await ask_through(call, drop, at_s)
    assert call.transcript == [*OPENING, ("user", QUESTION), ("assistant", ANSWER)]
    assert not vendor.violations


@pytest.mark.parametrize("at_s", [0, 1.5, 2.2, 2.7])
@pytest.mark.parametrize(
    ("kind", "fallback"), [("openai", "gemini"), ("qwen", "openai"), ("openai", "cascade"), ("gemini", "cascade")]
)
@virtual_time
async def test_another_provider_takes_over_from_one_that_stays_down(kind, fallback, at_s):
    vendor, call = vendor_call(kind, fallback=fallback, connect_s=0.2)

    def go_down():
        vendor.refuse(99)
        vendor.drop()

    async with call:
        await ask_through(call, go_down, at_s)
    assert call.transcript == [*OPENING, ("user", QUESTION), ("assistant", ANSWER)]


@virtual_time
async def test_a_vendor_that_warns_and_goes_quiet_is_replaced_while_a_tool_runs():
    @tool(read_only=True)
    async def look_up() -> str:
        """Look it up."""
        await asyncio.sleep(3)
        return "found"

    vendor, call = vendor_call("gemini", tools=[look_up], connect_s=0.3)
    async with call:
        await call.caller.say("look it up")
        await call.until("tool.started")
        vendor.go_away(10)
        vendor.peer.mute = True
        await asyncio.sleep(6)
        await call.ask(QUESTION)
    assert call.transcript[-2:] == [("user", QUESTION), ("assistant", ANSWER)]
    assert [payload["rotated"] for payload in call.payloads("provider.reconnected")] == [True]
    results = [item for item in vendor.context if "found" in (item.text if isinstance(item, Message) else item.output)]
    assert len(results) == 1
