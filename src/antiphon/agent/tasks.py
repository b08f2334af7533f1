"""Background tasks: work that goes on beside the conversation, and outlives it."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypedDict, Unpack, overload

from antiphon.agent.signatures import Handler
from antiphon.agent.tools import Tool, tool
from antiphon.errors import ConfigError

TaskState = Literal["queued", "running", "waiting", "completed", "failed", "cancelled"]
OPEN: tuple[TaskState, ...] = ("queued", "running", "waiting")


@dataclass(frozen=True, slots=True)
class TaskRecord:
    """One run of a task, as it is stored: its words have been redacted."""

    id: str
    name: str
    principal: str
    verified: bool
    session_id: str  # in which it was asked for
    language: str
    arguments: dict[str, Any]
    state: TaskState
    output: str | None  # its result, why it failed, or the question that it waits on
    created_at: float
    updated_at: float


class TaskOptions(TypedDict, total=False):
    name: str
    confirm: str | bool
    verified_only: bool
    timeout: float
    deliver: Callable[[TaskRecord], Any]


@dataclass(frozen=True, eq=False)
class Task:
    start: Tool  # gives the model its name, description and arguments, and the policy for starting it
    run: Handler
    _: KW_ONLY
    timeout: float = 7 * 86_400  # seconds from its creation, waits included
    deliver: Callable[[TaskRecord], Any] | None = None  # gets the end, which is then not spoken

    def __post_init__(self) -> None:
        if not self.timeout > 0:
            raise ConfigError(f"Task '{self.name}' needs a timeout above 0 seconds.")
        if self.deliver is not None and not callable(self.deliver):
            raise ConfigError(f"Task '{self.name}' needs a function for deliver.")

    @property
    def name(self) -> str:
        return self.start.name


@overload
def task(function: Callable[..., Any], /, **options: Unpack[TaskOptions]) -> Task: ...
@overload
def task(**options: Unpack[TaskOptions]) -> Callable[[Callable[..., Any]], Task]: ...
def task(
    function: Callable[..., Any] | None = None, /, **options: Unpack[TaskOptions]
) -> Task | Callable[[Callable[..., Any]], Task]:
    """Declare a typed function as a background task. An argument called `ctx` gets its `TaskContext`."""
    if strays := [option for option in options if option not in TaskOptions.__annotations__]:
        raise ConfigError(f"A task has no option '{strays[0]}'; it has {', '.join(TaskOptions.__annotations__)}.")

    def declare(function: Callable[..., Any]) -> Task:
        start = tool(
            function,
            name=options.get("name"),
            confirm=options.get("confirm", False),
            verified_only=options.get("verified_only", False),
        )
        timeout = options.get("timeout", Task.timeout)
        return Task(start, Handler(function), timeout=timeout, deliver=options.get("deliver"))

    return declare if function is None else declare(function)


@task
async def think(ctx: Any, question: str) -> str:
    """Research or think hard about a question in the background, and report back later."""
    answer: str = await ctx.think(question)
    return answer
