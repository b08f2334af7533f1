"""Stored sessions in the forms that other programs read."""

import asyncio
import html
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import orjson

from antiphon.core.context import Entry, Message
from antiphon.errors import AntiphonError
from antiphon.store.archive import Summary, find_sessions, read_memories, read_transcript
from antiphon.store.recording import wav_of
from antiphon.store.sql_store import SqlStore
from antiphon.words.printable import printable

MEDIA_TYPES = {"jsonl": "application/jsonl", "text": "text/plain", "vtt": "text/vtt", "wav": "audio/wav"}
JSONL_FORMAT = 1  # raised only if a field goes, or changes its meaning


async def export(store: SqlStore, session: Summary, form: str) -> AsyncIterator[bytes]:
    """The file's bytes, in pieces. What cannot be exported is refused here, before the first of them."""
    if form == "wav":
        return await wav_of(store.database, session.id)
    return _transcripts(store, [session], form)


async def export_principal(store: SqlStore, principal: str, form: str) -> AsyncIterator[bytes]:
    """All of their sessions, oldest first, and in JSON what the agent remembers of them."""
    if form in ("vtt", "wav"):
        raise AntiphonError(f"A {form} file holds one session. Name it, or choose jsonl or text.")
    sessions = await find_sessions(store, principal=principal, limit=None)
    memories = await read_memories(store, principal) if form == "jsonl" else []
    if not (sessions or memories):
        raise AntiphonError(f"There are no sessions of {principal!r}. `antiphon sessions list` shows the callers.")
    return _transcripts(store, sessions[::-1], form, [_json({"type": "memory"} | asdict(each)) for each in memories])


def entry_fields(entry: Entry) -> dict[str, Any]:
    fields = asdict(entry)
    return {"role": "tool", **fields.pop("item"), **fields}


async def _transcripts(
    store: SqlStore, sessions: Iterable[Summary], form: str, last_lines: Sequence[str] = ()
) -> AsyncIterator[bytes]:
    for session in sessions:
        yield _encoded(await asyncio.to_thread(_LINES[form], session, await read_transcript(store, session)))
    yield _encoded(last_lines)


def _encoded(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()


def _json(fields: dict[str, Any]) -> str:
    return orjson.dumps(fields).decode()


def _jsonl(session: Summary, entries: Sequence[Entry]) -> list[str]:
    lines = [_json({"type": "entry", "session_id": session.id} | entry_fields(entry)) for entry in entries]
    return [_json({"type": "session", "format": JSONL_FORMAT} | asdict(session)), *lines]


def _text(session: Summary, entries: Sequence[Entry]) -> list[str]:
    lines = [printable(f"Session {session.id}")]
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


_LINES: dict[str, Callable[[Summary, Sequence[Entry]], list[str]]] = {"jsonl": _jsonl, "text": _text, "vtt": _vtt}
