"""What the parts of one running session share."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.hooks import HookPoint, run_hooks
from antiphon.core.commands import ReportGate
from antiphon.core.context import ContextItem, Entry
from antiphon.core.history import History
from antiphon.core.inputs import Input
from antiphon.ports.provider import Provider
from antiphon.ports.store import SessionLog
from antiphon.ports.transport import Transport
from antiphon.providers.managed import ManagedSession
from antiphon.runtime.events import Publisher, Subscriber
from antiphon.runtime.inbox import Inbox
from antiphon.runtime.options import Services
from antiphon.words.phrases import phrase


class Monitor(Protocol):
    """Is told of the sound in both directions."""

    def heard(self, pcm: bytes) -> None: ...

    def sent(self, pcm: bytes) -> None: ...

    def cleared(self) -> None: ...

    def flush(self) -> None: ...


@dataclass
class Line:
    id: str
    agent: Agent
    call: Call
    services: Services
    transport: Transport
    on_fault: Callable[[Exception], None]
    providers: Sequence[Provider]  # the one in use is among them
    language: str | None = None  # of the user's last words, or else the hint
    earlier: Sequence[ContextItem] = ()  # from before this session: shown to the model, and not stored again
    notes: Sequence[ContextItem] = ()  # stand in for the entries before `verbatim_from_ms`
    verbatim_from_ms: int = 0
    recorder: Monitor | None = None
    gate: ReportGate | None = None  # the last word on it
    lacks_consent: bool = False  # that the agent requires
    ended: bool = False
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
    checkpoint: Callable[[], None] = field(init=False)

    def now_ms(self) -> int:
        return round((asyncio.get_running_loop().time() - self.origin) * 1000)

    def submit(self, event: Input) -> None:
        self.inbox.submit(event)

    def publish(self, kind: str, about: str | None = None, /, **payload: Any) -> None:
        self.publisher.publish(self.subscribers, kind, about, payload)

    def publish_gate(self, gate: ReportGate, operation_id: str | None, read_back: str) -> None:
        call_id, self.gate = gate.call_id, gate
        if gate.state in ("reading", "reading_repeat"):
            self.publish("approval.requested", call_id, call_id=call_id, operation_id=operation_id, read_back=read_back)
        elif gate.state == "armed":
            self.publish("approval.armed", call_id, call_id=call_id)
        else:
            self.publish("approval.resolved", call_id, call_id=call_id, approved=gate.state == "approved")

    def phrase(self, key: str) -> str:
        return phrase(key, self.language, self.agent.phrases)

    def remember(self, entry: Entry) -> None:
        self.history.put(entry)
        self.log.put_entry(entry)

    def context(self) -> list[ContextItem]:
        unsettled = (entry for source in self.unsettled for entry in source())
        return [*self.earlier, *self.notes, *self.history.context(unsettled, self.verbatim_from_ms)]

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
