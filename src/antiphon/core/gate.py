"""The approval gate. It arms when a read-back has been heard to its end, and opens only to a yes that began after."""

from typing import Literal

from antiphon.core.commands import ReportGate
from antiphon.core.inputs import WordsJudged
from antiphon.core.operations import AT_GATE, Operation, Operations
from antiphon.core.step import Step

ANSWER_MS = 8_000  # of silence, before it asks again
MAX_READ_BACKS = 3


class Gate:
    def __init__(self, step: Step, operations: Operations) -> None:
        self._step = step
        self._operations = operations

    @property
    def operation(self) -> Operation | None:
        """One at a time, so that a yes can mean only one thing."""
        waiting = self._operations.find(*AT_GATE)
        return max(waiting, key=lambda operation: operation.read_backs > 0, default=None)

    def next_read_back(self) -> Operation | None:
        while (operation := self.operation) and operation.state == "unread" and not self._operations.entry_open:
            if operation.read_backs < MAX_READ_BACKS:
                operation.state = "reading"
                operation.read_backs += 1
                self._step.emit(ReportGate(operation.id, "reading_repeat" if operation.again else "reading"))
                return operation
            self._refuse(operation, "unconfirmed")
        return None

    def read_back_ended(self, call_id: str | None, *, heard: bool) -> None:
        operation = self.operation
        if operation and operation.id == call_id and operation.state == "reading":
            operation.state = "armed" if heard else "unread"
            if heard:
                operation.armed_ms = operation.silent_since_ms = self._step.now_ms
                self._step.emit(ReportGate(operation.id, "armed"))

    def waits_for_answer(self) -> bool:
        operation = self.operation
        if operation and operation.state == "armed" and self._step.due(operation.silent_since_ms + ANSWER_MS):
            operation.state = "unread"
        return operation is not None and operation.state == "armed"

    def keep_waiting(self) -> None:
        for operation in self._operations.find("armed"):
            operation.silent_since_ms = self._step.now_ms

    def disarm(self) -> None:
        """Once anything else has been said, a yes may be the answer to that."""
        for operation in self._operations.find("armed"):
            operation.state = "unread"

    def decide(self, *, approved: bool, by: str, began_ms: int) -> None:
        operation = self.operation
        if operation is None or not operation.read_backs:
            return
        if not approved:
            self._refuse(operation, "declined")
        elif operation.state == "armed" and began_ms >= operation.armed_ms:
            self._step.emit(ReportGate(operation.id, "approved"))
            self._operations.approve(operation, by)

    def hear(self, words: WordsJudged, began_ms: int) -> bool:
        """Apply a committed turn. True if that was all there was to it, and the model need not answer."""
        operation = self.operation
        if operation is None or not operation.read_backs:
            return False
        if words.approval == "no" or (words.approval == "yes" and words.final):
            self.decide(approved=words.approval == "yes", by=words.turn_id, began_ms=began_ms)
        self.disarm()
        return words.approval == "yes" or (
            words.brief and (words.approval == "unclear" or operation.call.response_id is None)
        )

    def _refuse(self, operation: Operation, answer: Literal["declined", "unconfirmed"]) -> None:
        self._step.emit(ReportGate(operation.id, "refused"))
        self._operations.answer(operation, answer)
