"""`antiphon serve --workers 2`."""

import asyncio
import contextlib
import os
import re
import signal
import sqlite3

import httpx
import psutil
import pytest

from tests.cluster.browser import Browser
from tests.cluster.machines import Machine, configure, wait_for
from tests.server.client import eventually


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, "--workers=2", key="")
    configure(tmp_path, f"sqlite:///{tmp_path}/calls.db")
    yield machine
    machine.kill()


def start(machine):
    """Returns the key that it makes."""
    machine.start()
    wait_for(lambda: "Realtime" in machine.log.read_text() or not machine.running)
    (key,) = re.findall(r"#key=(\S+)", machine.log.read_text())
    return key


def get(machine, key, path):
    headers = {"Authorization": f"Bearer {key}"}
    return httpx.get(f"http://{machine.address}{path}", headers=headers, trust_env=False, verify=False, timeout=30)


def stored_lines(machine, key):
    sessions = get(machine, key, "/api/sessions").json()["sessions"]
    return sum(len(get(machine, key, f"/api/sessions/{each['id']}").json()["entries"]) for each in sessions)


def live_sessions(machine, key):
    metrics = get(machine, key, "/metrics").text
    return float(re.search(r"^antiphon_sessions_live (.+)", metrics, re.MULTILINE)[1])


def freeze(pid, database):
    """Not in the middle of a write, whose lock would stop the other workers too."""
    with contextlib.closing(sqlite3.connect(database, timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)


async def test_workers_share_a_key_replace_the_dead_and_drain_on_sigterm(machine, tmp_path):
    key = start(machine)
    async with Browser(machine.address, key) as call:
        await call.ask("plums")
        victim = await call.pid()
        (survivor,) = machine.workers() - {victim}
        await asyncio.to_thread(wait_for, lambda: stored_lines(machine, key) >= 4)  # two questions and answers
        os.kill(victim, signal.SIGKILL)
        await eventually(lambda: call.resumed_at and len(machine.workers() - {victim}) == 2)
        assert await call.ask("recall") == "plums, who, recall"
        holder = await call.pid()

        # With the others frozen, only the replacement can take a call.
        await asyncio.to_thread(freeze, survivor, tmp_path / "calls.db")
        async with Browser(machine.address, key) as other:
            assert await other.pid() not in (victim, survivor)
            await asyncio.to_thread(wait_for, lambda: live_sessions(machine, key) == 2)
        os.kill(survivor, signal.SIGCONT)

        machine.process.terminate()
        await eventually(lambda: machine.workers() == {holder})
        assert await call.pid() == holder
    assert await asyncio.to_thread(machine.process.wait, 60) == 0
    assert "Traceback" not in machine.log.read_text()


async def test_sighup_replaces_the_workers_round_a_live_call_and_ctrl_c_stops_them(machine):
    key = start(machine)
    async with contextlib.AsyncExitStack() as stack:
        old_call = await stack.enter_async_context(Browser(machine.address, key))
        holder, old = await old_call.pid(), machine.workers()
        machine.process.send_signal(signal.SIGHUP)
        await eventually(lambda: machine.workers() & old == {holder})
        new_call = await stack.enter_async_context(Browser(machine.address, key))
        assert await new_call.pid() not in old
        assert (await old_call.pid(), old_call.resumed_at) == (holder, [])
        await old_call.__aexit__()
        await eventually(lambda: not machine.workers() & old)

        os.killpg(machine.process.pid, signal.SIGINT)
        assert await asyncio.to_thread(machine.process.wait, 60) == 0
    assert "Traceback" not in machine.log.read_text()


def test_a_store_that_cannot_be_opened_stops_them_all_and_is_reported_once(machine, tmp_path):
    (tmp_path / "calls.db").write_text("not a database " * 100)
    machine.start()
    assert machine.process.wait(120) != 0
    assert machine.log.read_text().count("is damaged") == 1
