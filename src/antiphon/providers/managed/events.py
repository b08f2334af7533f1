"""What a managed session reports beside the provider's own events."""

from dataclasses import dataclass

from antiphon.errors import ProviderError
from antiphon.ports.provider import ProviderEvent


@dataclass(frozen=True, slots=True)
class Reconnecting:
    error: ProviderError


@dataclass(frozen=True, slots=True)
class Reconnected:
    """A new connection is in use, so the session's `info` and `capabilities` may have changed."""

    rotated: bool  # the change was planned
    unsure: bool  # some of the user's speech may be lost


ManagedEvent = ProviderEvent | Reconnecting | Reconnected
