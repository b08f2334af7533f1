"""The provider types: those built in, and those that installed packages add through an entry point."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from antiphon.errors import ConfigError
from antiphon.ports.provider import Provider
from antiphon.providers.descriptor import Descriptor
from antiphon.providers.validation import nearest, validate

GROUP = "antiphon.providers"

_BUILT_IN = {
    kind: EntryPoint(kind, f"antiphon.providers.{target}", GROUP)
    for kind, target in {
        "local": "cascade:LOCAL",
        "cascade": "cascade:CASCADE",
        "openai": "vendors.openai:DESCRIPTOR",
        "xai": "vendors.xai:DESCRIPTOR",
        "qwen": "vendors.qwen:DESCRIPTOR",
        "gemini": "vendors.gemini:DESCRIPTOR",
        "speko": "vendors.speko:DESCRIPTOR",
    }.items()
}


class _Descriptors(Mapping[str, Descriptor]):
    """Imports a type only when it is asked for, so an unused or broken plug-in costs nothing."""

    def __getitem__(self, kind: str) -> Descriptor:
        return _load(_BUILT_IN.get(kind) or _entries()[kind])

    def __contains__(self, kind: object) -> bool:
        return kind in _BUILT_IN or kind in _entries()

    def __iter__(self) -> Iterator[str]:
        return iter(_entries())

    def __len__(self) -> int:
        return len(_entries())


def descriptors() -> Mapping[str, Descriptor]:
    return _Descriptors()


def create_provider(name: str, record: Mapping[str, Any]) -> Provider:
    """Build the provider of a `[voice_model_providers.<name>]` record, or raise `ConfigError`."""
    table, fields, known = f"voice_model_providers.{name}", dict(record), descriptors()
    kind = fields.pop("type", None)
    if not isinstance(kind, str) or kind not in known:
        problem = '"type" is missing' if kind is None else f'the type "{kind}" is unknown'
        raise ConfigError(f"In [{table}], {problem}. {nearest(str(kind or ''), known)}")
    descriptor = known[kind]
    return descriptor.create(name, validate(descriptor.settings, fields, table))


def describe_all() -> list[dict[str, Any]]:
    return [_describe_or_excuse(kind) for kind in descriptors()]


def _describe_or_excuse(kind: str) -> dict[str, Any]:
    try:
        return describe(descriptors()[kind])
    except ConfigError as error:  # one broken plug-in must not hide the rest
        return {"type": kind, "summary": str(error)}


def describe(descriptor: Descriptor) -> dict[str, Any]:
    return {
        "type": descriptor.type,
        "summary": descriptor.summary,
        "turn_controls": list(descriptor.turn_controls),
        "features": [name for name, present in asdict(descriptor.features).items() if present],
        "voices": list(descriptor.voices),
        "languages": list(descriptor.languages),
        "settings": descriptor.settings.model_json_schema(),
    }


def _entries() -> dict[str, EntryPoint]:
    """A plug-in cannot take the name of a built-in type."""
    return _BUILT_IN | {entry.name: entry for entry in entry_points(group=GROUP) if entry.name not in _BUILT_IN}


@cache
def _load(entry: EntryPoint) -> Descriptor:
    try:
        descriptor = entry.load()
    except Exception as error:
        raise ConfigError(
            f'The provider type "{entry.name}" cannot be loaded from {entry.value} ({error!r}). Reinstall its package.'
        ) from error
    if not isinstance(descriptor, Descriptor):
        raise ConfigError(f'The entry point of provider type "{entry.name}" must name a Descriptor: {entry.value}.')
    return descriptor
