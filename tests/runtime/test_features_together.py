"""Calls in which two features meet, and one could undo the other's promise."""

import asyncio
from asyncio import sleep

import pytest

from antiphon import Agent, Budget, Call, Consent, HookPoint, Message, ToolContext, hook, tool
from antiphon.testing import MemoryStore, SimulatedCall, Use, vendors, virtual_time
from antiphon.testing.tones import ToneSpeech
from tests.runtime.any_provider import KINDS, call_on, heard, payment_tool

LONG = "This is a long answer that goes on and on for quite a while, you see."
PAY = Use("pay", {"euros": 5})
CARD = "4539148803436467"


@tool(read_only=True)
async def card(ctx: ToolContext) -> str:
    """Take a card."""
    await sleep(0.3)
    return f"It has {len(await ctx.session.secure_entry('card', 'Key in your card.'))} digits."


async def key_in(call, keys, gap_s=0.5):
    for key in keys:
        call.session.keypad(key)
        await sleep(gap_s)


# Writes and the end of a call


@virtual_time
async def test_running_out_of_time_does_not_free_a_write_that_speech_is_holding_back():
    pay, paid = payment_tool()
    async with call_on("cascade", Agent(tools=[pay], budget=Budget(duration_s=6)), {"pay": PAY}) as call:
        await call.ask("pay five")
        call.caller.utter(call.provider.speech.encode("no wait stop", 50, 16000))
        await sleep(0.2)
        call.session.decide(True)
        assert (await call.session.wait_ended()).reason == "out_of_time"
    assert paid == []


@virtual_time
async def test_a_write_approved_in_the_last_moment_has_its_outcome_told_before_the_goodbye():
    pay, _ = payment_tool()
    async with call_on("cascade", Agent(tools=[pay], budget=Budget(duration_s=6)), {"pay": PAY}) as call:
        await call.ask("pay five")
        await sleep(5.9 - call.caller.now_s)
        call.session.decide(True)
        await call.session.wait_ended()
    assert heard(call)[-2] == "Result: Sent." and "time limit" in heard(call)[-1]


@virtual_time
async def test_a_transfer_waits_for_a_payment_that_was_asked_for_with_it():
    pay, paid = payment_tool()
    replies = {"pay": ["Certainly.", PAY, Use("transfer_to_person", {"summary": "Paying."})]}
    async with call_on("cascade", Agent(tools=[pay], transfer_to="+15555550123"), replies) as call:
        await call.caller.say("pay five and put me through")
        await call.until("approval.armed")
        await sleep(0.5)
        await call.ask("yes")
    assert paid == [5] and heard(call)[-1] == "Result: Sent." and not call.payloads("call.transferred")
    assert "call this one again" in str(call.transcript)


@virtual_time
async def test_a_silent_call_ends_however_often_its_connection_is_renewed():
    async with call_on("speko-xai", Agent(), {}, rate=8000, frame_s=0.1) as call:
        assert (await call.session.wait_ended()).reason == "idle"
    assert call.payloads("provider.reconnected")


# The gate


@virtual_time
async def test_a_question_at_the_gate_is_answered_though_a_word_follows_it():
    pay, _ = payment_tool()
    async with call_on("cascade", Agent(tools=[pay]), {"fee": "Two euros.", "pay": PAY}) as call:
        await call.ask("pay five")
        await call.caller.say("what is the fee for that")
        await call.until("user.turn.committed")
        await call.ask("please")
    assert "Two euros." in heard(call)


@virtual_time
async def test_a_key_pressed_just_before_the_gate_would_ask_again_still_counts():
    pay, paid = payment_tool()
    async with call_on("cascade", Agent(tools=[pay]), {"pay": PAY}) as call:
        await call.ask("pay five")
        await sleep(7)
        await key_in(call, "1", 5)
    assert paid == [5]


@virtual_time
async def test_a_keyed_no_does_not_spill_over_to_the_next_question():
    async with call_on("cascade", Agent(), {}) as call:
        first, second = (asyncio.create_task(call.session.confirm(text)) for text in ("First?", "And the second?"))
        await call.until("approval.armed")
        call.session.keypad("2")
        await call.caller.say("no")
        await sleep(5)
        assert first.result() is False and not second.done()


@virtual_time
async def test_a_tools_time_limit_does_not_run_while_its_own_write_is_read_back():
    pay, paid = payment_tool()

    @tool(read_only=True, timeout=3)
    async def settle(ctx: ToolContext) -> str:
        """Settle the bill."""
        return (await ctx.session.act(pay, euros=5)).output

    async with call_on("cascade", Agent(tools=[settle]), {"pay": Use("settle")}) as call:
        await call.caller.say("pay five")
        await call.until("approval.armed")
        await sleep(4)
        await call.ask("yes")
    assert paid == [5] and heard(call)[-1] == "Result: Sent."


