"""Tool calls, from the model's request to their one answer.

    read:   waiting → running
    write:  waiting → screening → unread → reading → armed → recording → recorded → running (→ compensating)

A write that needs no approval goes from screening to recording. Up to `running` an operation can be dropped; from
there on it is only ever waited for.

The calls of one response make a round, and `rounds_done` counts those that are fully answered. A reply notes that count
when it is asked for, as `results_seen`, so comparing the two tells whether it knows every result. The agent's side
keeps the count that the user has been told of, and the user's side the count at their last turn, which bounds a loop.
"""

from dataclasses import dataclass
from typing import Literal

from antiphon.core.commands import (
    Answer,
    AnswerCall,
    CancelTool,
    CompensateOperation,
    RecordOperation,
    RunTool,
    ScreenTool,
)
from antiphon.core.inputs import OperationRecalled, OperationRecorded, ToolFinished, ToolRequested, ToolScreened
from antiphon.core.repeats import Repeats
from antiphon.core.step import Step

State = Literal[
    "waiting", "screening", "unread", "reading", "armed", "recording", "recorded", "running", "compensating"
]
AT_GATE: tuple[State, ...] = ("unread", "reading", "armed")
APPROVED: tuple[State, ...] = ("recording", "recorded")
UNDER_WAY: tuple[State, ...] = (*APPROVED, "running", "compensating")

HOLD_AFTER_MS = 1_200  # quicker tools are better waited for in silence
HOLD_AGAIN_MS = 15_000


@dataclass(slots=True)
class Operation:
    call: ToolRequested
    state: State = "waiting"
    hold_ms: int = 0  # when a holding phrase is due
    again: bool = False  # the same has been done before
    read_backs: int = 0
    armed_ms: int = 0
    silent_since_ms: int = 0  # while it is armed
    stopped: bool = False

    @property
    def id(self) -> str:
        return self.call.call_id


