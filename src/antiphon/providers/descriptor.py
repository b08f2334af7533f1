"""One description of each provider type, which drives validation, listings and forms."""

import builtins
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from antiphon.ports.provider import Features, Provider, TurnControl


class ProviderSettings(BaseModel):
    """The fields of a `[voice_model_providers.<name>]` record. A secret is a `SecretStr`."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


@dataclass(frozen=True, slots=True)
class Descriptor:
    type: str
    summary: str
    settings: builtins.type[ProviderSettings]
    create: Callable[[str, Any], Provider]  # from the record's name and its validated settings
    turn_controls: Sequence[TurnControl]  # the first is the default
    features: Features  # under default settings; an open session reports its own
    voices: Sequence[str] = ()
    languages: Sequence[str] = ()  # empty means any
