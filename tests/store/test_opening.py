import asyncio
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from antiphon.errors import ConfigError, StoreError
from antiphon.store import database, open_store, schema
from tests.store.records import operation


async def open_and_close(url):
    async with open_store(url):
        pass


def run_sql(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(statement)


async def test_the_migrations_build_the_schema(url):
    def compare(connection):
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        return context.get_current_revision(), compare_metadata(context, schema.metadata)

    async with open_store(url) as store:
        assert await store.database.read(compare) == (schema.REVISION, [])


def test_workers_can_start_together_and_later_starts_do_without_alembic(url):
    script = """
import asyncio, sys
from antiphon.store import open_store
async def main():
    async with open_store(sys.argv[1]):
        print("alembic" in sys.modules)
asyncio.run(main())
"""
    command = [sys.executable, "-c", script, url]
    workers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert subprocess.check_output(command, text=True) == "False\n"


async def test_the_default_store_is_in_the_data_folder_and_is_its_owners_alone(tmp_path, monkeypatch):
    folder = tmp_path / "my data? 100%"
    monkeypatch.setenv("ANTIPHON_DATA_DIR", str(folder))
    async with open_store(None) as store:
        await store.ledger.record(operation())
        modes = {file.name: file.stat().st_mode & 0o777 for file in folder.iterdir()}
    assert modes == dict.fromkeys(["antiphon.db", "antiphon.db-wal", "antiphon.db-shm"], 0o600)
    assert folder.stat().st_mode & 0o777 == 0o700


async def test_on_postgresql_it_keeps_apart_from_an_applications_own_tables(postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE operations AS SELECT 'theirs' AS name")
        async with open_store(url) as store:
            await store.ledger.record(operation())
        assert connection.execute("SELECT * FROM operations").fetchall() == [("theirs",)]
        assert connection.execute("SELECT id FROM antiphon.operations").fetchall() == [("op_1",)]


def scramble(file):
    content = file.read_bytes()
    file.write_bytes(content[:12288] + b"\xff" * 8192 + content[20480:])


def make_foreign(file):
    file.unlink()
    run_sql(file, "CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda file: file.write_text("These are my notes. " * 50), "not a database"),
        (scramble, "damaged"),
        (lambda file: run_sql(file, "UPDATE antiphon_version SET version_num = '9000'"), "newer release"),
        (make_foreign, "another program's"),
    ],
)
async def test_a_file_that_is_no_sound_store_is_refused_and_left_alone(tmp_path, spoil, complaint):
    file = tmp_path / "calls.db"
    await open_and_close(f"sqlite:///{file}")
    spoil(file)
    before = file.read_bytes()
    with pytest.raises(StoreError, match=complaint):
        await open_and_close(f"sqlite:///{file}")
    assert file.read_bytes() == before


async def test_damage_inside_a_row_is_reported_where_it_is_met(tmp_path):
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        run_sql(tmp_path / "calls.db", "INSERT INTO events VALUES ('s1', 1, '[[4,')")
        with pytest.raises(StoreError, match="damaged"):
            await store.read_events("s1")


async def test_a_locked_store_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_MS", 10)
    await open_and_close(f"sqlite:///{tmp_path}/calls.db")
    with closing(sqlite3.connect(tmp_path / "calls.db")) as intruder:
        intruder.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="locked by another program"):
            await open_and_close(f"sqlite:///{tmp_path}/calls.db")


async def test_a_full_store_refuses_the_write_and_keeps_what_it_has(tmp_path):
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        kept = await store.ledger.record(operation("op_1"))

        def fill(connection):
            connection.exec_driver_sql("PRAGMA max_page_count = 1")  # SQLite then reports a full disk
            connection.execute(schema.events.insert(), {"session_id": "s", "serial": 1, "batch": "x" * 100_000})

        with pytest.raises(StoreError, match="disk is full"):
            await store.database.write(fill)
        assert await store.ledger.find() == [kept]


@pytest.mark.parametrize("url", ["calls.db", "mysql://ann:hunter2@db/calls", "sqlite://", "sqlite:///:memory:"])
async def test_a_url_that_cannot_hold_a_ledger_is_refused(url):
    with pytest.raises(ConfigError, match=r"sqlite:///calls\.db") as caught:
        await open_and_close(url)
    assert "hunter2" not in str(caught.value)


async def test_a_folder_or_a_server_that_is_not_there_gets_one_line(tmp_path):
    await asyncio.to_thread((tmp_path / "file").touch)
    with pytest.raises(StoreError, match="cannot be created"):
        await open_and_close(f"sqlite:///{tmp_path}/file/calls.db")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match="Check that it is up") as caught:
            await open_and_close(f"postgres://ann:hunter2@127.0.0.1:{unused.getsockname()[1]}/calls")
    assert "hunter2" not in str(caught.value)
    assert "\n" not in str(caught.value)
