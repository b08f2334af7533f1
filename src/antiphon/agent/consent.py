"""What a caller must agree to. Processing their voice and recording it are separate."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from antiphon.errors import ConfigError

ConsentKind = Literal["processing", "recording"]
KINDS: tuple[ConsentKind, ...] = get_args(ConsentKind)


@dataclass(frozen=True, slots=True)
class Consent:
    """By default the voice is processed and never recorded."""

    required: Collection[ConsentKind] = ()  # asked for aloud unless already given; the call ends without these
    ask: Collection[ConsentKind] = ()  # asked for in the same way, and the caller may decline

    def __post_init__(self) -> None:
        for kind in (*self.required, *self.ask):
            check_kind(kind)


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ConfigError(f"There is no consent called '{kind}'. Name {' or '.join(KINDS)}, in a list for Consent.")
