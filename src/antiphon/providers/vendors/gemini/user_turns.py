"""The user's side of Gemini Live, which names no items and does not say when a transcript is over."""

from dataclasses import dataclass

from antiphon.ports.provider import SessionInfo, UserTranscript
from antiphon.providers.network.frames import Json, bounded, text_of
from antiphon.providers.vendors.shared.connection import Connection, Opening, R, new_id

# A transcript is final once it has stood this long. Fragments are unordered relative to the reply's audio, so even
# after the turn is over a little more may come. The model may also choose not to answer at all.
_OVER_STANDS_S, _OPEN_STANDS_S, _FIRST_WORDS_S = 0.3, 2.0, 5.0


@dataclass(slots=True)
class _Turn:
    id: str
    text: str = ""
    over: bool = False  # committed, or being answered
    final: bool = False


class UserTurns(Connection[R]):
    def __init__(self, opening: Opening, info: SessionInfo) -> None:
        super().__init__(opening, info)
        self._turn: _Turn | None = None  # the one that fragments belong to

    @property
    def _awaits_reply(self) -> bool:
        return self._turn is not None and not self._turn.over and self.info.turn_control == "provider"

    def _open_user_turn(self, turn_id: str) -> _Turn:
        if self._turn:
            self._finalise(self._turn)
        self._turn = _Turn(turn_id)
        return self._turn

    def _end_user_turn(self) -> None:
        """With no words yet, the turn is announced all the same, so that it keeps its place before its answer."""
        turn = self._turn
        if turn is None or (turn.over and self.info.turn_control == "provider"):
            turn = self._open_user_turn(new_id("item"))
            self._emit(UserTranscript(turn.id, "", final=False))
        turn.over = True
        self._await_last_words(turn)

    def _forget_user_turn(self, turn_id: str) -> None:
        """Words that come for it after all are then reported as a turn of their own."""
        if self._turn and self._turn.id == turn_id:
            self._forget_timer(turn_id)
            self._turn = None

    def _conclude_wordless(self) -> None:
        if self._turn and self._turn.over and not self._turn.text:
            self._finalise(self._turn)

    def _expect_new_user_turn(self) -> None:
        """The reply is over or cut, so further words are a new turn's, unless the last one's have yet to come."""
        turn = self._turn
        if turn and turn.over and (turn.text or turn.final) and self.info.turn_control == "provider":
            self._finalise(turn)
            self._turn = None

    def _on_user_words(self, fragment: Json, *, replying: bool) -> None:
        text, turn = text_of(fragment, "text"), self._turn
        if self.info.turn_control == "provider" and turn and turn.final and not (turn.over and replying):
            turn = None
        if turn is None and not text.strip():
            return
        if turn is None:
            turn = self._open_user_turn(new_id("item"))
            turn.over = self.info.turn_control == "core"  # its sound was taken for a noise, and has passed
        turn.text = bounded(turn.text + text)
        if text:
            # Words that trail a final transcript correct it. As a new turn they would interrupt their own answer.
            self._emit(UserTranscript(turn.id, turn.text.strip(), turn.final))
        if fragment.get("finished") and (turn.over or self.info.turn_control == "provider"):
            self._finalise(turn)
        self._await_last_words(turn)

    def _await_last_words(self, turn: _Turn) -> None:
        if turn.final or not (turn.over or self.info.turn_control == "provider"):
            return
        stands_s = (_OVER_STANDS_S if turn.over else _OPEN_STANDS_S) if turn.text else _FIRST_WORDS_S
        self._after(turn.id, stands_s, lambda: self._finalise(turn))

    def _finalise(self, turn: _Turn) -> None:
        if not turn.final:
            turn.final = True
            self._forget_timer(turn.id)
            self._emit(UserTranscript(turn.id, turn.text.strip(), final=True))
