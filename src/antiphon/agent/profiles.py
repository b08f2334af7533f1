"""What a call may use and spend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from antiphon.errors import ConfigError

MemoryScope = Literal["principal", "session", "none"]
# "strict" reads back every write, `confirm=False` and a client's own tools included. "read_only" refuses writes.
Enforcement = Literal["standard", "strict", "read_only"]


@dataclass(frozen=True, slots=True)
class Budget:
    """When one runs out the agent says so. Tool rounds are counted for each user turn; the others end the call."""

    duration_s: float = 4 * 3600
    tokens: int | None = None
    cost: float | None = None  # in the currency of the configured prices
    tool_rounds: int = 8

    def __post_init__(self) -> None:
        for name in ("duration_s", "tokens", "cost", "tool_rounds"):
            limit = getattr(self, name)
            if not (
                (limit is None and name in ("tokens", "cost")) or (isinstance(limit, int | float) and 0 < limit < 1e9)
            ):
                raise ConfigError(f"Budget's {name} is {limit!r}. Give a number over 0 and under a billion.")


@dataclass(frozen=True, slots=True)
class Profile:
    """The slice of an agent that one kind of task gets. The call's authentication picks it, never speech."""

    tools: Sequence[str] | None = None  # None allows all of the agent's
    context: str = ""  # added to the instructions
    memory: MemoryScope = "principal"
    enforcement: Enforcement = "standard"
    lock_instructions: bool = False  # a Realtime client cannot add to them
    budget: Budget | None = None

    def __post_init__(self) -> None:
        """A slip here would otherwise give a call more rights than were meant."""
        for name, choices in (("memory", get_args(MemoryScope)), ("enforcement", get_args(Enforcement))):
            if (value := getattr(self, name)) not in choices:
                raise ConfigError(f"Profile has no {name} {value!r}. Choose from {', '.join(choices)}.")
        if isinstance(self.tools, str) or not all(isinstance(tool, str) for tool in self.tools or ()):
            raise ConfigError('Profile\'s tools must be a list of names, even of one. Write tools=["name"].')

    def allows(self, tool: str) -> bool:
        """No list takes away the caller's means to withdraw consent, or the model's to look back over the call."""
        return self.tools is None or tool in (*self.tools, "withdraw_consent", "look_up_earlier_turns")
