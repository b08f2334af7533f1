"""Runs a journal's inputs through a fresh core, and compares its commands with those on record."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from antiphon.core.commands import Command
from antiphon.core.conversation import Conversation
from antiphon.core.inputs import Input
from antiphon.core.policy import Policy


@dataclass(frozen=True, slots=True)
class Difference:
    at_ms: int
    cause: Input | None
    recorded: Command | None
    replayed: Command | None


def first_difference(journal: Iterable[tuple[int, object]]) -> Difference | None:
    """Each policy starts an opening of the session. A crash may have cut off the commands at the end of one."""
    conversation: Conversation | None = None
    cause: Input | None = None
    cause_ms = 0
    expected: deque[Command] = deque()
    for at_ms, record in journal:
        if isinstance(record, Policy):
            conversation, cause, expected = Conversation(record), None, deque()
        elif isinstance(record, Input):
            if expected:
                return Difference(cause_ms, cause, None, expected[0])
            cause, cause_ms = record, at_ms
            expected = deque(conversation.handle(record, at_ms) if conversation else ())
        elif isinstance(record, Command) and record != (replayed := expected.popleft() if expected else None):
            return Difference(at_ms, cause, record, replayed)
    return None