# Secure entry


@virtual_time
async def test_secure_entry_and_a_read_back_take_turns():
    pay, paid = payment_tool()
    async with call_on("cascade", Agent(tools=[pay, card]), {"pay": [PAY, Use("card")]}) as call:
        await call.caller.say("pay five")
        await call.until("secure_entry.requested")
        await sleep(3)
        assert heard(call)[-1] == "Key in your card."
        await key_in(call, CARD + "#", 0)
        await call.until("approval.armed")
        await key_in(call, "1", 5)
    assert paid == [5] and ("tool", "It has 16 digits.") in call.transcript


@pytest.mark.parametrize("how", ["keyed with a long pause", "typed"])
@virtual_time
async def test_no_part_of_a_secret_reaches_the_history(how):
    async with call_on("cascade", Agent(tools=[card]), {"take": Use("card")}) as call:
        await call.caller.say("take my card")
        await call.until("secure_entry.requested")
        if how == "typed":
            call.session.send_text(CARD)
        else:
            await key_in(call, CARD[:4])
            await sleep(8)
            await key_in(call, CARD[4:] + "#")
        await sleep(5)
    assert "digits" in str(call.transcript) and CARD[4:] not in str(call.transcript)


@virtual_time
async def test_a_typed_refusal_ends_secure_entry_and_is_no_secret():
    async with call_on("cascade", Agent(tools=[card]), {"take": Use("card")}) as call:
        await call.caller.say("take my card")
        await call.until("secure_entry.requested")
        call.session.send_text("cancel")
        await sleep(5)
    assert ("user", "cancel") in call.transcript and "chose not to enter" in str(call.transcript)


@virtual_time
async def test_a_caller_who_is_keying_in_a_secret_is_not_idle():
    async with call_on("cascade", Agent(idle_end_s=5), {}) as call:
        entry = asyncio.create_task(call.session.secure_entry("card", "Key it in."))
        await sleep(9)
        await key_in(call, CARD + "#", 1)
        assert entry.result() == CARD


# Consent


@virtual_time
async def test_hold_on_is_no_refusal_of_consent_and_silence_is_not_recorded_as_the_users():
    async with call_on("cascade", Agent(greeting="Hello.", consent=Consent(required=["recording"])), {}) as call:
        await call.until("approval.armed")
        await call.caller.say("hold on")
        assert (await call.session.wait_ended()).reason == "no_consent"
    assert call.payloads("consent.changed") == [{"kind": "recording", "given": False, "by": "silence"}]
    assert "Hello." not in heard(call)


@virtual_time
async def test_no_tool_runs_while_required_consent_is_missing():
    agent = Agent(tools=[card], consent=Consent(required=["recording"]))
    async with call_on("cascade", agent, {"take": Use("card")}) as call:
        await call.until("approval.armed")
        await call.ask("please take my card")
    assert not call.payloads("tool.started") and "not yet given the consent" in str(call.transcript)


@virtual_time
async def test_a_reopened_call_asks_again_for_the_consent_that_it_needs_to_hear():
    same = {"store": MemoryStore(), "call": Call("customer-1")}
    async with call_on("cascade", Agent(), {}, **same) as first:
        first.session.set_consent("processing", False)
    async with call_on("cascade", Agent(), {}, session_id=first.session.id, **same) as second:
        await second.until("approval.armed")
    assert "Do you agree?" in heard(second)[0]


# Handovers


@virtual_time
async def test_a_handover_by_the_applications_own_tool_is_followed_by_one_reply():
    @tool(read_only=True)
    async def route(ctx: ToolContext) -> str:
        """Find the right desk."""
        await ctx.session.hand_over(Agent(name="billing"))
        return "Handed over."

    async with call_on("cascade", Agent(tools=[route]), {"bill": Use("route")}) as call:
        await call.ask("billing please")
    assert heard(call) == ["Result: Handed over."]


@virtual_time
async def test_routing_on_the_users_words_is_followed_by_one_reply():
    async with call_on("cascade", Agent(), {}) as call:
        await call.caller.say("billing please")
        await call.until("user.transcript.final")
        await call.session.hand_over(Agent(name="billing"))
        await sleep(15)
    assert len(heard(call)) == 1


@virtual_time
async def test_the_next_agent_brings_its_own_language_and_manners():
    async with call_on("cascade", Agent(language="en"), {}) as call:
        await call.session.hand_over(Agent(name="terms", language="de", interruptible=False))
        await call.session.wait_idle()
        assert call.session.language == "de"
        terms = call.session.say(LONG)
        await sleep(1)
        await call.caller.say("what about my bill")
        assert await terms == "heard"


