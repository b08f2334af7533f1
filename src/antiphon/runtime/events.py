"""The public events of a session."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Event:
    event_id: str
    session_id: str
    turn_id: str | None
    sequence: int
    type: str
    timestamp: str  # RFC 3339, UTC
    correlation_id: str | None  # the response, call or turn that the event is about
    causation_id: str | None  # the previous event of that response, call or turn, or else of the turn behind it
    payload: Mapping[str, Any]
