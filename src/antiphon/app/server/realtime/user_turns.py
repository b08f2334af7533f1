"""The user's turns, typed, committed or detected, as the protocol's items."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from antiphon.runtime.events import Event
from antiphon.runtime.session import Session
from antiphon.transports.realtime.audio import EventAudio
from antiphon.transports.realtime.items import Item, Items, new_item
from antiphon.transports.realtime.wire import ProtocolError, Wire, new_id

# A client sends a turn and its `response.create` back to back. Held this long, the two reach the session as one turn
# that wants a reply. It must stay short: a typed yes counts from the moment when it is let go.
HOLD_S = 0.05
MAX_BUFFER_S = 60
_AWAITED_TRANSCRIPTS = 16  # one that fails never comes


@dataclass
class _Spoken:
    item_id: str
    item: Item | None = None  # once it is committed
    started_ms: int | None = None
    stopped_ms: int = 0
    announced: bool = False
    transcript: str | None = None


class UserTurns:
    def __init__(self, session: Session, wire: Wire, items: Items, audio: EventAudio | None) -> None:
        self.manual = False
        self.answered = True  # detected turns are answered without a request
        self.pressed = False
        self.unasked = False  # the client's last turn went to the session before any request for a response
        self._session = session
        self._wire = wire
        self._items = items
        self._audio = audio
        self._buffer: deque[tuple[bytes, float]] = deque()
        self._buffered_s = 0.0
        self._held: tuple[Callable[[bool, bool], None], asyncio.TimerHandle] | None = None
        self._unclaimed: deque[_Spoken] = deque(maxlen=8)  # committed by the client, and not yet a turn
        self._spoken: dict[str, _Spoken] = {}  # by turn, until its transcript has been sent

    @property
    def holding(self) -> bool:
        return self._held is not None

    @property
    def awaiting_request(self) -> bool:
        """Somebody is speaking, and the session will not answer by itself."""
        return not self.answered and any(spoken.item is None for spoken in self._spoken.values())

    def set_answered(self, answered: bool) -> None:
        self.answered = answered
        self._session.set_automatic_replies(answered)

    def set_manual(self, manual: bool) -> None:
        if manual != self.manual:
            self.let_go()
            self.manual, self.pressed = manual, False
            self._take_buffer()
            self._session.set_push_to_talk(manual)

    def append(self, piece: bytes, seconds: float) -> None:
        """With manual turns, audio that merely arrives interrupts nothing: it waits for its commit."""
        if self._audio and (self.pressed or not self.manual):
            self._audio.hear(piece)
            return
        self._buffer.append((piece, seconds))
        self._buffered_s += seconds
        while self._buffered_s > MAX_BUFFER_S:
            self._buffered_s -= self._buffer.popleft()[1]

    def press(self) -> None:
        self.let_go()
        if not self.pressed:
            self.pressed = True
            self._session.press()

    def release(self, *, respond: bool = True) -> None:
        if self.pressed:
            self.pressed = False
            self._session.release(respond=respond)

    def commit(self) -> None:
        self.let_go()
        if not (self._buffer or self.pressed):
            raise ProtocolError("input_audio_buffer_commit_empty", "There is no audio to commit. Append some first.")
        pieces = self._take_buffer()
        if self.pressed and self._spoken:
            spoken = next(reversed(self._spoken.values()))
        else:
            self._unclaimed.append(spoken := _Spoken(new_id("item")))
        self._list(spoken)

        def deliver(respond: bool, text_only: bool) -> None:
            self.press()
            for piece in pieces:
                if self._audio:
                    self._audio.hear(piece)
            self.release(respond=respond)

        self._hold(deliver)

    def clear(self) -> None:
        self.let_go()
        self._take_buffer()
        self.pressed = False
        self._session.abandon_turn()
        self._wire.send("input_audio_buffer.cleared")
        if self.manual and not self._audio:
            self.press()  # a media track never stops, so its clients begin a turn by clearing

    def type(self, item_id: str, text: str) -> None:
        def deliver(respond: bool, text_only: bool) -> None:
            self._items.entry_ids[item_id] = self._session.send_text(text, respond=respond, text_only=text_only)

        self.let_go()
        self._hold(deliver)

    def let_go(self, *, respond: bool = False, text_only: bool = False) -> None:
        if self._held:
            (deliver, timer), self._held = self._held, None
            timer.cancel()
            self.unasked = not respond
            deliver(respond, text_only)

    def announce_speech(self) -> bool:
        """Clients drop their playback on this event. Return whether anybody is speaking."""
        speaking = [spoken for spoken in self._spoken.values() if spoken.item is None]
        for spoken in speaking:
            self._announce(spoken)
        return bool(speaking)

    def observe(self, event: Event, *, over_answer: bool) -> None:
        turn_id = event.correlation_id or ""
        spoken = self._spoken.get(turn_id)
        if spoken is None:
            if event.type not in ("user.speech.started", "user.turn.committed") or event.payload.get("typed"):
                return
            spoken = self._spoken[turn_id] = self._unclaimed.popleft() if self._unclaimed else _Spoken(new_id("item"))
            if len(self._spoken) > _AWAITED_TRANSCRIPTS:
                del self._spoken[next(iter(self._spoken))]
        match event.type:
            case "user.speech.started":
                if spoken.started_ms is None:
                    spoken.started_ms = spoken.stopped_ms = event.payload["at_ms"]
                if not over_answer:
                    self._announce(spoken)
            case "user.speech.stopped":
                spoken.stopped_ms = event.payload["at_ms"]
            case "user.turn.committed":
                self.unasked |= not self.answered
                self._items.entry_ids[spoken.item_id] = turn_id
                self._announce(spoken)
                self._end_speech(spoken)
                self._list(spoken)
            case "user.transcript.final":
                spoken.transcript = event.payload["text"]
            case "user.turn.discarded":
                self._end_speech(spoken)
                spoken.transcript = ""
                if spoken.item is None:
                    del self._spoken[turn_id]
        if spoken.item and spoken.transcript is not None:
            self._transcribed(self._spoken.pop(turn_id))

    def _hold(self, deliver: Callable[[bool, bool], None]) -> None:
        self._held = deliver, asyncio.get_running_loop().call_later(HOLD_S, self.let_go)

    def _take_buffer(self) -> list[bytes]:
        pieces = [piece for piece, _ in self._buffer]
        self._buffer.clear()
        self._buffered_s = 0
        return pieces

    def _announce(self, spoken: _Spoken) -> None:
        if not (spoken.announced or spoken.item or self.manual):
            spoken.announced = True
            start_ms = max(0, spoken.started_ms or 0)
            self._wire.send("input_audio_buffer.speech_started", item_id=spoken.item_id, audio_start_ms=start_ms)

    def _end_speech(self, spoken: _Spoken) -> None:
        if spoken.announced:
            end_ms = max(0, spoken.stopped_ms)
            self._wire.send("input_audio_buffer.speech_stopped", item_id=spoken.item_id, audio_end_ms=end_ms)

    def _list(self, spoken: _Spoken) -> None:
        if spoken.item is None:
            content = [{"type": "input_audio", "transcript": None}]
            spoken.item = new_item(spoken.item_id, "message", role="user", content=content)
            self._wire.send(
                "input_audio_buffer.committed", item_id=spoken.item_id, previous_item_id=self._items.last_id
            )
            self._items.add(spoken.item)

    def _transcribed(self, spoken: _Spoken) -> None:
        assert spoken.item is not None
        spoken.item["content"][0]["transcript"] = spoken.transcript
        place = {"item_id": spoken.item_id, "content_index": 0}
        usage = {"type": "duration", "seconds": max(0, spoken.stopped_ms - (spoken.started_ms or 0)) / 1000}
        kind = "conversation.item.input_audio_transcription"
        self._wire.send(f"{kind}.delta", **place, delta=spoken.transcript)
        self._wire.send(f"{kind}.completed", **place, transcript=spoken.transcript, usage=usage)
