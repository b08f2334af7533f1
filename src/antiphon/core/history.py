"""The transcript, in the order in which things were said, whatever the order in which they became known."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence

from antiphon.core.context import ContextItem, Entry


def _started(entry: Entry) -> int:
    return entry.started_ms


class History:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._entries = sorted(entries, key=_started)

    @property
    def entries(self) -> Sequence[Entry]:
        return self._entries

    def put(self, entry: Entry) -> None:
        """Add an entry, or replace the one with its id."""
        for index in range(len(self._entries) - 1, -1, -1):
            known = self._entries[index]
            if known.id == entry.id:
                self._entries[index] = entry
                return
            if known.started_ms < entry.started_ms:
                break
        insort(self._entries, entry, key=_started)

    def remove(self, entry_id: str) -> None:
        self._entries = [entry for entry in self._entries if entry.id != entry_id]

    def since(self, at_ms: int) -> list[Entry]:
        return self._entries[bisect_left(self._entries, at_ms, key=_started) :]

    def context(self, unsettled: Iterable[Entry] = (), since_ms: int = 0) -> list[ContextItem]:
        """What a model is shown: the transcript, with what is not in it yet in its place."""
        entries = self.since(since_ms)
        for entry in unsettled:
            insort(entries, entry, key=_started)
        return [entry.item for entry in entries]
