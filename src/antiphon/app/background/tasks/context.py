"""What a running task can do. Each method is a step: after a crash it gives its first outcome, and is not redone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from antiphon.agent.context import ToolContext
from antiphon.agent.handlers import call_handler
from antiphon.agent.tools import Tool

if TYPE_CHECKING:
    from antiphon.app.background.tasks.run import TaskRun
    from antiphon.runtime.actions import Outcome

_THINKING = "Answer the question with care. The answer will be read aloud, so give it in a few plain sentences."


@dataclass(frozen=True, slots=True)
class TaskContext(ToolContext):
    """`operation_id` is the task's id, and `session` is None. Await the steps one after another."""

    _run: "TaskRun" = field(kw_only=True, repr=False)

    async def step(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call a function, plain or async, and get its result as JSON gives it back. A failure is a `ToolError`."""
        name = getattr(function, "__name__", "step")
        return await self._run.step(name, partial(call_handler, function, *args, **kwargs))

    async def think(self, question: str, *, instructions: str = _THINKING) -> str:
        """Ask the provider's deep model."""
        return str(await self._run.step("think", partial(self._run.think, instructions, question)))

    async def ask(self, question: str) -> str:
        """Pause until the user has answered, in this call or a later one."""
        return await self._run.ask(question)

    async def act(self, tool: Tool, /, **arguments: object) -> "Outcome":
        """Use one of the agent's tools on the user's call, waiting for one if need be. A write needs their yes."""
        return await self._run.act(tool, arguments)

    async def tell(self, text: str) -> None:
        """Give the user an update at the next lull, and carry on meanwhile."""
        await self._run.tell(text)

    async def sleep(self, seconds: float) -> None:
        """A restart does not begin the wait again."""
        await self._run.sleep(seconds)
