"""Everything round the session in one run: the caller, the provider, the backend and the store."""

import asyncio
import copy
import json
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.handlers import call_handler
from antiphon.extras import missing_extra
from antiphon.ports.models import Speaker
from antiphon.ports.provider import Provider
from antiphon.runtime.actions import keep_recovering
from antiphon.runtime.events import Event
from antiphon.runtime.options import Flags, Services
from antiphon.runtime.session import Session
from antiphon.testing.memory_store import MemoryStore
from antiphon.testing.scenarios.format.schema import Run
from antiphon.testing.scenarios.judging.facts import AT_THE_PROVIDER, Record
from antiphon.testing.scenarios.staging.backend import Backend
from antiphon.testing.scenarios.staging.cascade import Cascade, Voice
from antiphon.testing.scenarios.staging.detectors import MissingSoftLines, detectors_for
from antiphon.testing.scenarios.staging.faults import Faults
from antiphon.testing.scenarios.staging.model import Script
from antiphon.testing.scenarios.staging.on_disk import TappedStore
from antiphon.testing.scenarios.staging.vendor import Vendor
from antiphon.testing.scenarios.staging.wire import LineCaller

if TYPE_CHECKING:
    from antiphon.testing.scenarios.staging.daemon import Daemon
    from antiphon.testing.scenarios.staging.room import Room
    from antiphon.testing.scenarios.staging.traces import Traces


@dataclass(frozen=True, slots=True)
class Live:
    """Real providers in place of the script, and a voice for the caller's lines."""

    services: Services
    voice: Speaker | None


@dataclass(frozen=True, slots=True)
class Setup:
    """What is under test."""

    agent: Agent | None = None
    flags: Flags = field(default_factory=Flags)
    live: Live | None = None


class Stage:
    session: Session
    room: "Room"
    daemon: "Daemon | None" = None
    _traces: "Traces | None" = None

    def __init__(self, run: Run, provider: str, setup: Setup) -> None:
        self.run, self.setup = run, setup
        self.record = Record()
        self.script = Script(run, self.record)
        self.faults = Faults(self.record)
        self.store = TappedStore() if run.store == "sqlite" else MemoryStore()
        self.callers: list[LineCaller] = []
        self.sessions: list[Session] = []
        self.tasks: list[asyncio.Task[object]] = []
        self.remote = (
            Cascade(self.script, self.faults)
            if provider in ("cascade", "live")
            else Vendor(provider, self.script, self.faults)
        )
        self._backend = Backend(run, self.record)
        self._call = Call(channel=run.line.channel, verified=run.line.verified)
        self._providers: list[Provider] = [self.remote.adapter() if isinstance(self.remote, Vendor) else self.remote]
        if run.provider.fallback:
            self._providers.append(Cascade(self.script, Faults(self.record), "fallback"))
        self.awaits_secret = False
        self._process = object()
        self._stack = AsyncExitStack()
        # The kinds of fact that cannot be gathered, and why.
        self.unseen = dict.fromkeys(AT_THE_PROVIDER if setup.live else (), "a real provider's side cannot be seen")
        if any(check.kind == "trace" for check in run.expect):
            self._trace()

    @property
    def caller(self) -> LineCaller:
        return self.callers[-1]

    async def start(self) -> None:
        """Start a process and a call. After a crash, it is the same call again."""
        alive = partial(self._is_running, self._process)
        base = self.setup.agent or Agent()
        base = (base.on_call and await call_handler(base.on_call, self._call)) or base
        options = self.run.agent
        given = options.model_fields_set if self.setup.agent else type(options).model_fields
        base = replace(base, **{name: getattr(options, name) for name in given})
        agent = await self._backend.equip(base, alive)
        self.tasks.append(asyncio.create_task(keep_recovering(agent, self.store.ledger)))
        adopt = partial(self._adopt, alive)
        if self.run.line.channel == "device":
            await self._start_daemon(agent, adopt)
        else:
            session_id = self.sessions[-1].id if self.sessions else None
            adopt(Session(agent, self._services(), self.new_caller(), self._call, session_id=session_id))
            await self.session.start()

    def new_caller(self) -> LineCaller:
        self.callers.append(LineCaller(self.script.speech, self.run.line))
        return self.caller

    async def crash(self) -> None:
        """The store is copied as it stands. What the dying session does from now on reaches nothing that lasts."""
        loop = asyncio.get_running_loop()
        self.store = copy.deepcopy(self.store, {id(loop): loop})
        self.store.ledger.crash()
        self._process = object()
        self._unsubscribe()
        for task in self.tasks:
            task.cancel()
        await self.caller.close()
        self.session.hang_up("killed")

    async def close(self) -> None:
        await asyncio.gather(*(session.end() for session in self.sessions))
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await self._stack.aclose()
        await asyncio.gather(*(provider.close() for provider in self._providers))
        self.remote.conclude()
        if self._traces:
            await self._traces.conclude(self.record)

    def _is_running(self, process: object) -> bool:
        return self._process is process

    async def _start_daemon(self, agent: Agent, adopt: Callable[[Session], None]) -> None:
        from antiphon.testing.scenarios.staging.daemon import running_daemon  # these load the sound libraries
        from antiphon.testing.scenarios.staging.room import Room

        self.room = Room(self.script.speech, self.run.line, cancel_echo=self.setup.flags.echo_cancellation)
        self.callers.append(self.room)
        daemon = running_daemon(agent, self._services(), self.room, adopt, self._note)
        self.daemon = await self._stack.enter_async_context(daemon)

    def _trace(self) -> None:
        if find_spec("opentelemetry") and find_spec("opentelemetry.sdk"):
            from antiphon.testing.scenarios.staging.traces import Traces

            self._traces = Traces()
        else:
            self.unseen["trace"] = missing_extra("otel", "A trace")

    def _adopt(self, alive: Callable[[], bool], session: Session) -> None:
        self.session = session
        self.sessions.append(session)
        self._backend.guard(session, alive)
        self._unsubscribe = session.subscribe(self._note)
        if self._traces:
            self._traces.watch(session)

    def _note(self, event: Event) -> None:
        if event.type.startswith("secure_entry."):
            self.awaits_secret = event.type == "secure_entry.requested"
        if self.daemon and event.type == "session.ended":
            self.record.add("closed")
        fields = {
            "about": event.correlation_id,
            "payload": json.dumps(event.payload, ensure_ascii=False, default=str),
            **event.payload,
        }
        self.record.add(
            "event", event.type, **{"words" if key == "text" else key: each for key, each in fields.items()}
        )

    def _services(self) -> Services:
        options, flags = self.run.provider, self.setup.flags
        if live := self.setup.live:
            services = replace(live.services, store=self.store, flags=flags)
        else:
            services = Services(
                self._providers,
                *detectors_for(self.run, flags),
                self.store,
                speaker=Voice(self.script, Faults(self.record)) if options.speaker else None,
                turn_control=options.turn_control,
                flags=flags,
            )
        return replace(services, speech_detector=MissingSoftLines(services.speech_detector, self.script))
