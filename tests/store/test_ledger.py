import asyncio
import sqlite3
from contextlib import closing

import pytest

from antiphon.errors import StoreError
from antiphon.store import database, ledger, open_store
from tests.store.records import RECORD, eventually, operation, said


@pytest.fixture(autouse=True)
def short_leases(monkeypatch):
    monkeypatch.setattr(ledger, "LEASE_S", 0.2)


async def test_a_worker_that_wakes_late_can_neither_start_nor_settle(url, monkeypatch):
    monkeypatch.setattr(ledger, "RENEW_S", 1000)  # frozen
    async with open_store(url) as frozen, open_store(url) as other:
        recorded = await frozen.ledger.record(operation("op_1"))
        started = await frozen.ledger.advance(await frozen.ledger.record(operation("op_2")), "started")
        await eventually(lambda: other.ledger.claim("op_1"))
        [claimed] = await eventually(lambda: other.ledger.claim("op_2"))

        assert await frozen.ledger.advance(recorded, "started") is None
        assert await frozen.ledger.advance(started, "failed") is None
        assert (await other.ledger.advance(claimed, "done")).state == "done"


async def test_a_living_owner_renews_its_lease_and_never_claims_its_own(url):
    async with open_store(url) as owner:
        await owner.ledger.record(operation())

        async def due_at():
            return await owner.database.read(lambda c: c.exec_driver_sql("SELECT due_at FROM operations").scalar())

        async def renewed():
            assert await owner.ledger.claim() == []
            return await due_at() > first

        first = await due_at()
        await eventually(renewed)


async def test_of_workers_that_race_for_orphans_one_gets_each(url, monkeypatch):
    monkeypatch.setattr(ledger, "LEASE_S", -1)
    async with open_store(url) as dead:
        for number in range(20):
            await dead.ledger.record(operation(f"op_{number}"))
    monkeypatch.setattr(ledger, "LEASE_S", 600)
    async with open_store(url) as first, open_store(url) as second:
        claims = await asyncio.gather(first.ledger.claim(), second.ledger.claim())
    assert sorted(each.id for claim in claims for each in claim) == sorted(f"op_{number}" for number in range(20))


async def rides_out_an_outage(url, begin, end):
    async with open_store(url) as store:
        log = store.log(RECORD)
        running = await store.ledger.advance(await store.ledger.record(operation("op_1")), "started")
        begin()
        try:
            log.put_entry(said(1, "user", "Are you there?"))
            with pytest.raises(StoreError):
                await store.ledger.record(operation("op_2"))
            with pytest.raises(StoreError):
                await store.ledger.advance(running, "done", output="Paid.")
            await log.close("hang_up")
        finally:
            end()

        assert (await eventually(lambda: store.ledger.find(states=["done"])))[0].output == "Paid."
        assert await store.ledger.get("op_2") is None
        stored = await store.load("s1", "ann")
        assert (stored.entries, stored.end_reason) == ([said(1, "user", "Are you there?")], "hang_up")


async def test_while_postgresql_restarts_writes_are_refused_and_the_rest_catches_up(postgres):
    await rides_out_an_outage(postgres.new_database(), postgres.stop, postgres.start)


async def test_while_sqlite_is_locked_writes_are_refused_and_the_rest_catches_up(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_MS", 50)
    url = f"sqlite:///{tmp_path}/calls.db"
    with closing(sqlite3.connect(tmp_path / "calls.db", timeout=60)) as intruder:
        await rides_out_an_outage(url, lambda: intruder.execute("BEGIN IMMEDIATE"), intruder.rollback)
