"""The user's side of a wire of items: speech boundaries, commits, transcripts and discards."""

from abc import abstractmethod
from collections import deque
from dataclasses import dataclass

from antiphon.ports.provider import Degraded, SessionInfo, SpeechStarted, SpeechStopped, UserTranscript
from antiphon.providers.network.failures import describe
from antiphon.providers.network.frames import SHORTEST_COMMIT_MS, Json, append_audio, bounded, text_of
from antiphon.providers.vendors.shared.connection import REMEMBERED, Connection, Opening, R, new_id, remember

TRANSCRIPT_LIMIT_S = 10.0  # then it counts as failed


@dataclass(slots=True, eq=False)
class UserItem:
    id: str  # as the runtime knows it
    wire_id: str = ""
    text: str = ""
    started: bool = False
    stopped: bool = False
    stored: bool = False  # in the vendor's context
    final: bool = False
    discarded: bool = False


class UserItems(Connection[R]):
    def __init__(self, opening: Opening, info: SessionInfo) -> None:
        super().__init__(opening, info)
        self._heard: dict[str, UserItem] = {}  # by the vendor's id
        self._open_turn: UserItem | None = None
        self._open_bytes = 0
        self._appends = 0
        self._committing: deque[UserItem] = deque(maxlen=REMEMBERED)
        self._user_speaking = False

    @abstractmethod
    def _floor_changed(self, *, turn_ended: bool) -> None:
        """The vendor heard speech start or stop."""

    def send_audio(self, pcm: bytes) -> None:
        if pcm:
            self._open_bytes += len(pcm)
            self._appends += 1
            self._send_encoded(append_audio(pcm, self._appends))

    def discard_turn(self, item_id: str) -> None:
        if self._open_turn and self._open_turn.id == item_id:
            self._open_turn.discarded, self._open_turn = True, None
            self._tell("input_audio_buffer.clear")
        for item in (*self._committing, *self._heard.values()):
            if item.id == item_id and not item.discarded:
                item.discarded = True
                if item.stored:
                    self._delete(item.wire_id)

    def _begin_turn(self, turn_id: str) -> None:
        self._open_turn, self._open_bytes = UserItem(turn_id), 0

    def _commit_turn(self, turn_id: str) -> None:
        item = self._open_turn
        if item is None or item.id != turn_id:
            return
        self._open_turn = None
        self.send_audio(bytes(max(0, self.info.input_rate * SHORTEST_COMMIT_MS // 500 - self._open_bytes)))
        self._tell("input_audio_buffer.commit")
        self._committing.append(item)
        self._stop_item(item)

    def _tell(self, kind: str, **fields: object) -> str:
        """Send an event. Its id names its kind, as some vendors' errors echo nothing else."""
        event_id = new_id(kind.rpartition(".")[2])
        self._send({"type": kind, "event_id": event_id, **fields})
        return event_id

    def _delete(self, wire_id: str) -> None:
        self._tell("conversation.item.delete", item_id=wire_id)

    def _user_item(self, frame: Json) -> UserItem:
        wire_id = text_of(frame, "item_id")
        if item := self._heard.get(wire_id):
            return item
        # With core turn control, the vendor names items in the order in which the turns were opened.
        unnamed = (turn for turn in (*self._committing, self._open_turn) if turn and not turn.wire_id)
        item = next(unnamed, None) or UserItem(wire_id or new_id("item"))
        item.wire_id = wire_id
        remember(self._heard, wire_id, item)
        return item

    def _on_speech_started(self, frame: Json) -> None:
        item = self._user_item(frame)
        if not (item.started or item.stopped) and self.info.turn_control != "core":
            item.started = self._user_speaking = True
            self._emit(SpeechStarted(item.id))
            self._floor_changed(turn_ended=False)

    def _on_speech_stopped(self, frame: Json) -> None:
        self._end_speech(self._user_item(frame))

    def _on_committed(self, frame: Json) -> None:
        item = self._user_item(frame)
        if item in self._committing:
            self._committing.remove(item)
        self._end_speech(item)
        if item.discarded and not item.stored:
            self._delete(item.wire_id)
        item.stored = True

    def _end_speech(self, item: UserItem, *, withdrawn: bool = False) -> None:
        if item.stopped:
            return
        if not item.started:
            item.started = True
            self._emit(SpeechStarted(item.id))
        self._user_speaking = False
        item.final |= withdrawn
        self._emit(SpeechStopped(item.id, withdrawn))
        self._stop_item(item)
        self._floor_changed(turn_ended=not withdrawn)

    def _stop_item(self, item: UserItem) -> None:
        item.stopped = True
        if not item.final:
            self._after(item.id, TRANSCRIPT_LIMIT_S, lambda: self._transcribe(item, "", final=True))

    def _on_transcribed(self, frame: Json) -> None:
        item = self._user_item(frame)
        if item.started:
            self._end_speech(item)  # in case word of that was lost
        self._transcribe(item, text_of(frame, "transcript"), final=True)

    def _on_transcription_failed(self, frame: Json) -> None:
        """The model heard the turn all the same. An empty transcript now would pass it off as a noise, unanswered."""
        self._end_speech(self._user_item(frame))
        self._emit(Degraded(self._failures.reported("could not transcribe a turn", describe(frame.get("error")))))

    def _transcribe(self, item: UserItem, text: str, *, final: bool) -> None:
        if item.final or item.discarded:
            return
        item.text, item.final = bounded(text), final
        if final:
            self._forget_timer(item.id)
        self._emit(UserTranscript(item.id, text.strip(), final))
