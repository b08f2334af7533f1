"""Everything round the session in one run: the caller, the provider, the backend and the store."""

import asyncio
import copy
import json
from dataclasses import dataclass, field, replace
from functools import cache

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.handlers import call_handler
from antiphon.models.end_of_turn import HybridTurnDetector, SilenceTimer
from antiphon.models.speech_detection import SileroDetector
from antiphon.ports.models import Speaker, TurnCues, TurnDetector
from antiphon.ports.provider import Provider
from antiphon.ports.transport import Transport
from antiphon.runtime.actions import keep_recovering
from antiphon.runtime.events import Event
from antiphon.runtime.options import Flags, Services
from antiphon.runtime.session import Session
from antiphon.testing.memory_store import MemoryStore
from antiphon.testing.scenarios.backend import Backend
from antiphon.testing.scenarios.cascade import Cascade, Voice
from antiphon.testing.scenarios.facts import Record
from antiphon.testing.scenarios.faults import Faults
from antiphon.testing.scenarios.model import Script
from antiphon.testing.scenarios.on_disk import TappedStore
from antiphon.testing.scenarios.schema import Run
from antiphon.testing.scenarios.vendor import Vendor
from antiphon.testing.scenarios.wire import LineCaller
from antiphon.testing.tones import LoudnessDetector

_hybrid, _silero = cache(HybridTurnDetector), cache(SileroDetector)


class _ByWordsAlone:
    """The real detector, kept from reading an intonation into the pitches of stand-in speech."""

    def wait_ms(self, cues: TurnCues) -> int:
        return _hybrid().wait_ms(replace(cues, pcm=b""))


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
        self._process = object()

    @property
    def caller(self) -> LineCaller:
        return self.callers[-1]

    async def start(self) -> None:
        """Start a process and a call. After a crash, it is the same call again."""
        process = self._process
        base = self.setup.agent or Agent()
        base = (base.on_call and await call_handler(base.on_call, self._call)) or base
        options = self.run.agent
        given = options.model_fields_set if self.setup.agent else type(options).model_fields
        base = replace(base, **{name: getattr(options, name) for name in given})
        agent = await self._backend.equip(base, lambda: self._process is process)
        self.tasks.append(asyncio.create_task(keep_recovering(agent, self.store.ledger)))
        session_id = self.sessions[-1].id if self.sessions else None
        self.session = Session(agent, self._services(), self.new_caller(), self._call, session_id=session_id)
        self._unsubscribe = self.session.subscribe(self._note)
        self.sessions.append(self.session)
        await self.session.start()

    def new_caller(self) -> Transport:
        speech, line = self.script.speech, self.run.line
        if line.channel == "device":
            from antiphon.testing.scenarios.room import Room  # loads the sound libraries

            self.callers.append(Room(speech, line, self.record, cancel_echo=self.setup.flags.echo_cancellation))
        else:
            self.callers.append(LineCaller(speech, line))
        return self.caller.transport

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
        await asyncio.gather(*(provider.close() for provider in self._providers))
        self.remote.conclude()

    def _note(self, event: Event) -> None:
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
            return replace(live.services, store=self.store, flags=flags)
        lines = [step for step in self.run.every_step if step.words]
        recorded = bool(lines) and all(step.audio for step in lines)
        turn_detector: TurnDetector = SilenceTimer()
        if options.turn_detector != "hybrid":
            turn_detector = SilenceTimer(round(options.turn_detector * 1000))
        elif flags.semantic_end_of_turn:
            turn_detector = _hybrid() if recorded else _ByWordsAlone()
        return Services(
            self._providers,
            _silero() if recorded else LoudnessDetector(),
            turn_detector,
            self.store,
            speaker=Voice(self.script, Faults(self.record)) if options.speaker else None,
            turn_control=options.turn_control,
            flags=flags,
        )
