"""The far end of each transport. All of them speak, listen and hang up in real time, and in the same way."""

import asyncio
import base64
import contextlib
import json
from collections import deque

import numpy as np
from aiortc.mediastreams import MediaStreamError
from websockets.exceptions import ConnectionClosed

from antiphon.app.concurrency import cancel
from antiphon.transports.callback import CallbackTransport
from benchmarks.webrtc_loss.client import Client
from tests.server.client import SPEECH, encode, eventually

FRAME_S = 0.02
AUDIBLE = 2_000


class Caller:
    rate = 24_000

    def __init__(self):
        self.heard_s = 0.0  # of sound, not silence
        self.closed = asyncio.Event()
        self._to_say = bytearray()

    def say(self, text, seconds=0.6):
        self._to_say += SPEECH.encode(text, seconds, self.rate)

    async def hears(self, seconds):
        await eventually(lambda: self.heard_s >= seconds)

    def _sound(self, samples, rate):
        if len(samples) and np.abs(samples.astype(int)).max() > AUDIBLE:
            self.heard_s += len(samples) / rate

    async def _frames(self):
        loop, size = asyncio.get_running_loop(), 2 * round(self.rate * FRAME_S)
        due = loop.time()
        while True:
            due += FRAME_S
            await asyncio.sleep(due - loop.time())
            frame, self._to_say[:size] = bytes(self._to_say[:size]), b""
            yield frame.ljust(size, b"\0")


@contextlib.asynccontextmanager
async def running(caller, *jobs):
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        yield caller
    finally:
        await cancel(*tasks)
        for task in tasks:
            assert task.cancelled() or not task.exception()


class SocketCaller(Caller):
    """Buffers what it is sent, plays it `lag_s` late, and acknowledges each mark as playback passes it."""

    def __init__(self, socket):
        super().__init__()
        self.socket = socket
        self.received = []
        self.lag_s = 0.0
        self.acknowledged = []
        self.buffer = deque()  # of (arrival, audio or mark)

    def run(self):
        return running(self, self._talk(), self._listen())

    async def send(self, frame):
        await self.socket.send(json.dumps(frame))

    def queue(self, item):
        self.buffer.append((asyncio.get_running_loop().time(), item))

    async def _talk(self):
        with contextlib.suppress(ConnectionClosed):
            async for frame in self._frames():
                await self.send_audio(frame)
                await self._play(len(frame))

    async def _play(self, size):
        pcm, marks = b"", []
        while self.buffer and self.buffer[0][0] + self.lag_s <= asyncio.get_running_loop().time():
            arrival, item = self.buffer[0]
            if not isinstance(item, bytes):
                marks.append(self.buffer.popleft()[1])
            elif wanted := size - len(pcm):
                pcm += self.buffer.popleft()[1][:wanted]
                if item[wanted:]:
                    self.buffer.appendleft((arrival, item[wanted:]))
            else:
                break
        self._sound(np.frombuffer(pcm, np.int16), self.rate)
        for mark in marks:
            self.acknowledged.append(mark)
            await self.acknowledge(mark)

    async def _listen(self):
        with contextlib.suppress(ConnectionClosed):
            async for text in self.socket:
                self.received.append(json.loads(text))
                with contextlib.suppress(ConnectionClosed):
                    await self.receive(self.received[-1])
        self.closed.set()


class RealtimeCaller(SocketCaller):
    async def send_audio(self, pcm):
        await self.send({"type": "input_audio_buffer.append", "audio": encode(pcm)})

    async def acknowledge(self, mark):
        await self.send({"type": "antiphon.played", **mark})

    async def receive(self, event):
        if event["type"] == "response.output_audio.delta":
            self.queue(base64.b64decode(event["delta"]))
            self.queue({"item_id": event["item_id"], "audio_ms": event["end_ms"]})
        elif event["type"] == "antiphon.clear":
            self.buffer.clear()

    async def hang_up(self):
        await self.socket.close()


class WebRtcCaller(Caller):
    """Its codecs and its jitter buffer are aiortc's own."""

    def __init__(self, client):
        super().__init__()
        self.client = client
        self._to_say = client.microphone.pcm

    def seen(self, kind):
        return [event for event in self.client.events if event["type"] == kind]

    async def listen(self):
        with contextlib.suppress(MediaStreamError):
            while True:
                frame = await self.client.audio.receiver.track.recv()
                self._sound(frame.to_ndarray()[0, ::2], frame.sample_rate)
        self.closed.set()

    async def hang_up(self):
        await self.client.close()


class ClockedCaller(Caller):
    """The transport under files and under programs that hold a session themselves."""

    async def talk(self, session):
        async for frame in self._frames():
            session.hear(frame)
            if session.ended:
                self.closed.set()

    def listen(self, pcm):
        self._sound(np.frombuffer(pcm, np.int16), self.rate)


@contextlib.asynccontextmanager
async def call_by_websocket(site):
    async with site.connect(extensions="playback") as client, RealtimeCaller(client.socket).run() as caller:
        yield caller


@contextlib.asynccontextmanager
async def call_by_webrtc(site, network=None, *, channel=True, request=lambda offer: {"content": offer}, **options):
    caller = WebRtcCaller(client := Client(Caller.rate, network, channel=channel))
    try:
        caller.answer = await site.post("/v1/realtime/calls", **request(await client.offer()), **options)
        assert caller.answer.status_code == 201, caller.answer.text
        await client.accept(caller.answer.text)
        async with running(caller, caller.listen()):
            yield caller
    finally:
        await client.close()


@contextlib.asynccontextmanager
async def call_by_clock(site):
    caller = ClockedCaller()
    session = await site.server.host.session(CallbackTransport(caller.listen, input_rate=caller.rate))
    async with session, running(caller, caller.talk(session)):
        caller.hang_up = lambda: session.end("hang_up")
        yield caller
