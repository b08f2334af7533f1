"""Open speakers: does the agent interrupt itself, and does a person still get through?

The real session, echo canceller and speech detector run on virtual time, in a simulated room. The agent's answers are
Piper's speech, and the interruptions are real recordings. The machine's load changes nothing, but Piper
speaks a little differently each time.
"""

import argparse
import asyncio
import json
from collections import Counter
from pathlib import Path

import numpy as np

from antiphon import Agent
from antiphon.audio.echo import EchoControl
from antiphon.audio.files import read_audio
from antiphon.audio.resampling import resample, to_pcm, to_samples
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.models.piper import PiperSpeaker
from antiphon.models.speech_detection import SileroDetector
from antiphon.ports.models import Recognition, Speech
from antiphon.ports.transport import TransportInfo
from antiphon.providers.cascade import CascadeProvider
from antiphon.runtime.options import Services
from antiphon.runtime.session import Session
from antiphon.testing.memory_store import MemoryStore
from antiphon.testing.scripted import ScriptedModel
from antiphon.testing.virtual_time import run_virtual
from antiphon.transports.device.hardware import PERIOD_MS, PERIODS
from antiphon.transports.playout import Playout

RATE = 16_000
BLOCK = RATE * PERIOD_MS // 1000
USER_GAIN = 10 ** (-6 / 20)  # against the agent's voice, so 4 dB over the usual echo
ROOM_NOISE = 20
DEVICE_MS = PERIOD_MS * (PERIODS + 1)  # a block to capture, and the speaker's buffer to drain
ANSWERS_PER_CALL = 5
ANSWERS = [
    "The clinic opens at nine in the morning and closes at five, but on Fridays it stays open until seven.",
    "Sure. Paris is the capital of France, and about two million people live there.",
    "I found three trains to Leeds. The first leaves at ten past six, and takes two hours.",
    "Your parcel was sent yesterday. It should arrive on Thursday before noon.",
    "Boil the water, add the pasta, and stir it now and then for about nine minutes.",
    "Tomorrow will be cloudy, with showers in the afternoon and a high of fourteen degrees.",
    "That depends on the season. In summer the ferry runs every hour, and in winter only twice a day.",
]


