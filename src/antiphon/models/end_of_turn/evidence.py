"""What the last words and their punctuation say about the turn, as log-odds that it is over."""

import re

from antiphon.models.end_of_turn.numbers import is_number, split_words, trailing_digits
from antiphon.models.end_of_turn.questions import MONTH
from antiphon.models.end_of_turn.wording import WordingModel

# The wording network's scale: most finished sentences score over -2, and "I want to" about -7.
_FINISHED, _NEUTRAL, _UNFINISHED = 1.0, -1.0, -6.0
_PHONE_OR_CARD_LENGTHS = (7, 10, 11, 16)

_DANGLING = re.compile(
    r"\b(и|а|но|или|что|чтобы|если|когда|потому|который|котор\w\w|в|во|на|с|со|к|по|за|из|от|до|для|у|о|об|про|при|без"
    r"|не|мой|моя|мое|мою|я|ну|э+м*|хочу|хотела? бы|типа|значит)$"
    r"|(和|跟|或者|还是|但是|可是|因为|所以|然后|如果|而且|就是|那个|这个|一个|我想|我要|帮我|把|从|给|在|呃|[^不]是)$"
)
_CLOSING = re.compile(r"\b(спасибо|пожалуйста|да|нет|свидания)$|(吗|呢|吧|了|谢谢|再见)$")
_CYRILLIC_OR_CHINESE = re.compile(r"[а-я\u4e00-\u9fff]")


def wording_evidence(model: WordingModel, text: str, language: str | None) -> float | None:
    """None for a language that is not known here."""
    words = split_words(text)
    language = (language or "en")[:2].lower()
    if not words or language not in ("en", "ru", "zh"):
        return None
    # Grammar says nothing about a string of digits, but its length does.
    count = len(trailing_digits(words)) if is_number(words[-1]) else 0
    if count in _PHONE_OR_CARD_LENGTHS or (count >= 4 and MONTH.search(text.lower())):
        return _FINISHED
    if count >= 3 and all(is_number(word) or word == "oh" for word in words[-3:]):
        return _UNFINISHED if count == len(words) == 3 else _NEUTRAL
    # The language is only a hint, so the script decides.
    last = re.sub(r"\W+$", "", text[-40:].lower().replace("ё", "е"))
    if _CYRILLIC_OR_CHINESE.search(last):
        return _FINISHED if _CLOSING.search(last) else _UNFINISHED if _DANGLING.search(last) else _NEUTRAL
    if not words[-1].isascii():
        return None
    return min(max(model.log_odds(text), _UNFINISHED), _FINISHED)


def punctuation_evidence(text: str) -> float:
    """A full stop counts for nothing: Whisper puts one after half of all fragments, and often completes them too."""
    text = text.rstrip(" \"'”»)")
    if text.endswith(("...", "…", ",", "，", "、", "-", "—", ":", ";")):
        return -2.0
    if text.endswith(("?", "？")):
        return 1.5
    return -1.0 if text[:1].isupper() and text[-1].isalpha() else 0.0
