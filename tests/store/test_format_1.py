"""What release 0.1.0 stored opens whole. If a change fails here, mend the change: the files are frozen."""

import json
import sqlite3
import wave
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from antiphon import Call
from antiphon.app.cli import main
from antiphon.store import journal, open_store, schema
from antiphon.transports.callback import CallbackTransport
from tests.background.hosts import Visit, scripted_host
from tests.store.format_1.make import AGENT, COMMANDS, FOLDER, REPLIES, price_lookups

URL = "sqlite:///calls.db"
# A core that decides this call otherwise on purpose puts the time of its first difference here.
FIRST_DIFFERENCE_MS = None


def parsed(text):
    """Builds of SQLite differ in the last bit of a time that they read from a dump."""
    return [json.loads(line, parse_float=lambda digits: round(float(digits), 3)) for line in text.splitlines()]


def frozen(name):
    return parsed((FOLDER / name).read_text("utf-8"))


def cut_to(now, then):
    """Later releases may add fields."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: cut_to(now[name], then[name]) for name in then.keys() & now.keys()}
    return now


def run(capfd, command):
    assert main(command.split()) == 0
    return capfd.readouterr().out


@pytest.fixture
def session_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("antiphon.toml").write_text(f'store.url = "{URL}"')
    with closing(sqlite3.connect("calls.db", isolation_level=None)) as connection:
        connection.executescript((FOLDER / "store.sql").read_text("utf-8"))
        connection.execute("UPDATE notifications SET expires_at = 1e12")  # as though no time had passed
    return frozen("export.jsonl")[0]["id"]


async def test_every_table_is_there_with_its_rows(session_id):
    before = {}
    with closing(sqlite3.connect("calls.db")) as connection:
        for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            before[name] = len(connection.execute(f"SELECT * FROM {name}").fetchall())
    del before[schema.VERSION_TABLE]

    def count(connection):
        return {name: len(connection.execute(schema.metadata.tables[name].select()).all()) for name in before}

    async with open_store(URL) as store:
        assert await store.database.read(count) == before
    assert all(before.values())


@pytest.mark.parametrize("name", COMMANDS)
def test_the_commands_still_say_all_that_they_said(session_id, capfd, name):
    printed = parsed(run(capfd, COMMANDS[name]))
    assert [cut_to(now, then) for now, then in zip(printed, frozen(name), strict=True)] == frozen(name)


def test_it_is_listed_shown_and_exported(session_id, capfd):
    assert session_id in run(capfd, "sessions list --search СПАСИБО")
    shown = run(capfd, f"sessions show {session_id}")
    assert all(words in shown for words in ("assistant: We open", "[cut short]", "It is sent.", "谢谢"))
    assert "<v user>what are your hours" in run(capfd, f"sessions export {session_id} --format vtt")
    run(capfd, f"sessions export {session_id} --format wav --output call.wav")
    with wave.open("call.wav") as file:
        assert file.getnchannels() == 2 and any(file.readframes(file.getnframes()))


def test_it_replays(session_id, capfd):
    main(["replay", session_id, "--json"])
    result = json.loads(capfd.readouterr().out)
    assert (result["obstacle"], (result["difference"] or {}).get("at_ms")) == (None, FIRST_DIFFERENCE_MS)
    assert result["decisions"] > 50


def test_every_kind_of_journal_record_can_still_be_read():
    records = journal.decode(zlib.compress(json.dumps(frozen("journal_records.jsonl")).encode()))
    assert [record for _, record in records if isinstance(record, journal.Foreign)] == []


def test_its_unknown_outcome_is_resolved_and_then_all_of_it_is_erased(session_id, capfd):
    (unknown,) = parsed(run(capfd, "operations list --unsettled --json"))
    assert "failed" in run(capfd, f"operations resolve {unknown['id']} failed --by grace")
    run(capfd, "sessions erase --principal ada")
    left = b"".join(file.read_bytes() for file in Path().glob("calls.db*"))
    assert not any(word in left for word in (b"florist", b"peanuts", b"parcel", b"tulip", b"colour"))


async def test_the_call_goes_on_with_its_notes_memory_notification_and_task(session_id):
    price_lookups.clear()
    async with scripted_host(AGENT, REPLIES, url=URL) as host:
        assert "tulip" in str((await host.store.load(session_id, "ada")).checkpoint)
        transport = CallbackTransport(None, input_rate=16_000, output_rate=24_000)
        session = await host.session(transport, Call("ada", verified=True), session_id=session_id)
        ada = Visit(session, transport)
        async with session:
            assert ada.history[0] == "what are your hours"
            await ada.hears("Your parcel has come.")
            session.send_text("What do you recall?", text_only=True)
            await ada.hears("I am allergic to peanuts")
            session.send_text("Make it red.", text_only=True)
            await ada.hears("The red hat costs 3 euros.")
    assert price_lookups == []  # that step was done before the store was frozen
