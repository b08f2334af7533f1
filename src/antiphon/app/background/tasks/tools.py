"""The tools through which the model starts, checks, answers and cancels the caller's tasks, and nobody else's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from antiphon.agent.context import ToolContext
from antiphon.agent.tasks import OPEN, Task, TaskRecord
from antiphon.agent.tools import Tool, tool
from antiphon.app.background.matching import best_matches
from antiphon.app.background.tasks.manager import Tasks
from antiphon.errors import ToolError
from antiphon.runtime.notifier import principal_of, private_principal

_STATES = {
    "queued": "is about to start",
    "running": "is still running",
    "waiting": "is waiting for you",
    "completed": "is finished",
    "failed": "failed",
    "cancelled": "was cancelled",
}
_LISTED, _OUTPUT_CHARS = 8, 600


def start_tool(tasks: Callable[[], Tasks], task: Task) -> Tool:
    async def start(ctx: ToolContext, values: Mapping[str, Any]) -> str:
        origin = {"principal": principal_of(ctx.session), "verified": ctx.verified, "session_id": ctx.session_id}
        await tasks().create(task, values, ctx.session.language, ctx.session.spoken_secrets, **origin)
        return "I have started on that, and will tell you when it is done."

    return replace(task.start, run=start)


def task_tools(tasks: Callable[[], Tasks]) -> list[Tool]:
    async def theirs(ctx: ToolContext) -> list[TaskRecord]:
        session = ctx.session
        only = None if session.profile.memory == "principal" else session.id
        found = await tasks().table.find({principal_of(session), private_principal(session.id)}, only, _LISTED)
        return [each.record for each in found]

    @tool(read_only=True)
    async def check_tasks(ctx: ToolContext) -> str:
        """Tell the progress and results of the background tasks."""
        return " ".join(map(_status, await theirs(ctx))) or "There are no background tasks."

    @tool(confirm=False)
    async def cancel_task(ctx: ToolContext, which: str = "") -> str:
        """Cancel a background task.

        Args:
            which: Words from its request, if there are several.
        """
        record = _choose([each for each in await theirs(ctx) if each.state in OPEN], which, "under way")
        if not await tasks().cancel(record.id):
            raise ToolError("That task has just ended.")
        return f"I have cancelled the task {_label(record)}."

    @tool(confirm=False)
    async def answer_task(ctx: ToolContext, answer: str, which: str = "") -> str:
        """Give a background task the answer to its question.

        Args:
            which: Its id, or words from its request, if there are several.
        """
        asking = [each for each in await theirs(ctx) if each.state == "waiting" and each.output]
        if not await tasks().answer(_choose(asking, which, "waiting for an answer").id, answer):
            raise ToolError("That task has its answer already.")
        return "Thank you, I will carry on with that."

    return [check_tasks, cancel_task, answer_task]


def _label(record: TaskRecord) -> str:
    values = ", ".join(str(value) for value in record.arguments.values() if value is not None)
    return record.name.replace("_", " ") + (f" ({values[:200]})" if values else "")


def _status(record: TaskRecord) -> str:
    return f"The task {_label(record)} {_STATES[record.state]}. {(record.output or '')[:_OUTPUT_CHARS]}".strip()


def _choose(records: Sequence[TaskRecord], which: str, condition: str) -> TaskRecord:
    """People name a task by what it is about. If that leaves any doubt, none is chosen."""
    if not records:
        raise ToolError(f"No background task is {condition}.")
    named = [each for each in records if each.id == which]
    chosen = named or [records[at] for at in best_matches(which, list(map(_label, records)))] or records
    if len(chosen) > 1 and any(_label(each) != _label(chosen[0]) for each in chosen):
        raise ToolError(f"Which task do you mean: {', or '.join(map(_label, chosen))}?")
    return chosen[0]
