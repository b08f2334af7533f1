"""Keeps stored secrets off a page, and from being sent anywhere new by an edit made on one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from antiphon.app.config.records import NO_VENDOR
from antiphon.errors import ConfigError
from antiphon.providers import registry

HIDDEN = "••••••••"
_SECRET_NAME = re.compile(r"key$|token$|secret|password|authorization|cookie", re.IGNORECASE)
_ADDRESS_WITH_SECRET = re.compile(r"://[^/]*@|://.*\?")
_PARTS = ("stt", "llm", "tts", "routes", "fast", "standard", "deep")
# Any other field may decide where a key goes, also in a provider that a plug-in adds.
_HARMLESS = re.compile(r"(\w+_)?model|voice|speed|temperature|max_tokens|language|thinking_level|turn_\w+|enable_\w+")


def hide(value: Any, secret: bool = False) -> Any:
    if isinstance(value, Mapping):
        secrets = _secret_fields(value)
        return {key: hide(item, secret or key in secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [hide(item, secret) for item in value]
    return HIDDEN if secret or (isinstance(value, str) and _ADDRESS_WITH_SECRET.search(value)) else value


def restore(edited: Any, stored: Any) -> Any:
    """Put back what `hide` took out, or raise `ConfigError` if the edit would send it, or a variable, elsewhere."""
    if isinstance(edited, list):
        items = stored if isinstance(stored, list) else [stored]
        return [restore(item, items[at] if at < len(items) else None) for at, item in enumerate(edited)]
    if isinstance(edited, Mapping):
        before = stored if isinstance(stored, Mapping) else {}
        table = {key: restore(item, before.get(key)) for key, item in edited.items()}
        if "type" in table and table["type"] not in tuple(NO_VENDOR) and _route(table) != _route(before):
            _require_own_key(edited)
        return table
    if edited == HIDDEN:
        if stored is None:
            raise ConfigError("A hidden value cannot be moved. Type it again.")
        return stored
    if isinstance(edited, str) and "$" in edited.replace("$$", "") and edited != stored:
        raise ConfigError("A page cannot add a $VARIABLE, which could hold any secret. Put it in the file by hand.")
    return edited


def _require_own_key(edited: Mapping[str, Any]) -> None:
    """With no key at all, the one in the environment would go there, unless that is the vendor's own address."""
    kept = any(value == HIDDEN or "$" in value.replace("$$", "") for value in _strings(edited))
    typed = any(str(edited[name]).strip() for name in _secret_fields(edited))
    if kept or (_route(edited).keys() != {"type"} and not typed):
        raise ConfigError("This changes where the key is sent, so type the key again (any word, if none is needed).")


def _route(table: Mapping[str, Any]) -> dict[str, Any]:
    skipped = {*_secret_fields(table), *_PARTS}
    return {key: value for key, value in table.items() if key not in skipped and not _HARMLESS.fullmatch(key)}


def _secret_fields(table: Mapping[str, Any]) -> set[str]:
    kind = table.get("type")
    descriptor = registry.descriptors().get(kind) if isinstance(kind, str) else None
    declared = descriptor.settings.model_fields if descriptor else {}
    return {
        key
        for key in table
        if _SECRET_NAME.search(key) or (key in declared and "SecretStr" in str(declared[key].annotation))
    }


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
