import asyncio

import numpy as np
import pytest

from antiphon import Agent, AntiphonError, Call, Consent, Profile, ToolContext, tool
from antiphon.testing import SimulatedCall, Use, virtual_time

CARD = "4111111111111111"


def heard_by_provider(call):
    utterances, transcribe = [], call.provider.recogniser.transcribe

    def spy(utterance):
        utterances.append(utterance)
        return transcribe(utterance)

    call.provider.recogniser.transcribe = spy
    return utterances


def recording(call):
    pieces = call.store.logs[call.session.id].audio
    return pieces, np.frombuffer(b"".join(pcm for _, pcm, _ in pieces), "<i2").reshape(-1, 2)


@virtual_time
async def test_no_audio_is_processed_until_required_consent_is_given_and_none_after_it_is_withdrawn():
    async with SimulatedCall(Agent(consent=Consent(required=["processing"])), {}) as call:
        utterances = heard_by_provider(call)
        await call.ask("before consent")
        call.session.set_consent("processing", True)
        await call.ask("with consent")
        call.session.set_consent("processing", False)
        await call.ask("after consent")
    assert "Do you agree?" in call.transcript[0][1]
    assert len(utterances) == 1 and call.transcript[1] == ("user", "with consent")
    audit = [payload for _, kind, payload in call.store.logs[call.session.id].events if kind == "consent.changed"]
    assert [(entry["given"], entry["by"]) for entry in audit] == [(True, "application"), (False, "application")]
    assert not recording(call)[0]


@virtual_time
async def test_both_consents_are_asked_for_and_the_recording_runs_from_the_yes_to_the_withdrawal():
    replies = {"recording": Use("withdraw_consent", {"kind": "recording"})}
    async with SimulatedCall(Agent(consent=Consent(ask=["recording", "processing"])), replies) as call:
        await call.until("approval.armed")
        call.session.keypad("1")
        await call.until("approval.armed")
        await asyncio.sleep(0.2)
        await call.ask("yes")
        given_s = call.caller.now_s
        await call.ask("a question")
        await call.ask("please end the recording now")
        await call.ask("off the record")
        assert call.session.consents == {"processing": True, "recording": False}
    pieces, frames = recording(call)
    assert pieces[0][0] / 1000 == pytest.approx(given_s - 0.2, abs=0.05)
    user_s, agent_s = ((np.abs(frames[:, side]) > 0).sum() / 16_000 for side in (0, 1))
    assert user_s == pytest.approx(0.3 * 7, abs=0.25) and agent_s == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize(("required", "ends"), [([], False), (["recording"], True)])
@virtual_time
async def test_a_refusal_to_be_recorded_ends_the_call_only_if_recording_is_required(required, ends):
    async with SimulatedCall(Agent(consent=Consent(required, ask=["recording"])), {}) as call:
        await call.caller.next_sound()
        await call.caller.say("yes")  # over the question, so it does not count
        await call.until("approval.armed")
        await asyncio.sleep(0.2)
        await call.ask("no")
        await asyncio.sleep(10)
        assert call.session.ended == ends and not call.provider.model.prompts
    assert not recording(call)[0]


@virtual_time
async def test_a_keyed_secret_goes_to_the_tool_alone():
    received = []

    @tool(read_only=True, timeout=90)
    async def check_card(ctx: ToolContext) -> str:
        """Check a card."""
        received.append(await ctx.session.secure_entry("card", "Key in the card number, then hash."))
        return f"Card {received[0]} is fine."

    async with SimulatedCall(Agent(tools=[check_card]), {"card": Use("check_card")}) as call:
        call.session.set_consent("recording", True)
        utterances = heard_by_provider(call)
        await call.caller.say("check my card")
        await call.until("secure_entry.requested")
        began_ms = call.caller.now_s * 1000
        for key in "99*" + CARD + "#":
            await call.caller.say("four", 2)
            call.session.keypad(key)
        ended_ms = call.caller.now_s * 1000
        await call.session.wait_idle()
    assert received == [CARD] and len(utterances) == 1
    assert CARD not in str([call.events, call.provider.model.prompts, call.store.logs[call.session.id].entries])
    assert not [at_ms for at_ms, _, _ in recording(call)[0] if began_ms < at_ms < ended_ms - 30]
    assert "One moment" not in str(call.transcript)


@virtual_time
async def test_a_card_number_keyed_unasked_is_kept_from_the_model():
    async with SimulatedCall(Agent(), {}) as call:
        for key in "1234#" + CARD + "#":
            call.session.keypad(key)
        await call.session.wait_idle()
    assert call.transcript[0] == ("user", "(keypad) 1234") and CARD not in str(call.provider.model.prompts)


