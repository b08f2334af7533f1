"""The user's audio that no final transcript covers yet, kept to be sent again on a new connection."""

from collections import deque
from dataclasses import dataclass

from antiphon.ports.provider import SpeechStarted, SpeechStopped, TurnControl, UserTranscript
from antiphon.providers.managed.connection import Connection

KEPT_S = 30
MAX_ITEMS = 32
ONSET_S = 1.0  # speech can have run this long before a provider says that it began
CHUNK_S = 0.2  # of each message when the tape is played


@dataclass(slots=True)
class _Item:
    """A stretch of speech. Positions count bytes from the start of the call."""

    start: int
    end: int | None = None
    revision: int | None = None  # of a preview that has had no answer
    previewed: bool = False


class Tape:
    def __init__(self, rate: int) -> None:
        self._bytes_per_s = rate * 2
        self._limit = KEPT_S * self._bytes_per_s
        self._frames: deque[bytes] = deque()
        self._start = 0
        self._end = 0
        self._items: dict[str, _Item] = {}
        self._gap_start: int | None = None

    @property
    def awaits_words(self) -> bool:
        return bool(self._items)

    def record(self, pcm: bytes) -> None:
        self._frames.append(pcm)
        self._end += len(pcm)
        while self._end - self._start > self._limit:
            self._start += len(self._frames.popleft())

    def begin(self, item_id: str, ago_s: float = 0) -> None:
        self._items[item_id] = _Item(max(self._start, self._end - self._size(ago_s)))
        if len(self._items) > MAX_ITEMS:
            self.forget(next(iter(self._items)))

    def preview(self, item_id: str, revision: int) -> None:
        if item := self._items.get(item_id):
            item.revision, item.previewed = revision, True

    def commit(self, item_id: str) -> None:
        if item := self._items.get(item_id):
            item.end = self._end
            if item.previewed and item.revision is None:
                self.forget(item_id)

    def forget(self, item_id: str) -> None:
        if item := self._items.pop(item_id, None):
            self._cut(self._end if item.end is None else item.end)

    def observe(self, event: SpeechStarted | SpeechStopped | UserTranscript) -> None:
        item = self._items.get(event.item_id)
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
            case UserTranscript() if item and item.revision is not None and item.revision == event.revision:
                item.revision = None
                if item.end is not None:
                    self.forget(event.item_id)

    def mark_gap(self) -> None:
        self._gap_start = self._end

    def skip_silence(self) -> None:
        """Nobody has been speaking, so only what may be the very start of speech matters."""
        self._cut(self._end - self._size(ONSET_S))

    def play(self, connection: Connection, recorded_under: TurnControl) -> tuple[bool, list[str]]:
        """Returns whether speech was lost, and the items for which no transcript will ever come."""
        starts = [item.start for item in self._items.values()]
        if self._gap_start is not None and recorded_under != "core":
            starts.append(self._gap_start)
        lost, self._gap_start = min(starts, default=self._start) < self._start, None
        by_turns = connection.info.turn_control == "core"
        if by_turns and recorded_under == "core":
            for item_id, item in list(self._items.items()):
                self._play_turn(connection, item_id, item)
            return lost, []

        items, self._items = self._items, {}
        if not by_turns:
            self._send(connection, self._start, self._end)
            if recorded_under == "core" and items and all(item.end is not None for item in items.values()):
                connection.send_audio(bytes(self._size(ONSET_S)))  # the silence that the provider waits for
        elif any(item.end is None for item in items.values()):
            lost = True  # only the runtime can open a turn that is still being spoken
        elif self._frames:
            turn_id = f"recovered-{self._end}"
            turn = self._items[turn_id] = _Item(self._start, self._end)
            self._play_turn(connection, turn_id, turn)
        return lost, list(items)

    def _play_turn(self, connection: Connection, item_id: str, item: _Item) -> None:
        connection.begin_turn(item_id)
        self._send(connection, item.start, self._end if item.end is None else item.end)
        if item.revision is not None and connection.previewer:
            connection.previewer.preview_turn(item_id, item.revision)
        if item.end is not None:
            connection.commit_turn(item_id)

    def _send(self, connection: Connection, start: int, end: int) -> None:
        audio = b"".join(self._frames)[max(0, start - self._start) : max(0, end - self._start)]
        step = self._size(CHUNK_S)
        for at in range(0, len(audio), step):
            connection.send_audio(audio[at : at + step])

    def _cut(self, position: int) -> None:
        position = min([position, *(item.start for item in self._items.values())])
        while self._frames and self._start + len(self._frames[0]) <= position:
            self._start += len(self._frames.popleft())

    def _size(self, seconds: float) -> int:
        return int(seconds * self._bytes_per_s) & ~1
