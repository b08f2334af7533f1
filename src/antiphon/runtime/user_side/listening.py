"""The user's turns: tells the core of speech and of what its words amount to, and keeps the words themselves."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from antiphon.core import inputs
from antiphon.core.alignment import WORD
from antiphon.core.commands import CommitTurn, DiscardTurn, OpenTurn, Transcribe, TurnCommand
from antiphon.core.context import Entry, Message
from antiphon.core.inputs import Meaning, Source, WordsJudged
from antiphon.ports import provider
from antiphon.ports.models import SpeechEdge, TurnCues
from antiphon.runtime.line import Line
from antiphon.runtime.user_side.microphone import KEPT_MS, Microphone
from antiphon.words.approval import calls_it_off, judge_reply
from antiphon.words.language import detect_language
from antiphon.words.overlap import judge_overlap
from antiphon.words.repair import is_repair

PRE_ROLL_MS = 300  # before the detected onset, for soft first sounds
PAUSE_RANGE_MS = range(250, 2_500)  # a gap in this range is a hesitation rather than a new turn
LATE_TRANSCRIPT_MS = 5_000
LEAD_IN_CHARS = 400


@dataclass(frozen=True, slots=True)
class Backdrop:
    """What the agent was doing when a turn began."""

    asked: str = ""
    speaking: Literal["no", "answer", "read_back"] = "no"
    barely_begun: bool = False


@dataclass(slots=True)
class UserTurn:
    id: str
    started_ms: int
    backdrop: Backdrop
    ended_ms: int = 0
    state: Literal["open", "committed", "final", "discarded"] = "open"
    typed: bool = False
    lead_in: str = ""  # the words of the turn that it carries on, where that one was ended too soon
    provider_speaking: bool = False
    items: dict[str, str] = field(default_factory=dict)  # the provider's pieces of it, with their text
    pending: set[str] = field(default_factory=set)
    unsure: Sequence[str] = ()
    ending: bytes = b""  # the audio before its last silence
    transcribed_ms: int | None = None

    @property
    def text(self) -> str:
        return " ".join(text for text in self.items.values() if text)

    @property
    def is_guess(self) -> bool:
        """The recogniser doubts every word. On a phone line, Whisper can make a doubtful "yes" of "stop"."""
        said, doubted = (set(re.findall(r"\w+", text.casefold())) for text in (self.text, " ".join(self.unsure)))
        return said <= doubted

    def entry(self) -> Entry:
        return Entry(self.id, Message("user", self.text), self.started_ms, max(self.started_ms, self.ended_ms))


class Listening:
    def __init__(self, line: Line, backdrop: Callable[[], Backdrop]) -> None:
        self.microphone = Microphone(line)
        self.push_to_talk = False
        self.automatic_replies = True
        self.open_turn: UserTurn | None = None
        self.turns: deque[UserTurn] = deque(maxlen=16)  # a transcript can come several turns late
        self.onset_ms = 0
        self.approved: dict[str, str] = {}  # the read-back of each write that is under way
        self._line = line
        self._backdrop = backdrop
        self._item: str | None = None  # what is being sent under core turn control
        self._pauses_ms: deque[int] = deque(maxlen=12)
        self._silent_since_ms: int | None = None
        self._closed_ms = 0
        self._typed = 0
        line.unsettled.append(lambda: [turn.entry()] if (turn := self.open_turn) and turn.text else [])

    @property
    def last_turn(self) -> UserTurn | None:
        return next((turn for turn in reversed(self.turns) if turn.state != "discarded"), None)

    def connected(self) -> None:
        self.microphone.forwarding = self._item is not None or self._listens_always

    def reconnected(self) -> None:
        """A fallback may need to be told of a turn that the last provider found by itself."""
        if self.open_turn and self._line.link.previews and self._item is None:
            self._begin_item(0)

    def on_edge(self, edge: SpeechEdge) -> None:
        if not (self.push_to_talk or self.microphone.withheld):
            work = self.speech_started if edge.speaking else self.speech_stopped
            self._line.inbox.post(partial(work, "detector", edge.ago_ms))

    def speech_started(self, source: Source, ago_ms: int = 0) -> None:
        line = self._line
        at_ms = self.onset_ms = max(self._closed_ms, line.now_ms() - ago_ms)
        if self._silent_since_ms is not None and at_ms - self._silent_since_ms in PAUSE_RANGE_MS:
            self._pauses_ms.append(at_ms - self._silent_since_ms)
        line.submit(inputs.SpeechStarted(source, at_ms))
        self._begin_item(ago_ms + PRE_ROLL_MS if source == "detector" else 0)

    def _begin_item(self, pre_roll_ms: int) -> None:
        line = self._line
        if (turn := self.open_turn) and self._item is None and line.link.info.turn_control == "core":
            self._item = turn.id if line.link.previews else f"{turn.id}.{len(turn.items) + 1}"
            self._add_item(turn, self._item)
            line.link.begin_turn(self._item)
            if not self.microphone.forwarding and pre_roll_ms:
                line.link.send_audio(self.microphone.last(pre_roll_ms))
            self.microphone.forwarding = True

    def speech_stopped(self, source: Source, ago_ms: int = 0, *, respond: bool = True) -> None:
        if turn := self.open_turn:
            at_ms = max(turn.started_ms, self._line.now_ms() - ago_ms)
            if source != "provider" or not turn.ending:
                turn.ended_ms = self._silent_since_ms = at_ms
                turn.ending = self.microphone.last(KEPT_MS)
                self._line.publish("user.speech.stopped", turn.id, at_ms=at_ms)
            wait_ms = 0 if source == "button" else self._wait_ms(turn, None)
            respond &= self.automatic_replies or source == "button"
            self._line.submit(inputs.SpeechStopped(source, at_ms, wait_ms, respond))

    def type(self, text: str, *, respond: bool) -> str:
        self._typed += 1
        now_ms = self._line.now_ms()
        turn = UserTurn(f"typed-{now_ms}-{self._typed}", now_ms, Backdrop(), now_ms, typed=True, items={"": text})
        self.turns.append(turn)
        self._line.language = detect_language(text, self._line.language)
        self._line.submit(inputs.TurnTyped(self._judge(turn, final=True), respond))
        return turn.id

    def on_provider(self, event: provider.SpeechStarted | provider.SpeechStopped | provider.UserTranscript) -> None:
        turn = self._turn_of(event.item_id)
        match event:
            case provider.SpeechStarted():
                self._line.submit(inputs.SpeechStarted("provider", self._line.now_ms()))
                if self.open_turn:
                    self.open_turn.provider_speaking = True
                    self._add_item(self.open_turn, event.item_id)
            case provider.SpeechStopped() if turn and turn is self.open_turn:
                self._provider_stopped(turn)
                if event.withdrawn:
                    self._transcribed(turn, provider.UserTranscript(event.item_id, "", final=True))
            case provider.UserTranscript() if turn or event.text or (self.open_turn and not event.final):
                if turn := turn or self._adopt(event.item_id):
                    self._transcribed(turn, event)

    def perform(self, command: TurnCommand) -> None:
        line = self._line
        match command:
            case OpenTurn():
                self.open_turn = self._new_turn(command)
                self.turns.append(self.open_turn)
                line.publisher.turn_id = command.turn_id
                line.publish("user.speech.started", command.turn_id, at_ms=command.started_ms)
            case Transcribe() if line.link.previews:
                line.link.preview_turn(command.turn_id, command.revision)
            case Transcribe():
                self._close_item(line.link.commit_turn)
            case CommitTurn():
                turn = self._close(command.turn_id, line.link.commit_turn)
                turn.state, turn.ended_ms = "committed", command.ended_ms
                if line.link.previews:
                    turn.pending.clear()
                line.publisher.turn_id = turn.id
                line.publish("user.turn.committed", turn.id, typed=turn.typed, silence_ms=line.now_ms() - turn.ended_ms)
                if turn.typed:
                    line.link.add_message(Message("user", turn.text))
                self._keep(turn)
            case DiscardTurn():
                turn = self._close(command.turn_id, lambda item_id: None)
                turn.state, self._silent_since_ms = "discarded", None
                for item_id in turn.items:
                    line.link.discard_turn(item_id)
                line.publish("user.turn.discarded", turn.id)

    def _new_turn(self, opening: OpenTurn) -> UserTurn:
        """A user who goes on before they can have heard the answer was only pausing, so a "yes" is no mere nod."""
        turn, last = UserTurn(opening.turn_id, opening.started_ms, self._backdrop(), opening.started_ms), self.last_turn
        if (
            turn.backdrop.barely_begun
            and last
            and not last.typed
            and turn.started_ms - last.ended_ms < PAUSE_RANGE_MS.stop
        ):
            turn.backdrop, turn.lead_in = Backdrop(last.backdrop.asked), f"{last.lead_in} {last.text}"[-LEAD_IN_CHARS:]
        return turn

    @property
    def _recent(self) -> Iterator[UserTurn]:
        """Newest first, after the open one, which many typed lines may have pushed out."""
        return filter(None, (self.open_turn, *reversed(self.turns)))

    @property
    def _listens_always(self) -> bool:
        info = self._line.link.info
        return info.turn_control != "core" or info.features.listens_always

    def _close(self, turn_id: str, close_item: Callable[[str], None]) -> UserTurn:
        turn = next(turn for turn in self._recent if turn.id == turn_id)
        if turn is self.open_turn:
            self.open_turn, turn.ending, self._closed_ms = None, b"", self._line.now_ms()
            self._close_item(close_item)
        return turn

    def _close_item(self, close: Callable[[str], None]) -> None:
        if self._item is not None:
            close(self._item)
        self._item = None
        self.connected()

    @staticmethod
    def _add_item(turn: UserTurn, item_id: str) -> None:
        turn.items.setdefault(item_id, "")
        turn.pending.add(item_id)

    def _turn_of(self, item_id: str) -> UserTurn | None:
        return next((turn for turn in self._recent if item_id in turn.items), None)

    def _adopt(self, item_id: str) -> UserTurn | None:
        """Find the turn for words that came with no speech boundaries, or open one if the detector missed them."""
        now_ms, turn = self._line.now_ms(), self.open_turn
        recent = (t for t in self.turns if now_ms - t.ended_ms < LATE_TRANSCRIPT_MS)
        if wordless := [t for t in recent if t.state == "committed" and not t.items]:
            turn = wordless[0]
        elif turn is None and not (self.push_to_talk or self.microphone.withheld):
            self._line.submit(inputs.SpeechFound())
            turn = self.open_turn
        if turn:
            self._add_item(turn, item_id)
        return turn

    def _transcribed(self, turn: UserTurn, transcript: provider.UserTranscript) -> None:
        line = self._line
        previewed = transcript.revision is not None
        if turn.state == "discarded" or (turn.state != "open" and not transcript.final):
            return
        turn.items[transcript.item_id] = transcript.text.strip()
        turn.unsure, turn.transcribed_ms = transcript.unsure, line.now_ms()
        if transcript.final:
            turn.pending.discard(transcript.item_id)
        if turn.text and (transcript.final or previewed):
            line.language = detect_language(turn.text, transcript.language or line.language)
        if turn.state != "open":
            self._keep(turn)
            return
        if turn.text:
            line.publish("user.transcript.partial", turn.id, text=turn.text)
        if not turn.pending:
            self._provider_stopped(turn)  # in case the provider's own word of it was lost
        final = previewed or not turn.pending
        # The first word or two of a live caption say too little: "O" may become "Okay".
        if turn is self.open_turn and (final or len(WORD.findall(turn.text)) > 2):
            line.submit(self._judge(turn, final=final, revision=transcript.revision))
        elif turn.text:
            nod = not line.link.previews and judge_overlap(turn.text, line.language or "en") == "backchannel"
            line.submit(WordsJudged(turn.id, "backchannel", brief=nod, final=False))

    def _provider_stopped(self, turn: UserTurn) -> None:
        if turn.provider_speaking:
            turn.provider_speaking = False
            self.speech_stopped("provider")

    def _keep(self, turn: UserTurn) -> None:
        line = self._line
        if turn.text:
            line.remember(turn.entry())
        if turn.state == "committed" and turn.items and not turn.pending:
            turn.state = "final"
            if turn.text:
                line.publish("user.transcript.final", turn.id, text=turn.text, repair=is_repair(turn.text))
            if not (turn.typed or line.link.previews):
                line.submit(self._judge(turn, final=True))

    def _judge(self, turn: UserTurn, *, final: bool, revision: int | None = None) -> WordsJudged:
        text, language = turn.text, self._line.language or "en"
        approval = judge_reply(text, read_back=turn.backdrop.asked, language=language)
        meaning: Meaning = judge_overlap(text, language)
        if turn.backdrop.speaking == "read_back" and approval == "yes":
            meaning = "backchannel"  # too early to count, and no reason to start the read-back again
        elif (meaning == "backchannel" and turn.backdrop.speaking == "no") or (meaning == "nothing" and turn.typed):
            meaning = "speech"
        if approval == "yes" and turn.is_guess:
            approval = "unclear"
        if self.approved and calls_it_off(text, " ".join(self.approved.values())):
            meaning = "stop"
        word_count = len(WORD.findall(text))
        brief = word_count <= 2 and len(text) <= 12 and not any(map(str.isdigit, text))
        wait_ms = self._wait_ms(turn, f"{turn.lead_in} {text}".strip()) if final and turn.ending else 0
        return WordsJudged(turn.id, meaning, approval, brief, wait_ms, final, revision, word_count)

    def _wait_ms(self, turn: UserTurn, text: str | None) -> int:
        line = self._line
        speech_ms = turn.ended_ms - turn.started_ms
        rate, asked = self.microphone.rate, turn.backdrop.asked
        cues = TurnCues(turn.ending, rate, text, asked, line.language, speech_ms, tuple(self._pauses_ms))
        return max(1, line.services.turn_detector.wait_ms(cues))
