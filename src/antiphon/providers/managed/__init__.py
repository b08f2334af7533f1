"""One call's link to a provider, which outlives any one connection."""

from antiphon.providers.managed.events import ManagedEvent, Reconnected, Reconnecting
from antiphon.providers.managed.session import ManagedSession

__all__ = ["ManagedEvent", "ManagedSession", "Reconnected", "Reconnecting"]
