"""Reading recordings."""

import io
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soxr
from numpy.typing import NDArray

from antiphon.audio.decoders import Decoder, FFmpeg, Libsndfile, UndecodableError
from antiphon.audio.resampling import Samples, to_pcm
from antiphon.errors import AntiphonError
from antiphon.extras import missing_extra

log = logging.getLogger(__name__)

MAX_HOURS = 4  # the length of a call, unless its budget says otherwise
_LIVE_SHARE = 0.01  # of the loudest channel's power; a channel with less holds nobody
_FAR_PAST_FULL_SCALE = 2.0  # lossy codecs overshoot a little; floats on an integer scale do so by far
_MISSING_S = 0.25  # codecs pad by less


def read_audio(path: str | Path, rate: int) -> bytes:
    """Read a recording, at any rate and with any channels, as mono 16-bit PCM at `rate`."""
    decoders = [Libsndfile, FFmpeg] if find_spec("av") else [Libsndfile]
    try:
        with _opened(Path(path)) as file:
            empty = not file.read(1)
            for decoder in decoders:
                with suppress(UndecodableError):
                    if pcm := _mono(decoder(file), path, rate):
                        return pcm
                    empty = True
    except OSError as error:
        raise AntiphonError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    problem = f"{path} holds no audio" if empty else f"{path} is not a readable recording"
    if FFmpeg in decoders:
        raise AntiphonError(f"{problem}. Copy it again, or save it as WAV.")
    other = missing_extra("media", "M4A, WebM or a recording that was never finished")
    raise AntiphonError(f"{problem}. Save it as WAV, FLAC, MP3 or Ogg. {other}")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """It is read twice, so a pipe is copied first."""
    with path.open("rb", buffering=0) as file:
        if file.seekable():
            yield file
        else:
            with tempfile.TemporaryFile(buffering=0) as copy:
                shutil.copyfileobj(file, copy)
                copy.seek(0)
                yield copy


def _mono(decoder: Decoder, path: str | Path, rate: int) -> bytes:
    """One pass measures the channels and another mixes them, so that the recording is never in memory at full size."""
    products, peak, seconds = np.zeros(()), 0.0, 0.0
    for block in map(_finite, decoder.blocks()):
        if (seconds := seconds + len(block) / decoder.rate) > MAX_HOURS * 3600:
            raise AntiphonError(f"{path} is over {MAX_HOURS} hours long. Cut it into parts.")
        centred = block - block.mean(axis=0, dtype=np.float64)
        products, peak = products + centred.T @ centred, max(peak, float(np.abs(block).max()))
    if not seconds:
        return b""
    if decoder.damaged or decoder.stated_s > seconds + _MISSING_S:
        log.warning("%s is cut short or damaged: %.1f s could be read. Copy it again.", path, seconds)
    weights = _mixing_weights(products) * np.float32(32768 / (peak if peak > _FAR_PAST_FULL_SCALE else 1))
    resampler, pcm = soxr.ResampleStream(decoder.rate, rate, 1), io.BytesIO()
    for block in map(_finite, decoder.blocks()):
        pcm.write(to_pcm(resampler.resample_chunk(block @ weights)))
    pcm.write(to_pcm(resampler.resample_chunk(np.empty(0, np.float32), last=True)))
    return pcm.getvalue()


def _mixing_weights(products: NDArray[np.float64]) -> Samples:
    """A plain average would make speech quieter beside a dead channel, and cancel it against an inverted one."""
    powers = products.diagonal()
    signs = np.where(products[powers.argmax()] < 0, -1, 1)
    return np.asarray(signs / np.count_nonzero(powers >= _LIVE_SHARE * powers.max()), np.float32)


def _finite(block: Samples) -> Samples:
    return np.where(np.isfinite(block), block, np.float32(0))