@virtual_time
async def test_a_verifier_that_arrives_in_the_middle_of_a_reply_does_not_strand_it():
    @hook(HookPoint.POST_MODEL, hold=True)
    async def verifier(event):
        return None

    async with call_on("cascade", Agent(), {"long": LONG}) as call:
        await call.caller.say("a long one")
        await sleep(0.3)
        await call.session.hand_over(Agent(name="careful", hooks=[verifier]))
        await sleep(1.5)
        await call.caller.say("", 0.2)
        await sleep(30)
    assert heard(call) == [LONG]


# An agent that cannot be interrupted


@pytest.mark.parametrize("kind", KINDS)
@virtual_time
async def test_an_early_yes_approves_nothing_though_the_read_back_plays_on(kind):
    pay, paid = payment_tool()
    async with call_on(kind, Agent(tools=[pay], interruptible=False), {"pay": PAY}) as call:
        await call.caller.say("pay five")
        await call.until("approval.requested")
        await sleep(0.15)
        await call.caller.say("yes")
        await sleep(7)
    assert not paid and call.payloads("approval.armed")


@virtual_time
async def test_a_request_is_withdrawn_by_words_spoken_over_its_preamble():
    pay, _ = payment_tool()
    async with call_on("cascade", Agent(tools=[pay], interruptible=False), {"pay": [LONG, PAY]}) as call:
        await call.caller.say("pay five")
        await call.caller.next_sound()
        await sleep(1)
        await call.ask("no cancel that")
    assert heard(call) == [LONG, "All right then."]


@virtual_time
async def test_a_typed_line_over_the_goodbye_keeps_the_line_up():
    agent = Agent(can_end_call=True, interruptible=False)
    async with call_on("cascade", agent, {"bye": Use("end_conversation")}) as call:
        await call.caller.say("bye now then")
        await call.caller.next_sound()
        call.session.send_text("one more thing")
        await sleep(15)
        assert not call.session.ended


# The application


@pytest.mark.parametrize("kind", KINDS)
@virtual_time
async def test_an_empty_reply_leaves_no_caller_in_silence(kind):
    async with call_on(kind, Agent(), {"marks": ""}) as call:
        await call.caller.say("x marks it")
        await sleep(20)
    assert len(heard(call)) == 1


@virtual_time
async def test_each_reply_that_the_application_asks_for_gets_its_own_tool_rounds():
    @tool(read_only=True)
    async def look() -> str:
        """Look."""
        return "Found."

    async with call_on("cascade", Agent(tools=[look], budget=Budget(tool_rounds=1)), {"look": Use("look")}) as call:
        for _ in range(2):
            call.session.add_message(Message("user", "look it up"))
            await call.session.reply()
            await call.session.wait_idle()
    assert heard(call) == ["Result: Found."] * 2


@virtual_time
async def test_many_typed_lines_do_not_push_out_the_turn_being_spoken():
    async with call_on("cascade", Agent(), {}) as call:
        speaking = asyncio.create_task(call.ask("one two three four"))
        await sleep(0.5)
        for number in range(20):
            call.session.send_text(f"line {number}", respond=False)
        await speaking
    assert ("user", "one two three four") in call.transcript


@virtual_time
async def test_a_failing_on_start_ends_the_call():
    call = call_on("cascade", Agent(on_start=lambda session: 1 / 0), {})
    with pytest.raises(ZeroDivisionError):
        await call.session.start()
    assert call.payloads("session.ended") == [{"reason": "error"}]


@virtual_time
async def test_a_call_that_is_ended_while_it_starts_does_not_go_on_and_says_nothing_after_its_end():
    call = call_on("openai", Agent(), {})
    starting = asyncio.create_task(call.session.start())
    await sleep(0)
    await call.session.end()
    await starting
    assert await call.session.say("Too late.") == "dropped"
    assert call.events[-1].type == "session.ended"


# A vendor's transcripts


@pytest.mark.parametrize("lost", ["first", "second"])
@virtual_time
async def test_a_yes_does_not_approve_when_the_vendor_has_lost_the_no_beside_it(lost):
    pay, paid = payment_tool()
    speech, words = ToneSpeech(), ["no", "yes"] if lost == "first" else ["yes", "no"]

    def hear(said):
        text = speech.decode(said.pcm, said.rate)
        return vendors.Said(text, delay_s=600 if "no" in text else 0.1)

    script = vendors.Script(hear=hear, answer=lambda _: next(replies, vendors.Reply("All right.")))
    replies = iter([vendors.Reply("", [vendors.Call("pay", {"euros": 5})])])
    providers = [vendors.stand_in("openai", script).provider()]
    async with SimulatedCall(Agent(tools=[pay]), {}, providers=providers, speech=speech) as call:
        await call.caller.say("pay five")
        await call.until("approval.armed")
        for word in words:
            await sleep(0.45)
            await call.caller.say(word)
        await sleep(6)
    assert not paid
