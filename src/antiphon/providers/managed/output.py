"""Brings each response's audio to the transport's rate, whatever rates it arrives at."""

from antiphon.audio.resampling import Resampler
from antiphon.ports.provider import AudioDelta, Emit


class Output:
    def __init__(self, rate: int, emit: Emit) -> None:
        self._rate = rate
        self._emit = emit
        self._streams: dict[str, tuple[int, Resampler]] = {}

    def push(self, delta: AudioDelta) -> None:
        stream = self._streams.get(delta.response_id)
        if stream and stream[0] != delta.rate:
            self.finish(delta.response_id)
            stream = None
        if delta.rate == self._rate:
            self._emit(delta)
            return
        if not stream:
            stream = self._streams[delta.response_id] = delta.rate, Resampler(delta.rate, self._rate)
        self._send(delta.response_id, stream[1].push(delta.pcm))

    def finish(self, response_id: str) -> None:
        if stream := self._streams.pop(response_id, None):
            self._send(response_id, stream[1].flush())

    def _send(self, response_id: str, pcm: bytes) -> None:
        if pcm:
            self._emit(AudioDelta(response_id, pcm, self._rate))
