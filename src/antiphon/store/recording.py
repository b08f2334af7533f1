"""A session's recording as a WAV file, made a few seconds at a time so that its length costs no memory."""

import asyncio
import struct
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from antiphon.errors import AntiphonError
from antiphon.store.database import Database
from antiphon.store.schema import recordings

_FRAME_BYTES = 4  # 16 bits of the user, then 16 of the agent
_GAP_MS = 200  # more than a network's jitter: the recording was paused
_MAX_WAV_BYTES = 2**32 - 45
_SILENCE = bytes(2**18)
_ROW = recordings.c


@dataclass(frozen=True, slots=True)
class _Piece:
    serial: int
    rate: int
    silence_before: int  # bytes of the file, as is `size`
    size: int


async def wav_of(database: Database, session_id: str) -> AsyncIterator[bytes]:
    """It starts with the session, so that it lines up with the transcript. What was not recorded is silence."""
    outline = select(_ROW.serial, _ROW.at_ms, _ROW.rate, func.length(_ROW.pcm).label("size"))
    outline = outline.where(_ROW.session_id == session_id).order_by(_ROW.serial)
    rows = await database.browse(lambda connection: connection.execute(outline).all())
    if not rows:
        raise AntiphonError(f"Session {session_id} has no recording. Audio is stored only with consent.")
    rate = max(row.rate for row in rows)  # a reopened session may have come back over another kind of line
    pieces, frames = [], 0
    for row in rows:
        missing = row.at_ms * rate // 1000 - frames
        gap = missing if missing > _GAP_MS * rate // 1000 or not frames else 0
        length = row.size // _FRAME_BYTES * rate // row.rate
        pieces.append(_Piece(row.serial, row.rate, gap * _FRAME_BYTES, length * _FRAME_BYTES))
        frames += gap + length
    if frames * _FRAME_BYTES > _MAX_WAV_BYTES:
        raise AntiphonError(
            f"The recording of {session_id} spans {frames / rate / 3600:.0f} hours, and a WAV file ends at 4 GB. "
            "Read it from the store's `recordings` table."
        )
    return _chunks(database, session_id, pieces, rate)


async def _chunks(database: Database, session_id: str, pieces: Sequence[_Piece], rate: int) -> AsyncIterator[bytes]:
    yield _header(sum(piece.silence_before + piece.size for piece in pieces), rate)
    for piece in pieces:
        for done in range(0, piece.silence_before, len(_SILENCE)):
            yield _SILENCE[: piece.silence_before - done]
        pcm = await _read(database, session_id, piece.serial)
        if piece.rate != rate:
            pcm = await asyncio.to_thread(_resampled, pcm, piece.rate, rate)
        yield pcm[: piece.size].ljust(piece.size, b"\0")


async def _read(database: Database, session_id: str, serial: int) -> bytes:
    query = select(_ROW.pcm).where(_ROW.session_id == session_id, _ROW.serial == serial)
    pcm: bytes | None = await database.browse(lambda connection: connection.scalar(query))
    if pcm is None:
        raise AntiphonError(f"The recording of {session_id} was erased while it was being read.")
    return pcm


def _resampled(pcm: bytes, rate: int, wanted: int) -> bytes:
    import numpy as np

    from antiphon.audio.resampling import resample

    channels = (resample(channel.tobytes(), rate, wanted) for channel in np.frombuffer(pcm, "<i2").reshape(-1, 2).T)
    return np.column_stack([np.frombuffer(channel, "<i2") for channel in channels]).tobytes()


def _header(size: int, rate: int) -> bytes:
    """The `wave` module cannot give a header apart from its samples."""
    form = struct.pack("<IHHIIHH", 16, 1, 2, rate, rate * _FRAME_BYTES, _FRAME_BYTES, 16)
    return b"RIFF" + struct.pack("<I", 36 + size) + b"WAVEfmt " + form + b"data" + struct.pack("<I", size)
