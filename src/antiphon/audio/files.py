"""Reading recordings, with FFmpeg. The content decides the format, whatever the name says."""

import io
import logging
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import soxr
from numpy.typing import NDArray

from antiphon.audio.resampling import Samples, to_pcm
from antiphon.errors import AntiphonError

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

log = logging.getLogger(__name__)

MAX_HOURS = 4  # the length of a call, unless its budget says otherwise
# No playlists, which would have FFmpeg open other files or addresses.
_CONTAINERS = "aac,aiff,amr,asf,au,caf,flac,matroska,mov,mp3,ogg,sox,w64,wav"
_BLOCK_SAMPLES = 2**16
_LIVE_SHARE = 0.01  # of the loudest channel's power; a channel with less holds nobody
_FAR_PAST_FULL_SCALE = 2.0  # lossy codecs overshoot a little; floats on an integer scale do so by far
_UNKNOWN_SIZE = 0x7FFF_0000  # and up: what recorders put in the header of a WAV that they stream
_MISSING_S = 0.25  # codecs pad by less


def read_audio(path: str | Path, rate: int) -> bytes:
    """Read a recording, at any rate and with any channels, as mono 16-bit PCM at `rate`."""
    try:
        with Path(path).open("rb") as file:
            recording = _Recording(path, file if file.seekable() else io.BytesIO(file.read()))
            weights = _mixing_weights(recording)
            resampler = soxr.ResampleStream(recording.rate, rate, 1)
            pcm = io.BytesIO()
            for block in recording.blocks():
                pcm.write(to_pcm(resampler.resample_chunk(block @ weights)))
            pcm.write(to_pcm(resampler.resample_chunk(np.empty(0, np.float32), last=True)))
    except OSError as error:
        raise AntiphonError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if recording.damaged:
        log.warning("%s is cut short or damaged: %.1f s could be read. Copy it again.", path, recording.seconds)
    return pcm.getvalue()


class _Recording:
    """It is decoded once to be measured and once to be mixed, so that it is never in memory at its full size."""

    def __init__(self, path: str | Path, file: BinaryIO) -> None:
        self.rate, self.seconds, self.damaged = 0, 0.0, _is_cut_wav(file)
        self._path, self._file = path, file

    def blocks(self) -> Iterator[Samples]:
        """A row for each sample and a column for each channel. There is at least one block."""
        import av

        self._file.seek(0)
        self.seconds, layout = 0.0, None
        try:
            with av.open(self._file, "r", options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore") as box:
                frames = self._frames(box) if box.streams.audio else ()
                # Files that were joined can change their shape half-way.
                for _, run in groupby(frames, lambda frame: (frame.rate, frame.format.name, frame.layout.name)):
                    first = next(run)
                    self.rate, layout = self.rate or first.rate, layout or first.layout
                    converter = av.AudioResampler("flt", layout, self.rate, _BLOCK_SAMPLES)
                    for frame in chain([first], run, [None]):
                        for block in converter.resample(frame):
                            yield self._count(block.to_ndarray().reshape(block.samples, -1))
                self.damaged |= (box.duration or 0) / av.time_base > self.seconds + _MISSING_S
        except av.FFmpegError as error:
            raise AntiphonError(
                f"{self._path} is not a readable recording: it is damaged, or has no header. "
                "Copy it again, or save it as WAV."
            ) from error
        if not self.seconds:
            raise AntiphonError(f"{self._path} holds no audio. Record it again.")

    def _frames(self, box: "InputContainer") -> Iterator["AudioFrame"]:
        import av

        for packet in box.demux(box.streams.audio[0]):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                self.damaged = True

    def _count(self, block: NDArray[Any]) -> Samples:
        self.seconds += len(block) / self.rate
        if self.seconds > MAX_HOURS * 3600:
            raise AntiphonError(f"{self._path} is over {MAX_HOURS} hours long. Cut it into parts.")
        return np.where(np.isfinite(block), block, np.float32(0))


def _is_cut_wav(file: BinaryIO) -> bool:
    """FFmpeg takes one for a stream of unknown length, and says nothing."""
    header = file.read(8)
    return (
        header.startswith(b"RIFF") and file.seek(0, io.SEEK_END) < int.from_bytes(header[4:], "little") < _UNKNOWN_SIZE
    )


def _mixing_weights(recording: _Recording) -> Samples:
    """A plain average would make speech quieter beside a dead channel, and cancel it against an inverted one."""
    products, peak = np.zeros(()), 0.0
    for block in recording.blocks():
        centred = block - block.mean(axis=0, dtype=np.float64)
        products, peak = products + centred.T @ centred, max(peak, float(np.abs(block).max()))
    powers = products.diagonal()
    signs = np.where(products[powers.argmax()] < 0, -1, 1)
    live = np.count_nonzero(powers >= _LIVE_SHARE * powers.max())
    return np.asarray(signs * 32768 / live / (peak if peak > _FAR_PAST_FULL_SCALE else 1), np.float32)