class Room:
    """A transport that works in blocks, as the sound card does. The echo has a reverberant tail of 200 ms."""

    info = TransportInfo("device", RATE, RATE, acknowledges=True, clears=True)

    def __init__(self, delay_ms, rng, options):
        tail = rng.normal(size=3_200) * np.exp(-np.arange(3_200) / 500) * 0.03
        tail[0], gain = 1, 10 ** (options.echo_db / 20)
        response = np.concatenate([np.zeros(delay_ms * RATE // 1000), gain * tail / np.linalg.norm(tail)])
        self._response = np.fft.rfft(response, 8_192)
        self._air = np.zeros(8_192)
        self._rng, self._playout = rng, Playout(RATE)
        self._control = EchoControl(RATE, cancel_echo=not options.no_canceller)
        self.user = np.zeros(0)
        self.sounding_at = 0.0

    async def start(self, uplink):
        self._task = asyncio.create_task(self._run(uplink))

    def play(self, response_id, pcm, end_ms):
        self._playout.add(response_id, pcm, end_ms)

    def clear(self):
        self._playout.clear()

    async def close(self):
        self._task.cancel()

    async def _run(self, uplink):
        while True:
            await asyncio.sleep(PERIOD_MS / 1000)
            pcm, reached = self._playout.take(BLOCK)
            if pcm:
                self.sounding_at = asyncio.get_running_loop().time()
                self._air += np.fft.irfft(np.fft.rfft(to_samples(pcm), 8_192) * self._response)
            heard = self._air[:BLOCK] + self._rng.normal(0, ROOM_NOISE, BLOCK)
            heard[: len(self.user[:BLOCK])] += self.user[:BLOCK]
            self._air, self.user = np.concatenate([self._air[BLOCK:], np.zeros(BLOCK)]), self.user[BLOCK:]
            for response_id, audio_ms in reached.items():
                uplink.played(response_id, audio_ms)
            uplink.hear(self._control.clean(to_pcm(heard), pcm.ljust(2 * BLOCK, b"\0")))


class Parts:
    """A voice that plays what Piper said earlier, and a recogniser that hears words in anything: the worst case."""

    pcm = b""

    async def speak(self, text, language):
        yield Speech(self.pcm, RATE)

    async def transcribe(self, utterance):
        return Recognition("No, the other one.")

    async def warm(self):
        pass

    close = warm


def rms(samples):
    return np.sqrt(np.mean(samples**2))


async def synthesise():
    speaker = PiperSpeaker()
    answers = [[piece async for piece in speaker.speak(text, "en")] for text in ANSWERS]
    await speaker.close()
    return [resample(b"".join(piece.pcm for piece in pieces), pieces[0].rate, RATE) for pieces in answers]


async def call(answers, delay_ms, rng, interruptions, options):
    """One fresh canceller for a few answers. Returns the self-interruptions, and each real one's time to silence."""
    parts, room, seen = Parts(), Room(delay_ms, rng, options), Counter()
    provider = CascadeProvider("room", [parts], [ScriptedModel(lambda prompt: "")], [parts])
    services = Services([provider], SileroDetector(), SilenceTimer(), MemoryStore())
    false_starts, stops_ms = 0, []
    async with Session(Agent(), services, room) as session:
        session.subscribe(lambda event: seen.update([event.type]))
        for index in range(ANSWERS_PER_CALL):
            parts.pcm = answers[rng.integers(len(answers))]
            seen.clear()
            answer = session.say("Answer.")
            if interruptions:
                await asyncio.sleep(rng.uniform(0.5, 2.5))
                speech = interruptions[index]
                room.user = speech * USER_GAIN * rms(to_samples(parts.pcm)) / rms(speech)
                onset = asyncio.get_running_loop().time()
                await answer
                stops_ms.append(round(1000 * (room.sounding_at - onset)) + DEVICE_MS)
                await asyncio.sleep(len(room.user) / RATE)
            else:
                await answer
            await asyncio.sleep(1.2)  # the echo's tail
            false_starts += not interruptions and seen["user.speech.started"] > 0
            await session.wait_idle()
    return false_starts, stops_ms


async def recorded_pair(folder, label):
    """How long the detector hears speech in a real microphone's recording, with and without the canceller."""
    near, far = (read_audio(folder / label[key], RATE) for key in ("file", "far_file"))
    cleaned = EchoControl(RATE).clean(near, far)
    figures = {"label": label["label"]}
    for name, pcm in (("raw", near[: len(cleaned)]), ("cleaned", cleaned)):
        edges, position = [], [0]
        stream = SileroDetector().listen(RATE, lambda edge, e=edges, p=position: e.append(p[0] - edge.ago_ms / 1000))
        for at in range(0, len(pcm), 2 * BLOCK):
            position[0] = at / 2 / RATE
            stream.push(pcm[at : at + 2 * BLOCK])
            await asyncio.sleep(0)
        edges += position * (len(edges) % 2)
        figures[f"speech_s_{name}"] = round(sum(edges[1::2]) - sum(edges[::2]), 1)
    figures["level_change_db"] = round(float(20 * np.log10(rms(to_samples(cleaned)) / rms(to_samples(near)))), 1)
    return figures


def labels(folder):
    return [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds turns/ and echo/, each with labels.jsonl")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--echo-db", type=float, default=-10, help="how loud the echo is; -100 is a headset")
    parser.add_argument("--no-canceller", action="store_true", help="show what happens without it")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    rng, answers, turns = np.random.default_rng(args.seed), asyncio.run(synthesise()), labels(args.data / "turns")
    delays = np.linspace(20, 250, 4 if args.quick else 20).round().astype(int).tolist()
    false_starts, stops_ms = 0, []
    for delay_ms in delays:
        speech = [
            to_samples(read_audio(args.data / "turns" / turn["file"], RATE))[
                round(turn["speech_start"] * RATE) : round(turn["speech_end"] * RATE)
            ]
            for turn in rng.choice(turns, ANSWERS_PER_CALL, replace=False)
        ]
        false_starts += run_virtual(call(answers, delay_ms, rng, [], args))[0]
        stops_ms += run_virtual(call(answers, delay_ms, rng, speech, args))[1]
    figures = {
        "answers": len(delays) * ANSWERS_PER_CALL,
        "self_interruptions": false_starts,
        "interruptions": len(stops_ms),
        "stopped_within_400_ms": sum(DEVICE_MS < ms <= 400 for ms in stops_ms),
        "stop_ms_median": float(np.median(stops_ms)),
        "slowest_stops_ms": sorted(stops_ms)[-10:],
        "recorded_pairs": [asyncio.run(recorded_pair(args.data / "echo", each)) for each in labels(args.data / "echo")],
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
