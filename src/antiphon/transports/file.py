"""A recording as the microphone and a WAV file as the listener, in real time."""

import asyncio
import wave
from pathlib import Path

from antiphon.errors import AntiphonError
from antiphon.ports.transport import TransportInfo, Uplink
from antiphon.transports.clocked import ClockedTransport

INPUT_RATE = 16_000
OUTPUT_RATE = 24_000


class FileTransport(ClockedTransport):
    """The output starts at the same instant as the input. Silence follows the input for as long as the call lasts."""

    def __init__(self, pcm: bytes, output: Path | None) -> None:
        super().__init__(TransportInfo("file", INPUT_RATE, OUTPUT_RATE, acknowledges=True, clears=True))
        self.input_over = asyncio.Event()
        self.failure: AntiphonError | None = None
        self._pcm = pcm
        self._sent = 0
        self._output = output
        self._writer: wave.Wave_write | None = None

    async def start(self, uplink: Uplink) -> None:
        if self._output:
            try:
                self._file = self._output.open("wb")
            except OSError as error:
                raise self._cannot_write(error) from error
            self._writer = wave.Wave_write(self._file)
            self._writer.setparams((1, 2, OUTPUT_RATE, 0, "NONE", ""))
        await super().start(uplink)

    async def close(self) -> None:
        await super().close()
        writer, self._writer = self._writer, None
        if writer:
            try:
                with self._file:
                    writer.close()
            except OSError as error:
                self.failure = self._cannot_write(error)

    def _sound(self, pcm: bytes, silent_samples: int) -> None:
        if self._writer and not self.failure:
            try:
                self._writer.writeframesraw(pcm + bytes(2 * silent_samples))
            except OSError as error:
                self.failure = self._cannot_write(error)
                self._loop.call_soon(self._uplink.hang_up, "error")

    def _listen(self, elapsed_s: float) -> None:
        start, self._sent = self._sent, 2 * int(elapsed_s * INPUT_RATE)
        if self._sent > start:
            self._uplink.hear(self._pcm[start : self._sent].ljust(self._sent - start, b"\0"))
        if self._sent >= len(self._pcm):
            self.input_over.set()

    def _cannot_write(self, error: OSError) -> AntiphonError:
        return AntiphonError(f"Cannot write {self._output}: {error.strerror}. Choose another place for the output.")
