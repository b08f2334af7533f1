"""The Silero VAD 6.3 network, on its 8 kHz branch, which costs little over half of the 16 kHz one."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

RATE = 8000
WINDOW = 256  # samples judged at a time
CONTEXT = 32  # samples of the previous window that go before them
WINDOW_MS = WINDOW * 1000 // RATE


class Silero:
    def __init__(self) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Waking a thread pool takes longer than the network does.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        model = Path(__file__).with_name("silero_vad.onnx")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._rate = np.array(RATE, np.int64)

    @staticmethod
    def fresh_state() -> Floats:
        return np.zeros((2, 1, 128), np.float32)

    def judge(self, windows: Floats, states: Floats) -> tuple[list[float], Floats]:
        """The probability of speech in each row, and the rows' next states, which lie along axis 1."""
        speech, states = self._session.run(["output", "stateN"], {"input": windows, "state": states, "sr": self._rate})
        return speech.ravel().tolist(), states
