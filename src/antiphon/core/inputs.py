"""What the core is told. Inputs hold no words and no audio, so a journal of them replays after redaction or erasure."""

from dataclasses import dataclass
from typing import Literal

Source = Literal["detector", "provider", "button"]
Meaning = Literal["nothing", "backchannel", "stop", "speech"]
Approval = Literal["yes", "no", "unclear"]
# A notice cannot be interrupted, and an announcement waits for a lull.
RequestKind = Literal["reply", "say", "notice", "announcement"]
# A closing tool (hang up, transfer, hand over) runs only once the words before it have been heard.
Effect = Literal["read", "write", "closing", "refused", "question"]
GenerationStatus = Literal["completed", "cancelled", "dropped", "failed", "voiceless", "vetoed"]
ToolStatus = Literal["done", "failed", "unknown"]


@dataclass(frozen=True, slots=True)
class Connected:
    """What the provider connection now in use can do."""

    turn_control: Literal["core", "advised", "provider"]
    previews: bool  # transcribes a turn that is still open
    withdraws: bool  # a response can be taken back without trace


@dataclass(frozen=True, slots=True)
class AgentChanged:
    """The part of the policy that is each agent's own."""

    interruptible: bool
    idle_prompt_ms: int | None
    idle_end_ms: int | None


@dataclass(frozen=True, slots=True)
class ProviderLost:
    """For good: every reconnection and fallback has failed."""


@dataclass(frozen=True, slots=True)
class ListenerChanged:
    present: bool


@dataclass(frozen=True, slots=True)
class SpeechStarted:
    source: Source
    at_ms: int


@dataclass(frozen=True, slots=True)
class SpeechFound:
    """A provider has words for speech that is already over, and that no open turn accounts for."""


@dataclass(frozen=True, slots=True)
class SpeechStopped:
    source: Source
    at_ms: int
    wait_ms: int  # the silence that ends the turn, judged without the words
    respond: bool = True


@dataclass(frozen=True, slots=True)
class WordsJudged:
    """The verdict on a turn's words. It is `final` if they are settled and cover all that the recogniser was given."""

    turn_id: str
    meaning: Meaning
    approval: Approval = "unclear"
    brief: bool = False  # too few words for the model to do anything with
    wait_ms: int = 0
    final: bool = True
    revision: int | None = None
    word_count: int = 1


@dataclass(frozen=True, slots=True)
class TurnTyped:
    words: WordsJudged
    respond: bool


@dataclass(frozen=True, slots=True)
class TurnAbandoned:
    pass


@dataclass(frozen=True, slots=True)
class KeyPressed:
    """What the keys mean is not known until they stop, but the user is there and answering."""


@dataclass(frozen=True, slots=True)
class Decided:
    """The yes or no of a button or a keypad."""

    approved: bool


@dataclass(frozen=True, slots=True)
class SpeechRequested:
    request_id: str
    kind: RequestKind


@dataclass(frozen=True, slots=True)
class InterruptRequested:
    pass


@dataclass(frozen=True, slots=True)
class ResponseOffered:
    """The provider began a response that the core did not ask for."""

    response_id: str


@dataclass(frozen=True, slots=True)
class GenerationEnded:
    """`dropped` is worth another try, `voiceless` lacks only its audio, and `vetoed` was refused by a guard."""

    response_id: str
    status: GenerationStatus


@dataclass(frozen=True, slots=True)
class PlaybackChanged:
    response_id: str
    audible: bool


@dataclass(frozen=True, slots=True)
class PlaybackDrained:
    response_id: str
    spoke: bool
    faithful: bool = True  # known to have been heard, with the values that it was meant to say


@dataclass(frozen=True, slots=True)
class ToolRequested:
    response_id: str | None  # None when the application asks, which then gets the answer in place of the model
    call_id: str
    tool: str
    effect: Effect
    arguments: int = 0  # equal for calls with equal arguments
    confirm: bool = False
    compensable: bool = False


@dataclass(frozen=True, slots=True)
class QuestionAsked:
    """The application wants a yes or a no, by the rules of a read-back. A yes is answered with "result"."""

    call_id: str


@dataclass(frozen=True, slots=True)
class EntryChanged:
    """While the user is keying in a secret, a tool that waits for it is not slow, and nothing is read back."""

    open: bool


@dataclass(frozen=True, slots=True)
class ToolScreened:
    call_id: str
    allowed: bool


@dataclass(frozen=True, slots=True)
class OperationRecorded:
    call_id: str
    written: bool


@dataclass(frozen=True, slots=True)
class ToolFinished:
    call_id: str
    status: ToolStatus
    quiet: bool = False  # there is nothing to tell the user


@dataclass(frozen=True, slots=True)
class OperationRecalled:
    """A write from before the session was reopened. An `unsettled` one is followed by its `ToolFinished`."""

    call_id: str
    tool: str
    arguments: int
    state: Literal["unsettled", "untold", "told"]


@dataclass(frozen=True, slots=True)
class EndRequested:
    """With `after_speech` the user can still hold the line by speaking, unless it is `firm`."""

    reason: str
    after_speech: bool = False
    firm: bool = False


@dataclass(frozen=True, slots=True)
class DeadlineReached:
    pass


Input = (
    Connected
    | AgentChanged
    | ProviderLost
    | ListenerChanged
    | SpeechStarted
    | SpeechFound
    | SpeechStopped
    | WordsJudged
    | TurnTyped
    | TurnAbandoned
    | KeyPressed
    | Decided
    | SpeechRequested
    | InterruptRequested
    | ResponseOffered
    | GenerationEnded
    | PlaybackChanged
    | PlaybackDrained
    | ToolRequested
    | QuestionAsked
    | EntryChanged
    | ToolScreened
    | OperationRecorded
    | ToolFinished
    | OperationRecalled
    | EndRequested
    | DeadlineReached
)
