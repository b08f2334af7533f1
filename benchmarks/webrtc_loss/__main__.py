"""Plays each recorded turn over WebRTC twice: on a clean network, and with 5% loss and 60 ms of jitter each way.

Speech detection, end of turn and Whisper are the real ones. The model and the voice are scripted, with fixed delays.
"""

import argparse
import asyncio
import json
import math
import statistics
from pathlib import Path

import aiohttp
import numpy as np

from antiphon import Agent, Config, Host
from antiphon.app.server.application import Application
from antiphon.app.server.process import bind, listening
from antiphon.app.server.settings import ServerSettings
from antiphon.app.server.state import Server
from antiphon.models.whisper import WhisperRecogniser
from antiphon.providers.cascade import CascadeProvider
from antiphon.testing import MemoryStore
from antiphon.testing.scripted import ScriptedModel, ScriptedSpeaker
from antiphon.transports.webrtc import opus
from antiphon.transports.webrtc.internals import tap
from benchmarks.local_wait.turns import RATE, Result, Turn, first_sound_s, milliseconds, read_turns, summarise
from benchmarks.webrtc_loss.client import FRAME_S, Client, Network

KEY = "benchmark"
LOSS, JITTER_S = 0.05, 0.06
_GIVE_UP_S = 20  # generous, so that a slow machine does not turn into word errors
_IN_TIME = 95  # the percentage of packets for which a listener's buffer waits, as Chromium's does


class Ear:
    """When each packet would be played by a listener whose buffer is just deep enough for this network."""

    def __init__(self) -> None:
        self._decoder = opus.Decoder()
        self._first: int | None = None
        self._lateness: list[float] = []
        self.sounds: list[tuple[float, float]] = []  # arrival, and place in the stream

    def receive(self, number: int, payload: bytes, timestamp: int) -> None:
        now = asyncio.get_running_loop().time()
        self._first = number - 100 if self._first is None else self._first
        place_s = (number - self._first) % 2**16 * FRAME_S
        self._lateness.append(now - place_s)
        if (onset_s := first_sound_s(self._decoder.decode(payload), opus.RATE)) < math.inf:
            self.sounds.append((now, place_s + onset_s))

    @property
    def buffer_s(self) -> float:
        return float(np.percentile(self._lateness, _IN_TIME)) - min(self._lateness)

    def first_sound(self, after: float) -> float:
        delay = min(self._lateness) + self.buffer_s
        return min((place_s + delay for _, place_s in self.sounds if place_s + delay > after), default=math.inf)


async def ask(http: aiohttp.ClientSession, turn: Turn, network: Network) -> Result:
    client, ear, loop = Client(RATE, network), Ear(), asyncio.get_running_loop()
    client.microphone.pcm += turn.pcm
    tap(client.audio.receiver, ear.receive)
    try:
        async with http.post("/v1/realtime/calls?extensions=events", data=await client.offer()) as response:
            response.raise_for_status()
            await client.accept(await response.text())
        await asyncio.sleep(turn.end + 0.3)
        ended = (client.microphone.began or loop.time()) + turn.end
        while loop.time() < ended + _GIVE_UP_S and not (ear.sounds and ear.sounds[-1][0] > ended + 0.4):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        await asyncio.sleep(0.1)
    finally:
        await client.close()
    events = [event["event"] for event in client.events if event["type"] == "antiphon.event"]
    transcript = " ".join(event["payload"]["text"] for event in events if event["type"] == "user.transcript.final")
    answers = [event["payload"]["stages"] for event in events if event["type"] == "assistant.audio.started"]
    stages = (answers[-1] if answers else {}) | {"listener_buffer": 1000 * ear.buffer_s}
    return Result(turn, ear.first_sound(ended) - ended, transcript, "", (), stages)


async def measure(turns: list[Turn], calls: int) -> dict[str, object]:
    model = ScriptedModel(lambda prompt: "Certainly, I can help with that.")
    provider = CascadeProvider("whisper", [WhisperRecogniser()], [model], [ScriptedSpeaker()])
    config = Config(server=ServerSettings(port=0))
    server = Server(Host(Agent("Answer."), config, providers=[provider], store=MemoryStore()), KEY)
    lines = asyncio.Semaphore(calls)

    async def one(turn: Turn, network: Network) -> Result:
        async with lines:
            return await ask(http, turn, network)

    with bind(config.server) as listener:
        url, headers = f"http://127.0.0.1:{listener.getsockname()[1]}", {"Authorization": f"Bearer {KEY}"}
        async with (
            server.running(),
            listening(Application(server), listener, config.server),
            aiohttp.ClientSession(url, headers=headers) as http,
        ):
            # The two networks alternate, so that both meet the same load. The second is half the list ahead, so
            # that a turn never waits for Whisper behind its own twin.
            half = len(turns) // 2
            order = [
                job
                for seed, pair in enumerate(zip(turns, turns[half:] + turns[:half], strict=True))
                for job in ((pair[0], Network()), (pair[1], Network(LOSS, JITTER_S, seed)))
            ]
            results = await asyncio.gather(*(one(*job) for job in order))
    clean, lossy = (sorted(results[side::2], key=lambda result: result.turn.name) for side in (0, 1))
    return compare(clean, lossy)


def compare(clean: list[Result], lossy: list[Result]) -> dict[str, object]:
    shown = ("word_errors_percent", "median_wait_ms", "p90_wait_ms", "unanswered", "median_stages_ms")
    before, after = ({name: summarise(results)[name] for name in shown} for results in (clean, lossy))
    rises = [b.wait_s - a.wait_s for a, b in zip(clean, lossy, strict=True) if max(a.wait_s, b.wait_s) < math.inf]
    return {
        "turns": len(clean),
        "clean": before,
        "lossy": after,
        "rise_in_word_errors_points": round(after["word_errors_percent"] - before["word_errors_percent"], 1),
        "median_rise_in_wait_ms": milliseconds(statistics.median(rises)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds turns/labels.jsonl")
    parser.add_argument("--calls", type=int, default=2, help="at one time")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    print(json.dumps(asyncio.run(measure(read_turns(args.data, 6 if args.quick else 40), args.calls)), indent=2))


if __name__ == "__main__":
    main()
