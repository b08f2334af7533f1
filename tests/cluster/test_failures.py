"""Two servers behind nginx, over PostgreSQL, while things break."""

import asyncio
import contextlib
import signal
from types import SimpleNamespace

import httpx
import psutil
import psycopg
import pytest

from tests.calls.carriers import Twilio
from tests.cluster.browser import Browser
from tests.cluster.machines import health, running_cluster, wait_for
from tests.server.client import eventually
from tests.store.postgres import running_postgres


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with running_postgres() as postgres, running_cluster(tmp_path_factory.mktemp("cluster"), postgres) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    (shared_cluster.folder / "payments").write_text("")
    (shared_cluster.folder / "hold").unlink(missing_ok=True)
    shared_cluster.heal()
    return shared_cluster


@contextlib.asynccontextmanager
async def three_calls(cluster):
    """Two of them on one machine, which comes last, and one on the other."""
    async with contextlib.AsyncExitStack() as stack:
        calls = [await stack.enter_async_context(Browser(cluster.address)) for _ in range(3)]
        pids = await asyncio.gather(*(call.pid() for call in calls))
        busier = max(pids, key=pids.count)
        assert pids.count(busier) == 2
        yield *sorted(calls, key=lambda call: pids[calls.index(call)] != busier), cluster.machine(busier)


def query(cluster, statement, *values):
    with psycopg.connect(cluster.store, options="-c search_path=antiphon") as connection:
        return connection.execute(statement, values).fetchall()


def ledger(cluster, call):
    return query(cluster, "SELECT state, settled_by, output FROM operations WHERE session_id = %s", call.session_id)


def transcript(cluster, call):
    rows = query(cluster, "SELECT text FROM entries WHERE session_id = %s ORDER BY started_ms, serial", call.session_id)
    return [text for (text,) in rows]


def payments(cluster):
    return sorted(int(line.split()[1]) for line in (cluster.folder / "payments").read_text().splitlines())


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


async def place_phone_call(cluster):
    """Returns once it has a session."""
    url, count = f"http://{cluster.address}", "SELECT count(*) FROM sessions WHERE channel = 'phone'"
    before = query(cluster, count)
    async with (
        httpx.AsyncClient(base_url=url, trust_env=False, verify=False) as http,
        Twilio(SimpleNamespace(url=url, http=http)).call(),
    ):
        await until(lambda: query(cluster, count) > before)


async def test_calls_on_a_killed_server_resume_with_their_history_and_pay_once(cluster):
    async with three_calls(cluster) as (talker, payer, bystander, doomed):
        (cluster.folder / "hold").touch()
        await asyncio.gather(talker.ask("plums"), payer.approve("pay 40"), bystander.approve("pay 7"))
        await until(lambda: payments(cluster) == [7, 40] and "plums" in transcript(cluster, talker))
        doomed.kill()
        (cluster.folder / "hold").unlink()

        await eventually(lambda: talker.resumed_at)
        assert await talker.ask("recall") == "who, plums, recall"
        await payer.hears("Found.")
        await bystander.hears("Paid.")
        assert (bystander.resumed_at, payments(cluster)) == ([], [7, 40])
        assert ledger(cluster, payer) == [("done", "reconcile", "Found.")]
        assert ledger(cluster, bystander) == [("done", "tool", "Paid.")]


async def test_a_frozen_server_that_wakes_can_neither_start_nor_settle_what_it_lost(cluster):
    async with three_calls(cluster) as (begun, not_begun, _, frozen):
        (cluster.folder / "hold").touch()
        await begun.approve("pay 40")
        await until(lambda: payments(cluster) == [40])
        await not_begun.approve("wire 900")  # its approver freezes the process
        try:
            await until(lambda: psutil.Process(frozen.process.pid).status() == psutil.STATUS_STOPPED)
            for call in (begun, not_begun):
                call.abandon_socket()
            await begun.hears("Found.")
            await not_begun.hears("Not done")
            settled = ledger(cluster, begun), ledger(cluster, not_begun)
            assert [rows[0][:2] for rows in settled] == [("done", "reconcile"), ("dropped", "recovery")]
            await until(lambda: "Found." in transcript(cluster, begun))
            (cluster.folder / "hold").unlink()
        finally:
            frozen.process.send_signal(signal.SIGCONT)

        # It stops only once its calls have ended and it has written all that it means to.
        frozen.process.terminate()
        assert await asyncio.to_thread(frozen.process.wait, 60) == 0
        assert payments(cluster) == [40]
        assert (ledger(cluster, begun), ledger(cluster, not_begun)) == settled
        assert "Paid." not in transcript(cluster, begun)
        assert query(cluster, "SELECT end_reason FROM sessions WHERE id = %s", begun.session_id) == [(None,)]
        assert await begun.ask("hello") == "Fine."


async def test_calls_go_on_while_the_database_restarts_and_their_transcripts_catch_up(cluster):
    async with three_calls(cluster) as (payer, _, talker, _):
        await asyncio.to_thread(cluster.postgres.stop)
        try:
            assert await talker.ask("plums") == "Fine."
            assert await payer.ask("pay 40") == "Not done: it could not be recorded. Try again later."
        finally:
            await asyncio.to_thread(cluster.postgres.start)
        assert payments(cluster) == []

        await until(lambda: transcript(cluster, talker)[-2:] == ["plums", "Fine."])
        await until(lambda: payer.said[-1] in transcript(cluster, payer))
        await payer.approve("pay 41")
        await payer.hears("Paid.")
        assert (payments(cluster), payer.resumed_at, talker.resumed_at) == ([41], [], [])


async def test_a_rolling_restart_drops_no_call(cluster):
    async with contextlib.AsyncExitStack() as stack:
        resident = await stack.enter_async_context(Browser(cluster.address))
        await resident.ask("plums")
        first = cluster.machine(await resident.pid())
        for machine in sorted(cluster.machines, key=lambda machine: machine is not first):
            old_pid = machine.process.pid
            machine.process.terminate()
            await until(lambda machine=machine: health(machine.address) == "draining")
            assert await resident.pid() == old_pid
            async with Browser(cluster.address) as one, Browser(cluster.address) as two:
                assert old_pid not in await asyncio.gather(one.pid(), two.pid())
            for _ in range(2):
                await place_phone_call(cluster)

            # As when `drain_s` runs out: a call that is still there moves.
            resumes = len(resident.resumed_at)
            machine.process.terminate()
            await eventually(lambda resumes=resumes: len(resident.resumed_at) > resumes)
            assert await asyncio.to_thread(machine.process.wait, 60) == 0
            if machine is first:
                await asyncio.to_thread(cluster.heal)
        assert await resident.ask("recall") == "plums, who, who, who, recall"
