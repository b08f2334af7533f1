"""Takes the loudspeaker's echo and steady noise out of the microphone, with WebRTC's audio processing."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray
from pywebrtc_audio import AudioProcessor

_BLOCK_MS = 10  # WebRTC works in these, and would pad a shorter one
_LONGEST_ECHO_MS = 500
_PLAYING = 100  # a peak under this is silence
# What the canceller leaves of an echo is under this share of it, and a speech detector still takes that for a voice.
_RESIDUE = 0.06
# For this much of the loudspeaker's first speech the canceller is learning the room, and lets whole syllables through.
_LEARNING_MS = 3_000
_COMPARED_MS = 80
_ALIKE_WHILE_LEARNING = 0.65  # lower holds up people who talk over it; higher lets a lively room's echo through
_ALIKE = 0.75  # later it leaks only when the delay jumps, as it does when a busy machine drops a block
_PERSON_MS = 300  # once a person is heard, nothing is taken out for this long, so that soft sounds survive
_HEADSET_COUPLING = 0.015  # from about here up, the canceller has enough echo to learn from
_COUPLING_MARGIN = 3  # a room carries some sounds better than others
# What stands in for an echo, at -72 dBFS. After exact silence, the speech detector is slower to hear a voice.
_COMFORT_NOISE = 8

Block = NDArray[np.int16]


class EchoControl:
    """One for each pair of devices, as it learns the room. It finds the echo's delay by itself."""

    def __init__(self, rate: int, *, cancel_echo: bool = True, suppress_noise: bool = True) -> None:
        self._processor = AudioProcessor(rate, echo_cancellation=cancel_echo, noise_suppression=suppress_noise)
        self._without_canceller = AudioProcessor(rate, noise_suppression=suppress_noise)
        self._guard = _LeakGuard() if cancel_echo else None
        self._block = rate * _BLOCK_MS // 1000
        self._chance = np.random.default_rng(0)
        self._near = self._far = b""

    def clean(self, microphone: bytes, loudspeaker: bytes) -> bytes:
        """Both are of the same stretch of time: what was picked up, and what was handed over to be played."""
        near, far = self._near + microphone, self._far + loudspeaker
        size = min(len(near), len(far)) // (2 * self._block) * (2 * self._block)
        self._near, self._far = near[size:], far[size:]
        blocks = (np.frombuffer(pcm[:size], np.int16).reshape(-1, self._block) for pcm in (near, far))
        return b"".join(map(self._clean_block, *blocks))

    def _clean_block(self, near: Block, far: Block) -> bytes:
        cleaned = self._processor.process(near, far)
        if self._guard is None:
            return cleaned.tobytes()
        self._guard.hear(near, far)
        if self._guard.on_headset:
            # With no echo to learn from, the canceller holds down whoever speaks for its first eight seconds.
            cleaned = self._without_canceller.process(near)
        if self._guard.is_echo(cleaned):
            cleaned = self._chance.normal(0, _COMFORT_NOISE, len(cleaned)).astype(np.int16)
        return cleaned.tobytes()


class _LeakGuard:
    """Catches the echo that gets past the canceller. It acts only while the loudspeaker's sound can be in the air."""

    def __init__(self) -> None:
        self._near: deque[Block] = deque(maxlen=_COMPARED_MS // _BLOCK_MS)
        self._far: deque[Block] = deque(maxlen=(_LONGEST_ECHO_MS + _COMPARED_MS) // _BLOCK_MS)
        self._near_peaks: deque[int] = deque(maxlen=_LONGEST_ECHO_MS // _BLOCK_MS)
        self._far_peaks = deque([0] * (_LONGEST_ECHO_MS // _BLOCK_MS), maxlen=_LONGEST_ECHO_MS // _BLOCK_MS)
        self._coupling = math.inf  # at most this share of what is played comes back
        self._played_ms = self._person_ms = 0

    @property
    def on_headset(self) -> bool:
        return self._coupling < _HEADSET_COUPLING

    def hear(self, near: Block, far: Block) -> None:
        self._near.append(near)
        self._far.append(far)
        self._near_peaks.append(int(near.max()))
        self._far_peaks.append(int(far.max()))
        self._person_ms -= _BLOCK_MS
        if self._far_peaks[-1] > _PLAYING:
            self._played_ms += _BLOCK_MS
        if self._far_peaks[0] > _PLAYING:  # its echo has come by now, if it has one
            self._coupling = min(self._coupling, max(self._near_peaks) / self._far_peaks[0])

    def is_echo(self, cleaned: Block) -> bool:
        if (played := max(self._far_peaks)) <= _PLAYING:
            return False
        leak = _COUPLING_MARGIN * self._coupling * played if self.on_headset else 0
        if cleaned.max() <= max(_RESIDUE * max(self._near_peaks), leak, _PLAYING):
            return self._person_ms <= 0
        if self._likeness() > (_ALIKE_WHILE_LEARNING if self._played_ms < _LEARNING_MS else _ALIKE):
            self._coupling = math.inf  # the headset may have been pulled out of its socket
            return self._person_ms <= 0
        self._person_ms = _PERSON_MS
        return False

    def _likeness(self) -> float:
        """The best correlation, at any delay, of the microphone's last moments with what was played."""
        near, far = (np.concatenate(blocks).astype(np.float64) for blocks in (self._near, self._far))
        size = 1 << len(far).bit_length()
        products = np.fft.irfft(np.fft.rfft(far, size) * np.fft.rfft(near, size).conj())[: len(far) - len(near) + 1]
        running = np.concatenate(([0], np.cumsum(far**2)))
        energies = running[len(near) :] - running[: -len(near)]
        return float(np.max(np.abs(products) / np.sqrt((energies + 1) * (near @ near + 1))))
