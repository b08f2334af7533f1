"""Reduces a text to what it says, so that two spellings of the same speech compare equal."""

import re
from functools import cache
from itertools import groupby, product

from antiphon.words.language import HAN
from antiphon.words.number_words import CARDINALS, HAN_DIGITS, digits_of
from antiphon.words.speaking.numerals import say_ordinal
from antiphon.words.speaking.speakable import for_the_ear
from antiphon.words.speaking.values import MONTH

_HAN_NUMBER = f"[{''.join(HAN_DIGITS)}十百千万亿]+"
_TOKEN = re.compile(rf"{_HAN_NUMBER}|[{HAN}]|[^\W_{HAN}]+|[,;:，；]")
_UNIMPORTANT = frozenset(", ; : ， ； the of and please dash oclock года пожалуйста дефис 请".split())
_COURTESY = re.compile(r"^(?:(?:okay|ok|sure|alright|so|just to confirm|to confirm|хорошо|итак|好的)[,.!:，。] ?)+")
_DAY_BEFORE_MONTH = re.compile(rf"\b(\d\d?) ({MONTH.lower()})\b")
_SPELLINGS = {
    "ё": "е",
    "'": "",
    "’": "",
    "号": "日",
    "ruble": "rouble",
    "hundred and": "hundred",
    "thousand and": "thousand",
}


def essence(text: str, language: str) -> str:
    """The words in order, with numbers as digits and without case, spacing, punctuation or an opening courtesy."""
    spoken = _COURTESY.sub("", for_the_ear(text, language).lower())
    for variant, usual in _SPELLINGS.items():
        spoken = spoken.replace(variant, usual)
    lexicon = _lexicon()
    words: list[str] = []
    for is_number, run in groupby(_TOKEN.findall(spoken), lexicon.__contains__):
        tokens = list(run)
        words += [digits_of(tokens, lexicon)] if is_number else map(_han_number_as_digits, tokens)
    kept = " ".join(word for word in words if word not in _UNIMPORTANT)
    return _DAY_BEFORE_MONTH.sub(r"\2 \1", kept).replace(" ", "")


def _han_number_as_digits(word: str) -> str:
    if not re.fullmatch(_HAN_NUMBER, word):
        return word
    if all(character in HAN_DIGITS for character in word):
        return "".join(str(HAN_DIGITS[character]) for character in word)
    from cn2an import cn2an

    try:
        return str(cn2an(word, "normal"))
    except ValueError:
        return word


@cache
def _lexicon() -> dict[str, int]:
    lexicon = {**CARDINALS, "oh": 0}
    for number in (*range(1, 20), *range(20, 100, 10)):
        lexicon[say_ordinal(number, "en")] = number
        for case, gender in product("ngp", "mfn"):
            lexicon[say_ordinal(number, "ru", case=case, gender=gender).replace("ё", "е")] = number
    return lexicon
