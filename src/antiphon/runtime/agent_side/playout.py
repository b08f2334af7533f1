"""One response's audio on its way to the listener: generated, sent and heard are three positions."""

import asyncio
from collections.abc import Callable

from antiphon.ports.transport import Transport
from antiphon.runtime.line import Line

CHUNK_MS = 100  # each is acknowledged, so this bounds the error in what was heard
ACKNOWLEDGEMENT_LIMIT_S = 3.0  # after the audio should have ended; then it counts as heard, by estimate
MAX_AUDIO_MS = 600_000


class Playout:
    """Sends a little ahead of real time. The audio is kept, because a pause takes back what was not yet played."""

    def __init__(
        self, response_id: str, line: Line, on_audible: Callable[[bool], None], on_drained: Callable[[], None]
    ) -> None:
        transport = self.transport = line.transport
        self._line = line
        self.estimated = not transport.info.acknowledges
        self.first_heard_at: float | None = None  # on the loop's clock
        self._id = response_id
        self._on_audible = on_audible
        self._on_drained = on_drained
        self._loop = asyncio.get_running_loop()
        self._rate = transport.info.output_rate
        self._audio = bytearray()
        self._sent = 0
        self._acknowledged_ms = 0
        self._runs_out_at = 0.0
        self._cleared = self._playing = self._audible = self._is_complete = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def generated_ms(self) -> int:
        return self._ms(len(self._audio))

    @property
    def sent_ms(self) -> int:
        return self._ms(self._sent)

    @property
    def heard_ms(self) -> int:
        if not self.estimated or self._cleared:
            return self._acknowledged_ms
        return max(0, self.sent_ms - max(0, round((self._runs_out_at - self._loop.time()) * 1000)))

    def add(self, pcm: bytes) -> None:
        if self.generated_ms < MAX_AUDIO_MS:
            starved = len(self._audio) - self._sent < self._bytes(CHUNK_MS)
            self._audio += pcm
            if starved:
                self._pump()

    def complete(self) -> None:
        self._is_complete = True
        self._pump()

    def play(self) -> None:
        if self._cleared:
            self._sent, self._cleared = min(self._sent, self._bytes(self._acknowledged_ms)), False
        self._playing = True
        self._pump()

    def pause(self) -> None:
        """Also the way to stop for good: nothing leaves unless `play` is called again."""
        self._playing = self._audible = False
        self._wake_in(None)
        if self.transport.info.clears and not self._cleared and self.heard_ms < self.sent_ms:
            self._acknowledged_ms, self._cleared, self._runs_out_at = self.heard_ms, True, 0.0
            self.transport.clear()
            if self._line.recorder:
                self._line.recorder.cleared()

    def move_to(self, transport: Transport) -> None:
        """What the last listener had not acknowledged is played again to the new one."""
        self._acknowledged_ms, self._cleared, self._runs_out_at = self.heard_ms, True, 0.0
        self.transport = transport

    def played(self, audio_ms: int) -> None:
        self._acknowledged_ms = max(self._acknowledged_ms, min(audio_ms, self.sent_ms))
        if self._playing:
            if self._acknowledged_ms <= 2 * CHUNK_MS and audio_ms:
                self.first_heard_at = self._loop.time() - audio_ms / 1000
            if self._is_complete and self._sent == len(self._audio):
                self._pump()

    def _pump(self) -> None:
        if not self._playing:
            return
        now, lead_s, chunk = self._loop.time(), self.transport.info.lead_ms / 1000, self._bytes(CHUNK_MS)
        while self._playing and (size := min(chunk, len(self._audio) - self._sent)):
            buffered_s = self._runs_out_at - now
            # A short piece waits to be filled for as long as the listener has enough to play.
            room_s = lead_s if size == chunk or self._is_complete else min(lead_s, CHUNK_MS / 1000)
            if buffered_s > room_s + 0.002:
                self._wake_in(buffered_s - room_s)
                return
            self._send(size, now)
        if self._playing:
            self._await_the_end(now)

    def _send(self, size: int, now: float) -> None:
        pcm = bytes(memoryview(self._audio)[self._sent : self._sent + size])
        self._sent += size
        self._runs_out_at = max(self._runs_out_at, now) + size / 2 / self._rate
        self.first_heard_at = self.first_heard_at or now
        self.transport.play(self._id, pcm, self.sent_ms)
        if self._line.recorder:
            self._line.recorder.sent(pcm)
        if not self._audible:
            self._audible = True
            self._on_audible(True)

    def _await_the_end(self, now: float) -> None:
        left_s = self._runs_out_at - now
        if not self._is_complete:
            if left_s > 0.002:
                self._wake_in(left_s)
            elif self._audible:
                self._audible = False
                self._on_audible(False)
            return
        # A listener's own rounding can leave it a millisecond short.
        if self._acknowledged_ms < self.sent_ms - 1:
            left_s += 0 if self.estimated else ACKNOWLEDGEMENT_LIMIT_S
            if left_s > 0.002:
                self._wake_in(left_s)
                return
            self.estimated = True
        self._acknowledged_ms, self._runs_out_at, self._playing = self.sent_ms, now, False
        self._wake_in(None)
        self._on_drained()

    def _wake_in(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self._loop.call_later(seconds, self._pump)

    def _ms(self, size: int) -> int:
        return size * 500 // self._rate

    def _bytes(self, ms: int) -> int:
        return ms * self._rate // 1000 * 2
