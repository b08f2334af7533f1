"""A daemon with scripted models, on a simulated sound system or a real one."""

import asyncio
import contextlib
import threading

import aiohttp

from antiphon import Agent, Host
from antiphon.app.concurrency import cancel
from antiphon.app.config import parse_config
from antiphon.app.server.process import bind, listening
from antiphon.app.server.settings import ServerSettings
from antiphon.app.talk.bridge import Bridge
from antiphon.app.talk.daemon import Daemon
from antiphon.app.talk.hands_free import sound_card
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.testing.calls import ScriptedProvider
from antiphon.testing.tones import LoudnessDetector
from antiphon.transports.device.hardware import PERIOD_MS, RATE, Device

BLOCK_BYTES = 2 * RATE * PERIOD_MS // 1000


class SimulatedSound:
    """One microphone and one speaker, with no echo between them."""

    def __init__(self):
        self.plugged_in = True
        self.to_hear = bytearray()
        self.played = bytearray()

    def devices(self, kind):
        return [Device(kind)] if self.plugged_in else []

    def works(self, kind, device, patience_s):
        return self.plugged_in

    def open(self, microphone, speaker, exchange):
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(exchange,))
        self._thread.start()
        return self

    def close(self):
        self._closed.set()
        self._thread.join()

    def _run(self, exchange):
        while not self._closed.wait(PERIOD_MS / 1000):
            if self.plugged_in:
                block = bytes(self.to_hear[:BLOCK_BYTES])
                del self.to_hear[: len(block)]
                self.played += exchange(block.ljust(BLOCK_BYTES, b"\0"))


class CountingProvider(ScriptedProvider):
    def __init__(self, replies):
        super().__init__(replies)
        self.recogniser.delay_s = self.model.delay_s = self.model.word_s = self.speaker.delay_s = 0
        self.connections, self.connect_s, self.failure = 0, 0, None

    async def open(self, settings, emit):
        await asyncio.sleep(self.connect_s)
        if self.failure:
            raise self.failure
        self.connections += 1
        return await super().open(settings, emit)


class Room:
    def __init__(self, daemon, provider, sound):
        self.daemon, self.provider, self.sound = daemon, provider, sound
        self.events = []
        daemon.subscribe(self.events.append)

    def say(self, text, seconds=0.4):
        self.sound.to_hear += self.provider.speech.encode(text, seconds, RATE)

    def payloads(self, kind):
        return [event.payload for event in self.events if event.type == kind]

    async def until(self, kind, count=1):
        await eventually(lambda: len(self.payloads(kind)) >= count)
        return self.payloads(kind)[count - 1]


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def running_daemon(provider, tables, *, agent=None, sound=None, detector=None):
    config = parse_config(tables)
    detectors = {"speech_detector": detector or LoudnessDetector(), "turn_detector": SilenceTimer(300)}
    async with Host(agent or Agent(), config, providers=[provider], **detectors) as host:
        card = sound_card(config, sound)
        room = Room(Daemon(host, card, provider.recogniser), provider, sound)
        async with card:
            running = asyncio.create_task(room.daemon.run())
            try:
                await eventually(lambda: room.events or running.done())
                yield room
            finally:
                if running.done():
                    running.result()
                await cancel(running)


# Noise suppression takes the steady tones that stand in for speech for a hum.
TONES = {"audio": {"noise_suppression": False}, "flags": {"echo_cancellation": False}}


def simulated_daemon(replies, *, agent=None, **device):
    return running_daemon(CountingProvider(replies), TONES | {"device": device}, agent=agent, sound=SimulatedSound())


@contextlib.asynccontextmanager
async def bridged(room):
    settings = ServerSettings(port=0)
    with bind(settings) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with (
            listening(Bridge(room.daemon, "key").application, listener, settings),
            aiohttp.ClientSession(address, headers={"Authorization": "Bearer key"}) as client,
        ):
            yield client
