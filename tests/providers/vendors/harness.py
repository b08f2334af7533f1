"""One adapter session against its stand-in, with what it reported."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from antiphon.ports.provider import (
    AudioDelta,
    ResponseEnded,
    ResponseRequest,
    SessionSettings,
    TextDelta,
    ToolSpec,
    UserTranscript,
)
from antiphon.providers.registry import create_provider
from antiphon.testing.vendors import Reply, Said, Script, stand_in, tone
from tests.providers.vendors.oracles import check_frames

GEMINI_WIRE = ("gemini", "gemini-vertex", "speko-google")
ITEM_WIRE = ("openai", "openai-legacy", "xai", "qwen", "speko-xai")
LOOKUP = ToolSpec("lookup", "Look a day up.", {"type": "object", "properties": {"day": {"type": "string"}}})


def replies(*lines, **options):
    """A script that answers with each of these in turn, at once."""
    queue = [Reply(line, audio_s=0.1, delay_s=0, speed=100) if isinstance(line, str) else line for line in lines]
    return Script(
        hear=lambda utterance: Said("A slot on Monday.", delay_s=0),
        answer=lambda prompt: queue[min(prompt.index, len(queue) - 1)],
        read=lambda text: Reply(text, audio_s=0.1, delay_s=0, speed=100),
        **options,
    )


class Wire:
    def __init__(self, vendor):
        self.vendor, self.events, self.session = vendor, [], None

    def all(self, kind, **fields):
        return [e for e in self.events if isinstance(e, kind) and all(getattr(e, k) == v for k, v in fields.items())]

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not (result := condition()):  # noqa: ASYNC110
                await asyncio.sleep(0.005)
        return result

    async def next(self, kind, **fields):
        return (await self.until(lambda: self.all(kind, **fields)))[0]

    async def ask(self, response_id, **options):
        self.session.create_response(ResponseRequest(response_id, **options))
        return await self.next(ResponseEnded, response_id=response_id)

    def speak(self, *, and_stop=True):
        rate = self.session.info.input_rate
        self.session.send_audio(tone(0.2, rate))
        if and_stop:
            self.session.send_audio(bytes(2 * rate))

    async def feed(self, *frames):
        """Send frames of the test's own, as the vendor."""
        for frame in frames:
            self.vendor.peer.send(frame)
        await asyncio.sleep(0.01)

    def text(self, response_id):
        return "".join(delta.text for delta in self.all(TextDelta, response_id=response_id))

    def audio_ms(self, response_id):
        return sum(len(delta.pcm) * 500 // delta.rate for delta in self.all(AudioDelta, response_id=response_id))

    @property
    def finals(self):
        return [transcript.text for transcript in self.all(UserTranscript, final=True)]


@asynccontextmanager
async def connected(kind, script=None, *, sockets=False, strict=True, fields=None, **settings):
    """With `strict`, the stand-in must find no rule broken, and the SDKs no frame wrong."""
    wire = Wire(stand_in(kind, script))
    async with AsyncExitStack() as stack:
        if sockets:
            provider = create_provider(kind, await stack.enter_async_context(wire.vendor.listening()) | (fields or {}))
        else:
            provider = wire.vendor.provider(**fields or {})
        stack.push_async_callback(provider.close)
        settings = SessionSettings(**{"instructions": "Be brief.", "tools": [LOOKUP], **settings})
        wire.session = await provider.open(settings, wire.events.append)
        stack.push_async_callback(wire.session.close)
        yield wire
    if strict:
        assert wire.vendor.violations == []
        check_frames(wire.vendor)
