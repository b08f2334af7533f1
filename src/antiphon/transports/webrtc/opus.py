"""Opus packets to and from the session's PCM."""

from fractions import Fraction

import av
import numpy as np

from antiphon.audio.resampling import Resampler

RATE = 24_000
FRAME_S = 0.02
FRAME_SAMPLES = round(RATE * FRAME_S)
MAX_CONCEALED_S = 0.1  # a guess any longer than this is a buzz, so silence follows
CLOCK_RATE = 48_000  # of timestamps, and of whatever is decoded
_ONE_FRAME = 0xFC  # keeps the mode and duration in a packet's first byte, and says that one frame follows


class Encoder:
    def __init__(self) -> None:
        codec = self._codec = av.CodecContext.create("libopus", "w")
        codec.format, codec.layout, codec.sample_rate, codec.bit_rate = "s16", "mono", RATE, 40_000
        codec.time_base = Fraction(1, RATE)
        # With error correction, each packet lets the listener rebuild the one before it.
        codec.options = {"application": "voip", "fec": "1", "packet_loss": "10", "compression_level": "3"}
        self._samples = 0

    def encode(self, pcm: bytes) -> "av.Packet[av.AudioStream]":
        """Up to one frame. Silence makes up the rest."""
        samples = np.frombuffer(pcm.ljust(2 * FRAME_SAMPLES, b"\0"), np.int16).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(samples, layout="mono")
        frame.sample_rate, frame.pts = RATE, self._samples
        (packet,) = self._codec.encode(frame)
        packet.pts, packet.time_base = self._samples, Fraction(1, RATE)
        self._samples += FRAME_SAMPLES
        return packet


class Decoder:
    def __init__(self) -> None:
        self._codec = av.CodecContext.create("libopus", "r")
        self._codec.format, self._codec.layout, self._codec.sample_rate = "s16", "mono", CLOCK_RATE
        self._resampler = Resampler(CLOCK_RATE, RATE)
        self._empty = b""  # a frame with no data, which is how libopus is told of a loss
        self._packet_bytes = 0

    def decode(self, payload: bytes, missing: int = 0) -> bytes:
        """The audio of this packet, after a guess at so many lost ones. A damaged packet counts as lost."""
        pcm = self._conceal(missing)
        if payload:
            try:
                decoded = self._decode(payload)
            except av.FFmpegError:
                pcm += self._conceal(1)
            else:
                self._empty, self._packet_bytes = bytes([payload[0] & _ONE_FRAME]), len(decoded)
                pcm += decoded
        return self._resampler.push(pcm)

    def _conceal(self, packets: int) -> bytes:
        pcm, size = b"", min(packets * self._packet_bytes, 2 * CLOCK_RATE)
        while len(pcm) < min(size, 2 * CLOCK_RATE * MAX_CONCEALED_S) and (guess := self._decode(self._empty)):
            pcm += guess
        return pcm.ljust(size, b"\0")

    def _decode(self, payload: bytes) -> bytes:
        return b"".join(bytes(frame.planes[0])[: 2 * frame.samples] for frame in self._codec.decode(av.Packet(payload)))
