"""Cuts a model's streamed text into pieces that can each be spoken alone."""

import re

from antiphon.words.number_words import CARDINALS

# With fewer words the opening sounds clipped; each one more costs a slow model some 15 ms.
OPENING_WORDS = 5
OPENING_WORDS_AT_MOST = 12
RUN_ON_WORDS = 60
# A bracket or backtick that stays open this long was never markup.
SPAN_CHARACTERS = 2000

_TITLE = re.compile(r"mrs?|ms|drs?|prof|st|mt|vs|e\.g|i\.e|approx|tel|ext|ул|им|т\.е|т\.к|напр|тел|кв|стр|[^\W\di]")
_ABBREVIATION = re.compile(
    r"etc|inc|ltd|co|jr|sr|ave|rd|apt|dept|ref|min|hrs?|lbs?|oz|ft|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
    r"|руб|коп|тыс|млн|млрд|мин|др|(?:[^\W\d]{1,2}\.)+[^\W\d]"
)
_BEFORE_ADDRESS = frozenset("visit at to on see is try check open email mail use website site на сайт сайте".split())
_PHRASE_OPENERS = frozenset(
    "and but or so because that which who when where while if unless to for with in on at from about by "
    "и но а или что чтобы если когда потому для на в с по".split()
)
_VALUE_WORDS = frozenset(CARDINALS) | {"oh", "double", "triple", "point", "half", "quarter", "past", "minus"}
_CLOSERS = "\"'”’»)]*_`›"
_SPANS = {"[": "]", "‹": "›"}
_DIGIT = re.compile(r"\d")


class Chunker:
    """The first piece leaves as early as is safe, later ones as whole sentences. Joined, they are the input."""

    def __init__(self) -> None:
        self._begin()

    def _begin(self) -> None:
        self._ready: list[str] = []
        self._held: list[str] = []
        self._word: list[str] = []
        self._previous = ""
        self._previous_end = 0
        self._words = 0
        self._opening = True
        self._line_start = True
        self._closer = ""  # What ends the code, link text, literal or table row that we are inside.
        self._span_start = 0
        self._ticks = 0

    def push(self, delta: str) -> list[str]:
        """Take more text, and return the pieces that it completes."""
        for character in delta:
            self._take(character)
        if self._opening and self._stop_is_final():
            self._end_word()
        pieces, self._ready = self._ready, []
        return pieces

    def flush(self) -> list[str]:
        """Return what is left, and start afresh."""
        rest = "".join(self._held + self._word)
        self._begin()
        return [rest] if rest else []

    def _take(self, character: str) -> None:
        self._follow_spans(character)
        if self._closer or not character.isspace():
            self._word.append(character)
            if not self._closer and character in "。！？；，：":
                self._after_chinese_mark(character)
            return
        if self._word:
            self._end_word()
        if character == "\n":
            self._line_start = True
            self._cut(len(self._held))
        self._held.append(character)

    def _follow_spans(self, character: str) -> None:
        self._ticks = self._ticks + 1 if character == "`" else 0
        if self._ticks == 3:
            self._closer = "" if self._closer == "```" else "```"
        elif self._closer == "```":
            return
        elif self._closer:
            if character in (self._closer, "\n") or len(self._word) - self._span_start > SPAN_CHARACTERS:
                self._closer = ""
        else:
            self._span_start = len(self._word)
            if self._ticks == 1:
                self._closer = "`"
            elif character == "|" and self._line_start and not self._word:
                self._closer = "\n"
            else:
                self._closer = _SPANS.get(character, "")

    def _after_chinese_mark(self, mark: str) -> None:
        after_digit = len(self._word) > 1 and self._word[-2].isdigit()
        if mark in "。！？；" or (self._opening and not after_digit):
            self._hold_word("".join(self._word))
            self._cut(len(self._held))

    def _stop_is_final(self) -> bool:
        """Whether the unfinished word ends in a mark that no further character can turn into part of a value."""
        if self._closer or not 1 < len(self._word) < 40 or self._word[-1] not in ".!?,;…":
            return False
        body = "".join(self._word[:-1]).strip(_CLOSERS + "(“«")
        if not body.replace("'", "").replace("’", "").replace("-", "").isalpha():
            return False
        if self._word[-1] != ".":
            return True
        may_be_address = body.lower() == "www" or self._previous.lower() in _BEFORE_ADDRESS
        return not may_be_address and self._ends_sentence(body + ".")

    def _end_word(self) -> None:
        word = "".join(self._word)
        if self._breaks_before(word):
            self._cut(self._previous_end)
        bare = word.rstrip(_CLOSERS)
        ends_clause = self._opening and bare.endswith((",", ";", ":", "—")) and not _in_value(bare)
        ends = ends_clause or self._ends_sentence(bare)
        self._hold_word(word)
        if ends:
            self._cut(len(self._held))

    def _hold_word(self, word: str) -> None:
        self._held.append(word)
        self._word = []
        self._previous, self._previous_end = word, len(self._held)
        self._words += 1
        self._line_start = False

    def _ends_sentence(self, word: str) -> bool:
        if not word.endswith("."):
            return word.endswith(("!", "?", "…"))
        body = word[:-1].lstrip(_CLOSERS + "(").lower()
        is_list_marker = self._line_start and body.isdigit()
        is_number_sign = body == "no" and self._words > 0
        return not (is_list_marker or is_number_sign or _TITLE.fullmatch(body) or _ABBREVIATION.fullmatch(body))

    def _breaks_before(self, word: str) -> bool:
        if self._previous.endswith("."):
            body = self._previous[:-1].lower()
            return word[0].isupper() and not _TITLE.fullmatch(body) and not body.isdigit()
        if self._words < (OPENING_WORDS if self._opening else RUN_ON_WORDS):
            return False
        if _in_value(self._previous) or self._previous.lower() in _PHRASE_OPENERS:
            return False
        if word in _PHRASE_OPENERS:
            # "And" may join the two halves of a price.
            return word != "and" or not any(map(_in_value, self._held[-4:]))
        return self._words >= OPENING_WORDS_AT_MOST and word.islower() and not _in_value(word)

    def _cut(self, end: int) -> None:
        if not self._words:
            return
        self._ready.append("".join(self._held[:end]))
        del self._held[:end]
        self._words = self._previous_end = 0
        self._previous = ""
        self._opening = False


def _in_value(word: str) -> bool:
    bare = word.rstrip(",;:").lower()
    is_spelt_letter = len(bare) == 1 and word[0].isupper()
    return is_spelt_letter or bool(_DIGIT.search(bare)) or bare.partition("-")[0] in _VALUE_WORDS
