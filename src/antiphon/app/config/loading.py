"""From a file to a checked `Config`, or to one line that says what is wrong."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from antiphon.app.config.reading import DEFAULT_PATH, find_file, naming, read_tables
from antiphon.app.config.schema import RECORDS, Config
from antiphon.app.config.variables import expand
from antiphon.errors import ConfigError
from antiphon.providers.validation import validate


def load_config(path: str | Path | None = None, *, without: Collection[str] = ()) -> Config:
    """Read `path`, or else `./antiphon.toml` if there is one. Tables in `without` are not needed, and not read."""
    if (file := find_file(path)) is None:
        return Config().kept_at(DEFAULT_PATH)
    tables = read_tables(file)
    with naming(file):
        return parse_config({name: table for name, table in tables.items() if name not in without}).kept_at(file)


def parse_config(tables: Mapping[str, Any]) -> Config:
    """Check tables that have the shape of the file."""
    expanded = {name: table if name == RECORDS else expand(table, name) for name, table in tables.items()}
    try:
        return validate(Config, expanded, "")
    except ConfigError as error:
        raise ConfigError(str(error).removeprefix("In [], ")) from None
