"""A stored session in the forms that other programs read."""

import html
import io
import wave
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import orjson

from antiphon.core.context import Entry, Message
from antiphon.errors import AntiphonError
from antiphon.store.archive import Piece, Summary, read_recording, read_transcript
from antiphon.store.sql_store import SqlStore

MEDIA_TYPES = {"jsonl": "application/jsonl", "text": "text/plain", "vtt": "text/vtt", "wav": "audio/wav"}
_GAP_MS = 200  # more than a network's jitter: the recording was paused


async def export(store: SqlStore, session: Summary, form: str) -> bytes:
    if form == "wav":
        if not (pieces := await read_recording(store, session)):
            raise AntiphonError(f"Session {session.id} has no recording. Audio is stored only with consent.")
        return _wav(pieces)
    return "".join(f"{line}\n" for line in _LINES[form](session, await read_transcript(store, session))).encode()


def entry_fields(entry: Entry) -> dict[str, Any]:
    fields = asdict(entry)
    return {"role": "tool", **fields.pop("item"), **fields}


def printable(text: str) -> str:
    """Callers and backends wrote it, so it must not steer a terminal or start a line of its own."""
    return "".join(each if each.isprintable() else " " for each in text)


def _jsonl(session: Summary, entries: Sequence[Entry]) -> list[str]:
    lines = [{"type": "entry", "session_id": session.id} | entry_fields(entry) for entry in entries]
    return [orjson.dumps(line).decode() for line in ({"type": "session"} | asdict(session), *lines)]


def _text(session: Summary, entries: Sequence[Entry]) -> list[str]:
    lines = [f"Session {session.id}"]
    for entry in entries:
        item = entry.item
        said = (
            f"{item.role}: {item.text}" if isinstance(item, Message) else f"{item.name}{item.arguments}: {item.output}"
        )
        lines.append(printable(f"[{_clock(entry.started_ms)[:-4]}] {said}{' [cut short]' * entry.interrupted}"))
    return lines


def _vtt(session: Summary, entries: Sequence[Entry]) -> list[str]:
    lines = ["WEBVTT"]
    for entry in entries:
        if isinstance(item := entry.item, Message) and item.role != "system":
            times = f"{_clock(entry.started_ms)} --> {_clock(max(entry.ended_ms, entry.started_ms + 1))}"
            lines += ["", times, f"<v {item.role}>{html.escape(printable(item.text), quote=False)}"]
    return lines


def _clock(ms: int) -> str:
    return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"


def _wav(pieces: Sequence[Piece]) -> bytes:
    """It starts with the session, so that it lines up with the transcript. What was not recorded is silence."""
    out, rate = io.BytesIO(), pieces[0].rate
    with wave.open(out, "wb") as file:
        file.setparams((2, 2, rate, 0, "NONE", ""))
        for piece in pieces:
            missing = piece.at_ms * rate // 1000 - file.tell()
            if missing > _GAP_MS * rate // 1000 or not file.tell():
                file.writeframesraw(bytes(4 * missing))
            file.writeframesraw(piece.pcm)
    return out.getvalue()


_LINES: dict[str, Callable[[Summary, Sequence[Entry]], list[str]]] = {"jsonl": _jsonl, "text": _text, "vtt": _vtt}
