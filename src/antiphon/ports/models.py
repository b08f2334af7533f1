"""The parts of a cascade, and the two detectors. Parts are shared by all calls and fail with `ProviderError`."""

from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from antiphon.core.context import ContextItem
from antiphon.errors import ProviderError
from antiphon.ports.provider import ToolSpec, Usage


class Part(Protocol):
    async def warm(self) -> None: ...

    async def close(self) -> None: ...


@runtime_checkable
class Patient(Protocol):
    """A part that may stay silent for longer than a hosted service would, such as a model on a busy machine."""

    @property
    def patience_s(self) -> float | None:
        """The silence after which it counts as stalled. None leaves that to the cascade."""


@dataclass(frozen=True, slots=True)
class Utterance:
    pcm: bytes
    rate: int
    language: str | None = None  # only a hint
    vocabulary: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Recognition:
    text: str  # empty for silence and noise
    language: str | None = None
    unsure: Sequence[str] = ()


class Recogniser(Part, Protocol):
    async def transcribe(self, utterance: Utterance) -> Recognition: ...


class RecognitionStream(Protocol):
    """One call's audio, recognised while it is spoken."""

    def push(self, pcm: bytes) -> None: ...

    async def flush(self) -> None:
        """Return once all the audio pushed before this call has its final words. More audio may follow."""

    def close(self) -> None: ...


@runtime_checkable
class StreamingRecogniser(Recogniser, Protocol):
    def listen(
        self,
        opening: Utterance,
        on_words: Callable[[Recognition, bool], None],
        on_error: Callable[[ProviderError], None],
    ) -> RecognitionStream:
        """Never blocks. `on_words` gets the words since the last final ones, and whether these are final too."""


@dataclass(frozen=True, slots=True)
class Prompt:
    instructions: str
    context: Sequence[ContextItem]
    tools: Sequence[ToolSpec] = ()
    speculative: bool = False


@dataclass(frozen=True, slots=True)
class ToolRequest:
    call_id: str
    name: str
    arguments: str  # JSON


class LanguageModel(Part, Protocol):
    def reply(self, prompt: Prompt) -> AsyncGenerator[str | ToolRequest | Usage, None]:
        """Stream the reply. Closing the generator, or cancelling its reader, stops the work."""

    def prime(self, prompt: Prompt) -> None:
        """A hint that the next prompt will begin like this one. Never blocks."""


@dataclass(frozen=True, slots=True)
class Speech:
    pcm: bytes
    rate: int
    # (characters of the text, milliseconds of its audio) at the ends of words, where the voice knows them.
    word_ends: Sequence[tuple[int, int]] = ()


class Speaker(Part, Protocol):
    def speak(self, text: str, language: str | None) -> AsyncGenerator[Speech, None]: ...


SLOW_PACE = 0.85


@runtime_checkable
class SlowSpeaker(Protocol):
    """A speaker that can go at `SLOW_PACE` of its usual speed, for values that the listener must check."""

    def speak_slowly(self, text: str, language: str | None) -> AsyncGenerator[Speech, None]: ...


@dataclass(frozen=True, slots=True)
class SpeechEdge:
    speaking: bool
    ago_ms: int  # how long before the end of the audio pushed so far the speech really began or ended


class SpeechStream(Protocol):
    def push(self, pcm: bytes) -> None: ...

    def close(self) -> None: ...


class SpeechDetector(Protocol):
    def listen(self, rate: int, on_edge: Callable[[SpeechEdge], None]) -> SpeechStream:
        """Edges alternate and arrive on the event loop. An end is the first hint of silence, not the end of a turn."""


@dataclass(frozen=True, slots=True)
class TurnCues:
    pcm: bytes  # the last seconds of the turn, up to the moment when the silence was noticed
    rate: int
    text: str | None  # None until the words are known
    asked: str  # what the user last heard the agent say
    language: str | None
    speech_ms: int  # since the turn began
    pauses_ms: Sequence[int]  # this speaker's recent pauses that were followed by more speech


class TurnDetector(Protocol):
    def wait_ms(self, cues: TurnCues) -> int:
        """How long a silence must last, from the end of speech, to end the turn. Runs on the event loop."""
