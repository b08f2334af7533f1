"""What a call may use and spend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Budget:
    """When one runs out the agent says so. Tool rounds are counted for each user turn; the others end the call."""

    duration_s: float = 4 * 3600
    tokens: int | None = None
    cost: float | None = None  # in the currency of the configured prices
    tool_rounds: int = 8


@dataclass(frozen=True, slots=True)
class Profile:
    """The slice of an agent that one kind of task gets. The call's authentication picks it, never speech."""

    tools: Sequence[str] | None = None  # None allows all of the agent's
    context: str = ""  # added to the instructions
    memory: Literal["principal", "session", "none"] = "principal"
    # "strict" reads back every write, `confirm=False` and a client's own tools included. "read_only" refuses writes.
    enforcement: Literal["standard", "strict", "read_only"] = "standard"
    lock_instructions: bool = False  # a Realtime client cannot add to them
    budget: Budget | None = None

    def allows(self, tool: str) -> bool:
        """No list takes away the caller's means to withdraw consent, or the model's to look back over the call."""
        return self.tools is None or tool in (*self.tools, "withdraw_consent", "look_up_earlier_turns")
