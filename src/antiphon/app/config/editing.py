"""Changes the provider records of a configuration file, keeping its comments and never showing a secret."""

import hashlib
import os
import re
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from antiphon.app.config.loading import parse_config
from antiphon.app.config.records import provider_names, provider_record
from antiphon.app.config.schema import RECORDS, Config
from antiphon.app.config.secrecy import hide, restore
from antiphon.errors import ConfigError
from antiphon.private_files import create_private
from antiphon.providers import registry


class StaleEditError(ConfigError):
    pass


@dataclass(frozen=True, slots=True)
class Edit:
    """One record as it should be, or None to remove it, and whether calls should use it."""

    name: str
    record: Mapping[str, Any] | None
    use: bool = False


class ConfigFile:
    """The file as it was when this was made. All of it blocks."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        try:
            self._raw = self.path.read_bytes() if self.path.exists() else b""
            self._document = tomlkit.parse(self._raw.decode("utf-8-sig").replace("\r\n", "\n"))
        except (OSError, UnicodeDecodeError, TOMLKitError):
            raise ConfigError(f"{path} cannot be read as TOML. `antiphon doctor` says why.") from None
        self.version = hashlib.sha256(self._raw).hexdigest()

    def describe(self) -> dict[str, Any]:
        tables = self._document.unwrap()
        chosen = tables.get("voice_model", {}).get("provider", Config().voice_model.provider)
        return {
            "path": str(self.path),
            "version": self.version,
            "provider": chosen,
            "records": hide(tables.get(RECORDS, {})),
        }

    def apply(self, edit: Edit) -> Config:
        """Make the edit in memory, and return the configuration if it is still a valid one."""
        if not re.fullmatch(r"[\w-]{1,64}", edit.name):
            raise ConfigError("A record's name has 1 to 64 letters, digits, hyphens or underscores.")
        records = self._document.setdefault(RECORDS, tomlkit.table(is_super_table=True))
        if edit.record is None:
            records.pop(edit.name, None)
        else:
            record = restore(edit.record, self._document.unwrap().get(RECORDS, {}).get(edit.name))
            _merge(records.setdefault(edit.name, tomlkit.table()), record)
        if edit.use:
            self._document.setdefault("voice_model", tomlkit.table())["provider"] = edit.name
        config = parse_config(tomlkit.parse(self._document.as_string()).unwrap())
        provider_names(config, None, None)
        if edit.record is not None:
            registry.create_provider(edit.name, provider_record(config, edit.name))
        return config

    def save(self, version: str) -> None:
        """The new file is written beside the old one, under a name that is also the lock, and then takes its place."""
        text, draft = self._document.as_string(), self.path.with_name(f"{self.path.name}.lock")
        try:
            with create_private(draft) as file:
                try:
                    if not version == self.version == ConfigFile(self.path).version:
                        raise StaleEditError("The file has changed since this page read it. Reload, and edit again.")
                    file.write(text.replace("\n", "\r\n" if b"\r\n" in self._raw else "\n").encode())
                    file.flush()
                    os.fsync(file.fileno())
                except BaseException:
                    draft.unlink()
                    raise
            draft.replace(self.path)
        except FileExistsError:
            raise StaleEditError(f"Another edit is being saved. If none is, delete {draft}.") from None
        except OSError as error:
            raise ConfigError(f"{self.path} cannot be written ({error.strerror}). Edit it by hand.") from None


def _merge(table: MutableMapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Touch only what differs, so that the rest keeps its comments and layout."""
    for key in table.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if isinstance(value, Mapping) and isinstance(table.get(key), MutableMapping):
            _merge(table[key], value)
        elif table.get(key) != value:
            table[key] = _inline(value)


def _inline(value: Any) -> Any:
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({key: _inline(item) for key, item in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if value is None:
        raise ConfigError("TOML has no null. Leave the field out instead.")
    return value
