"""Sessions, the operations ledger and tokens, in SQLite or PostgreSQL."""

from antiphon.store.location import data_folder
from antiphon.store.sql_store import SqlStore, open_store

__all__ = ["SqlStore", "data_folder", "open_store"]
