"""Stops a long answer at a sentence's end, and keeps the rest for whoever asks for it."""

import re
from collections import deque
from collections.abc import Sequence

from antiphon.core.context import ContextItem, Message

LIMIT_S = 20.0
# A rest shorter than this is simply said: the offer and its answer would take as long.
WORTH_OFFERING_S = 6.0

_LETTERS_PER_S = 15
_SYLLABLES_PER_S = 4.5
_SYLLABIC = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_SENTENCE_END = re.compile(r"(?:[.!?…。！？][\"'”’»)*_]*\s*|\n\s*)\Z")


def speaking_time_s(text: str) -> float:
    """An estimate from the text, since the cut must be chosen before the audio exists."""
    syllables = 0 if text.isascii() else len(_SYLLABIC.findall(text))
    return syllables / _SYLLABLES_PER_S + (len(text) - syllables) / _LETTERS_PER_S


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text))


class Remainders:
    """The unspoken ends of recent answers. Several are kept, because an answer prepared early may never be heard."""

    def __init__(self) -> None:
        self._kept: deque[tuple[str, str]] = deque(maxlen=4)

    def keep(self, spoken: str, rest: str) -> None:
        self._kept.appendleft((spoken.strip(), rest.strip()))

    def after(self, context: Sequence[ContextItem]) -> str | None:
        """The rest of the last answer in the context, if that one was heard as far as its cut."""
        if not self._kept:
            return None
        answers = (item.text for item in reversed(context) if isinstance(item, Message) and item.role == "assistant")
        last = next(answers, "")
        return next((rest for spoken, rest in self._kept if spoken in last), None)
