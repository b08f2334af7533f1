"""The turn detectors that come with Antiphon."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from antiphon.models.end_of_turn.evidence import punctuation_evidence, wording_evidence
from antiphon.models.end_of_turn.model import Fusion, load_fusion, load_wording, turn_features
from antiphon.models.end_of_turn.questions import Kind, Progress, Question, progress, read_question
from antiphon.ports.models import TurnCues

# The chance that a pause outlasts a wait falls about exponentially with it, so the best wait is linear in the log-odds.
# Cross-validated: 100 ms less cuts half as many pauses again, and 100 ms more holds up half of the finished turns.
_EVEN_ODDS_MS = 1300
_MS_PER_LOG_ODDS = 460
_SHORTEST_MS = 240  # gaps between words reach 200 ms
_LONGEST_MS = 1300
# Without words, one cue is missing and may yet arrive, so neither extreme is trusted.
_WORDLESS_MS = (500, 900)

_DICTATION_MS = {Progress.COMPLETE: 400, Progress.OPEN: _LONGEST_MS, Progress.PARTIAL: 2500}
_WORDLESS_DICTATION_MS = 1500

# A question invites a short answer, which the length of the turn would otherwise count against.
_ANSWER_LOG_ODDS = 1.0
_SHORT_ANSWER_MS = 1300
_YES_OR_NO_MS = 450  # outlasts the comma in "no, the other one"
_FORMULA_MS = 500
_RUN_UP_MS = 800
_YES_OR_NO = re.compile(
    r"(?:(yes|yeah|yep|yup|no|nope|sure|ok|okay|correct|right|thanks|thank you|thats (right|correct|fine)|go ahead"
    r"|mm hmm|uh huh|да|нет|ага|конечно|верно|хорошо|спасибо|[是对好不的行要用可以没有错谢嗯]+) "
    r"(please |it is |i do |i am |i did |i dont )?){1,4}"
)
_FORMULA = re.compile(r"((hello|hi|hey|bye|goodbye|stop|привет|алло|здравствуйте|пока|стоп|你好|您好|喂|再见) ){1,2}")

_USUAL_PAUSE_MS = 450
_LEAST_PAUSE_MS = 200
_LEAST_PAUSES = 3
_PACE = (0.85, 1.4)
_UNADAPTED_MS = 500  # the part of a wait that is the same for every speaker
_LAST_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class SilenceTimer:
    """Ends every turn after the same silence."""

    ms: int = 500

    def wait_ms(self, cues: TurnCues) -> int:
        return self.ms


class HybridTurnDetector:
    """Sets the wait from the voice, the words, the question and the speaker's own pauses. All calls can share one.

    Each step of `patience` adds 460 ms to the waits that the model sets, within the same limits.
    """

    def __init__(self, patience: float = 0.0, *, fusion: Fusion | None = None) -> None:
        self._patience = patience
        self._wording = load_wording()
        self._fusion = fusion or load_fusion()

    def wait_ms(self, cues: TurnCues) -> int:
        question = read_question(cues.asked)
        text = (cues.text or "")[-_LAST_CHARACTERS:].strip()
        if (ruled_ms := _ruled_wait_ms(question, text)) is not None:
            return ruled_ms
        wording = wording_evidence(self._wording, text, cues.language)
        log_odds = self._fusion.log_odds(turn_features(cues, wording)) + punctuation_evidence(text) - self._patience
        if question.kind is not Kind.NOTHING and cues.speech_ms < _SHORT_ANSWER_MS:
            log_odds += _ANSWER_LOG_ODDS
        wait_ms = _EVEN_ODDS_MS - _MS_PER_LOG_ODDS * log_odds
        wait_ms += max(0.0, wait_ms - _UNADAPTED_MS) * (_pace(cues.pauses_ms) - 1)
        shortest, longest = _WORDLESS_MS if wording is None else (_SHORTEST_MS, _LONGEST_MS)
        return round(min(max(wait_ms, shortest), longest))


def _ruled_wait_ms(question: Question, text: str) -> int | None:
    """The wait for a dictated value or a set phrase, which the recordings hold too few of to learn from."""
    if not text:
        return _WORDLESS_DICTATION_MS if question.is_dictation else None
    if state := progress(question, text):
        return _DICTATION_MS[state]
    if punctuation_evidence(text) < -1:
        return None
    words = "".join(f"{word} " for word in re.findall(r"\w+", re.sub("['’]", "", text.lower())))
    if _YES_OR_NO.fullmatch(words):
        # "Sure" before a phone number is only a run-up.
        return {Kind.YES_OR_NO: _YES_OR_NO_MS, Kind.NOTHING: _FORMULA_MS, Kind.ANYTHING: _RUN_UP_MS}.get(
            question.kind, _LONGEST_MS
        )
    return _FORMULA_MS if _FORMULA.fullmatch(words) else None


def _pace(pauses_ms: Sequence[int]) -> float:
    """This speaker's usual pause, as a multiple of most people's."""
    pauses = sorted(pause for pause in pauses_ms if pause >= _LEAST_PAUSE_MS)
    if len(pauses) < _LEAST_PAUSES:
        return 1.0
    return min(max(pauses[len(pauses) // 2] / _USUAL_PAUSE_MS, _PACE[0]), _PACE[1])
