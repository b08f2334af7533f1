"""Makes the files beside it from a scripted call: `python -m tests.store.format_1.make`.

They are what release 0.1.0 stores, so they are never made again. A later format gets a folder of its own.
"""

import asyncio
import json
import logging
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import is_dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints
from unittest import mock

from antiphon import Agent, TaskContext, task, tool
from antiphon.store import journal
from antiphon.testing import Use
from tests.app.rooms import eventually
from tests.background.hosts import scripted_host, visit

FOLDER = Path(__file__).parent
# Each is run on the new store, and its output is kept as what later releases must still say.
COMMANDS = {
    "export.jsonl": "sessions export --principal ada",
    "operations.jsonl": "operations list --json",
    "metrics.jsonl": "sessions metrics --json",
}
REPLIES = {
    "hours": "We open at nine on weekdays and close around six in the evening.",
    "pay": Use("pay", {"payee": "the florist", "euros": 40}),
    "refund": Use("refund", {"euros": 5}),
    "remember": Use("remember", {"fact": "I am allergic to peanuts"}),
    "recall": Use("recall"),
    "hat": Use("order", {"item": "hat"}),
    "red": Use("answer_task", {"answer": "red"}),
}
price_lookups = []


@tool(confirm="Send {euros} euros to {payee}?")
async def pay(payee: str, euros: int) -> str:
    """Send money."""
    return "It is sent."


@tool(confirm=False)
async def refund(euros: int) -> str:
    """Ask for a refund."""
    raise ConnectionResetError


def look_up_price(item):
    price_lookups.append(item)
    return {"euros": 3}


@task
async def order(ctx: TaskContext, item: str) -> str:
    """Order something."""
    price = await ctx.step(look_up_price, item)
    return f"The {await ctx.ask('Which colour?')} {item} costs {price['euros']} euros."


AGENT = Agent("Answer the phone.", [pay, refund], memory=True, tasks=[order])


async def hold_the_call(url):
    async with scripted_host(AGENT, REPLIES, url=url) as host:
        async with visit(host, "ada", aloud=True) as ada:
            session = ada.session
            asking = asyncio.create_task(ada.caller.say("what are your hours"))
            await ada.until("user.speech.started")
            session.set_consent("recording", True)
            await asyncio.sleep(0.05)
            session.set_consent("recording", False)
            await asking
            await ada.caller.next_sound()
            await asyncio.sleep(1.2)
            await ada.caller.say("no wait pay the florist")
            await ada.until("approval.armed")
            await asyncio.sleep(0.5)
            await ada.caller.say("yes")
            await ada.hears("It is sent.")
            for line in ("Remember my allergy. Спасибо, 谢谢.", "I want a refund.", "Get me a hat."):
                await ada.type(line)
            await ada.hears("Which colour?")
            session.note_fact("favourite flower", "tulip")
            await eventually(lambda: session.idle)
        await host.notify("Your parcel has come.", principal="ada", key="parcel", severity="warning")
        await host.store.tokens.issue("resume", {"call": {"principal": "ada"}}, ttl_s=60)


def samples(kind):
    """Values of a type that, between them, use every name that it can be stored with."""
    if is_dataclass(kind):
        fields = {name: samples(each) for name, each in get_type_hints(kind).items()}
        count = max(map(len, fields.values()), default=1)
        return [{name: values[at % len(values)] for name, values in fields.items()} for at in range(count)]
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    if options := get_args(kind):
        return [sample for option in options for sample in samples(option)]
    return [{str: "x", int: 1, bool: True, type(None): None}[kind]]


def main():
    logging.disable()  # the refund fails on purpose
    with tempfile.TemporaryDirectory() as folder:
        file, config = Path(folder, "calls.db"), Path(folder, "antiphon.toml")
        config.write_text('store.url = "sqlite:///calls.db"')
        with mock.patch("socket.gethostname", return_value="host"):
            asyncio.run(hold_the_call(f"sqlite:///{file}"))
        with closing(sqlite3.connect(file)) as connection:
            write("store.sql", connection.iterdump())
        for name, command in COMMANDS.items():
            printed = subprocess.check_output([sys.executable, "-m", "antiphon", *command.split()], cwd=folder)
            write(name, printed.decode().splitlines())
    records = ([0, name, sample] for name, kind in journal.CLASSES.items() for sample in samples(kind))
    write("journal_records.jsonl", map(json.dumps, records))


def write(name, lines):
    (FOLDER / name).write_bytes("".join(f"{line}\n" for line in lines).encode())


if __name__ == "__main__":
    main()
