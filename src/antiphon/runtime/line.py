"""What the parts of one running session share."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.hooks import HookPoint, run_hooks
from antiphon.core.context import ContextItem, Entry
from antiphon.core.history import History
from antiphon.core.inputs import Input
from antiphon.ports.store import SessionLog
from antiphon.ports.transport import Transport
from antiphon.providers.managed import ManagedSession
from antiphon.runtime.events import Publisher, Subscriber
from antiphon.runtime.inbox import Inbox
from antiphon.runtime.options import Services

logger = logging.getLogger(__name__)


@dataclass
class Line:
    id: str
    agent: Agent
    call: Call
    services: Services
    transport: Transport
    on_fault: Callable[[Exception], None]
    language: str | None = None  # of the user's last words, or else the hint
    earlier: Sequence[ContextItem] = ()  # from before this session: shown to the model, and not stored again
    history: History = field(default_factory=History)
    subscribers: list[Subscriber] = field(default_factory=list)
    # Each gives what a model must see and the transcript does not hold yet.
    unsettled: list[Callable[[], Sequence[Entry]]] = field(default_factory=list)
    tasks: set[asyncio.Task[None]] = field(default_factory=set)
    origin: float = 0.0  # the session's start, on the loop's clock

    # Set when the session starts.
    link: ManagedSession = field(init=False)
    log: SessionLog = field(init=False)
    inbox: Inbox = field(init=False)
    publisher: Publisher = field(init=False)

    def now_ms(self) -> int:
        return round((asyncio.get_running_loop().time() - self.origin) * 1000)

    def submit(self, event: Input) -> None:
        self.inbox.submit(event)

    def publish(self, kind: str, about: str | None = None, /, **payload: Any) -> None:
        self.publisher.publish(self.subscribers, kind, about, payload)

    def remember(self, entry: Entry) -> None:
        self.history.put(entry)
        self.log.put_entry(entry)

    def context(self) -> list[ContextItem]:
        return [*self.earlier, *self.history.context(entry for source in self.unsettled for entry in source())]

    def has_hooks(self, point: HookPoint) -> bool:
        return any(hook.point == point for hook in self.agent.hooks)

    async def run_hooks(self, point: HookPoint, **data: Any) -> str | None:
        return await run_hooks(self.agent.hooks, point, session_id=self.id, principal=self.call.principal, **data)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """The session cancels the task when it ends. If the task fails, so does this one call."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and isinstance(fault := task.exception(), Exception):
            self.on_fault(fault)
