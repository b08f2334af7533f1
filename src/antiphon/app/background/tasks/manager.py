"""The background tasks of one host: starting, finding, answering and cancelling them, and keeping them running."""

import asyncio
import importlib
import logging
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
from pydantic_core import to_json

from antiphon.agent.agent import Agent
from antiphon.agent.tasks import Task, TaskRecord
from antiphon.app.background.tasks.reports import Reports
from antiphon.app.background.tasks.run import TaskRun, Workshop, patiently
from antiphon.app.background.tasks.storing import storable
from antiphon.app.background.tasks.table import LEASE_S, TaskTable
from antiphon.app.concurrency import cancel
from antiphon.errors import AntiphonError, ConfigError, ProviderError, StoreError, ToolError
from antiphon.ports.provider import Provider
from antiphon.runtime.actions.secrecy import MAX_OUTPUT_CHARS
from antiphon.runtime.aside import ask_aside
from antiphon.runtime.notifier import POLL_S
from antiphon.store.database import Database
from antiphon.words.redaction import redact_turns

logger = logging.getLogger(__name__)

THINKING_LIMIT_S = 300
THINKING_AT_ONCE = 4  # the model is shared with people who are waiting for an answer
_IDLE_POLL_S = 2.0


class Tasks:
    """`declared` gives each task by name, with the agent that has it."""

    def __init__(
        self,
        database: Database,
        reports: Reports,
        declared: Mapping[str, tuple[Agent, Task]],
        providers_for: Callable[[Agent], Sequence[Provider]],
    ) -> None:
        self.table = TaskTable(database)
        self._reports = reports
        self._database = database
        self._declared = declared
        self._providers_for = providers_for
        self._launching: asyncio.Task[Workshop] | None = None
        self._runs: dict[str, TaskRun] = {}  # by runner
        self._running: set[asyncio.Task[Any]] = set()
        self._stirred = asyncio.Event()
        self._thinking = asyncio.Semaphore(THINKING_AT_ONCE)

    async def start(self, task: Task, principal: str, /, **arguments: object) -> TaskRecord:
        """Start a task for a user, who need not be on a call."""
        values = task.start.arguments.validate(orjson.loads(to_json(arguments)))
        language = self._agent_of(task).language
        return await self.create(task, values, principal=principal, verified=True, session_id="", language=language)

    async def create(
        self, task: Task, values: Mapping[str, Any], language: str | None, spoken: Collection[str] = (), **origin: Any
    ) -> TaskRecord:
        self._agent_of(task)
        arguments = storable(to_json(values).decode(), spoken)
        record = await self.table.add(name=task.name, arguments=arguments, language=language or "en", **origin)
        self._reports.changed(record)
        self._stirred.set()
        return record

    async def find(self, principal: str) -> list[TaskRecord]:
        """Up to twenty of a user's: the open ones, and then the newest."""
        return [each.record for each in await self.table.find([principal])]

    async def answer(self, task_id: str, answer: str) -> bool:
        """False unless the task is waiting on a question."""
        for stored in await self.table.get(task_id):
            if stored.waits_on is not None and (question := stored.record.output):
                # The question tells whether the answer is a secret.
                turns = redact_turns([("assistant", question), ("user", answer[:MAX_OUTPUT_CHARS])], closed=True)
                self._stirred.set()
                return await self.table.complete_step(task_id, stored.waits_on, {"value": turns[1]})
        return False

    async def cancel(self, task_id: str) -> bool:
        """False if it had ended already."""
        cancelled = await self.table.move(task_id, None, "cancelled")
        self._stirred.set()
        return cancelled is not None

    async def launch(self) -> Workshop:
        if self._launching is None or (self._launching.done() and self._launching.exception()):
            self._launching = asyncio.create_task(self._launch())
        return await asyncio.shield(self._launching)

    async def run(self) -> None:
        """Until cancelled. What is still running then is handed back, for the next worker to carry on at once."""
        try:
            await asyncio.gather(self._keep_watching(), self._keep_claiming())
        finally:
            await self._close()

    async def _launch(self) -> Workshop:
        module = await asyncio.to_thread(importlib.import_module, "antiphon.app.background.tasks.durable")
        durable = module.Durable(asyncio.get_running_loop(), self._run)
        url = await self._database.read(lambda connection: connection.engine.url)
        await asyncio.to_thread(durable.launch, url, list(self._declared))
        return Workshop(self.table, self._reports, durable, self._think)

    async def _keep_claiming(self) -> None:
        while True:
            self._stirred.clear()
            try:
                for stored in await self.table.claim(list(self._declared)):
                    durable = (await self.launch()).durable
                    await asyncio.to_thread(durable.enqueue, stored.record.id, stored.record.name)
                    self._stirred.set()  # more may be due than one claim takes
            except StoreError as error:
                logger.debug("Tasks will be looked for later. %s", error)
            except Exception as error:  # their leases run out, and they are claimed again
                logger.error(
                    "A task could not be queued: %s", error if isinstance(error, AntiphonError) else type(error)
                )
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), _IDLE_POLL_S)

    async def _keep_watching(self) -> None:
        loop, renewed = asyncio.get_running_loop(), 0.0
        while True:
            await asyncio.sleep(POLL_S)
            if not (runs := dict(self._runs)):
                continue
            with suppress(StoreError):
                if loop.time() - renewed > LEASE_S / 3:
                    await self.table.renew(self._runners())
                    renewed = loop.time()
                found = {each.record.id: each for each in await self.table.get(*self._runners().values())}
                for run in runs.values():
                    run.notice(found.get(run.record.id))

    async def _run(self, task_id: str) -> None:
        """DBOS calls this for each task that it takes from a queue."""
        runner, this = uuid.uuid4().hex, asyncio.current_task()
        assert this is not None
        self._running.add(this)
        this.add_done_callback(self._running.discard)
        shop = await self.launch()
        if stored := await patiently(partial(self.table.take, task_id, runner)):
            run = self._runs[runner] = TaskRun(shop, *self._declared[stored.record.name], stored, runner)
            try:
                await run.run()
            finally:
                del self._runs[runner]

    async def _think(self, agent: Agent, instructions: str, question: str) -> str:
        async with self._thinking:
            for provider in self._providers_for(agent):
                try:
                    async with asyncio.timeout(THINKING_LIMIT_S):
                        if answer := await ask_aside(provider, instructions, question, route="deep"):
                            return answer
                except (ProviderError, TimeoutError) as error:
                    logger.warning("The provider %s did not answer a task. %s", provider.name, error)
        raise ToolError("The model did not answer.")

    async def _close(self) -> None:
        if self._launching is None:
            return
        await asyncio.wait([self._launching])
        if self._launching.exception():
            return
        runners = self._runners()
        await asyncio.to_thread(self._launching.result().durable.close)
        await cancel(*self._running)
        with suppress(StoreError):  # then their leases run out instead
            await self.table.hand_back(runners)

    def _runners(self) -> dict[str, str]:
        return {runner: run.record.id for runner, run in self._runs.items()}

    def _agent_of(self, task: Task) -> Agent:
        if task.name not in self._declared:
            raise ConfigError(f"The agent has no task '{task.name}'. Add it to Agent(tasks=[...]).")
        return self._declared[task.name][0]
