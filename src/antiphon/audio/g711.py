"""The two telephone codecs of ITU-T G.711. Each direction is one look-up in a table built at import."""

import numpy as np
from numpy.typing import NDArray

_CODES = np.arange(256, dtype=np.int32)
_SAMPLES = np.arange(65_536, dtype=np.uint16).view(np.int16).astype(np.int32)  # indexed by their bit pattern


def _segment(magnitude: NDArray[np.int32], first_limit: int) -> NDArray[np.intp]:
    return np.searchsorted(first_limit << np.arange(7), magnitude, side="right")


def _ulaw_tables() -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    biased = np.minimum(np.abs(_SAMPLES >> 2) + 33, 0x1FFF)
    segment = _segment(biased, 64)
    codes = (segment << 4 | (biased >> (segment + 1)) & 15) ^ np.where(_SAMPLES < 0, 0x7F, 0xFF)
    bits = _CODES ^ 0xFF
    size = ((((bits & 15) << 3) + 132) << (bits >> 4 & 7)) - 132
    return codes.astype(np.uint8), np.where(bits & 0x80, -size, size).astype(np.int16)


def _alaw_tables() -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    magnitude = np.where(_SAMPLES < 0, ~_SAMPLES, _SAMPLES) >> 3
    segment = _segment(magnitude, 32)
    codes = (segment << 4 | (magnitude >> np.maximum(segment, 1)) & 15) ^ np.where(_SAMPLES < 0, 0x55, 0xD5)
    bits = _CODES ^ 0x55
    exponent = bits >> 4 & 7
    size = (((bits & 15) << 4) + np.where(exponent, 0x108, 8)) << np.maximum(exponent - 1, 0)
    return codes.astype(np.uint8), np.where(bits & 0x80, size, -size).astype(np.int16)


_TO_ULAW, _FROM_ULAW = _ulaw_tables()
_TO_ALAW, _FROM_ALAW = _alaw_tables()


def ulaw_encode(pcm: bytes) -> bytes:
    return _TO_ULAW.take(np.frombuffer(pcm, np.uint16)).tobytes()


def ulaw_decode(codes: bytes) -> bytes:
    return _FROM_ULAW.take(np.frombuffer(codes, np.uint8)).tobytes()


def alaw_encode(pcm: bytes) -> bytes:
    return _TO_ALAW.take(np.frombuffer(pcm, np.uint16)).tobytes()


def alaw_decode(codes: bytes) -> bytes:
    return _FROM_ALAW.take(np.frombuffer(codes, np.uint8)).tobytes()
