"""A real host over a scripted model, with callers who type or speak."""

import asyncio
import json
from contextlib import asynccontextmanager

from antiphon import Agent, Call, Host, Message
from antiphon.app.config import parse_config
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.testing import LoudnessDetector, SimulatedCaller, Use
from antiphon.transports.callback import CallbackTransport
from tests.app.rooms import CountingProvider, eventually


def as_typed(prompt):
    """The caller types a tool's name and its arguments, and the model reads out the result."""
    last = prompt.context[-1]
    if hasattr(last, "output"):
        return last.output
    name, brace, arguments = last.text.rpartition("\n")[2].partition(" {")
    return Use(name, json.loads(f"{{{arguments}")) if brace else "All right."


def use(name, **arguments):
    return f"{name} {json.dumps(arguments)}"


def scripted_host(agent=None, replies=None, *, url=None, store=None, **tables):
    provider = CountingProvider(replies or {})
    config = parse_config({"store": {"url": url}, "flags": {"holding_phrases": False}, **tables})
    detectors = {"speech_detector": LoudnessDetector(), "turn_detector": SilenceTimer()}
    return Host(agent or Agent(), config, providers=[provider], store=store, **detectors)


class Visit:
    def __init__(self, session, caller):
        self.session, self.caller, self.events = session, caller, []
        session.subscribe(self.events.append)

    def payloads(self, kind):
        return [event.payload for event in self.events if event.type == kind]

    async def until(self, kind, count=1):
        await eventually(lambda: len(self.payloads(kind)) >= count)
        return self.payloads(kind)[count - 1]

    @property
    def heard(self):
        return [payload["heard_text"] for payload in self.payloads("assistant.turn.ended") if payload["heard_text"]]

    @property
    def history(self):
        return [entry.item.text for entry in self.session.history if isinstance(entry.item, Message)]

    async def hears(self, words):
        await eventually(lambda: any(words in line for line in self.heard))

    async def type(self, text):
        """Returns the answer."""
        before = len(self.heard)
        self.session.send_text(text)
        await eventually(lambda: len(self.heard) > before)
        await asyncio.sleep(0)
        return self.heard[before]


@asynccontextmanager
async def visit(host, principal=None, *, profile=None, aloud=False):
    call = Call(principal, verified=True, profile=profile) if principal else Call(profile=profile)
    speech = host.providers_for(host.agent)[0].speech
    transport = SimulatedCaller(speech) if aloud else CallbackTransport(None, input_rate=16_000, output_rate=24_000)
    session = await host.session(transport, call)
    seen = Visit(session, transport)
    async with session:
        yield seen
