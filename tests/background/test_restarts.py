"""The real commands, in processes that end or are killed while a task runs."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import soundfile
from websockets.asyncio.client import connect

from tests.server.client import Client

AGENT = """
import asyncio, os, signal
from pathlib import Path

import tests.app.scripted_type
from antiphon import Agent, task, tool
from antiphon.app.background.tasks import manager, table

table.LEASE_S = manager.LEASE_S = 3  # so that the test need not wait long for a dead worker's lease
log = Path("backend.log")

def note(line):
    with log.open("a") as file:
        print(line, file=file)

def find(ctx):
    return "Paid." if ctx.operation_id in log.read_text() else None

@tool(confirm="Pay {euros}?", reconcile=find)
def pay(ctx, euros: int):
    "Pay a bill."
    note(f"pay {ctx.operation_id}")
    os.kill(os.getpid(), signal.SIGKILL)

@task
async def look(ctx):
    "Look at the bill."
    await ctx.step(note, "look")
    if ctx.principal == "device":
        await asyncio.sleep(600 * ("HOLD" in os.environ))
        return "It is 40 euros."
    return (await ctx.act(pay, euros=40)).output

agent = Agent("Be helpful.", [pay], tasks=[look])
"""


def command(request, url, *line, **variables):
    Path("agent.py").write_text(AGENT)
    Path("antiphon.toml").write_text(f'[store]\nurl = "{url}"\n[flags]\nholding_phrases = false')
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath), "ANTIPHON_API_KEY": "key", **variables}
    return [sys.executable, "-m", "antiphon", *line], environment


def backend():
    return [line.split()[0] for line in Path("backend.log").read_text().splitlines()]


@asynccontextmanager
async def calling(request, url):
    line, environment = command(request, url, "serve", "agent.py", "--port", "0")
    server = await asyncio.create_subprocess_exec(
        *line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    try:
        while not (address := re.search(rb"127\.0\.0\.1:\d+", printed := await server.stdout.readline())):
            assert printed
        socket_url = f"ws://{address[0].decode()}/v1/realtime?principal=ada"
        async with connect(socket_url, additional_headers={"Authorization": "Bearer key"}, proxy=None) as socket:
            client = Client(socket, extended=False)
            await client.until("session.created")
            yield server, client
    finally:
        if server.returncode is None:
            server.terminate()
        await server.communicate()


async def test_a_payment_cut_off_by_kill_9_is_made_once_and_reported_on_the_next_call(request, url):
    async def type_in(text):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await client.send("conversation.item.create", item=item)
        await client.send("response.create")

    async def hear(words):
        while words not in (await client.until("response.output_audio_transcript.done"))["transcript"]:
            pass

    async with calling(request, url) as (server, client):
        await type_in("Have a look.")
        # A yes counts only once the read-back has played to its end. One that is too early has it read again.
        while server.returncode is None:
            await hear("Pay 40?")
            await asyncio.sleep(1.5)
            await type_in("Yes.")
            await asyncio.wait([asyncio.create_task(server.wait())], timeout=5)
        assert server.returncode == -signal.SIGKILL

    async with calling(request, url) as (server, client):
        await hear("I have finished what you asked for earlier. Paid.")
    assert backend() == ["look", "pay"]


def test_talk_starts_a_task_and_a_later_talk_hears_its_result(request, tmp_path):
    def talk(recording, **variables):
        line, environment = command(request, "sqlite:///calls.db", "talk", "agent.py", "--json", **variables)
        printed = subprocess.run([*line, "--input", recording], env=environment, capture_output=True, check=True).stdout
        events = map(json.loads, printed.splitlines())
        return [event["payload"]["heard_text"] for event in events if event["type"] == "assistant.turn.ended"]

    soundfile.write("silence.wav", np.zeros(16_000 * 4), 16_000)
    speech = request.config.rootpath / "src/antiphon/audio/apology.wav"
    assert talk(speech, HOLD="1")[-1].startswith("I have started on that")
    # On a busy machine, one recording may be over before the task is.
    assert next(filter(None, (talk("silence.wav") for _ in range(5)))) == [
        "I have finished what you asked for earlier. It is 40 euros."
    ]
    assert backend() == ["look"]
