"""Callers who change their mind after, or instead of, a yes."""

import asyncio
from dataclasses import replace
from decimal import Decimal

import pytest

from antiphon import Agent, ToolError, tool
from antiphon.testing import SimulatedCall, Use, virtual_time
from tests.runtime.test_approval import REPLIES, Bank


@pytest.mark.parametrize(
    ("words", "undone"),
    [
        ("stop the payment", True),
        ("can you cancel that?", True),
        ("no no don't send it", True),
        ("sorry I've changed my mind", True),
        ("cancel my other card please", False),
        ("can I cancel it later if I need to?", False),
        ("please don't cancel it", False),
    ],
)
@virtual_time
async def test_a_stop_in_more_words_undoes_a_running_write(words, undone):
    bank = Bank(delay_s=15)
    async with SimulatedCall(bank.agent, {"bill": Use("pay", {"euros": 40})}) as call:
        await call.ask("pay the bill")
        await call.caller.say("yes")
        await asyncio.sleep(4)
        await call.caller.say(words)
        await call.session.wait_idle()
    assert (bank.paid, bank.refunded) == ([40], [40] if undone else [])


@pytest.mark.parametrize(("keys", "paid"), [("1", [40]), ("1#", [40]), ("2", []), ("150#", []), ("150", [])])
@virtual_time
async def test_a_keyed_amount_that_begins_with_one_is_not_a_yes(keys, paid):
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.ask("pay the bill")
        for key in keys:
            call.session.keypad(key)
            await asyncio.sleep(0.6)
        await asyncio.sleep(6)
    assert bank.paid == paid and (("user", "(keypad) 150") in call.transcript) == ("150" in keys)


@virtual_time
async def test_a_key_pressed_just_before_the_read_back_ends_is_not_a_yes():
    bank = Bank()
    async with SimulatedCall(bank.agent, REPLIES) as call:
        await call.caller.say("pay the bill")
        await call.caller.next_sound()
        await asyncio.sleep(1)
        assert not call.payloads("approval.armed")
        call.session.keypad("1")
        await asyncio.sleep(1.4)
        assert call.payloads("approval.armed")
        await call.session.wait_idle()
    assert not bank.paid


@pytest.mark.parametrize(("refundable", "status"), [(True, "failed"), (False, "done")])
@virtual_time
async def test_after_a_stop_the_status_says_whether_the_write_stands(refundable, status):
    async def refund():
        if not refundable:
            raise ToolError("too late.")

    @tool(confirm="Pay {euros}?", compensate=refund)
    async def pay(euros: Decimal) -> str:
        """Pay."""
        await asyncio.sleep(10)
        return "Paid."

    async with SimulatedCall(Agent(), {}) as call:
        acting = asyncio.create_task(call.session.act(pay, euros=Decimal("4.50")))
        await call.until("approval.armed")
        call.session.decide(True)
        await call.until("tool.started")
        await call.caller.say("stop")
        assert (await acting).status == status
    assert [finished["status"] for finished in call.payloads("tool.finished")] == [status]


@virtual_time
async def test_a_write_of_unknown_outcome_is_not_sent_again_once_the_caller_is_verified():
    bank = Bank(delay_s=100)
    async with SimulatedCall(replace(bank.agent, idle_prompt_s=None, idle_end_s=None), REPLIES) as call:
        for line in ("pay the bill", "yes"):
            await call.ask(line)
        await call.session.wait_idle()
        call.session.verify("ann")
        for line in ("pay the bill", "yes"):
            await call.ask(line)
    assert [operation.state for operation in call.store.ledger.operations.values()] == ["unknown"]


@virtual_time
async def test_a_corrected_amount_replaces_one_that_still_waits_for_its_approver():
    bank = Bank()

    async def approver(operation):
        await asyncio.sleep(20)
        return True

    agent = replace(bank.agent, tools=[replace(bank.agent.tools[0], needs_approver=True)], approver=approver)
    async with SimulatedCall(agent, REPLIES) as call:
        await call.ask("pay the bill")
        await call.caller.say("yes")
        await asyncio.sleep(4)
        await call.caller.say("it should be 45")
        await call.until("approval.armed")
        call.session.decide(True)
        await call.session.wait_idle()
    assert bank.paid == [45]
