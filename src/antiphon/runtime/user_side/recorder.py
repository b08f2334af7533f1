"""A call's sound as two channels: the user on the left, and on the right what was played to them."""

import numpy as np

from antiphon.audio.resampling import Resampler
from antiphon.runtime.line import Line

PIECE_S = 2  # stored at a time; a crash loses at most this much


class Recorder:
    """The microphone is the clock: each of its frames takes as much from the agent's queued audio."""

    def __init__(self, line: Line) -> None:
        info = line.transport.info
        self._line = line
        self._rate = info.input_rate
        self._resampler = Resampler(info.output_rate, info.input_rate)
        self._user, self._agent, self._unplayed = bytearray(), bytearray(), bytearray()
        self._started_ms = 0

    def heard(self, pcm: bytes) -> None:
        if not self._user:
            self._started_ms = self._line.now_ms() - len(pcm) * 500 // self._rate
        self._user += pcm
        self._agent += self._unplayed[: len(pcm)].ljust(len(pcm), b"\0")
        del self._unplayed[: len(pcm)]
        if len(self._user) >= 2 * PIECE_S * self._rate:
            self.flush()

    def sent(self, pcm: bytes) -> None:
        self._unplayed += self._resampler.push(pcm)
        del self._unplayed[: -2 * PIECE_S * self._rate]  # a microphone that sends nothing must not let it pile up

    def cleared(self) -> None:
        self._unplayed.clear()

    def flush(self) -> None:
        if self._user:
            channels = [np.frombuffer(bytes(channel), "<i2") for channel in (self._user, self._agent)]
            self._line.log.put_audio(max(0, self._started_ms), np.column_stack(channels).tobytes(), self._rate)
            self._user, self._agent = bytearray(), bytearray()
