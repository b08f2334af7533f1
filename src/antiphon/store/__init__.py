"""Sessions, the operations ledger and tokens, in SQLite or PostgreSQL."""

from antiphon.store.sql_store import SqlStore, open_store

__all__ = ["SqlStore", "open_store"]