class Operations:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._seen: set[str] = set()
        self._to_tell: set[str] = set()  # responses with an answered call that the user should hear about
        self.open: dict[str, Operation] = {}
        self.repeats = Repeats()
        self.rounds_done = 0
        self.entry_open = False

    def find(self, *states: State) -> list[Operation]:
        return [operation for operation in self.open.values() if operation.state in states]

    def add(self, call: ToolRequested) -> Operation | None:
        if call.call_id in self._seen:
            return None
        self._seen.add(call.call_id)
        operation = self.open[call.call_id] = Operation(call)
        return operation

    def ask(self, call_id: str) -> None:
        if question := self.add(ToolRequested(None, call_id, "", "question")):
            question.state = "unread"

    def approve(self, operation: Operation, by: str) -> None:
        if operation.call.effect == "question":
            self.answer(operation, "result")
        else:
            self.record(operation, by)

    def set_entry_open(self, entry_open: bool) -> None:
        self.entry_open = entry_open
        for operation in self.open.values():
            operation.hold_ms = self._step.now_ms + HOLD_AFTER_MS

    def recall(self, past: OperationRecalled) -> None:
        operation = self.add(ToolRequested("", past.call_id, past.tool, "write", past.arguments))
        if operation and past.state == "unsettled":
            operation.state, operation.hold_ms = "running", self._step.now_ms + HOLD_AFTER_MS
        elif operation:
            del self.open[operation.id]
            self.repeats.remember(past.call_id, past.tool, past.arguments, -1, told=past.state == "told")

    def start(self, operation: Operation) -> None:
        if operation.call.effect == "refused":
            self.answer(operation, "result")
        elif operation.call.effect == "closing" and self._has_untold_work(operation.call.response_id):
            self.answer(operation, "close_later")
        elif operation.call.effect != "write":
            self.run(operation)
        elif not self._answered_as_repeat(operation):
            operation.state = "screening"
            self._step.emit(ScreenTool(operation.id))

    def screened(self, event: ToolScreened) -> None:
        if operation := self._in_state(event.call_id, "screening"):
            if not event.allowed:
                self.answer(operation, "result")
            elif operation.call.confirm:
                operation.state = "unread"
            else:
                self.record(operation, None)

    def record(self, operation: Operation, approved_by: str | None) -> None:
        operation.state = "recording"
        operation.hold_ms = self._step.now_ms + HOLD_AFTER_MS
        self._step.emit(RecordOperation(operation.id, approved_by))

    def recorded(self, event: OperationRecorded) -> Literal["written", "refused", "stale"]:
        operation = self._in_state(event.call_id, "recording")
        if operation is None:
            return "stale"
        if event.written:
            operation.state = "recorded"
            return "written"
        self.answer(operation, "result", quiet=True)
        return "refused"

    def run(self, operation: Operation) -> None:
        operation.state = "running"
        operation.hold_ms = max(operation.hold_ms, self._step.now_ms + HOLD_AFTER_MS)
        self._step.emit(RunTool(operation.id))

    def finished(self, event: ToolFinished) -> None:
        operation = self._in_state(event.call_id, "running", "compensating")
        if operation is None:
            return
        call, compensating = operation.call, operation.state == "compensating"
        if operation.stopped and call.compensable and event.status == "done" and not compensating:
            operation.state = "compensating"
            self._step.emit(CompensateOperation(operation.id))
            return
        took_effect = event.status != ("done" if compensating else "failed")
        if call.effect == "write" and took_effect:
            self.repeats.remember(call.call_id, call.tool, call.arguments, self.rounds_done)
        self.answer(operation, "result", quiet=event.quiet)

    def drop(self, operation: Operation, answer: Answer, *, quiet: bool = True) -> None:
        if operation.state in ("screening", *UNDER_WAY):
            self._step.emit(CancelTool(operation.id))
        self.answer(operation, answer, quiet=quiet)

    def abandon(self, response_id: str) -> None:
        """Drop a response's calls that have not got anywhere yet: the request behind them may no longer stand."""
        for operation in self.find("waiting", "screening", "unread"):
            if operation.call.response_id == response_id:
                self.drop(operation, "abandoned")

    def withhold(self, answer: Answer) -> None:
        """Drop the writes that are approved and have not started."""
        for operation in self.find(*APPROVED):
            self.drop(operation, answer, quiet=False)

    def stop(self, *, compensate: bool) -> None:
        """Drop all that can be dropped. A write that has started is waited for, and undone if it can be."""
        for operation in list(self.open.values()):
            if operation.call.effect == "write" and operation.state in ("running", "compensating"):
                operation.stopped |= compensate
            else:
                expected = operation.call.effect == "write" and operation.state not in ("waiting", "screening")
                self.drop(operation, "stopped", quiet=not expected)

    def answer(self, operation: Operation, answer: Answer, *, quiet: bool = False, earlier: str | None = None) -> None:
        del self.open[operation.id]
        response_id = operation.call.response_id
        if not quiet and response_id is not None:
            self._to_tell.add(response_id)
        self._step.emit(AnswerCall(operation.id, answer, earlier))

    def close_rounds(self, generating: str | None) -> None:
        """A round is done when its response can ask for no more calls, and all that it asked for are answered."""
        if self._to_tell:
            unfinished = {generating, *(operation.call.response_id for operation in self.open.values())}
            self.rounds_done += len(self._to_tell - unfinished)
            self._to_tell &= unfinished

    def holding_due(self) -> bool:
        slow = self.find(*UNDER_WAY)
        if self.entry_open or not any(
            self._step.due(operation.hold_ms) for operation in slow if operation.call.effect != "closing"
        ):
            return False
        for operation in slow:
            operation.hold_ms = self._step.now_ms + HOLD_AGAIN_MS
        return True

    def _has_untold_work(self, response_id: str | None) -> bool:
        others = (operation.call for operation in self.open.values() if operation.call.effect != "closing")
        return response_id in self._to_tell or any(call.response_id == response_id for call in others)

    def _answered_as_repeat(self, operation: Operation) -> bool:
        call = operation.call
        for other in list(self.open.values()):
            if other is operation or other.call.tool != call.tool or other.state == "waiting":
                continue
            newer = len({other.call.response_id, call.response_id} - {None}) == 2
            if newer and other.state in AT_GATE:
                self.answer(other, "superseded", quiet=True)
            elif newer and other.state in APPROVED and other.call.arguments != call.arguments:
                self.drop(other, "stopped", quiet=False)  # it may be a correction, and then both must not run
            elif other.call.arguments == call.arguments:
                self.answer(operation, "in_progress", quiet=other.state not in UNDER_WAY)
                return True
        twin = self.repeats.twin(call.tool, call.arguments)
        if twin and not twin.wanted_again:
            self.repeats.replay(twin, self.rounds_done)
            self.answer(operation, "repeat", earlier=twin.call_id)
            return True
        if call.confirm and call.response_id is not None and self.repeats.just_ran(call.tool):
            self.answer(operation, "tell_first")
            return True
        operation.again = twin is not None
        return False

    def _in_state(self, call_id: str, *states: State) -> Operation | None:
        operation = self.open.get(call_id)
        return operation if operation and operation.state in states else None
