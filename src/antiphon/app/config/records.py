"""Which provider records a call may use, and what each finally holds."""

from collections.abc import Mapping
from typing import Any

from antiphon.app.config.schema import RECORDS, Config
from antiphon.app.config.variables import expand
from antiphon.errors import ConfigError
from antiphon.providers import registry
from antiphon.providers.validation import nearest

_PASSED_DOWN = {
    "quality",
    "turn_detection",
    "turn_detection_threshold",
    "turn_detection_silence_ms",
    "enable_speech_emotion",
}
_ALIASES = {"google": "gemini", "openai-live": "openai"}
NO_VENDOR = {"local", "cascade", "whisper", "llama", "piper"}


def provider_record(config: Config, name: str) -> dict[str, Any]:
    """The named record with its variables expanded and the settings of `[voice_model]` passed down."""
    record = expand(_as_written(config, name), f"{RECORDS}.{name}")
    descriptor = registry.descriptors().get(str(record.get("type")))
    if descriptor is None:
        return dict(record)  # the registry says what is wrong with it
    shared = _PASSED_DOWN & descriptor.settings.model_fields.keys()
    if config.voice_model.turn_detection == "smart_turn" and descriptor.type != "qwen":
        shared.discard("turn_detection")  # so a fallback of another vendor keeps its own detector
    return {**config.voice_model.model_dump(include=shared, exclude_none=True), **record}


def provider_names(config: Config, chosen: str | None, language: str | None) -> list[str]:
    """The chosen provider, then those fallbacks that are allowed and speak the language."""
    chosen = chosen or config.voice_model.provider
    _require_allowed(config, f"The provider {chosen}", _as_written(config, chosen))
    fallbacks = [
        name
        for name in config.voice_model.fallbacks
        if not _barred_vendors(config, _as_written(config, name)) and _speaks(config, name, language)
    ]
    return list(dict.fromkeys([chosen, *fallbacks]))


def speaker_record(config: Config) -> dict[str, Any] | None:
    _require_allowed(config, "voice_model.speaker", config.voice_model.speaker or {})
    return config.voice_model.speaker


def _as_written(config: Config, name: str) -> Mapping[str, Any]:
    if name in config.voice_model_providers:
        return config.voice_model_providers[name]
    if name in registry.descriptors():
        return {"type": name}
    known = [*config.voice_model_providers, *registry.descriptors()]
    raise ConfigError(f"No provider is called {name}. {nearest(name, known)}")


def _require_allowed(config: Config, what: str, record: Mapping[str, Any]) -> None:
    if barred := _barred_vendors(config, record):
        raise ConfigError(
            f"{what} uses {', '.join(barred)}. Add that to voice_model.allowed_vendors or choose another."
        )


def _barred_vendors(config: Config, record: Mapping[str, Any]) -> list[str]:
    used, allowed = _vendors(record), config.voice_model.allowed_vendors
    return [] if allowed is None else sorted(used - NO_VENDOR - set(allowed))


def _vendors(value: Any) -> set[str]:
    """Every vendor that would get the call's words: the record's, its upstream's and those of its parts."""
    if isinstance(value, list):
        return set().union(*map(_vendors, value))
    if not isinstance(value, Mapping):
        return set()
    named = {str(value[key]) for key in ("type", "upstream_provider") if key in value}
    return {_ALIASES.get(vendor, vendor) for vendor in named} | _vendors(list(value.values()))


def _speaks(config: Config, name: str, language: str | None) -> bool:
    descriptor = registry.descriptors().get(str(_as_written(config, name).get("type")))
    if language is None or descriptor is None or not descriptor.languages:
        return True
    return language.partition("-")[0].lower() in descriptor.languages
