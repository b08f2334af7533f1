"""Tools that use their call."""

import asyncio
import contextlib
import threading

import pytest

from antiphon import Agent, HookPoint, ToolContext, ToolError, hook, tool
from antiphon.runtime.actions import recover
from antiphon.testing import SimulatedCall, Use, virtual_time


@pytest.mark.parametrize("policy", [{"read_only": True}, {"confirm": False}])
@virtual_time
async def test_the_time_that_a_caller_takes_to_key_a_card_does_not_count_against_the_tool(policy):
    @tool(**policy)
    async def pay(ctx: ToolContext) -> str:
        await ctx.session.secure_entry("card", "Key in your card.")
        await asyncio.sleep(25)
        return "Paid."

    async with SimulatedCall(Agent(tools=[pay]), {"pay": Use("pay", {})}) as call:
        await call.caller.say("pay")
        await asyncio.sleep(50)
        call.session.submit_secret("4539148803436467")
        assert (await call.until("tool.finished")).payload["status"] == "done"


@virtual_time
async def test_a_write_that_hangs_after_the_entry_runs_out_of_time_and_counts_as_started_then():
    @tool(confirm=False)
    async def pay(ctx: ToolContext) -> None:
        await ctx.session.secure_entry("card", "Key in your card.")
        await asyncio.Event().wait()

    async with SimulatedCall(Agent(tools=[pay]), {"pay": Use("pay", {})}) as call:
        await call.caller.say("pay")
        await asyncio.sleep(50)
        call.session.submit_secret("4539148803436467")
        assert (await call.until("tool.finished")).payload["status"] == "unknown"
        [operation] = await call.store.ledger.find()
    assert operation.started_at - operation.created_at > 45
    assert operation.updated_at - operation.started_at == pytest.approx(30, abs=1)


async def test_a_plain_function_uses_the_session_from_its_thread():
    @tool(read_only=True)
    def sign_in(ctx: ToolContext) -> str:
        if ctx.session.secure_entry("pin", "PIN?") == "4821":
            ctx.session.verify("ada")
        return ctx.session.call.principal

    async with SimulatedCall(Agent(), {}) as call:
        threads = set()
        call.session.subscribe(lambda event: threads.add(threading.get_ident()))
        acting = asyncio.create_task(call.session.act(sign_in))
        await call.until("secure_entry.requested")
        call.session.submit_secret("4821")
        assert (await acting).output == "ada"
    assert threads == {threading.get_ident()}


@virtual_time
async def test_the_end_of_a_call_is_no_completed_task():
    seen = []

    async def note(event):
        seen.append((event.point, event.data["result"].reason))

    hooks = [hook(point)(note) for point in (HookPoint.CALL_ENDED, HookPoint.TASK_COMPLETED)]
    async with SimulatedCall(Agent(hooks=hooks), {}):
        pass
    assert seen == [(HookPoint.CALL_ENDED, "ended")]


@virtual_time
async def test_work_that_a_write_leaves_behind_can_still_ask_the_caller():
    follow_ups = []

    async def offer_receipt(session):
        await asyncio.sleep(5)
        return await session.confirm("Would you like a receipt?")

    @tool(confirm=False)
    async def pay(ctx: ToolContext) -> str:
        follow_ups.append(asyncio.create_task(offer_receipt(ctx.session)))
        return "Paid."

    async with SimulatedCall(Agent(tools=[pay]), {"pay": Use("pay", {})}) as call:
        await call.caller.say("pay")
        await call.until("approval.armed")
        call.session.decide(True)
        assert await follow_ups[0]


@virtual_time
async def test_a_write_that_goes_on_without_the_entry_is_not_called_lost_while_it_may_arrive():
    @tool(confirm=False, reconcile=lambda: None, settles_within=40)
    async def pay(ctx: ToolContext) -> None:
        with contextlib.suppress(ToolError):  # the saved card will do
            await ctx.session.secure_entry("card", "Key in another card, or wait.")
        raise ConnectionResetError

    async with SimulatedCall(Agent(tools=[pay]), {"pay": Use("pay", {})}) as call:
        await call.caller.say("pay")
        await asyncio.sleep(55)
        await call.until("tool.finished")
    for wait_s, state in ((35, "unknown"), (100, "failed")):
        await asyncio.sleep(wait_s)
        await recover(call.session.agent, call.store.ledger)
        assert [operation.state for operation in await call.store.ledger.find()] == [state]
