"""What a stand-in vendor hears and answers. Every delay runs on the event loop's clock."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from antiphon.core.context import ContextItem

WORD_S = 0.3


@dataclass(frozen=True, slots=True)
class Utterance:
    """One stretch of the user's audio, as the vendor cut it."""

    index: int  # counted across connections
    pcm: bytes
    rate: int


@dataclass(frozen=True, slots=True)
class Said:
    text: str
    delay_s: float = 0.1  # until the transcript
    partial: str | None = None  # an interim transcript, sent at once
    invalid: bool = False  # Qwen's smart_turn takes the turn back


@dataclass(frozen=True, slots=True)
class Prompt:
    """What the model is shown for one response."""

    index: int  # counted across connections; readings of exact words are not counted
    instructions: str
    context: Sequence[ContextItem]
    tools: Sequence[str]
    pending: Sequence[str]  # the names of calls that have no result yet


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    call_id: str = ""  # made up if empty; use one twice to have a request repeated
    after_s: float = 0.0  # from the end of the speech, or from the call before


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    calls: Sequence[Call] = ()
    audio_s: float | None = None  # by default, WORD_S for each word
    delay_s: float = 0.1  # until the first output
    speed: float = 6.0  # of generation, as a multiple of real time
    error: str = ""  # the response fails with this code


def tone(seconds: float, rate: int) -> bytes:
    """Loud enough to count as speech."""
    return (8_000 * np.sin(2 * np.pi * 220 * np.arange(round(seconds * rate)) / rate)).astype("<i2").tobytes()


@dataclass(slots=True)
class Script:
    """May be changed while a call runs."""

    hear: Callable[[Utterance], Said] = lambda utterance: Said("Hello there.")
    answer: Callable[[Prompt], Reply] = lambda prompt: Reply("Hello, how can I help?")
    read: Callable[[str], Reply] = Reply  # when asked for exact words
    voice: Callable[[str, float, int], bytes] = lambda text, seconds, rate: tone(seconds, rate)
    cancel_delay_s: float = 0.0  # output goes on for this long after a cancel, and only then is that confirmed
    latency_s: float = 0.0  # of every frame to the client
    connect_s: float = 0.0
    limit_s: float | None = None  # each connection is closed after this long, without warning
    lease_s: float = 300.0  # Speko's
    speech_level: int = 500  # the mean size of a sample from which a frame is speech
    silence_ms: int = 500  # ends speech, unless the client sets another
