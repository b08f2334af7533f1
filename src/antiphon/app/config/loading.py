"""From a file to a checked `Config`, or to one line that says what is wrong."""

import dataclasses
import difflib
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from antiphon.app.config.schema import Config
from antiphon.app.config.variables import expand
from antiphon.errors import ConfigError

DEFAULT_PATH = Path("antiphon.toml")
_RECORDS = "voice_model_providers"


def load_config(path: str | Path | None = None, *, without: Collection[str] = ()) -> Config:
    """Read `path`, or else `./antiphon.toml` if there is one. Tables in `without` are not needed, and not read."""
    if path is None and not DEFAULT_PATH.exists():
        return Config()
    path = Path(path or DEFAULT_PATH).expanduser()
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return parse_config({name: table for name, table in tables.items() if name not in without})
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
        return Config.model_validate(expanded)
    except ValidationError as error:
        # Only the key and the rule are told: the value may be a secret.
        problem = error.errors(include_input=False)[0]
        *table, name = where = [str(part) for part in problem["loc"]] or ["the configuration"]
        key = ".".join(where)
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            raise ConfigError(f"{key} is not a setting. {suggest(name, _keys_of(table))}") from None
        if problem["type"] == "missing":
            raise ConfigError(f"{key} is missing. Add it.") from None
        rule = "should be a table" if problem["type"] in ("model_type", "dataclass_type") else problem["msg"]
        raise ConfigError(f"{key} is wrong: {rule.removeprefix('Value error, ').rstrip('.')}.") from None


def suggest(name: str, choices: Sequence[str]) -> str:
    if close := difflib.get_close_matches(name.lower(), choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from {', '.join(choices)}." if choices else "Remove it."


def _keys_of(table: Sequence[str]) -> list[str]:
    fields = _fields(Config)
    for name in table:
        fields = _fields(fields.get(name))
    return list(fields)


def _fields(annotation: Any) -> dict[str, Any]:
    for kind in (annotation, *get_args(annotation)):
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            return {name: field.annotation for name, field in kind.model_fields.items()}
        if dataclasses.is_dataclass(kind):
            return {field.name: field.type for field in dataclasses.fields(kind)}
    return {}
