"""A caller at the end of an imperfect line: a codec, noise, echo, and frames that are lost or late."""

import math
from collections import Counter
from itertools import groupby, takewhile

import numpy as np

from antiphon.audio.files import read_audio
from antiphon.audio.g711 import ulaw_decode, ulaw_encode
from antiphon.audio.resampling import to_pcm, to_samples
from antiphon.testing.caller import SimulatedCaller, Sound
from antiphon.testing.scenarios.format.settings import Line
from antiphon.testing.tones import LEVEL, ToneSpeech, Word

VOICE_RMS = LEVEL / 2  # of a chord; recorded and synthesised lines are brought to it when there is noise
NOISE_S = 5


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def at_level(pcm: bytes, rms: float) -> bytes:
    samples = to_samples(pcm)
    return to_pcm(samples * (rms / max(1.0, float(np.sqrt(np.mean(samples**2))))))


class LineCaller(SimulatedCaller):
    """Its chance is seeded, so that a run is the same each time."""

    def __init__(self, speech: ToneSpeech, line: Line) -> None:
        super().__init__(
            speech,
            channel=line.channel,
            rate=line.rate,
            lag_s=line.lag,
            acknowledges=line.acknowledges,
            clears=line.clears,
            frame_s=line.frame,
        )
        self.words: dict[str, Counter[Word]] = {}  # of each response, with how many times over each was heard
        self._understood = 0
        self._line = line
        self._chance = np.random.default_rng(0)
        self._sent = 0  # samples
        self._held, self._held_until_s = b"", 0.0
        self._noise = None
        if line.noise_db is not None:
            white = to_pcm(self._chance.normal(0, VOICE_RMS, NOISE_S * line.rate).astype(np.float32))
            pcm = read_audio(line.noise, line.rate) if line.noise else white
            self._noise = to_samples(at_level(pcm, VOICE_RMS * gain(line.noise_db)))

    def understand(self, *, until_s: float = math.inf) -> None:
        """Turn the audio of responses that ended before this into words. It is then let go, as a call can be long."""
        for response_id, group in groupby(self.sounds[self._understood :], lambda sound: sound.response_id):
            sounds = list(group)
            if sounds[-1].end_s >= until_s:
                return
            shares = self._speech.shares(b"".join(sound.pcm for sound in sounds), self.info.output_rate)
            self.words.setdefault(response_id, Counter()).update(shares)
            self._understood += len(sounds)
            for sound in sounds:
                sound.pcm = b""

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        super().play(response_id, self._through_codec(pcm), end_ms)

    async def close(self) -> None:
        if self.closed_at_s is None:
            cleared = list(self.cleared_at_s)
            self.clear()  # nobody hears what is left in the buffer
            self.cleared_at_s = cleared
            await super().close()

    def _add(self, sound: Sound) -> None:
        if self.sounds and self.sounds[-1].response_id != sound.response_id:
            self.understand(until_s=self.now_s - self._line.echo_delay)
        super()._add(sound)

    def _next_frame(self) -> bytes:
        line, frame = self._line, self._in_the_room(super()._next_frame())
        if line.loss and self._chance.random() < line.loss:
            frame = bytes(len(frame))
        self._held += self._through_codec(frame)
        if self.now_s < self._held_until_s:
            return b""
        if line.jitter:
            self._held_until_s = self.now_s + self._chance.uniform(0, line.jitter)
        frames, self._held = self._held, b""
        return frames

    def _in_the_room(self, frame: bytes) -> bytes:
        line, first, size = self._line, self._sent, len(frame) // 2
        self._sent += size
        if self._noise is None and line.echo_db is None:
            return frame
        samples = to_samples(frame)
        if self._noise is not None:
            samples += self._noise.take(range(first, first + size), mode="wrap")
        if line.echo_db is not None:
            rate = self.info.input_rate
            for sound in takewhile(lambda sound: sound.end_s + line.echo_delay > first / rate, reversed(self.sounds)):
                offset = round((sound.start_s + line.echo_delay) * rate) - first
                piece = sound.pcm[2 * max(0, -offset) : 2 * max(0, size - offset)]
                samples[max(0, offset) :][: len(piece) // 2] += to_samples(piece) * gain(line.echo_db)
        return to_pcm(samples)

    def _through_codec(self, pcm: bytes) -> bytes:
        return ulaw_decode(ulaw_encode(pcm)) if self._line.codec == "mulaw" else pcm
