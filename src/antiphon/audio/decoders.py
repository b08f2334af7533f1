"""Turning a recording's bytes into samples. libsndfile is always there; FFmpeg is optional, as its wheel is GPL."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, BinaryIO

import soundfile
from numpy.typing import NDArray

if TYPE_CHECKING:
    from av import AudioFrame
    from av.container import InputContainer

_BLOCK_SAMPLES = 2**16
_UNKNOWN_SIZE = 0x7FFF_0000  # and up: what recorders put in the header of a WAV that they stream
_MOSTLY = 0.9  # the rest of a file may be tags
# No playlists, which would have FFmpeg open other files or addresses.
_CONTAINERS = "aac,aiff,amr,asf,au,caf,flac,matroska,mov,mp3,ogg,w64,wav"


class UndecodableError(Exception):
    """It is damaged, or in a format that this decoder does not know."""


@dataclass
class Decoder(ABC):
    """What it knows of the recording is filled in as `blocks` runs. The content decides the format, not the name."""

    file: BinaryIO
    rate: int = 0
    stated_s: float = 0
    damaged: bool = False

    def blocks(self) -> Iterator[NDArray[Any]]:
        """From the start, in floats, with a row for each sample and a column for each channel."""
        self.file.seek(0)
        header, size = self.file.read(8), self.file.seek(0, io.SEEK_END)
        # Neither library tells a WAV that was cut short from one of unknown length.
        self.damaged = header.startswith(b"RIFF") and size < int.from_bytes(header[4:], "little") < _UNKNOWN_SIZE
        self.file.seek(0)
        return self._decode()

    @abstractmethod
    def _decode(self) -> Iterator[NDArray[Any]]: ...


class _Unsought(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise every read ends with a seek, which upsets the MP3 decoder and fails in a streamed FLAC."""
        return False


class Libsndfile(Decoder):
    def _decode(self) -> Iterator[NDArray[Any]]:
        try:
            with _Unsought(self.file.fileno(), closefd=False) as sound:
                self.rate = sound.samplerate
                self.stated_s = sound.frames / self.rate if sound.format == "MP3" else 0
                while len(block := sound.read(_BLOCK_SAMPLES, "float32", always_2d=True)):
                    yield block
                # It stops at the length that an MP3's first frame suggests, which is wrong for joined or streamed ones.
                if sound.format == "MP3" and self.file.tell() < _MOSTLY * self.file.seek(0, io.SEEK_END):
                    raise UndecodableError
        except soundfile.SoundFileError as error:
            raise UndecodableError from error


class FFmpeg(Decoder):
    def _decode(self) -> Iterator[NDArray[Any]]:
        import av

        try:
            with av.open(self.file, "r", options={"format_whitelist": _CONTAINERS}, metadata_errors="ignore") as box:
                self.stated_s, layout = (box.duration or 0) / av.time_base, None
                # Files that were joined can change their shape half-way.
                for _, run in groupby(self._frames(box), lambda each: (each.rate, each.format.name, each.layout.name)):
                    first = next(run)
                    self.rate, layout = self.rate or first.rate, layout or first.layout
                    converter = av.AudioResampler("flt", layout, self.rate, _BLOCK_SAMPLES)
                    for frame in chain([first], run, [None]):
                        for block in converter.resample(frame):
                            yield block.to_ndarray().reshape(block.samples, -1)
        except (av.FFmpegError, OSError, ValueError) as error:  # a damaged header can ask for an impossible seek
            raise UndecodableError from error

    def _frames(self, box: "InputContainer") -> Iterator["AudioFrame"]:
        import av

        # PyAV crashes if it is asked to decode a codec that it lacks.
        stream = next((each for each in box.streams.audio if each.codec_context), None)
        if stream is None:
            raise UndecodableError
        for packet in box.demux(stream):
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                self.damaged = True
