"""What the calls of one process share: warm providers, detectors, the store and the agent's tools."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Self, Unpack

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.handlers import call_handler
from antiphon.agent.tools import resolve_tools
from antiphon.app.assistant import INSTRUCTIONS
from antiphon.app.background.notifying import NotificationOptions, notification
from antiphon.app.background.services import Background
from antiphon.app.background.tasks.manager import Tasks
from antiphon.app.concurrency import cancel, together
from antiphon.app.config.records import provider_names, provider_record, speaker_record
from antiphon.app.given_config import GivenConfig, as_config
from antiphon.app.insight.live import Telemetry
from antiphon.app.tool_servers import ToolServers
from antiphon.core.context import ContextItem
from antiphon.errors import AntiphonError, ConfigError
from antiphon.models.end_of_turn import HybridTurnDetector, SilenceTimer
from antiphon.models.speech_detection import SileroDetector
from antiphon.ports.models import Speaker, SpeechDetector, TurnDetector
from antiphon.ports.provider import Provider, SessionSettings
from antiphon.ports.store import Store
from antiphon.ports.transport import Transport
from antiphon.providers import registry
from antiphon.providers.cascade import create_speaker
from antiphon.runtime.actions import keep_recovering
from antiphon.runtime.events import Event
from antiphon.runtime.options import Services
from antiphon.runtime.session import Session
from antiphon.store.notifications import NotificationQueue
from antiphon.words.speaking.speakable import warm_up

log = logging.getLogger(__name__)

ON_CALL_S = 10.0  # the caller hears nothing meanwhile


class Host:
    """Use it with `async with`. Parts that are given ready-made stand in for the configuration's."""

    store: Store
    speech_detector: SpeechDetector
    turn_detector: TurnDetector

    def __init__(
        self,
        agent: Agent,
        config: GivenConfig = None,
        *,
        providers: Sequence[Provider] = (),
        speaker: Speaker | None = None,
        speech_detector: SpeechDetector | None = None,
        turn_detector: TurnDetector | None = None,
        store: Store | None = None,
    ) -> None:
        self.config = as_config(config)
        self.background = Background(agent, self.config)
        self.agent = self._complete(agent)
        self.sessions: dict[str, Session] = {}
        self.telemetry = Telemetry(self.config.telemetry)
        self._observers: list[Callable[[Session], None]] = [self.telemetry.watch]
        self._stack = AsyncExitStack()
        self._given_providers = providers
        self._given_detectors = speech_detector, turn_detector
        self._given_store = store
        self._providers = {provider.name: provider for provider in providers}
        self._warming: dict[int, asyncio.Task[None]] = {}
        self._tool_servers = ToolServers()
        self._tool_servers.hold(self.agent)
        for each in _with_own_providers(self.agent):
            self.providers_for(each)  # a wrong record fails now, before anything slow
        record = speaker_record(self.config)
        self.speaker = speaker or (create_speaker(record) if record else None)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.telemetry.running())
            self.store = self._given_store or await self._open_store(stack)
            stack.push_async_callback(self._close)
            await together(
                self._prepare(self.agent), self._load_detectors(), self._warm_speaker(), asyncio.to_thread(warm_up)
            )
            recovery = asyncio.create_task(keep_recovering(self.agent, self.store.ledger))
            stack.push_async_callback(cancel, recovery)
            await stack.enter_async_context(self.background.running(self.store, self.sessions, self.providers_for))
            stack.push_async_callback(self._end_sessions)  # first, so that what they heard last is put on record
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()

    @property
    def tasks(self) -> Tasks:
        return self.background.tasks

    @property
    def notifications(self) -> NotificationQueue:
        return self.background.notifier.queue

    async def notify(self, text: str, **options: Unpack[NotificationOptions]) -> str:
        """Have something said to a user at the next lull, on this call or a later one. Returns its key."""
        return await self.background.notifier.post(notification(text, options))

    def observe(self, callback: Callable[[Session], None]) -> None:
        """Call back with every new session, before it starts."""
        self._observers.append(callback)

    async def session(
        self,
        transport: Transport,
        call: Call | None = None,
        *,
        session_id: str | None = None,
        agent: Agent | None = None,
        earlier: Sequence[ContextItem] = (),
    ) -> Session:
        """Make a session that is not yet started. `agent` stands in for `agent_for(call)`."""
        call = call or Call(channel=transport.info.channel)
        agent = agent or await self.agent_for(call)
        session = Session(agent, self.services_for(agent), transport, call, session_id=session_id, earlier=earlier)
        release = self._tool_servers.hold(agent)
        try:
            await self._prepare(agent)
        finally:
            release()  # they linger until the session starts, which it may never do

        def track(event: Event) -> None:
            nonlocal release
            if event.type == "session.started":
                release = self._tool_servers.hold(agent)
                self.sessions[session.id] = session
            elif event.type == "session.ended":
                release()
                if self.sessions.get(session.id) is session:
                    del self.sessions[session.id]

        session.subscribe(track)
        for callback in self._observers:
            callback(session)
        return session

    def providers_for(self, agent: Agent) -> list[Provider]:
        """The agent's provider, then its fallbacks."""
        if self._given_providers:
            return sorted(self._given_providers, key=lambda provider: provider.name != agent.provider)
        names = provider_names(self.config, agent.provider, agent.language)
        for name in names:
            if name not in self._providers:
                self._providers[name] = registry.create_provider(name, provider_record(self.config, name))
        return [self._providers[name] for name in names]

    def services_for(self, agent: Agent) -> Services:
        return Services(
            providers=self.providers_for(agent),
            providers_for=self.providers_for,
            served=self.agent,
            speech_detector=self.speech_detector,
            turn_detector=self.turn_detector,
            store=self.store,
            speaker=self.speaker,
            turn_control=self.config.voice_model.turn_control,
            flags=self.config.flags,
            prices=self.config.prices.model_dump(exclude_defaults=True),
        )

    async def _open_store(self, stack: AsyncExitStack) -> Store:
        from antiphon.store import open_store
        from antiphon.store.retention import Retention, keep_sweeping

        settings = self.config.store
        store = await stack.enter_async_context(open_store(settings.url))
        retention = Retention(settings.keep_audio_days, settings.keep_transcripts_days, settings.keep_operations_days)
        stack.push_async_callback(cancel, asyncio.create_task(keep_sweeping(store, retention)))
        return store

    def _complete(self, agent: Agent) -> Agent:
        model = self.config.voice_model
        return replace(
            self.background.equip(agent),
            instructions=agent.instructions or model.instructions or INSTRUCTIONS,
            language=agent.language or model.language,
        )

    async def agent_for(self, call: Call) -> Agent:
        """The host's agent, or the one that its `on_call` picks."""
        agent = self.agent
        if agent.on_call is None:
            return agent
        try:
            async with asyncio.timeout(ON_CALL_S) as deadline:
                chosen = await call_handler(agent.on_call, call)
        except TimeoutError:
            if not deadline.expired():
                raise
            raise AntiphonError(f"on_call took over {ON_CALL_S:g} s. Leave slow lookups to on_start.") from None
        if not isinstance(chosen, Agent | None):
            raise ConfigError(f"on_call returned a {type(chosen).__name__}. Return an Agent, or None to keep this one.")
        return self._complete(chosen or agent)

    async def _prepare(self, agent: Agent) -> None:
        """Those that it can hand over to are included, so that their faults are not found in the middle of a call."""
        for each in agent.reachable():
            await resolve_tools(each.tools)
        for each in _with_own_providers(agent):
            await self._warm(each)

    async def _warm(self, agent: Agent) -> None:
        """Warm each provider once. Only the chosen one must succeed, and even it need not if it has a fallback."""
        providers = self.providers_for(agent)
        for provider in providers:
            if id(provider) not in self._warming:
                self._warming[id(provider)] = asyncio.create_task(self._warm_provider(provider, agent))
        tasks = [self._warming[id(provider)] for provider in providers]
        if unfinished := [task for task in tasks if not task.done()]:
            await asyncio.wait(unfinished)
        if (error := tasks[0].exception()) and all(task.exception() for task in tasks):
            for provider in providers:
                self._warming.pop(id(provider), None)  # the next call tries again
            raise error

    async def _warm_provider(self, provider: Provider, agent: Agent) -> None:
        specs = [tool.spec for tool in await resolve_tools(agent.tools)]
        settings = SessionSettings(agent.instructions, specs, agent.language, route=agent.route)
        try:
            await provider.warm(settings)
        except AntiphonError as error:
            if len(self.providers_for(agent)) > 1:
                log.warning("The provider %s is not ready: %s", provider.name, error)
            raise

    async def _warm_speaker(self) -> None:
        if self.speaker:
            await self.speaker.warm()

    async def _load_detectors(self) -> None:
        speech, turn = self._given_detectors
        self.speech_detector = speech or await asyncio.to_thread(SileroDetector)
        self.turn_detector = turn or await asyncio.to_thread(self._new_turn_detector)

    def _new_turn_detector(self) -> TurnDetector:
        if self.config.flags.semantic_end_of_turn:
            return HybridTurnDetector()
        silence_ms = self.config.voice_model.turn_detection_silence_ms
        return SilenceTimer() if silence_ms is None else SilenceTimer(silence_ms)

    async def _end_sessions(self) -> None:
        await asyncio.gather(*(session.end("shutdown") for session in list(self.sessions.values())))

    async def _close(self) -> None:
        await cancel(*self._warming.values())
        parts: list[Provider | Speaker] = [*self._providers.values(), *([self.speaker] if self.speaker else [])]
        await asyncio.gather(self._tool_servers.close(), *(part.close() for part in parts))


def _with_own_providers(agent: Agent) -> list[Agent]:
    return [each for each in agent.reachable() if each is agent or each.provider]
