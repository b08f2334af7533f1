"""Takes the loudspeaker's echo and steady noise out of the microphone, with WebRTC's audio processing."""

import numpy as np
from pywebrtc_audio import AudioProcessor


class EchoControl:
    """One for each pair of devices, as it learns the room. It finds the echo's delay by itself."""

    def __init__(self, rate: int, *, cancel_echo: bool = True, suppress_noise: bool = True) -> None:
        self._processor = AudioProcessor(rate, echo_cancellation=cancel_echo, noise_suppression=suppress_noise)
        self._block_bytes = rate // 100 * 2  # it works in blocks of 10 ms, and would pad a shorter one
        self._near = self._far = b""

    def clean(self, microphone: bytes, loudspeaker: bytes) -> bytes:
        """Both are of the same stretch of time: what was picked up, and what was handed over to be played."""
        near, far = self._near + microphone, self._far + loudspeaker
        size = min(len(near), len(far)) // self._block_bytes * self._block_bytes
        self._near, self._far = near[size:], far[size:]
        if not size:
            return b""
        cleaned = self._processor.process(np.frombuffer(near[:size], np.int16), np.frombuffer(far[:size], np.int16))
        return cleaned.tobytes()
