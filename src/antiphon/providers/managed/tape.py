"""The user's audio that no final transcript covers yet, kept to be sent again on a new connection."""

from collections import deque
from dataclasses import dataclass

from antiphon.ports.provider import SpeechStarted, SpeechStopped, UserTranscript

KEPT_S = 30
MAX_ITEMS = 32
ONSET_S = 1.0  # speech can have run this long before a provider says that it began


@dataclass(slots=True)
class Item:
    """A stretch of speech. Positions count bytes from the start of the call."""

    start: int
    end: int | None = None
    revision: int | None = None  # of a preview that has had no answer
    previewed: bool = False
    caption: str | None = None  # kept where the provider gives words and no boundaries


class Tape:
    def __init__(self, rate: int) -> None:
        self.items: dict[str, Item] = {}
        self._bytes_per_s = rate * 2
        self._limit = KEPT_S * self._bytes_per_s
        self._frames: deque[bytes] = deque()
        self._start = 0
        self._end = 0
        self._gap_start = 0
        self._covered = 0

    def record(self, pcm: bytes) -> None:
        self._frames.append(pcm)
        self._end += len(pcm)
        while self._end - self._start > self._limit:
            self._start += len(self._frames.popleft())

    def begin(self, item_id: str, ago_s: float = 0) -> Item:
        if len(self.items) >= MAX_ITEMS:
            self.forget(next(iter(self.items)))
        item = self.items[item_id] = Item(max(self._start, self._end - self.size(ago_s)))
        return item

    def preview(self, item_id: str, revision: int) -> None:
        if item := self.items.get(item_id):
            item.revision, item.previewed = revision, True

    def commit(self, item_id: str) -> None:
        if item := self.items.get(item_id):
            item.end = self._end
            if item.previewed and item.revision is None:
                self.forget(item_id)

    def forget(self, item_id: str) -> None:
        if item := self.items.pop(item_id, None):
            self._cut(self._end if item.end is None else item.end)

    def observe(self, event: SpeechStarted | SpeechStopped | UserTranscript, *, bounded: bool) -> None:
        """`bounded` says that every item is announced, by the runtime or by the provider."""
        item = self.items.get(event.item_id)
        match event:
            case SpeechStarted() if not item:
                self.begin(event.item_id, ONSET_S)
            case SpeechStopped(withdrawn=True):
                self.forget(event.item_id)
            case SpeechStopped():
                self.commit(event.item_id)
            case UserTranscript(final=True) if item:
                self.forget(event.item_id)
            case UserTranscript(final=True):
                self._cut(self._end)  # with no boundaries, this is the best guess at what it covers
            case UserTranscript() if not bounded:
                (item or self.begin(event.item_id, KEPT_S)).caption = event.text
            case UserTranscript() if item and item.revision is not None and item.revision == event.revision:
                item.revision = None
                if item.end is not None:
                    self.forget(event.item_id)

    def answered(self) -> None:
        """A reply has begun, which is the only sign of a turn's end that some providers give."""
        for item in self.items.values():
            if item.caption is not None and item.end is None:
                item.end = self._end

    def mark_gap(self) -> None:
        self._gap_start = self._end

    def skip_silence(self) -> None:
        """Nobody has been speaking, so only what may be the very start of speech matters."""
        self._cut(self._end - self.size(ONSET_S))

    def has_overflowed(self) -> bool:
        """Whether audio has been dropped that is known to be speech, or that no provider has had."""
        return min([self._gap_start, *(item.start for item in self.items.values())]) < self._start

    def audio(self, item: Item | None = None) -> bytes:
        whole = b"".join(self._frames)
        if not item:
            return whole
        end = self._end if item.end is None else item.end
        return whole[max(0, item.start - self._start) : max(0, end - self._start)]

    def size(self, seconds: float) -> int:
        return int(seconds * self._bytes_per_s) & ~1

    def _cut(self, position: int) -> None:
        # An older item can hold a cut back, as transcripts come in any order. It is made up for once that has gone.
        self._covered = max(self._covered, position)
        position = min([self._covered, *(item.start for item in self.items.values())])
        while self._frames and self._start + len(self._frames[0]) <= position:
            self._start += len(self._frames.popleft())
        self._gap_start = max(self._gap_start, position)
