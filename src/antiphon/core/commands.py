"""What the core asks the runtime to do, in order."""

from dataclasses import dataclass
from typing import Literal

from antiphon.core.inputs import RequestKind

Floor = Literal["idle", "user", "thinking", "agent", "tool"]
# The subject of a read-back is a call id, of a phrase its key, and of the rest a request id or nothing.
Purpose = RequestKind | Literal["read_back", "phrase", "apology"]
RequestOutcome = Literal["heard", "interrupted", "dropped", "failed"]
# Why a tool call is answered as it is. Only "result" carries an output of its own.
Answer = Literal[
    "result",
    "repeat",
    "in_progress",
    "tell_first",
    "close_later",
    "abandoned",
    "declined",
    "unconfirmed",
    "superseded",
    "stopped",
    "unheard_request",
    "too_many_rounds",
]


@dataclass(frozen=True, slots=True)
class OpenTurn:
    turn_id: str
    started_ms: int


@dataclass(frozen=True, slots=True)
class Transcribe:
    turn_id: str
    revision: int


@dataclass(frozen=True, slots=True)
class CommitTurn:
    turn_id: str
    ended_ms: int


@dataclass(frozen=True, slots=True)
class DiscardTurn:
    turn_id: str


@dataclass(frozen=True, slots=True)
class RequestResponse:
    """Generate it, and hold it until it is released."""

    response_id: str
    purpose: Purpose
    subject: str | None
    speculative: bool = False


@dataclass(frozen=True, slots=True)
class ReleaseResponse:
    response_id: str


@dataclass(frozen=True, slots=True)
class PauseResponse:
    response_id: str


@dataclass(frozen=True, slots=True)
class ResumeResponse:
    response_id: str


@dataclass(frozen=True, slots=True)
class EndResponse:
    """Silence it, cancel it, and keep what was heard."""

    response_id: str
    whole: bool


@dataclass(frozen=True, slots=True)
class SettleRequest:
    request_id: str
    outcome: RequestOutcome


@dataclass(frozen=True, slots=True)
class ScreenTool:
    call_id: str


@dataclass(frozen=True, slots=True)
class ReportGate:
    call_id: str
    state: Literal["reading", "reading_repeat", "armed", "approved", "refused"]


@dataclass(frozen=True, slots=True)
class RecordOperation:
    call_id: str
    approved_by: str | None  # a turn's id, "button", or None where no approval is needed


@dataclass(frozen=True, slots=True)
class RunTool:
    call_id: str


@dataclass(frozen=True, slots=True)
class CancelTool:
    """Stop a read, or mark a write as never run. Never sent for a write that has started."""

    call_id: str


@dataclass(frozen=True, slots=True)
class CompensateOperation:
    call_id: str


@dataclass(frozen=True, slots=True)
class AnswerCall:
    """Sent exactly once for each call. A `repeat` is answered with the result of `earlier_call_id`."""

    call_id: str
    answer: Answer
    earlier_call_id: str | None = None


@dataclass(frozen=True, slots=True)
class ReportFloor:
    floor: Floor


@dataclass(frozen=True, slots=True)
class EndSession:
    reason: str


TurnCommand = OpenTurn | Transcribe | CommitTurn | DiscardTurn
ResponseCommand = RequestResponse | ReleaseResponse | PauseResponse | ResumeResponse | EndResponse | SettleRequest
ToolCommand = ScreenTool | ReportGate | RecordOperation | RunTool | CancelTool | CompensateOperation | AnswerCall
Command = TurnCommand | ResponseCommand | ToolCommand | ReportFloor | EndSession
