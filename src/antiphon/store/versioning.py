"""Checks that a database is a sound store of this release, and migrates it if it is new or older. All of it blocks."""

import sqlite3
import time
from pathlib import Path

from sqlalchemy import Connection, column, inspect, select, table
from sqlalchemy.exc import OperationalError
from sqlalchemy.schema import CreateSchema

from antiphon.errors import StoreError
from antiphon.store.database import DAMAGED, LOCK_WAIT_MS, Database
from antiphon.store.schema import POSTGRESQL_SCHEMA, REVISION, VERSION_TABLE

# A larger file would take a noticeable time to check, so its damage is reported when a query meets it.
_CHECKED_BYTES = 16 * 2**20
_MIGRATION_LOCK = 0x616E746970686F6E  # any number will do, as long as all workers use it
_MIGRATION_WAIT_MS = 60_000


def prepare(database: Database, *, checked: bool) -> None:
    database.create_file()
    with database.connect() as connection:
        revision = _revision(database, connection)
        if database.file and (checked or revision != REVISION):
            _prepare_file(database, database.file, connection)
        if revision != REVISION:
            _migrate(database, connection)


def _revision(database: Database, connection: Connection) -> str | None:
    tables = inspect(connection).get_table_names()
    if VERSION_TABLE not in tables:
        if tables and database.file:
            raise StoreError(f"{database.name} is another program's database. Name a new file in [store] url.")
        return None
    revision: str | None = connection.scalar(select(column("version_num")).select_from(table(VERSION_TABLE)))
    # Revisions are numbered in order.
    if revision is not None and revision > REVISION:
        raise StoreError(f"The store {database.name} is from a newer release, and is left as it is. Upgrade Antiphon.")
    return revision


def _prepare_file(database: Database, file: Path, connection: Connection) -> None:
    if file.stat().st_size <= _CHECKED_BYTES and connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
        raise StoreError(f"The store {database.name} {DAMAGED}.")
    _use_write_ahead_log(connection)
    # Find out now, and not at the first payment, whether another program holds the lock.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    connection.exec_driver_sql("COMMIT")


def _use_write_ahead_log(connection: Connection) -> None:
    # When workers start together, SQLite refuses this one statement at once instead of waiting for its lock.
    give_up_at = time.monotonic() + LOCK_WAIT_MS / 1000
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        except OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY or time.monotonic() > give_up_at:
                raise
            time.sleep(0.02)
        else:
            return


def _migrate(database: Database, connection: Connection) -> None:
    """In one transaction, under a lock, so that neither a crash nor a second worker leaves half of a schema."""
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    if database.file:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql("BEGIN")
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = {_MIGRATION_WAIT_MS}")
        connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {_MIGRATION_WAIT_MS}")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
        # Asked first, since even IF NOT EXISTS needs the right to create one.
        if not inspect(connection).has_schema(POSTGRESQL_SCHEMA):
            connection.execute(CreateSchema(POSTGRESQL_SCHEMA))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise StoreError(f"The store {database.name} cannot be migrated ({error}). Restore a backup.") from None
    connection.exec_driver_sql("COMMIT")
