import sqlite3
from contextlib import closing
from dataclasses import replace

from antiphon.core import commands, inputs
from antiphon.core.context import Entry, ToolExchange
from antiphon.core.policy import Policy
from antiphon.store import database, open_store, writer
from tests.store.records import RECORD, said


async def texts(store):
    return [entry.item.text for entry in (await store.load("s1", "ann")).entries]


def raw_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


async def test_a_session_comes_back_as_it_was_and_only_to_its_principal(url):
    exchange = Entry("t1", ToolExchange("c1", "pay", '{"euros": 40}', "Paid."), 2000, 2000)
    answer = replace(said(2, "assistant", "Готово, 好的"), interrupted=True, estimated=True)
    records = [
        (0, Policy(idle_end_ms=5)),
        (7, inputs.TurnTyped(inputs.WordsJudged("turn-1", "speech"), True)),
        (7, commands.ReportFloor("thinking")),
    ]
    async with open_store(url) as store:
        log = store.log(RECORD)
        for entry in (exchange, answer, said(1, "user", "draft"), said(3, "user", "taken back")):
            log.put_entry(entry)
        await store.load("s1", "ann")
        log.put_entry(said(1, "user", "Pay 40 euros."))
        log.delete_entry("e3")
        for at_ms, record in records:
            log.journal(at_ms, record)
        log.put_event(9, "tool.finished", {"call_id": "c1", "wait_ms": 12})
        log.checkpoint({"language": "ru"})
        await log.close("hang_up")

    async with open_store(url) as store:
        stored = await store.load("s1", "ann")
        assert (stored.record, stored.checkpoint, stored.end_reason) == (RECORD, {"language": "ru"}, "hang_up")
        assert stored.entries == [said(1, "user", "Pay 40 euros."), exchange, answer]
        assert await store.read_journal("s1") == records
        assert await store.read_events("s1") == [(9, "tool.finished", {"call_id": "c1", "wait_ms": 12})]
        assert await store.load("s1", "bob") is None


async def test_a_worker_that_lost_the_call_cannot_end_it(url):
    async with open_store(url) as old, open_store(url) as new:
        left = old.log(RECORD)
        await old.load("s1", "ann")
        new.log(RECORD).checkpoint({"turn": 2})
        await new.load("s1", "ann")
        left.checkpoint({"turn": 1})
        await left.close("moved")
        stored = await new.load("s1", "ann")
    assert (stored.checkpoint, stored.end_reason) == ({"turn": 2}, None)


async def test_a_verified_caller_takes_the_session_with_them(url):
    async with open_store(url) as store:
        store.log(replace(RECORD, principal="anonymous:1")).set_principal("ann")
        assert await store.load("s1", "ann")
        assert await store.load("s1", "anonymous:1") is None


async def test_one_call_with_odd_records_harms_no_other(url):
    async with open_store(url) as store:
        odd, sound = store.log(replace(RECORD, session_id="odd")), store.log(RECORD)
        odd.put_entry(said(1, "user", "nul \0 and half \ud800"))
        odd.put_entry(replace(said(2, "user", "far off"), started_ms=2**80))
        odd.put_event(1, "strange", {"value": object()})
        sound.put_entry(said(1, "user", "Hello."))
    async with open_store(url) as store:
        assert await texts(store) == ["Hello."]
        assert [entry.item.text for entry in (await store.load("odd", "ann")).entries] == ["nul \ufffd and half ?"]


async def test_a_card_number_over_two_turns_never_reaches_the_disk(tmp_path):
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        log = store.log(RECORD)
        log.put_entry(said(1, "user", "It is 4539 1488"))
        log.put_event(1, "user.transcript.final", {"text": "It is 4539 1488"})
        await texts(store)
        log.put_entry(said(2, "assistant", "Go on."))
        log.put_entry(said(3, "user", "0343 6467"))
        log.put_entry(Entry("t", ToolExchange("c", "pay", '{"card":4539148803436467}', "Used 4539148803436467."), 4, 4))
        log.checkpoint({"summary": "The card is 4539 1488 0343 6467."})
        token = await store.tokens.issue("resume", {}, ttl_s=60)
        await log.close("hang_up")
        stored = raw_bytes(tmp_path)
    assert b"Go on." in stored
    for secret in ("4539 1488", "0343 6467", "4539148803436467", token):
        assert secret.encode() not in stored


async def test_trailing_digits_are_stored_once_the_next_turn_shows_them_to_be_ordinary(tmp_path):
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        log = store.log(RECORD)
        log.put_entry(said(1, "user", "It is 4539 1488"))
        assert "4539" not in (await texts(store))[0]
        log.put_entry(said(2, "assistant", "Thank you."))
        log.put_entry(said(3, "user", "When will the parcel come?"))
        assert (await texts(store))[0] == "It is 4539 1488"


async def test_a_secret_stays_hidden_after_its_question_has_left_the_window(tmp_path):
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        log = store.log(RECORD)
        lines = ["What is your PIN?", "It is 4821, I think"] + ["Anything else?", "Tell me more."] * 20
        for number, text in enumerate(lines):
            log.put_entry(said(number, "user" if number % 2 else "assistant", text))
            assert "4821" not in " ".join(await texts(store))
        await log.close("ended")
        assert "4821" not in " ".join(await texts(store))


async def test_in_a_long_outage_the_journal_gives_way_to_the_transcript(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MAX_BACKLOG_BYTES", 10_000)
    monkeypatch.setattr(database, "LOCK_WAIT_MS", 1)
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        with closing(sqlite3.connect(tmp_path / "calls.db")) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            log = store.log(RECORD)
            for number in range(30):
                log.journal(number, inputs.DeadlineReached())
                await store.writer.flush("s1")
            log.put_entry(said(1, "user", "Still here."))
            await store.writer.flush("s1")
        assert await texts(store) == ["Still here."]
        assert 0 < len(await store.read_journal("s1")) < 30
    assert "rows were dropped" in caplog.text
