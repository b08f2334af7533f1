"""What a provider must offer, and the vendor-neutral events that it reports.

Audio is mono 16-bit little-endian PCM throughout. A session's plain methods never block or raise: they queue their
work in call order, and a failure comes back as an event.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, runtime_checkable

from antiphon.core.context import ContextItem, Message
from antiphon.errors import ProviderError

# Who ends a user's turn:
#   core      The runtime sends audio only between `begin_turn` and `commit_turn` or `discard_turn`.
#   advised   Audio flows always. The provider cuts it into items, but replies and cancels only when asked.
#   provider  Audio flows always. The provider ends turns, replies and cancels by itself.
TurnControl = Literal["core", "advised", "provider"]
Route = Literal["fast", "standard", "deep"]


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]  # JSON Schema


@dataclass(frozen=True, slots=True)
class SessionSettings:
    instructions: str = ""
    tools: Sequence[ToolSpec] = ()
    language: str | None = None  # a hint, such as "en"
    turn_control: TurnControl | None = None  # None leaves it to the provider
    route: Route = "standard"
    vocabulary: Sequence[str] = ()
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    phrases: Mapping[str, str] = field(default_factory=dict)  # the agent's wording of the runtime's own lines
    # The transport's rates. A provider that can work at them does, which saves resampling.
    input_rate: int = 16_000
    output_rate: int = 24_000
    resuming: bool = False  # there is history, which will be replayed once the session is open


@dataclass(frozen=True, slots=True)
class Features:
    """The finer points of an open session. Policy reads these, never a vendor's name."""

    truncate: bool = False
    delete_item: bool = False  # so a response can be requested early and withdrawn without trace
    out_of_band: bool = False
    verbatim: bool = False  # `say` is synthesised, not left to a model
    resumption: bool = False
    speech_boundaries: bool = False
    stateless: bool = False  # keeps no history: each request carries the context
    # With core turn control, wants the audio between turns too, and reports words found there under an id of its own.
    listens_always: bool = False


@dataclass(frozen=True, slots=True)
class SessionInfo:
    provider: str
    model: str
    input_rate: int
    turn_control: TurnControl
    features: Features


@dataclass(frozen=True, slots=True)
class ResponseRequest:
    """Every request ends in exactly one `ResponseEnded` with its id, even if it is cancelled before it starts."""

    response_id: str
    context: Sequence[ContextItem] = ()  # for stateless sessions
    instructions: str = ""  # added to the session's, for this response only
    say: str | None = None  # speak exactly this, with no tools
    slowly: bool = False  # where the voice can
    private: bool = False  # keep it out of the provider's context where possible
    allow_tools: bool = True
    text_only: bool = False
    speculative: bool = False  # nobody is waiting for it yet
    language: str | None = None  # of the user's last turn


@dataclass(frozen=True, slots=True)
class Heard:
    """How much of a response reached the listener."""

    response_id: str
    audio_ms: int
    text: str
    whole: bool


@dataclass(frozen=True, slots=True)
class Usage:
    """An increment, never a running total. Audio tokens are part of the token counts."""

    input_tokens: int = 0
    output_tokens: int = 0
    input_audio_tokens: int = 0
    output_audio_tokens: int = 0
    audio_seconds: float = 0.0
    characters: int = 0  # synthesised


@dataclass(frozen=True, slots=True)
class SpeechStarted:
    item_id: str


@dataclass(frozen=True, slots=True)
class SpeechStopped:
    """The item is in the provider's context now, unless the provider took it back as no turn at all."""

    item_id: str
    withdrawn: bool = False


@dataclass(frozen=True, slots=True)
class UserTranscript:
    """The item's whole text so far. With core turn control, `item_id` is the turn's id.

    A failed transcription is a final one with no text. The answer to `preview_turn` carries that call's revision.
    """

    item_id: str
    text: str
    final: bool
    revision: int | None = None
    language: str | None = None
    unsure: Sequence[str] = ()  # words that the recogniser doubts


@dataclass(frozen=True, slots=True)
class ResponseStarted:
    """The id is the request's. A response that nobody requested gets one that is unique across connections."""

    response_id: str


@dataclass(frozen=True, slots=True)
class AudioDelta:
    response_id: str
    pcm: bytes
    rate: int


