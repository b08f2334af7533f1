import asyncio
from unittest.mock import patch

import pytest

from antiphon import Agent, ToolContext, tool
from antiphon.agent.call import Call
from antiphon.ports.models import Recognition
from antiphon.testing import SimulatedCall, Use, virtual_time

PAY_40, PAY_45 = Use("pay", {"euros": 40}), Use("pay", {"euros": 45})
REPLIES = {"45": PAY_45, "fee": "There is no fee.", "pay": PAY_40}


class Bank:
    def __init__(self, delay_s=0.0):
        self.paid, self.refunded = [], []

        async def refund(euros: int):
            self.refunded.append(euros)

        @tool(confirm="Pay {euros} euros to the clinic?", compensate=refund)
        async def pay(ctx: ToolContext, euros: int) -> str:
            """Pay the clinic."""
            await asyncio.sleep(delay_s)
            self.paid.append(euros)
            return f"Paid {euros} euros, and the receipt is on its way to you."

        self.agent = Agent("Take payments.", tools=[pay])


@virtual_time
async def test_a_yes_after_the_read_back_pays_once():
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.ask("pay the bill")
        assert not bank.paid
        await call.ask("yes")
        await call.ask("yes")
    assert bank.paid == [40]
    assert [role for role, _ in call.transcript[:5]] == ["user", "assistant", "user", "tool", "assistant"]
    (operation,) = call.store.ledger.operations.values()
    assert (operation.read_back, operation.approval) == ("Pay 40 euros to the clinic?", "yes")


@pytest.mark.parametrize("answer", ["no", "okay hang on don't", "sure is there a fee?", "maybe", "stop", "", None])
@virtual_time
async def test_nothing_else_pays(answer):
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.ask("pay the bill")
        if answer is not None:
            await call.caller.say(answer)
        await call.session.wait_idle()
    assert not bank.paid and not call.store.ledger.operations
    assert dict(call.transcript)["tool"].startswith("Not done")


@pytest.mark.parametrize("how", ["voice", "text", "button", "keypad"])
@virtual_time
async def test_a_yes_counts_only_after_the_read_back_whatever_its_form(how):
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:

        async def agree():
            if how == "voice":
                await call.caller.say("yes")
            else:
                session = call.session
                {"text": session.send_text, "button": session.decide, "keypad": session.keypad}[how](
                    {"text": "yes", "button": True, "keypad": "1"}[how]
                )

        await call.caller.say("pay the bill")
        await call.caller.next_sound()
        await agree()
        await call.until("approval.armed")
        await asyncio.sleep(0.2)
        assert not bank.paid
        await agree()
        await call.session.wait_idle()
    assert bank.paid == [40]


@virtual_time
async def test_a_changed_amount_gets_its_own_read_back():
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        for line in ("pay the bill", "yes but make it 45", "yes"):
            await call.ask(line)
    assert bank.paid == [45]


@virtual_time
async def test_a_repeat_is_answered_from_the_record_until_the_user_knows_and_asks_again():
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.ask("pay the bill")
        await call.caller.say("yes")
        await call.caller.next_sound()
        await call.ask("did you pay it")
        assert bank.paid == [40] and "already done" in call.transcript[-1][1]
        await call.ask("pay it once more")
        assert "second time" in call.transcript[-1][1]
        await call.ask("yes")
    assert bank.paid == [40, 40]


@virtual_time
async def test_stop_before_the_start_drops_a_write_and_after_it_undoes_it():
    for ledger_s, paid in ((0.3, []), (0, [40])):
        bank = Bank(delay_s=3)
        async with SimulatedCall(bank.agent, REPLIES) as call:
            call.store.ledger.delay_s = ledger_s
            await call.ask("pay the bill")
            await call.caller.say("yes")
            await call.until("approval.resolved")
            await call.caller.say("stop")
            await call.session.wait_idle()
        assert bank.paid == bank.refunded == paid


@virtual_time
async def test_without_the_ledger_nothing_runs_and_the_caller_is_told():
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.ask("pay the bill")
        call.store.ledger.down = True
        await call.ask("yes")
    assert not bank.paid
    assert "has not been done" in call.transcript[-1][1]


@virtual_time
async def test_a_write_outlives_the_hang_up_and_is_not_repeated_when_the_session_is_reopened():
    bank, caller = Bank(delay_s=2), Call("ann")
    async with SimulatedCall(bank.agent, REPLIES, call=caller) as first:
        await first.ask("pay the bill")
        await first.caller.say("yes")
        await first.until("tool.started")
    assert bank.paid == [40]
    async with SimulatedCall(bank.agent, REPLIES, call=caller, store=first.store, session_id=first.session.id) as call:
        await call.session.wait_idle()
        assert call.transcript[-1][0] == "assistant" and call.transcript[-1][1].startswith("Paid 40")
    assert bank.paid == [40]


@virtual_time
async def test_a_request_whose_preamble_is_interrupted_is_never_read_back():
    bank = Bank()
    replies = {"bill": ["Certainly, I will take care of that for you right away.", PAY_40]}
    async with SimulatedCall(bank.agent, replies) as call:
        await call.caller.say("pay the bill")
        await call.caller.next_sound()
        await asyncio.sleep(1.5)
        await call.ask("never mind that")
        await call.session.wait_idle()
    assert not call.payloads("approval.requested") and call.transcript[-1] == ("assistant", "All right.")


@virtual_time
async def test_an_approved_write_does_not_run_if_the_line_drops_while_the_caller_is_speaking():
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.ask("pay the bill")
        call.store.ledger.delay_s = 0.5
        await call.caller.say("yes")
        await call.until("approval.resolved")
        await call.caller.say("stop", 1)
        call.session.detach()
        await asyncio.sleep(5)
    assert not bank.paid


@virtual_time
async def test_only_the_read_back_is_spoken_slowly():
    async with SimulatedCall(Bank().agent, REPLIES) as call:
        speaker, slow = call.provider.speaker, []
        speaker.speak_slowly = lambda text, language: slow.append(text) or speaker.speak(text, language)
        await call.ask("pay the bill")
        await call.ask("yes")
    assert " ".join(slow) == "Pay forty euros to the clinic?"


@virtual_time
async def test_a_yes_that_the_recogniser_only_guessed_is_asked_about_again():
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.ask("pay the bill")
        with patch.object(call.provider.recogniser, "transcribe", return_value=Recognition("Yes.", unsure=["Yes"])):
            await call.ask("stop")
        assert not bank.paid and len(call.payloads("approval.armed")) == 2
        await call.ask("yes")
    assert bank.paid == [40]
