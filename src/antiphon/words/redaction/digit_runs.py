"""Finds runs of dictated digits, whether they are written as figures or as words."""

import re
from dataclasses import dataclass
from itertools import groupby

from antiphon.words.language import HAN
from antiphon.words.number_words import CARDINALS, HAN_DIGITS, digits_of

# A recogniser writes these for digits, but they count only beside or between real ones.
_ZEROS = {"oh": 0, "o": 0}
_SOUND_ALIKES = {"won": 1, "to": 2, "too": 2, "free": 3, "tree": 3, "for": 4, "fore": 4, "ate": 8}
_REPEATS = {"double": 2, "w": 2, "triple": 3, "treble": 3, "quadruple": 4, "дважды": 2, "трижды": 3}
_FILLERS = frozenset(
    "um umm om uh uhh er erm ah eh hmm mm and then dash hyphen space sorry wait okay ok so like next it's its is that's "
    "hang hold on let me see i'm followed by yeah э ээ эм ну и потом дальше затем так тире 嗯 呃 啊 然 后".split()
)
_LEXICON = {**CARDINALS, **HAN_DIGITS, **_ZEROS, **_SOUND_ALIKES}
# A recogniser glues misheard digits and fillers to figures, as in "O294" and "623OM419".
_GLUED = re.compile(r"[a-z]{0,3}o?(\d++(?:(?:oh?|[ou]m|[ahmwx])\d++)*+)[a-z]{0,2}")
_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
_TOKEN = re.compile(rf"{_UUID}|\d++(?=double|triple)|[{HAN}〇]|[^\W_{HAN}]+(?:'[a-z]+)?|[^\w\s,.…;:!?/()*，。、—–-]")


@dataclass(frozen=True, slots=True)
class Run:
    start: int
    end: int
    digits: str
    opens_text: bool
    closes_text: bool


def find_runs(text: str) -> list[Run]:
    """Pauses, punctuation and fillers do not end a run; any other word does."""
    tokens = [(_unglued(match[0].lower()), match) for match in _TOKEN.finditer(text)]
    runs = []
    for may_be_digits, group in groupby(tokens, lambda token: _belongs_in_run(token[0])):
        if not may_be_digits:
            continue
        stretch = list(group)
        sure = [i for i, (word, _) in enumerate(stretch) if _is_number(word)]
        if not sure:
            continue
        first, last = sure[0], sure[-1]
        while first and (stretch[first - 1][0] in _ZEROS or stretch[first - 1][0] in _REPEATS):
            first -= 1
        while last + 1 < len(stretch) and (stretch[last + 1][0] in _ZEROS or stretch[last + 1][0] in _REPEATS):
            last += 1
        digits = _digits([word for word, _ in stretch[first : last + 1]])
        start, end = stretch[first][1].start(), stretch[last][1].end()
        runs.append(Run(start, end, digits, stretch[0] is tokens[0], stretch[-1] is tokens[-1]))
    return runs


def count_stray_words(text: str) -> int:
    """Those that a person who dictates digits would not say."""
    return sum(not _belongs_in_run(word) for word in re.findall(r"\w+(?:'\w+)?", text.lower()))


def _unglued(word: str) -> str:
    glued = None if word.isalpha() else _GLUED.fullmatch(word)
    return re.sub(r"\D", "", re.sub(r"oh?(?=\d)", "0", glued[1])) if glued else word


def _is_number(word: str) -> bool:
    return word.isdecimal() or word in CARDINALS or word in HAN_DIGITS


def _belongs_in_run(word: str) -> bool:
    return word in _LEXICON or word in _FILLERS or word in _REPEATS or word.isdecimal()


def _digits(words: list[str]) -> str:
    digits = []
    times = 1
    for in_words, group in groupby(words, _LEXICON.__contains__):
        for part in [digits_of(group, _LEXICON)] if in_words else group:
            if part.isdecimal():
                digits.append(part[0] * (times - 1) + part)
            times = _REPEATS.get(part, 1)
    return "".join(str(int(digit)) for digit in "".join(digits))