@dataclass(frozen=True, slots=True)
class TextDelta:
    """More of the reply, in its written form."""

    response_id: str
    text: str


@dataclass(frozen=True, slots=True)
class TextAligned:
    """The reply's first `chars` characters have been spoken `audio_ms` into its audio."""

    response_id: str
    chars: int
    audio_ms: int


@dataclass(frozen=True, slots=True)
class ToolCall:
    """Reported only once its arguments are complete."""

    response_id: str
    call_id: str
    name: str
    arguments: str  # JSON, as the model wrote it


@dataclass(frozen=True, slots=True)
class ResponseEnded:
    """With the error code "synthesis", the text is whole and only the voice failed."""

    response_id: str
    status: Literal["completed", "cancelled", "failed"]
    error: ProviderError | None = None


@dataclass(frozen=True, slots=True)
class Degraded:
    """Something failed or stalled, and the session goes on."""

    error: ProviderError


@dataclass(frozen=True, slots=True)
class ConnectionExpiring:
    """Sent at the start where the limit is known, and again on any warning."""

    in_s: float


@dataclass(frozen=True, slots=True)
class ConnectionLost:
    """A connection's last event. The error code "idle" means that the vendor closed it for lack of use."""

    error: ProviderError


ProviderEvent = (
    SpeechStarted
    | SpeechStopped
    | UserTranscript
    | ResponseStarted
    | AudioDelta
    | TextDelta
    | TextAligned
    | ToolCall
    | ResponseEnded
    | Usage
    | Degraded
    | ConnectionExpiring
    | ConnectionLost
)
Emit = Callable[[ProviderEvent], None]


class ProviderSession(Protocol):
    """One connection. It may also implement any of the protocols below."""

    @property
    def info(self) -> SessionInfo: ...

    def send_audio(self, pcm: bytes) -> None: ...

    async def close(self) -> None: ...


@runtime_checkable
class TurnCommitter(Protocol):
    """Usable with core turn control. A commit alone never starts a reply."""

    def begin_turn(self, turn_id: str) -> None: ...

    def commit_turn(self, turn_id: str) -> None: ...


@runtime_checkable
class TurnPreviewer(Protocol):
    def preview_turn(self, turn_id: str, revision: int) -> None:
        """Transcribe the open turn so far. If it is then committed, the runtime takes that text as final."""


@runtime_checkable
class TurnDiscarder(Protocol):
    def discard_turn(self, item_id: str) -> None:
        """Forget an open turn or a user item: it was a backchannel or a noise."""


@runtime_checkable
class ResponseInterrupter(Protocol):
    def cancel_response(self, response_id: str) -> None:
        """Harmless if the response has ended."""

    def settle_response(self, heard: Heard) -> None:
        """Make the provider's context hold what was heard and no more. Called once for every response.

        It follows any cancel at once, so it can come before `ResponseEnded`. Tool calls already reported stay.
        """


@runtime_checkable
class ToolResultSender(Protocol):
    def send_tool_result(self, call: ToolCall, output: str) -> None:
        """Never starts a response: the runtime asks for one when all the results are in and the floor is free.

        If the vendor would speak at once, hold the result until then. The call may be of an earlier connection.
        """


@runtime_checkable
class TextSession(Protocol):
    def add_message(self, message: Message) -> None:
        """Add to the context, without starting a reply."""

    def create_response(self, request: ResponseRequest) -> None:
        """Where only one response may run, this one waits for the end of the last."""


@runtime_checkable
class ContextReplayer(Protocol):
    def replay(self, context: Sequence[ContextItem]) -> None:
        """Restore history on a new connection, before any audio, without starting a reply."""


@runtime_checkable
class SettingsUpdater(Protocol):
    def update(self, settings: SessionSettings) -> None:
        """Change instructions and tools in place. Without this, a change costs a new connection."""


class Provider(Protocol):
    """One configured provider, shared by every call in the process."""

    @property
    def name(self) -> str: ...

    async def warm(self, settings: SessionSettings) -> None:
        """Download, load and prime whatever the first turn would otherwise wait for."""

    async def open(self, settings: SessionSettings, emit: Emit) -> ProviderSession:
        """Return a session that is ready for audio, or raise `ProviderError`."""

    async def close(self) -> None: ...
