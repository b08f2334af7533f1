"""Gives a host its notifications, and an agent the tools for the memory and the tasks that it asks for."""

import asyncio
import importlib.util
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import cached_property

from antiphon.agent.agent import Agent
from antiphon.agent.tasks import Task, think
from antiphon.agent.tools import Tool
from antiphon.app.background.memory import memory_tools, purge_memories
from antiphon.app.background.tasks.manager import Tasks
from antiphon.app.background.tasks.reports import Reports
from antiphon.app.background.tasks.table import TaskTable
from antiphon.app.background.tasks.tools import start_tool, task_tools
from antiphon.app.concurrency import cancel
from antiphon.app.config import Config
from antiphon.errors import ConfigError, StoreError
from antiphon.extras import missing_extra
from antiphon.ports.provider import Provider
from antiphon.ports.store import Store
from antiphon.runtime.notifier import Notifier
from antiphon.runtime.session import Session
from antiphon.store import SqlStore
from antiphon.store.database import Database
from antiphon.store.notifications import NotificationQueue
from antiphon.store.scratch import ScratchDatabase

logger = logging.getLogger(__name__)

PURGE_S = 600


def can_run_tasks() -> bool:
    return importlib.util.find_spec("dbos") is not None


class Background:
    notifier: Notifier
    _database: Database | ScratchDatabase

    def __init__(self, agent: Agent, config: Config) -> None:
        self._config = config
        self._declared = _declared_tasks(agent)
        self._tasks: Tasks | None = None
        if self._declared and not can_run_tasks():
            raise ConfigError(missing_extra("tasks", "A background task"))

    @property
    def tasks(self) -> Tasks:
        if self._tasks is None:
            raise ConfigError("There are no background tasks here. Give the agent `tasks=[...]`, and enter the Host.")
        return self._tasks

    def equip(self, agent: Agent) -> Agent:
        """The agent and those that it hands over to, with their tools added. One of the user's own keeps its name."""
        agents = agent.reachable()
        if not any(each.memory or each.tasks for each in agents):
            return agent
        handovers: dict[int, list[Agent]] = {id(each): [] for each in agents}
        equipped = {id(a): replace(a, tools=[*a.tools, *self._tools(a)], handovers=handovers[id(a)]) for a in agents}
        for each in agents:
            handovers[id(each)] += [equipped[id(other)] for other in each.handovers]
        return equipped[id(agent)]

    @asynccontextmanager
    async def running(
        self, store: Store, sessions: Mapping[str, Session], providers_for: Callable[[Agent], Sequence[Provider]]
    ) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            if isinstance(store, SqlStore):
                self._database = store.database
            else:
                self._database = ScratchDatabase()
                stack.callback(self._database.close)
            queue = NotificationQueue(self._database, self._config.voice_notifications.limit)
            self.notifier = Notifier(queue, sessions)
            # Even with no tasks of its own, since it may have the call of somebody whose task runs elsewhere.
            reports = Reports(self.notifier, TaskTable(self._database), store.ledger)
            if self._declared:
                if not isinstance(store, SqlStore):
                    raise ConfigError("Background tasks need a store that lasts. Use SQLite or PostgreSQL.")
                self._tasks = Tasks(store.database, reports, self._declared, providers_for)
                stack.push_async_callback(cancel, asyncio.create_task(self._tasks.run()))
                # `think` alone may never be used, so a device does not pay for DBOS until it is.
                if any(task is not think for _, task in self._declared.values()):
                    await self._tasks.launch()
            stack.push_async_callback(cancel, *map(asyncio.create_task, (self._keep_purging(), self.notifier.run())))
            yield

    def _tools(self, agent: Agent) -> list[Tool]:
        if strays := [task for task in agent.tasks if self._declared.get(task.name, (None, None))[1] is not task]:
            raise ConfigError(f"A restart could not find the task '{strays[0].name}'. Give it to the main agent too.")
        tools = [start_tool(lambda: self.tasks, task) for task in agent.tasks]
        tools += self._task_tools if agent.tasks else []
        tools += self._memory_tools if agent.memory else []
        taken = {each.name for each in agent.tools if isinstance(each, Tool)}
        return [each for each in tools if each.name not in taken]

    @cached_property
    def _task_tools(self) -> list[Tool]:
        return task_tools(lambda: self.tasks)

    @cached_property
    def _memory_tools(self) -> list[Tool]:
        return memory_tools(lambda: self._database)

    async def _keep_purging(self) -> None:
        while True:
            try:
                await self.notifier.queue.purge()
                await purge_memories(self._database)
                if self._tasks:
                    await self._tasks.table.purge()
            except StoreError as error:
                logger.warning("What has expired will be removed later. %s", error)
            await asyncio.sleep(PURGE_S)


def _declared_tasks(agent: Agent) -> dict[str, tuple[Agent, Task]]:
    declared: dict[str, tuple[Agent, Task]] = {}
    for each in agent.reachable():
        for task in each.tasks:
            if not isinstance(task, Task):
                name = getattr(task, "__name__", getattr(task, "name", task))
                raise ConfigError(f"{name!r} is not a task: decorate it with @task.")
            clash = any(isinstance(tool, Tool) and tool.name == task.name for tool in each.tools)
            if declared.setdefault(task.name, (each, task))[1] is not task or clash:
                raise ConfigError(f"Two tasks or tools are called '{task.name}': rename one, or leave it out.")
    return declared
