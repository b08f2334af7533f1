"""The present moment and the policy in force, shared by the core's machines while they handle one input."""

from antiphon.core.commands import Command
from antiphon.core.policy import Policy


class Step:
    """Collects commands, and derives the next deadline from the very checks that it would wake."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.now_ms = 0
        self.commands: list[Command] = []
        self.deadline_ms: int | None = None
        self._serial = policy.first_serial - 1

    def begin(self, now_ms: int) -> None:
        self.now_ms = now_ms
        self.commands = []
        self.deadline_ms = None

    def emit(self, command: Command) -> None:
        self.commands.append(command)

    def due(self, at_ms: int) -> bool:
        """Has that moment come? If not, the core is woken when it does."""
        if at_ms <= self.now_ms:
            return True
        if self.deadline_ms is None or at_ms < self.deadline_ms:
            self.deadline_ms = at_ms
        return False

    def new_id(self, prefix: str) -> str:
        self._serial += 1
        return f"{prefix}-{self._serial}"
