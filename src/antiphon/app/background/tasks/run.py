"""One run of one task, from its first step or its replay to the delivery of its end."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

import orjson
from pydantic_core import to_json

from antiphon.agent.agent import Agent
from antiphon.agent.handlers import call_handler
from antiphon.agent.hooks import HookPoint, run_hooks
from antiphon.agent.tasks import OPEN, Task, TaskRecord, TaskState
from antiphon.agent.tools import Tool, resolve_tools
from antiphon.app.background.tasks.context import TaskContext
from antiphon.app.background.tasks.reports import Reports
from antiphon.app.background.tasks.storing import storable
from antiphon.app.background.tasks.table import Stored, TaskTable
from antiphon.errors import ConfigError, StoreError, ToolError
from antiphon.runtime.actions import Outcome
from antiphon.runtime.actions.secrecy import MAX_OUTPUT_CHARS, Scrubber
from antiphon.store.redacting import redact_json
from antiphon.words.phrases import phrase

if TYPE_CHECKING:
    from antiphon.app.background.tasks.durable import Durable

logger = logging.getLogger(__name__)
T = TypeVar("T")

MAX_CRASHES = 10  # past this, it is probably the task that kills its process
MAX_STEPS = 1_000
MAX_STEP_CHARS = 64_000
DELIVERY_LIMIT_S = 30
_DELIVERY_PAUSES_S = (0, 1, 5)
_STORE_RETRY_S, _RECHECK_S = 1, 30


@dataclass(frozen=True, slots=True)
class Workshop:
    """What the runs of one process share."""

    table: TaskTable
    reports: Reports
    durable: "Durable"
    think: Callable[[Agent, str, str], Awaitable[str]]


async def patiently(work: Callable[[], Awaitable[T]]) -> T:
    """A task is in no hurry, so it waits for a store that is down."""
    while True:
        with suppress(StoreError):
            return await work()
        await asyncio.sleep(_STORE_RETRY_S)


class TaskRun:
    def __init__(self, shop: Workshop, agent: Agent, task: Task, stored: Stored, runner: str) -> None:
        self.record = stored.record
        self.think = partial(shop.think, agent)
        self._shop, self._agent, self._task, self._stored, self._runner = shop, agent, task, stored, runner
        self._scrubber = Scrubber(agent.secrets.values())
        self._steps = count(1)
        self._changed = asyncio.Event()
        self._stopped: asyncio.Future[None] = asyncio.Future()

    def notice(self, now: Stored | None) -> None:
        """Take in what others have done to it: an answer, a cancellation, an erasure or a takeover."""
        if now and now.record.updated_at != self._stored.record.updated_at:
            self._changed.set()
        if (now is None or now.runner != self._runner or now.record.state not in OPEN) and not self._stopped.done():
            self._stopped.set_result(None)
        self._stored = now or self._stored

    async def run(self) -> None:
        table, task_id = self._shop.table, self.record.id
        if self.record.state in OPEN:
            self._shop.reports.changed(self.record)
            if end := await self._work():
                await patiently(partial(table.move, task_id, self._runner, *end))
        for now in await patiently(partial(table.get, task_id)):
            if now.runner == self._runner:
                await self._deliver(now.record)
                await patiently(partial(table.close, task_id, self._runner))

    async def step(self, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
        async def perform(step: int) -> None:
            if await self._outcome(step):  # the crash came before DBOS had recorded it
                return
            try:
                value = self._storable(to_json(await work(), fallback=str, bytes_mode="base64").decode())
                outcome = {"value": value}
            except Exception as error:
                outcome = {"error": self._explain(f"Step {name}", error) or "A step failed."}
            await patiently(partial(self._shop.table.complete_step, self.record.id, step, outcome))

        outcome = await self._once(name, perform)
        if "error" in outcome:
            raise ToolError(outcome["error"])
        return outcome["value"]

    async def ask(self, question: str) -> str:
        question = self._speakable(question)
        return str((await self._once("ask", partial(self._wait, self._shop.reports.ask, question)))["value"])

    async def act(self, tool: Tool, arguments: Mapping[str, Any]) -> Outcome:
        if not any(tool is each for each in await resolve_tools(self._agent.tools)):
            raise ConfigError(f"Task '{self._task.name}' acts through a tool that its agent lacks. Add it to tools.")
        text = to_json(arguments).decode()
        plain = orjson.loads(text)
        if plain.keys() & set(tool.sensitive) or redact_json(self._scrubber.scrub(text)) != text:
            return Outcome("failed", "Not done: a background task cannot hold a secret for later.")
        request = partial(self._shop.reports.request, tool=tool, arguments=plain)
        return Outcome(**await self._once(f"act {tool.name}", partial(self._wait, request, None)))

    async def tell(self, text: str) -> None:
        post = partial(self._shop.reports.tell, self.record, self._next_step(), self._speakable(text))
        await self._shop.durable.step("tell", partial(patiently, post))

    async def sleep(self, seconds: float) -> None:
        self._next_step()
        await self._shop.durable.sleep(seconds)

    async def _work(self) -> tuple[TaskState, str] | None:
        """Its end, or None if it was stopped."""
        if self._stored.crashes > MAX_CRASHES:
            return "failed", "It was cut off too many times."
        body = asyncio.create_task(self._call())
        try:
            left_s = max(0, self._task.timeout - self._stored.age_s)
            either: list[asyncio.Future[Any]] = [body, self._stopped]
            await asyncio.wait(either, timeout=left_s, return_when=asyncio.FIRST_COMPLETED)
            if self._stopped.done():
                return None
            if not body.done():
                return "failed", "It took too long."
            return ("failed", "") if body.cancelled() else body.result()
        finally:
            body.cancel()

    async def _call(self) -> tuple[TaskState, str]:
        record = self.record
        context = TaskContext(
            record.principal, record.verified, record.id, "", record.session_id, None, self._agent.secrets, _run=self
        )
        try:
            result = await self._task.run(context, self._task.start.arguments.validate(record.arguments))
            output = self._scrubber.render("" if result is None else result)
        except Exception as error:
            return "failed", self._explain(f"Task {record.name}", error)
        return ("failed", "Its result was too long.") if output is None else ("completed", redact_json(output))

    async def _once(self, name: str, perform: Callable[[int], Coroutine[Any, Any, None]]) -> dict[str, Any]:
        step = self._next_step()
        await self._shop.durable.step(name, partial(perform, step))
        outcome = await self._outcome(step)
        if outcome is None:
            await self._stopped  # it has ended or been erased, which the worker is about to notice
            raise asyncio.CancelledError
        return outcome

    async def _outcome(self, step: int) -> dict[str, Any] | None:
        return await patiently(partial(self._shop.table.step, self.record.id, step))

    def _speakable(self, text: str) -> str:
        if not text.strip():
            raise ConfigError(f"Task '{self._task.name}' gave an empty text. Give it something to say.")
        return self._scrubber.for_storage(text[:MAX_OUTPUT_CHARS])

    def _next_step(self) -> int:
        if (step := next(self._steps)) > MAX_STEPS:
            raise ToolError("It took too many steps.")
        return step

    async def _wait(
        self, post: Callable[[TaskRecord, int, str], Awaitable[None]], question: str | None, step: int
    ) -> None:
        """Pause until the user's call, wherever it is, has completed this step."""
        table, reports, task_id = self._shop.table, self._shop.reports, self.record.id
        waiting = await patiently(partial(table.move, task_id, self._runner, "waiting", question, step))
        if waiting is None:
            return
        reports.changed(waiting)
        if await self._outcome(step) is None:
            await patiently(partial(post, waiting, step, self._opening(waiting)))
        while await self._outcome(step) is None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _RECHECK_S)
            self._changed.clear()
        if question:
            await patiently(partial(reports.withdraw, waiting, step))
        if running := await patiently(partial(table.move, task_id, self._runner, "running")):
            reports.changed(running)

    async def _deliver(self, record: TaskRecord) -> None:
        """A crash here has it done again. Speech is still heard once, since its notification has a key."""
        self._shop.reports.changed(record)
        if not await self._called_back(record) and record.state != "cancelled":
            await patiently(partial(self._shop.reports.tell_end, record, self._opening(record)))
        point = HookPoint.TASK_COMPLETED
        await run_hooks(self._agent.hooks, point, session_id=record.session_id, principal=record.principal, task=record)

    async def _called_back(self, record: TaskRecord) -> bool:
        """A result that the callback will not take is spoken instead, so that it is not lost."""
        if self._task.deliver is None or self._stored.crashes > 2 * MAX_CRASHES:
            return False
        for pause_s in _DELIVERY_PAUSES_S:
            await asyncio.sleep(pause_s)
            try:
                await asyncio.wait_for(call_handler(self._task.deliver, record), DELIVERY_LIMIT_S)
            except Exception as error:
                self._scrubber.log_failure(f"Delivering task {record.name}", error)
            else:
                return True
        return False

    def _opening(self, record: TaskRecord) -> str:
        return phrase(f"task_{record.state}", record.language, self._agent.phrases)

    def _storable(self, text: str) -> Any:
        if len(text) > MAX_STEP_CHARS:
            raise ToolError("A step's result was too long.")
        return _scrubbed(orjson.loads(storable(text)), self._scrubber)

    def _explain(self, what: str, error: Exception) -> str:
        """Only a `ToolError` is meant for the user."""
        if isinstance(error, ToolError):
            return self._scrubber.for_storage(str(error))[:500]
        self._scrubber.log_failure(what, error)
        return ""


def _scrubbed(value: Any, scrubber: Scrubber) -> Any:
    match value:
        case dict():
            return {key: _scrubbed(each, scrubber) for key, each in value.items()}
        case list():
            return [_scrubbed(each, scrubber) for each in value]
        case _:
            return scrubber.scrub(value) if isinstance(value, str) else value
