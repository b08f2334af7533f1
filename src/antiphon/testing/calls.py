"""A whole simulated call in one line: the real session and cascade, between a scripted model and a simulated caller."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, Self

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.core.context import Message
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.ports.models import TurnDetector
from antiphon.ports.provider import Provider
from antiphon.ports.store import Store
from antiphon.providers.cascade import CascadeProvider
from antiphon.runtime.events import Event
from antiphon.runtime.options import Flags, Services
from antiphon.runtime.session import Session
from antiphon.testing.caller import SimulatedCaller
from antiphon.testing.memory_store import MemoryStore
from antiphon.testing.scripted import Reply, Script, ScriptedModel, ScriptedRecogniser, ScriptedSpeaker, by_last_line
from antiphon.testing.tones import LoudnessDetector, ToneSpeech

REACTION_S = 0.2  # nobody starts to speak on the very sample on which the agent stops


class ScriptedProvider(CascadeProvider):
    """The real cascade over scripted parts. `replies` maps patterns in the user's words to what the model answers."""

    def __init__(self, replies: Mapping[str, Reply] | Script, speech: ToneSpeech | None = None) -> None:
        self.speech = speech or ToneSpeech()
        self.recogniser = ScriptedRecogniser(self.speech)
        self.model = ScriptedModel(by_last_line(replies) if isinstance(replies, Mapping) else replies)
        self.speaker = ScriptedSpeaker()
        super().__init__("scripted", [self.recogniser], [self.model], [self.speaker])


class SimulatedCall:
    """Use it with `async with`, on virtual time or real. Further options go to the `SimulatedCaller`."""

    def __init__(
        self,
        agent: Agent,
        replies: Mapping[str, Reply] | Script,
        *,
        providers: Sequence[Provider] = (),
        speech: ToneSpeech | None = None,
        store: Store | None = None,
        turn_detector: TurnDetector | None = None,
        flags: Flags | None = None,
        call: Call | None = None,
        session_id: str | None = None,
        **line: Any,
    ) -> None:
        self.provider = ScriptedProvider(replies, speech)
        self.caller = SimulatedCaller(self.provider.speech, **line)
        self.store = store or MemoryStore()
        detectors = LoudnessDetector(), turn_detector or SilenceTimer()
        services = Services(providers or [self.provider], *detectors, self.store, flags=flags or Flags())
        self.session = Session(agent, services, self.caller, call, session_id=session_id)
        self.events: list[Event] = []
        self.session.subscribe(self.events.append)

    @property
    def transcript(self) -> list[tuple[str, str]]:
        """The history as (role, text) pairs. A tool's line is its output."""
        items = (entry.item for entry in self.session.history)
        return [(item.role, item.text) if isinstance(item, Message) else ("tool", item.output) for item in items]

    def payloads(self, kind: str) -> list[Mapping[str, Any]]:
        return [event.payload for event in self.events if event.type == kind]

    async def until(self, kind: str) -> Event:
        """Wait for the next event of this type."""
        arrival: asyncio.Future[Event] = asyncio.Future()
        unsubscribe = self.session.subscribe(
            lambda event: arrival.set_result(event) if event.type == kind and not arrival.done() else None
        )
        try:
            return await asyncio.wait_for(arrival, 600)
        finally:
            unsubscribe()

    async def ask(self, text: str) -> None:
        """Say a line, and wait until the agent has finished or is waiting for approval or a secret."""
        await self.caller.say(text)
        while self.session.floor != "idle" and not self._has_asked_for_a_secret():
            await self.until("floor.changed")
        await asyncio.sleep(REACTION_S)

    def _has_asked_for_a_secret(self) -> bool:
        kinds = [
            event.type for event in self.events if event.type.startswith(("secure_entry.", "assistant.turn.ended"))
        ]
        return kinds[-2:] == ["secure_entry.requested", "assistant.turn.ended"]

    async def __aenter__(self) -> Self:
        await self.session.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.session.end()
