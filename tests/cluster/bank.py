"""The agent that the servers of these tests run. Its bank is a file, which forgives no repeat."""

import asyncio
import dataclasses
import os
import signal
from pathlib import Path

from antiphon import Agent, ToolContext, tool
from antiphon.core.context import Message, ToolExchange
from antiphon.providers import cascade
from antiphon.testing import ScriptedProvider, Use

PAYMENTS, HOLD = Path("payments"), Path("hold")


def script(prompt):
    last = prompt.context[-1]
    if isinstance(last, ToolExchange):
        return last.output
    match last.text.split():
        case ["pay" | "wire" as name, euros]:
            return Use(name, {"euros": int(euros)})
        case ["who"]:
            return f"pid {os.getpid()}"
        case [*_, "recall"]:
            asked = (each.text for each in prompt.context if isinstance(each, Message) and each.role == "user")
            return ", ".join(" ".join(asked).split())
    return "Fine."


def create(name, settings):
    provider = ScriptedProvider(script)
    provider.model.delay_s = provider.model.word_s = provider.speaker.delay_s = 0
    return provider


cascade.LOCAL = dataclasses.replace(cascade.LOCAL, create=create)


def find(ctx: ToolContext) -> str | None:
    return "Found." if PAYMENTS.exists() and ctx.operation_id in PAYMENTS.read_text() else None


def book(ctx, euros):
    with PAYMENTS.open("a") as file:
        print(ctx.operation_id, euros, file=file)


@tool(confirm="{euros}?", reconcile=find, timeout=60)
async def pay(ctx: ToolContext, euros: int) -> str:
    """Pay. The money moves at once, but the bank's reply waits for as long as the test holds it."""
    book(ctx, euros)
    while HOLD.exists():  # noqa: ASYNC110, ASYNC240
        await asyncio.sleep(0.02)
    return "Paid."


@tool(confirm="{euros}?", reconcile=find, needs_approver=True)
def wire(ctx: ToolContext, euros: int) -> str:
    """Pay, once a supervisor agrees."""
    book(ctx, euros)
    return "Wired."


async def freeze_then_agree(operation):
    """Stands the process still at the worst moment: with the write on record and approved, but not begun."""
    os.kill(os.getpid(), signal.SIGSTOP)
    return True


agent = Agent("You are a bank.", [pay, wire], approver=freeze_then_agree)
