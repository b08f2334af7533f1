"""The write-ahead ledger of operations. Every method that writes returns only once the write is durable.

    waiting ──> recorded ──> started ──> done | failed
       │            │           └──> unknown ──> done | failed
       └─> denied   └─> dropped

A process owns the operations that it records or claims, and renews their leases while it lives. A claim raises the
fence, so whatever the last owner tries afterwards is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

State = Literal[
    "waiting",  # for a human approver
    "recorded",  # approved, and certainly not begun
    "started",  # may have reached the backend
    "unknown",  # could not be settled, and is flagged for a person
    "done",
    "failed",  # certainly did nothing
    "denied",
    "dropped",  # never run
]

UNSETTLED: tuple[State, ...] = ("waiting", "recorded", "started", "unknown")
PREDECESSORS: Mapping[State, tuple[State, ...]] = {
    "recorded": ("waiting",),
    "denied": ("waiting",),
    "started": ("recorded", "started"),
    "dropped": ("waiting", "recorded", "started"),
    "unknown": ("started", "unknown"),
    "done": ("started", "unknown"),
    "failed": ("started", "unknown"),
}

# Longer, and a caller who rings back after a crash waits for the outcome. Shorter, and a stall looks like a death.
LEASE_S = 3.0
CLAIM_LIMIT = 32


@dataclass(frozen=True, slots=True)
class Operation:
    """One write by a tool. It holds no secret. The ledger sets the fence and the times, which are Unix seconds."""

    id: str
    session_id: str
    call_id: str
    principal: str
    verified: bool
    agent: str
    tool: str
    arguments: str  # canonical JSON
    withheld: tuple[str, ...] = ()  # arguments that are masked here, so that it cannot be run again from the ledger
    read_back: str | None = None
    approval: str | None = None  # what the caller answered
    state: State = "recorded"
    output: str | None = None  # what the model is told
    approved_by: str | None = None  # the human approver, who may also have denied it
    settled_by: str | None = None  # "tool", "reconcile", "retry", "recovery" or a person
    fence: int = 1
    created_at: float = 0.0
    started_at: float | None = None  # of the latest attempt
    updated_at: float = 0.0

    @property
    def settled(self) -> bool:
        return self.state not in UNSETTLED

    @property
    def in_progress(self) -> bool:
        """Neither settled nor flagged."""
        return not self.settled and self.state != "unknown"


class Ledger(Protocol):
    """Calls take effect in the order made. Each raises `StoreError` promptly when the database cannot be reached."""

    async def record(self, operation: Operation) -> Operation:
        """Add an operation, and own it."""

    async def advance(
        self, operation: Operation, state: State, *, output: str | None = None, by: str | None = None
    ) -> Operation | None:
        """Move on, or return None if the fence has moved or the stored state is no predecessor of this one.

        Settling or flagging an operation ends its ownership. An owner's outcome that cannot be written now is
        written when the database is back, fence permitting.
        """

    async def claim(self, operation_id: str | None = None) -> Sequence[Operation]:
        """Own up to `CLAIM_LIMIT` operations whose lease has run out, or that are flagged and due another look."""

    def release(self, operation_id: str) -> None:
        """Stop renewing a lease, which leaves the operation to recovery. Harmless if it is not owned."""

    async def get(self, operation_id: str) -> Operation | None: ...

    async def find(
        self,
        *,
        session_id: str | None = None,
        principal: str | None = None,
        states: Sequence[State] | None = None,
        limit: int = 100,
    ) -> Sequence[Operation]:
        """Newest first."""


def next_look_s(operation: Operation) -> float:
    """How long a flagged operation rests before it is looked up again: the older, the longer."""
    return min(max((operation.updated_at - operation.created_at) / 2, LEASE_S), 3600.0)


def signature(state: State, by: str | None) -> dict[str, Any]:
    """The field of an operation that names who moved it to this state."""
    if by is None:
        return {}
    return {"approved_by" if state in ("recorded", "denied") else "settled_by": by}
