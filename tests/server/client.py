"""A bare Realtime client, which holds every event that it gets to the `openai` package's types."""

import asyncio
import base64
import contextlib
import json

from openai.types.realtime import RealtimeServerEvent
from pydantic import BaseModel, TypeAdapter
from websockets.exceptions import ConnectionClosed

from antiphon.testing import ToneSpeech

PATIENCE_S = 30
SPEECH = ToneSpeech()
SERVER_EVENT = TypeAdapter(RealtimeServerEvent)
# The service sends these in a session, though the package's type for it leaves them out.
SESSION_IDENTITY = {"id", "object"}


def check_event(event):
    _check_no_extras(SERVER_EVENT.validate_python(event), event)


def _check_no_extras(value, event):
    if isinstance(value, BaseModel):
        extras = set(value.model_extra or ()) - (
            SESSION_IDENTITY if getattr(value, "type", "") == "realtime" else set()
        )
        assert not extras, f"{extras} in {event}"
        value = [getattr(value, name) for name in type(value).model_fields]
    if isinstance(value, list):
        for each in value:
            _check_no_extras(each, event)


def utterance(text, *, rate=24_000, seconds=0.5, silence_s=0.3):
    return SPEECH.encode(text, seconds, rate) + bytes(2 * int(rate * silence_s))


def encode(audio):
    return base64.b64encode(audio).decode()


async def eventually(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Client:
    def __init__(self, socket, *, extended):
        self.socket = socket
        self.events = []
        self.acknowledges = False
        self._extended = extended

    async def send(self, kind, /, **fields):
        await self.socket.send(json.dumps({"type": kind, **fields}))

    async def receive(self):
        event = json.loads(await self.socket.recv())
        if not self._extended:
            check_event(event)
        elif not event["type"].startswith("antiphon."):
            check_event({name: value for name, value in event.items() if name not in ("sequence", "end_ms")})
        self.events.append(event)
        if self.acknowledges and "end_ms" in event:
            await self.send("antiphon.played", item_id=event["item_id"], audio_ms=event["end_ms"])
        return event

    async def until(self, kind):
        """The next event of that type; or the payload of the session's next public event of that type."""
        async with asyncio.timeout(PATIENCE_S):
            while True:
                event = await self.receive()
                if event["type"] == kind:
                    return event
                if event["type"] == "antiphon.event" and event["event"]["type"] == kind:
                    return event["event"]["payload"]
                assert event["type"] != "error", event

    async def until_closed(self):
        async with asyncio.timeout(PATIENCE_S):
            with contextlib.suppress(ConnectionClosed):
                while True:
                    await self.receive()
            await self.socket.wait_closed()
        return self.socket.close_code

    async def refusal(self, kind, /, **fields):
        await self.send(kind, **fields)
        return (await self.until("error"))["error"]

    async def update(self, **session):
        await self.send("session.update", session={"type": "realtime", **session})
        return (await self.until("session.updated"))["session"]

    async def add(self, text, role="user", **fields):
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
        await self.send(
            "conversation.item.create", item={"type": "message", "role": role, "content": content, **fields}
        )

    async def type(self, text, **response):
        await self.add(text)
        await self.send("response.create", response=response)

    async def speak(self, text, codec=bytes, **sound):
        await self.send("input_audio_buffer.append", audio=encode(codec(utterance(text, **sound))))

    async def answer(self):
        """What is said in the next response to end."""
        output = (await self.until("response.done"))["response"]["output"]
        return " ".join(part.get("transcript", part.get("text")) for item in output for part in item.get("content", ()))

    def seen(self, kind):
        return [event for event in self.events if event["type"] == kind]

    def audio(self):
        return b"".join(base64.b64decode(event["delta"]) for event in self.seen("response.output_audio.delta"))
