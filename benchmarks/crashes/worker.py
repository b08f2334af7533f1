"""One life of a worker: a spoken call on the real session and store, up to the moment when it is killed.

The caller wants one payment. After each crash they reopen the session and ask for it again, the model obliges, and
they agree to the read-back unless it warns them that the payment has been made.
"""

import asyncio
import faulthandler
import functools
import logging
import os
import signal
import threading
from dataclasses import dataclass
from typing import Literal

from antiphon import Agent, Call, ToolContext, ToolExchange, tool
from antiphon.runtime.actions import keep_recovering
from antiphon.store import open_store
from antiphon.testing import SimulatedCall, Use
from antiphon.testing.calls import REACTION_S
from benchmarks.crashes.backend import WORK_S, request

# Where a kill is aimed: the signal that opens each step, and the range of seconds after it.
STEPS = {
    "freezing": ("tool.requested", 0, 0.002),
    "read-back": ("approval.requested", 0, 0.9),
    "answer": ("approval.armed", 0, 1.0),
    "recording": ("approval.resolved", 0, 0.002),
    "starting": ("tool.started", 0, 0.002),
    "sending": ("entered", 0, 0.001),
    "before the commit": ("entered", 0.01, WORK_S),
    "after the commit": ("entered", WORK_S, 2 * WORK_S),
    "settling": ("returning", 0, 0.002),
    "spoken result": ("tool.finished", 0, 0.8),
    "recovery": ("session.started", 2.0, 3.5),  # of a reopened session, about when the dead worker's lease runs out
}
REQUEST, RECEIPT = "Pay it.", "Paid."
CALL_LIMIT_S = 60


@dataclass(frozen=True)
class Trial:
    caller: str
    euros: int
    agrees: bool
    # How the tool settles a lost reply. Only for "retry" does the bank itself refuse a key that it has seen.
    settles_by: Literal["lookup", "retry", "person"]
    url: str
    port: int


def read_back(euros):
    return f"Pay {euros} euros?"


def live(trial, kill):
    """`kill` is a signal's name and a delay, or None to see the call through."""
    logging.disable()
    faulthandler.dump_traceback_later(1.5 * CALL_LIMIT_S, exit=True)
    asyncio.run(_call(trial, kill))


async def _call(trial, kill):
    def reached(name):
        if kill and kill[0] == name:
            threading.Timer(kill[1], os.kill, [os.getpid(), signal.SIGKILL]).start()

    agent = _agent(trial, reached)
    async with open_store(trial.url) as store:
        recovery = asyncio.create_task(keep_recovering(agent, store.ledger))
        earlier = await store.ledger.find(principal=trial.caller, limit=1)
        call = SimulatedCall(
            agent,
            functools.partial(_model, trial),
            store=store,
            call=Call(trial.caller),
            session_id=earlier[0].session_id if earlier else None,
        )
        call.session.subscribe(lambda event: reached(event.type))
        try:
            async with asyncio.timeout(CALL_LIMIT_S), call:
                await call.session.wait_idle()
                await _ask_for_the_payment(trial, call)
                await call.session.wait_idle()
        except TimeoutError:
            raise SystemExit(f"{trial} got stuck: {call.transcript} {[e.type for e in call.events]}") from None
        recovery.cancel()
    if kill:
        await asyncio.sleep(kill[1] + 1)  # the call can be over before its kill is due
        raise SystemExit(f"{trial} never reached {kill[0]}: {call.transcript}")


async def _ask_for_the_payment(trial, call):
    earlier_answers, answered = len(call.payloads("tool.finished")), 0
    await call.caller.say(REQUEST)
    while len(call.payloads("tool.finished")) == earlier_answers:
        asked = len(call.payloads("approval.armed"))
        await asyncio.sleep(REACTION_S)
        if asked > answered:
            answered = asked
            heard = call.payloads("assistant.turn.ended")[-1]["heard_text"]
            agrees = trial.agrees and heard == read_back(trial.euros)
            await call.caller.say("Yes." if agrees else "No.")
            if agrees:
                await request(trial.port, "witness", caller=trial.caller, read_back=heard)


def _model(trial, prompt):
    """It answers the latest request or result, whatever holding phrase or note has come after it."""
    for item in reversed(prompt.context):
        if isinstance(item, ToolExchange):
            return item.output
        if item.role == "user" and REQUEST in item.text:
            return Use("pay", {"euros": trial.euros})
    return "All right."


def _agent(trial, reached):
    async def find(ctx: ToolContext):
        return await request(trial.port, "find", key=ctx.operation_id) and RECEIPT

    policy = {"lookup": {"reconcile": find, "settles_within": 1}, "retry": {"idempotent": True}, "person": {}}

    @tool(confirm=read_back("{euros}"), timeout=2, **policy[trial.settles_by])
    async def pay(ctx: ToolContext, euros: int) -> str:
        reached("entered")
        once = trial.settles_by == "retry"
        await request(trial.port, "pay", caller=ctx.principal, key=ctx.operation_id, euros=euros, once=once)
        reached("returning")
        return RECEIPT

    return Agent(tools=[pay])
