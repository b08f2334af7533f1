"""From a file to a checked `Config`, or to one line that says what is wrong."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from antiphon.app.config.schema import Config
from antiphon.app.config.variables import expand
from antiphon.errors import ConfigError
from antiphon.providers.validation import validate

DEFAULT_PATH = Path("antiphon.toml")
_RECORDS = "voice_model_providers"


def load_config(path: str | Path | None = None, *, without: Collection[str] = ()) -> Config:
    """Read `path`, or else `./antiphon.toml` if there is one. Tables in `without` are not needed, and not read."""
    if path is None and not DEFAULT_PATH.exists():
        return Config().kept_at(DEFAULT_PATH)
    path = Path(path or DEFAULT_PATH).expanduser()
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return parse_config({name: table for name, table in tables.items() if name not in without}).kept_at(path)
    except OSError as error:
        raise ConfigError(f"Cannot read the configuration {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_config(tables: Mapping[str, Any]) -> Config:
    """Check tables that have the shape of the file."""
    expanded = {name: table if name == _RECORDS else expand(table, name) for name, table in tables.items()}
    try:
        return validate(Config, expanded, "")
    except ConfigError as error:
        raise ConfigError(str(error).removeprefix("In [], ")) from None
