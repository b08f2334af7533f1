"""What a call would leave in a real database.

A database's threads cannot run on virtual time. So what the session stores is kept in order, and given to a real store
once the call is over. Its files are read after every entry, since a later write could hide an earlier one.
"""

import asyncio
import inspect
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from antiphon.core.context import Entry
from antiphon.ports.store import SessionRecord
from antiphon.testing.memory_store import MemoryLog, MemoryStore

EXPORTS = ("jsonl", "text", "vtt")


@dataclass(frozen=True, slots=True)
class Disk:
    files: str  # every byte that they ever held, as Latin-1, and the exports
    entries: list[Entry]


class TappedStore(MemoryStore):
    def __init__(self) -> None:
        super().__init__()
        self.writes: list[tuple[str, tuple[Any, ...]]] = []

    def log(self, record: SessionRecord) -> MemoryLog:
        tapped: Any = _Tap(super().log(record), self.writes)
        log: MemoryLog = tapped
        return log

    def write_out(self, session_id: str) -> Disk:
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._write_out(session_id, Path(folder))).result()

    async def _write_out(self, session_id: str, folder: Path) -> Disk:
        from antiphon.store import archive, export, open_store

        record, seen = self.logs[session_id].record, set()
        async with open_store(f"sqlite:///{folder / 'calls.db'}") as store:
            log = store.log(record)
            for method, arguments in self.writes:
                if inspect.isawaitable(writing := getattr(log, method)(*arguments)):
                    await writing
                if method == "put_entry":
                    await store.writer.flush(session_id)
                    seen.add(_read(folder))
            for operation in self.ledger.operations.values():
                await store.ledger.record(replace(operation, fence=1))
            session = await archive.get_session(store, session_id)
            entries = list(await archive.read_transcript(store, session))
            for form in EXPORTS:
                seen |= {piece.decode() async for piece in await export.export(store, session, form)}
            seen.add(_read(folder))
        return Disk("\n".join(seen | {_read(folder)}), entries)


class _Tap:
    def __init__(self, log: MemoryLog, writes: list[tuple[str, tuple[Any, ...]]]) -> None:
        self._log = log
        self._writes = writes

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def write(*arguments: Any) -> Any:
            self._writes.append((method, arguments))
            return getattr(self._log, method)(*arguments)

        return write


def _read(folder: Path) -> str:
    return "\n".join(
        file.read_bytes().replace(b"\0", b"").decode("latin-1") for file in folder.iterdir() if file.is_file()
    )
