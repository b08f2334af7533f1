"""Where the store is."""

import os
from pathlib import Path

import platformdirs
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from antiphon.errors import ConfigError

_DRIVERS = {
    "sqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "postgresql+psycopg": "postgresql+psycopg",
}
_EXPECTED = "[store] url must look like sqlite:///calls.db or postgresql://user@host/database."


def _data_folder() -> Path:
    return _expanded(os.environ.get("ANTIPHON_DATA_DIR") or platformdirs.user_data_dir("antiphon", False))


def locate(url: str | None, folder: Path = Path()) -> URL:
    """The configured URL with its driver and an absolute path, or else the file in the user's data folder."""
    try:
        parsed = make_url(url) if url else URL.create("sqlite", database=str(_data_folder() / "antiphon.db"))
    except (ArgumentError, ValueError):
        raise ConfigError(_EXPECTED) from None
    driver = _DRIVERS.get(parsed.drivername.lower())
    if driver is None:
        raise ConfigError(_EXPECTED)
    if driver != "sqlite":
        return parsed.set(drivername=driver)
    if parsed.host or parsed.database in (None, "", ":memory:"):
        raise ConfigError(f"The ledger needs a file that outlives the process: {_EXPECTED}")
    return URL.create(driver, database=str((folder / _expanded(str(parsed.database))).absolute()))


def anchored(url: str, folder: Path) -> str:
    """With a relative path taken from this folder, so that it names the same file from wherever a command is run."""
    return locate(url, folder).render_as_string(hide_password=False)


def _expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise ConfigError(
            f"The store's path {path} names a home folder that does not exist. Write it in full."
        ) from None


def describe(url: URL) -> str:
    """A name for messages, which holds no password."""
    if url.drivername == "sqlite":
        return str(url.database)
    return URL.create("postgresql", host=url.host, port=url.port, database=url.database).render_as_string()
