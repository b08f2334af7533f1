"""What the model is told about a tool. Each line is plain enough for a very small model to repeat truthfully."""

from dataclasses import dataclass
from typing import Literal

from antiphon.ports.ledger import Operation

DONE = "Done."
UNKNOWN = "It is not known yet whether this went through. A person will check. Do not try again."
TWIN = "The same request was made before, and is still being checked. It was not sent again."
NO_LEDGER = "Not done: it could not be recorded. Try again later."
STOPPED = "Not done: it was stopped before it began."
NEVER_ARRIVED = "Not done: the request did not go through."
DENIED = "Not done: a supervisor declined it."
NO_APPROVER = "Not done: no supervisor approved it in time."
RESOLVED_FAILED = "Not done: a person checked, and it did not go through."
UNDONE = "It had gone through, and has now been undone."
NOT_UNDONE = "It went through, and could not be undone."
UNDO_UNKNOWN = "It went through. It is not known yet whether undoing it worked. A person will check."
TOO_LARGE = "Error: the result is too large. Ask for less."
TIMED_OUT = "Error: the lookup took too long."
BROKEN = "Error: the lookup failed."


@dataclass(frozen=True, slots=True)
class Outcome:
    status: Literal["done", "failed", "unknown"]
    output: str


def not_done(reason: str) -> str:
    return f"Not done: {reason}"


def after_undoing(undoing: Outcome) -> Outcome:
    return Outcome(undoing.status, {"done": UNDONE, "failed": NOT_UNDONE, "unknown": UNDO_UNKNOWN}[undoing.status])


def with_undoing(undoing: Outcome) -> Outcome:
    """The outcome of the write itself: it stands unless it is known to have been undone."""
    return Outcome("failed" if undoing.status == "done" else "done", undoing.output)


def outcome_of(operation: Operation | None) -> Outcome:
    if operation is None or not operation.settled:
        return Outcome("unknown", UNKNOWN)
    if operation.state == "done":
        return Outcome("done", operation.output or DONE)
    return Outcome("failed", operation.output or NEVER_ARRIVED)