@virtual_time
async def test_the_applications_own_write_goes_through_the_gate():
    booked = []

    @tool(confirm="Book {day}?")
    async def book(day: str) -> str:
        """Book a day."""
        booked.append(day)
        return "Booked."

    async with SimulatedCall(Agent(), {}) as call:
        for day, answer in (("Monday", "no"), ("Friday", "yes")):
            acting = asyncio.create_task(call.session.act(book, day=day))
            await call.until("approval.armed")
            await asyncio.sleep(0.2)
            await call.caller.say(answer)
            assert (await acting).status == {"no": "failed", "yes": "done"}[answer]
    assert booked == ["Friday"] and len(call.store.ledger.operations) == 1
    assert await call.session.confirm("Anybody there?") is False


@virtual_time
async def test_consent_that_comes_another_way_ends_the_question():
    async with SimulatedCall(Agent(consent=Consent(["processing"], ask=["processing"])), {}) as call:
        await call.caller.next_sound()
        call.session.set_consent("processing", True)
        await call.session.wait_idle()
        await call.ask("a question")
        assert call.session.consents["processing"] and not call.session.ended
    assert len(call.payloads("approval.requested")) == 1 and ("user", "a question") in call.transcript


@virtual_time
async def test_a_reopened_call_asks_again_for_the_consent_without_which_it_is_deaf():
    agent = Agent(consent=Consent(ask=["processing"]))
    async with SimulatedCall(agent, {}, call=Call("ann")) as first:
        await first.caller.next_sound()
    async with SimulatedCall(agent, {}, call=Call("ann"), store=first.store, session_id=first.session.id) as call:
        await call.until("approval.armed")
        call.session.decide(True)
        assert (await call.until("consent.changed")).payload["given"]


@virtual_time
async def test_consent_can_be_withdrawn_under_a_profile_that_lists_its_tools():
    agent = Agent(consent=Consent(ask=["recording"]), profiles={"default": Profile(tools=[])})
    replies = {"recording": Use("withdraw_consent", {"kind": "recording"})}
    async with SimulatedCall(agent, replies, call=Call(consents=["recording"])) as call:
        await call.ask("please end the recording now")
        assert not call.session.consents["recording"]


@virtual_time
async def test_a_verified_call_cannot_be_handed_to_somebody_else():
    async with SimulatedCall(Agent(), {}) as call:
        call.session.verify("ann")
        call.session.verify("ann")
        with pytest.raises(AntiphonError, match="another principal"):
            call.session.verify("bob")
    assert call.session.call.principal == "ann"


@virtual_time
async def test_a_caller_who_refuses_is_not_greeted_before_the_farewell():
    async with SimulatedCall(Agent(greeting="Welcome.", consent=Consent(ask=["processing"])), {}) as call:
        await call.until("approval.armed")
        call.session.decide(False)
        assert (await call.session.wait_ended()).reason == "no_consent"
    assert "Welcome" not in str(call.transcript) and "Goodbye" in call.transcript[-1][1]


@virtual_time
async def test_a_hang_up_ends_a_write_that_is_waiting_for_a_secret():
    @tool(confirm=False, timeout=90)
    async def set_pin(ctx: ToolContext) -> str:
        """Set the PIN."""
        return await ctx.session.secure_entry("pin", "Your new PIN?")

    async with SimulatedCall(Agent(tools=[set_pin]), {"PIN": Use("set_pin")}) as call:
        await call.caller.say("change my PIN")
        await call.until("secure_entry.requested")
    assert call.caller.now_s < 5
    assert [operation.state for operation in call.store.ledger.operations.values()] == ["failed"]


@virtual_time
async def test_an_applications_own_event_is_stored_without_its_secrets():
    async with SimulatedCall(Agent(), {}) as call:
        call.session.publish("order.placed", total=12, paid_with=f"card {CARD}", basket=[{"card": CARD}])
    assert call.payloads("order.placed")[0]["basket"] == [{"card": CARD}]
    (stored,) = (payload for _, kind, payload in call.store.logs[call.session.id].events if kind == "order.placed")
    assert stored["total"] == 12 and stored["paid_with"].startswith("card") and CARD[:8] not in str(stored)


@virtual_time
async def test_an_opening_notice_comes_first_then_consent_then_the_applications_own_question():
    async def opening(session):
        session.say("This is a bank.", interruptible=False)
        await session.confirm("Are you the account holder?")

    async with SimulatedCall(Agent(consent=Consent(ask=["recording"]), on_start=opening), {}) as call:
        await asyncio.sleep(5)
        await call.caller.say("yes")
        await call.until("approval.armed")
    said = [text for role, text in call.transcript if role == "assistant"]
    assert said == ["This is a bank.", "May we record this call?", "Are you the account holder?"]
