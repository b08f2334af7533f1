"""Reading recordings."""

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr

from antiphon.audio.resampling import to_pcm
from antiphon.errors import AntiphonError


def read_audio(path: str | Path, rate: int) -> bytes:
    """Read a WAV, FLAC, MP3 or Ogg file, at any rate and with any channels, as mono 16-bit PCM at `rate`."""
    try:
        # From memory, so that the content decides the format and a pipe will do as well as a file.
        channels, file_rate = soundfile.read(io.BytesIO(Path(path).read_bytes()), dtype="float32", always_2d=True)
    except OSError as error:
        raise AntiphonError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except soundfile.SoundFileError as error:
        raise AntiphonError(f"{path} is not a readable recording. Save it as WAV, FLAC, MP3 or Ogg.") from error
    if not len(channels):
        raise AntiphonError(f"{path} holds no audio. Record it again.")
    samples = np.nan_to_num(channels.mean(axis=1))
    if file_rate != rate:
        samples = soxr.resample(samples, file_rate, rate)
    return to_pcm(samples * 32768)
