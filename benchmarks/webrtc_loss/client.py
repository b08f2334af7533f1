"""An aiortc client on loopback, behind a network that can lose, delay and reorder its audio."""

import asyncio
import json
import random
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from aiortc import MediaStreamTrack, RTCConfiguration, RTCPeerConnection, RTCSessionDescription
from aiortc.rtp import is_rtcp

from antiphon.transports.webrtc.internals import bind_to

FRAME_S = 0.02


@dataclass(frozen=True)
class Network:
    """Each audio packet, in each direction, is lost by this chance or else held for up to `jitter_s`, evenly."""

    loss: float = 0.0
    jitter_s: float = 0.0
    seed: int = 0


class Microphone(MediaStreamTrack):
    """Sends `pcm` in real time, each frame once it has been spoken, and then silence."""

    kind = "audio"

    def __init__(self, rate: int) -> None:
        super().__init__()
        self.pcm = bytearray()
        self.began = 0.0
        self._rate = rate
        self._samples = 0

    async def recv(self) -> av.AudioFrame:
        now, size = asyncio.get_running_loop().time(), round(self._rate * FRAME_S)
        self.began = self.began or now
        await asyncio.sleep(self.began + (self._samples + size) / self._rate - now)
        pcm = bytes(self.pcm[: 2 * size]).ljust(2 * size, b"\0")
        del self.pcm[: 2 * size]
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, np.int16).reshape(1, -1), layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = self._rate, self._samples, Fraction(1, self._rate)
        self._samples += size
        return frame


class Client:
    def __init__(self, rate: int, network: Network | None = None, *, channel: bool = True) -> None:
        self.microphone = Microphone(rate)
        self.events: list[dict] = []
        self.connection = RTCPeerConnection(RTCConfiguration(iceServers=[]))
        self.audio = self.connection.addTransceiver(self.microphone, "sendrecv")
        if channel:
            self.channel = self.connection.createDataChannel("oai-events")
            self.channel.on("message", lambda text: self.events.append(json.loads(text)))
        self._network = network or Network()
        self._chance = random.Random(self._network.seed)
        self._in_flight: set[asyncio.Task] = set()

    async def offer(self) -> str:
        bind_to(self.connection, "127.0.0.1")
        await self.connection.setLocalDescription()
        return self.connection.localDescription.sdp

    async def accept(self, answer: str) -> None:
        await self.connection.setRemoteDescription(RTCSessionDescription(answer, "answer"))
        if self._network.loss or self._network.jitter_s:
            transport = self.audio.sender.transport
            transport._send_rtp = self._impaired(transport._send_rtp)
            transport._handle_rtp_data = self._impaired(transport._handle_rtp_data)

    def send(self, kind: str, **fields: object) -> None:
        self.channel.send(json.dumps({"type": kind, **fields}))

    async def close(self) -> None:
        await self.connection.close()
        await asyncio.gather(*self._in_flight, return_exceptions=True)

    def _impaired(self, carry):
        async def later(delay_s, data, *details, **named):
            await asyncio.sleep(delay_s)
            await carry(data, *details, **named)

        def landed(task):
            self._in_flight.discard(task)
            task.exception()  # the call may have ended meanwhile

        async def impair(data, *details, **named):
            if is_rtcp(data):
                await carry(data, *details, **named)
            elif self._chance.random() >= self._network.loss:
                delay_s = self._chance.uniform(0, self._network.jitter_s)
                task = asyncio.create_task(later(delay_s, data, *details, **named))
                self._in_flight.add(task)
                task.add_done_callback(landed)

        return impair
