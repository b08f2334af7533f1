"""A host over scripted parts, and a call in which a little of everything happens."""

import asyncio
import contextlib

from antiphon.agent.agent import Agent
from antiphon.agent.context import ToolContext
from antiphon.agent.tools import tool
from antiphon.app.config import Config
from antiphon.app.host import Host
from antiphon.errors import ProviderError
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.ports.provider import ConnectionLost
from antiphon.store import open_store
from antiphon.testing import LoudnessDetector, MemoryStore, ScriptedProvider, SimulatedCaller, Use

HOURS = "We open at nine on weekdays and close around six in the evening."
REPLIES = {
    "hours": HOURS,
    "other": "That opens at eight.",
    "slot": Use("find_slot", {"day": "Monday"}),
    "diary": Use("read_diary"),
    "book": Use("book", {"day": "Monday"}),
}


class Droppable(ScriptedProvider):
    async def open(self, settings, emit):
        self.drop = lambda: emit(ConnectionLost(ProviderError("It dropped.", retryable=True, code="connection")))
        return await super().open(settings, emit)


class Clinic:
    def __init__(self, replies=REPLIES, *, greeting=None, **config):
        self.ran, self.events = [], []

        @tool(read_only=True)
        async def find_slot(day: str) -> str:
            """Find a free slot."""
            self.ran.append("find_slot")
            await asyncio.sleep(3)
            return "Ten is free."

        @tool(read_only=True, timeout=2)
        async def read_diary() -> str:
            """Read the diary."""
            self.ran.append("read_diary")
            await asyncio.sleep(60)
            return ""

        @tool(confirm="Book {day}?")
        async def book(ctx: ToolContext, day: str) -> str:
            """Book a visit."""
            self.ran.append("book")
            await asyncio.sleep(0.2)
            ctx.session.note_success()
            return "It is booked."

        self.provider, self.store = Droppable(replies), MemoryStore()
        self.host = Host(
            Agent("Answer the phone.", [find_slot, read_diary, book], greeting=greeting),
            Config.model_validate(config),
            providers=[self.provider],
            speech_detector=LoudnessDetector(),
            turn_detector=SilenceTimer(),
            store=self.store,
        )

    @contextlib.asynccontextmanager
    async def call(self, **line):
        self.caller = SimulatedCaller(self.provider.speech, **line)
        self.session = await self.host.session(self.caller)
        self.session.subscribe(self.events.append)
        async with self.session:
            yield self

    @property
    def log(self):
        return self.store.logs[self.session.id]

    def payloads(self, kind):
        return [event.payload for event in self.events if event.type == kind]

    async def ask(self, text):
        await self.caller.say(text)
        await self.settle()

    async def settle(self):
        while self.session.floor != "idle":  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await asyncio.sleep(0.8)

    async def interrupt(self, question, correction):
        await self.caller.say(question)
        await self.caller.next_sound()
        await asyncio.sleep(1.5)
        await self.ask(correction)

    async def eventful_call(self):
        async with self.host, self.call():
            await self.settle()
            await self.ask("read my diary")
            self.provider.drop()
            await asyncio.sleep(1)
            await self.interrupt("what are your hours", "no, the other clinic")
            await self.ask("book it")
            await self.ask("yes")
        return self

    async def write_to(self, url):
        """Into a real store, whose threads cannot run on virtual time."""
        async with open_store(url) as store:
            log = store.log(self.log.record)
            for record in self.log.records:
                log.journal(*record)
            for event in self.log.events:
                log.put_event(*event)
            for entry in self.log.entries.values():
                log.put_entry(entry)
            await log.close(self.log.end_reason)


async def short_call(endpoint):
    clinic = Clinic(telemetry={"otlp_endpoint": endpoint})
    async with clinic.host, clinic.call(channel="text"):
        clinic.session.send_text("the other one")
        await clinic.session.wait_idle()
    return clinic
