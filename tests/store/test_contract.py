"""What every store promises. The test kit's, in memory, is held to the same as the real ones."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace

import pytest

from antiphon.errors import StoreError
from antiphon.store import ledger, open_store
from antiphon.testing import memory_store
from tests.store.records import RECORD, eventually, operation, said


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
async def store(request, tmp_path, monkeypatch):
    for module in (ledger, memory_store):
        monkeypatch.setattr(module, "LEASE_S", 0.2)
    url = f"sqlite:///{tmp_path}/calls.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
    async with nullcontext(memory_store.MemoryStore()) if request.param == "memory" else open_store(url) as opened:
        yield opened


async def test_an_operation_moves_only_to_its_next_states(store):
    book = store.ledger
    waiting = await book.record(operation(state="waiting", withheld=("card",)))
    assert await book.advance(waiting, "started") is None
    approved = await book.advance(waiting, "recorded", by="supervisor")
    assert await book.advance(waiting, "denied", by="latecomer") is None
    assert await book.advance(approved, "done") is None
    started = await book.advance(approved, "started")
    done = await book.advance(started, "done", output="Paid.", by="tool")
    assert await book.advance(started, "failed") is None
    assert await book.get("op_1") == done
    assert (done.approved_by, done.settled_by, done.output, done.withheld) == ("supervisor", "tool", "Paid.", ("card",))
    assert done.created_at <= done.started_at <= done.updated_at

    await book.record(operation("op_2", principal="bob", session_id="s2"))
    with pytest.raises(StoreError):
        await book.record(operation("op_1"))
    assert [each.id for each in await book.find()] == ["op_2", "op_1"]
    assert await book.find(principal="ann") == await book.find(session_id="s1") == [done]
    assert await book.find(states=["done"]) == [done]
    assert await book.get("op_3") is None


async def test_tokens_are_good_for_their_kind_their_time_and_their_uses(store):
    once = await store.tokens.issue("stream", {"call": "c1"}, ttl_s=600, single_use=True, prefix="st_")
    assert await store.tokens.redeem("resume", once) is None
    racers = await asyncio.gather(*(store.tokens.redeem("stream", once) for _ in range(5)))
    assert [claims for claims in racers if claims] == [{"call": "c1"}]
    often = await store.tokens.issue("secret", {"n": 1}, ttl_s=600)
    assert await store.tokens.redeem("secret", often) == await store.tokens.redeem("secret", often) == {"n": 1}
    assert await store.tokens.extend("secret", often, ttl_s=-1)
    assert await store.tokens.redeem("secret", often) is None
    assert not await store.tokens.extend("secret", often, ttl_s=600)
    revoked = await store.tokens.issue("secret", {"n": 2}, ttl_s=600)
    await store.tokens.revoke(revoked)
    assert await store.tokens.redeem("secret", revoked) is None


async def test_only_an_unsettled_operation_that_was_let_go_is_claimed_and_that_fences_its_old_owner(store):
    book = store.ledger
    settled = await book.advance(await book.record(operation("op_1")), "dropped")
    await book.record(operation("op_2"))
    orphan = await book.advance(await book.record(operation("op_3")), "started")
    book.release(settled.id)
    book.release(orphan.id)

    (claimed,) = await eventually(book.claim)
    assert (claimed.id, claimed.fence) == ("op_3", orphan.fence + 1)
    assert await book.claim() == []
    assert await book.advance(orphan, "failed") is None
    assert (await book.advance(claimed, "done")).state == "done"


async def test_a_session_is_loaded_in_spoken_order_by_its_principal_and_can_be_carried_on(store):
    log = store.log(RECORD)
    for entry in (said(2, "assistant", "At eight."), said(1, "user", "When"), said(3, "user", "Never mind")):
        log.put_entry(entry)
    log.put_entry(said(1, "user", "When do you open?"))
    log.delete_entry("e3")
    log.checkpoint({"language": "ru"})
    log.set_principal("bob")
    await log.close("hang_up")

    assert await store.load("s1", "ann") is await store.load("s2", "bob") is None
    stored = await store.load("s1", "bob")
    assert (stored.record, stored.checkpoint) == (replace(RECORD, principal="bob"), {"language": "ru"})
    assert list(stored.entries) == [said(1, "user", "When do you open?"), said(2, "assistant", "At eight.")]
    assert stored.end_reason == "hang_up"

    store.log(stored.record).put_entry(said(4, "user", "Hello again."))
    reopened = await store.load("s1", "bob")
    assert (len(reopened.entries), reopened.checkpoint, reopened.end_reason) == (3, {"language": "ru"}, None)
