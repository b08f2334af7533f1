"""The conversation as a model is shown it."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["user", "assistant", "system"]


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    text: str


@dataclass(frozen=True, slots=True)
class ToolExchange:
    """A call and its result, kept as one so that no context ever holds half of the pair."""

    call_id: str
    name: str
    arguments: str  # JSON
    output: str


ContextItem = Message | ToolExchange


@dataclass(frozen=True, slots=True)
class Entry:
    """One line of the transcript. An assistant's holds only what was heard. Times count from the session's start."""

    id: str
    item: ContextItem
    started_ms: int
    ended_ms: int
    interrupted: bool = False
    estimated: bool = False  # the listener did not acknowledge playback
