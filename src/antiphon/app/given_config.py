"""A configuration, in any of the forms that the Python API takes."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from antiphon.app.config import Config, load_config, parse_config

GivenConfig = Config | Mapping[str, Any] | str | Path | None


def as_config(given: GivenConfig, *, without: Collection[str] = ()) -> Config:
    """None stands for `./antiphon.toml`, if there is one. Of a file, the tables in `without` are not read."""
    if isinstance(given, Config):
        return given
    return parse_config(given) if isinstance(given, Mapping) else load_config(given, without=without)
