"""The delay that the managed session and the OpenAI adapter add to a frame, and the cost of a planned rotation.

A loopback server sends each frame straight back as the agent's audio. The call runs at 8 kHz and the vendor at 24, so
both directions are resampled. The times include the socket and the server's own parsing.
"""

import argparse
import asyncio
import json
import time
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import numpy as np
from websockets import ConnectionClosed
from websockets.asyncio.server import ServerConnection, serve

from antiphon.core.context import Message
from antiphon.ports.provider import AudioDelta, ConnectionExpiring, Emit, Provider, ProviderSession, SessionSettings
from antiphon.providers.managed import ManagedEvent, ManagedSession, Reconnected
from antiphon.providers.registry import create_provider

FRAME_S = 0.02
VENDOR_RATE = 24_000
HANDSHAKE_S = 0.3  # a real one takes about this long, and a rotation must hide it
HISTORY = [Message(role, "A line of an earlier turn. " * 4) for _ in range(10) for role in ("user", "assistant")]

OnAudio = Callable[[bytes], bytes | None]


class Warned:
    """The real provider, with a way to tell its newest session that time is running out."""

    def __init__(self, provider: Provider) -> None:
        self.name = provider.name
        self.warm, self.close, self._open = provider.warm, provider.close, provider.open

    async def open(self, settings: SessionSettings, emit: Emit) -> ProviderSession:
        self.emit = emit
        return await self._open(settings, emit)


async def vendor(socket: ServerConnection, on_audio: OnAudio) -> None:
    async def send(kind: str, **fields: Any) -> None:
        await socket.send(json.dumps({"type": kind, "event_id": "e", **fields}))

    await asyncio.sleep(HANDSHAKE_S)
    responding = False
    with suppress(ConnectionClosed):
        await send("session.created", session={})
        async for message in socket:
            event = json.loads(message)
            if event["type"] == "session.update":
                await send("session.updated", session=event["session"])
            elif event["type"] == "input_audio_buffer.append" and (answer := on_audio(b64decode(event["audio"]))):
                if not responding:
                    responding = True
                    await send("response.created", response={"id": "r", "status": "in_progress"})
                delta = b64encode(answer).decode()
                await send("response.output_audio.delta", response_id="r", item_id="i", content_index=0, delta=delta)


@asynccontextmanager
async def call(rate: int, on_audio: OnAudio, emit: Callable[[ManagedEvent], None]) -> AsyncIterator[Any]:
    async with serve(lambda socket: vendor(socket, on_audio), "127.0.0.1", 0, compression=None) as server:
        endpoint = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        provider = Warned(create_provider("openai", {"type": "openai", "api_key": "x", "endpoint": endpoint}))
        settings = SessionSettings(input_rate=rate, output_rate=rate, turn_control="provider")
        session = ManagedSession([provider], settings, emit, lambda: HISTORY)
        await session.open()
        try:
            yield session, provider
        finally:
            await session.close()
            await provider.close()


def spread_ms(starts: list[float], ends: list[float]) -> dict[str, float]:
    delays = [(end - start) * 1000 for start, end in zip(starts, ends, strict=True)]
    return {f"p{rank}": round(float(np.percentile(delays, rank)), 3) for rank in (50, 99, 100)}


async def frames(count: int) -> dict[str, Any]:
    sent: list[float] = []
    turned: list[float] = []
    heard: list[float] = []

    def echo(pcm: bytes) -> bytes:
        turned.append(time.perf_counter())
        return pcm

    def listen(event: ManagedEvent) -> None:
        if isinstance(event, AudioDelta):
            heard.append(time.perf_counter())

    frame = np.random.default_rng(0).integers(-8000, 8000, 160, np.int16).tobytes()
    async with call(8_000, echo, listen) as (session, _):
        for _ in range(count):
            sent.append(time.perf_counter())
            session.send_audio(frame)
            await asyncio.sleep(FRAME_S)
        await asyncio.sleep(0.5)
        return {
            "frames": count,
            "to_provider_ms": spread_ms(sent, turned),
            "from_provider_ms": spread_ms(turned, heard),
        }


async def rotations(count: int) -> dict[str, Any]:
    """Each frame's samples are its number, at the vendor's rate so that they arrive unchanged."""
    sent: list[float] = []
    arrived: dict[int, float] = {}
    done = 0

    def note(pcm: bytes) -> None:
        for number in np.unique(np.frombuffer(pcm, np.int16)).tolist():
            arrived.setdefault(number, time.perf_counter())

    def listen(event: ManagedEvent) -> None:
        nonlocal done
        done += isinstance(event, Reconnected)

    async with call(VENDOR_RATE, note, listen) as (session, provider):
        for _ in range(count):
            for step in range(100):
                if step == 55:
                    provider.emit(ConnectionExpiring(10))
                sent.append(time.perf_counter())
                session.send_audio(np.full(int(VENDOR_RATE * FRAME_S), len(sent), np.int16).tobytes())
                await asyncio.sleep(FRAME_S)
        await asyncio.sleep(0.5)
    numbers = [number for number in range(1, len(sent) + 1) if number in arrived]
    delays = spread_ms([sent[number - 1] for number in numbers], [arrived[number] for number in numbers])
    return {"rotations": done, "frames": len(sent), "frames_lost": len(sent) - len(numbers), "frame_delay_ms": delays}


async def measure(*, quick: bool) -> dict[str, Any]:
    return {"steady": await frames(100 if quick else 1000), "rotation": await rotations(1 if quick else 10)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    print(json.dumps(asyncio.run(measure(quick=parser.parse_args().quick))))
