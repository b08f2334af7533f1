"""A peer's audio, as a session's transport."""

import asyncio

import av
from aiortc import MediaStreamTrack

from antiphon.ports.transport import TransportInfo, Uplink
from antiphon.transports.allowance import Allowance
from antiphon.transports.jitter import MAX_PATIENCE_S, JitterBuffer
from antiphon.transports.playout import Playout
from antiphon.transports.webrtc.opus import CLOCK_RATE, FRAME_S, FRAME_SAMPLES, RATE, Decoder, Encoder

MAX_EARLY_S = 30  # of audio that is kept while the session opens
QUIET_S = MAX_PATIENCE_S + 0.05  # with no packet for this long, the sender is taken to be leaving out silence
_CHECK_S = 0.1
_BYTES_PER_S = 2 * RATE
_MAX_CATCH_UP_S = 0.5


class SpeechTrack(MediaStreamTrack):
    """A packet every 20 ms, of speech or else of silence. They are encoded here, which spares aiortc a thread."""

    kind = "audio"

    def __init__(self) -> None:
        super().__init__()
        self.playout = Playout(RATE)
        self.spoke_at = float("-inf")
        self._encoder = Encoder()
        self._due: float | None = None

    async def recv(self) -> "av.Packet[av.AudioStream]":
        loop = asyncio.get_running_loop()
        now = loop.time()
        self._due = now if self._due is None else max(self._due + FRAME_S, now - _MAX_CATCH_UP_S)
        await asyncio.sleep(self._due - now)
        pcm, _ = self.playout.take(FRAME_SAMPLES)
        if pcm:
            self.spoke_at = self._due
        return self._encoder.encode(pcm)


class Media:
    """RTP has no word for what was played, so the session estimates that from the clock."""

    info = TransportInfo("webrtc", RATE, RATE, acknowledges=False, clears=True)

    def __init__(self) -> None:
        self.track = SpeechTrack()
        self._loop = asyncio.get_running_loop()
        self._buffer: JitterBuffer[bytes] = JitterBuffer(self._decode)
        self._decoder = Decoder()
        self._allowance = Allowance(2, 30)  # in seconds of audio; more than that is dropped
        self._number: int | None = None
        self._uplink: Uplink | None = None
        self._early = bytearray()
        self._heard_at = self._loop.time()
        self._quiet = self._closed = False
        self._check: asyncio.TimerHandle | None = None

    def receive(self, sequence_number: int, payload: bytes, timestamp: int) -> None:
        if self._closed:
            return
        last = sequence_number if self._number is None else self._number
        self._number = last + (sequence_number - last + 2**15) % 2**16 - 2**15  # 16 bits wrap within 22 minutes
        self._buffer.push(self._number, payload, timestamp / CLOCK_RATE)

    async def start(self, uplink: Uplink) -> None:
        self._uplink, self._heard_at = uplink, self._loop.time()
        early, self._early = bytes(self._early), bytearray()
        for at in range(0, len(early), _BYTES_PER_S):
            uplink.hear(early[at : at + _BYTES_PER_S])
        self._fill_silence()

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        self.track.playout.add(response_id, pcm, end_ms)

    def clear(self) -> None:
        self.track.playout.clear()

    async def close(self) -> None:
        """The connection stays for the session's last events."""
        self._uplink, self._closed = None, True
        self._buffer.close()
        if self._check:
            self._check.cancel()

    def _decode(self, payload: bytes, missing: int) -> None:
        if not self._allowance.take(FRAME_S / 2):
            return
        pcm = self._decoder.decode(payload, 0 if self._quiet else missing)  # silence has stood in for those already
        self._heard_at, self._quiet = self._loop.time(), False
        if not (pcm and self._allowance.take(max(0, len(pcm) / _BYTES_PER_S - FRAME_S / 2))):
            return
        if self._uplink:
            self._uplink.hear(pcm)
        elif len(self._early) < MAX_EARLY_S * _BYTES_PER_S:
            self._early += pcm

    def _fill_silence(self) -> None:
        """A turn ends only when silence is heard, and a sender that is muted or saving bandwidth sends none."""
        self._check = self._loop.call_later(_CHECK_S, self._fill_silence)
        now = self._loop.time()
        self._quiet |= now - self._heard_at > QUIET_S
        if self._quiet and self._uplink:
            self._uplink.hear(bytes(2 * round(min(now - self._heard_at, 1) * RATE)))
            self._heard_at = now
