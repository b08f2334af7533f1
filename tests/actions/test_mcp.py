import asyncio
import socket
import sys
from pathlib import Path

import pytest

from antiphon import ConfigError, McpServer
from antiphon.agent.tools import close_tools
from tests.actions.desk import Desk

pytestmark = pytest.mark.usefixtures("no_waiting")
BANK = [sys.executable, str(Path(__file__).with_name("mcp_bank.py"))]


async def test_a_servers_tool_is_a_write_whatever_it_claims_and_its_errors_prove_nothing():
    bank = McpServer(BANK)
    desk = Desk(bank)
    try:
        frozen = await desk.freeze("pay", euros=40)
        assert frozen.writes
        assert "EUR" in frozen.read_back
        assert "euros must meet type: integer" in (await desk.use("pay", euros="lots")).output
        assert (await desk.use("pay", euros=40)).output == f"Paid 40 EUR as {desk.operation.id}."
        assert (await desk.use("pay", euros=13)).status == "unknown"
        assert (await desk.use("pay", euros=99)).status == "unknown"  # the server dies
        assert (await desk.use("pay", euros=41)).status == "done"  # and is started again
    finally:
        await close_tools([bank])


async def test_over_http_with_a_policy():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = await asyncio.create_subprocess_exec(*BANK, str(listener.fileno()), pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    bank = McpServer(url, policies={"pay": {"confirm": "Pay {euros} {currency}?"}}, trust_errors=True)
    misspelt = McpServer(url, only=["pya"])
    try:
        desk = Desk(bank)
        assert (await desk.use("pay", euros=40)).status == "done"
        assert desk.operation.read_back == "Pay 40 EUR?"
        assert (await desk.use("pay", euros=13)).status == "failed"
        with pytest.raises(ConfigError, match="no tool 'pya'; it has pay"):
            await misspelt.tools()
    finally:
        await close_tools([bank, misspelt])
        process.kill()
        await process.wait()


async def test_a_server_that_is_not_there_gets_one_line_without_its_credentials(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for target in ([tmp_path / "missing", "hunter2"], f"http://127.0.0.1:{unused.getsockname()[1]}/hunter2"):
            server = McpServer(target)
            with pytest.raises(ConfigError, match="cannot be reached") as caught:
                await server.tools()
            await server.close()
            assert "hunter2" not in str(caught.value)
