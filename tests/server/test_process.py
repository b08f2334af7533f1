"""The server as a process: its link, its port and its signals."""

import asyncio
import contextlib
import os
import re
import signal
import socket
import sys
from pathlib import Path

import httpx
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from antiphon.app.cli import main
from tests.server.client import Client

PROGRAM = """
import asyncio
from antiphon.agent.agent import Agent
from antiphon.app.server import serve
from tests.server.serving import scripted_host

asyncio.run(serve(scripted_host(Agent(on_end=lambda result: print("ended:", result.reason)))))
"""


@contextlib.asynccontextmanager
async def process_with_a_call():
    """It has no key set, so it makes one."""
    environment = {name: value for name, value in os.environ.items() if name != "ANTIPHON_API_KEY"}
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    root = Path(__file__).parents[2]
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", PROGRAM, env=environment, cwd=root, **pipes)
    try:
        address, key = re.search(
            r"//(127\.0\.0\.1:\d+)/#key=(\S+)", (await process.stdout.readline()).decode()
        ).groups()

        def dial():
            return connect(
                f"ws://{address}/v1/realtime", additional_headers={"Authorization": f"Bearer {key}"}, proxy=None
            )

        async with dial() as call:
            client = Client(call, extended=False)
            await client.type("hello")
            await client.answer()
            yield process, client, dial, f"http://{address}"
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()


async def test_sigterm_refuses_new_calls_and_lets_the_live_one_finish():
    async with process_with_a_call() as (process, client, dial, url):
        process.send_signal(signal.SIGTERM)
        assert b"1 live" in await process.stderr.readline()
        async with httpx.AsyncClient(trust_env=False) as http:
            assert (await http.get(f"{url}/healthz")).json() == {"status": "draining"}
        with pytest.raises(InvalidStatus, match="503"):
            await dial()
        await client.type("hello")
        assert await client.answer() == "Hello."
        await client.socket.close()
        output, errors = await process.communicate()
    assert (process.returncode, errors) == (0, b"")
    assert b"ended: hang_up" in output


async def test_ctrl_c_ends_the_calls_cleanly():
    async with process_with_a_call() as (process, client, _, _):
        process.send_signal(signal.SIGINT)
        assert await client.until_closed() == 1012
        output, errors = await process.communicate()
    assert (process.returncode, errors) == (0, b"")
    assert b"ended: shutdown" in output


def test_a_port_in_use_gets_one_line(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTIPHON_DATA_DIR", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "--port", str(port)]) == 1
    assert capsys.readouterr().err == f"antiphon: Port {port} is in use. Choose another with --port.\n"
