"""What the agent asked for, and whether the user's words have given all of it yet."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from antiphon.models.end_of_turn.numbers import VALUES, split_words, trailing_digits


class Progress(Enum):
    COMPLETE = auto()
    PARTIAL = auto()  # visibly in mid-dictation
    OPEN = auto()  # a value that may or may not be whole


class Kind(Enum):
    NOTHING = auto()
    ANYTHING = auto()
    YES_OR_NO = auto()
    PHONE = auto()
    DIGITS = auto()
    BIRTH_DATE = auto()
    SPELLING = auto()
    EMAIL = auto()


@dataclass(frozen=True, slots=True)
class Question:
    kind: Kind
    digits: int | None = None  # how many, where that is known

    @property
    def is_dictation(self) -> bool:
        return self.kind not in (Kind.NOTHING, Kind.ANYTHING, Kind.YES_OR_NO)


# The first match wins.
_VALUES = [
    (re.compile(pattern), question)
    for pattern, question in [
        (r"e-?mail|электронн\w+ почт|邮箱", Question(Kind.EMAIL)),
        (r"\bspell|post ?code|по буквам|拼写|怎么拼", Question(Kind.SPELLING)),
        (r"birth\b|birthday|\bborn\b|рождения|родил|出生|生日", Question(Kind.BIRTH_DATE)),
        (r"card number|номер\w* (\w+ )?карты|卡号", Question(Kind.DIGITS, 16)),
        (r"\bzip\b", Question(Kind.DIGITS, 5)),
        (r"social security", Question(Kind.DIGITS, 9)),
        (r"\bpin\b|\bпин\b", Question(Kind.DIGITS, 4)),
        (r"security code|\bcv[vc]\b", Question(Kind.DIGITS, 3)),
        (
            r"(phone|mobile|cell|contact|call.?back|best) number|number .*\b(call|reach|text|ring)"
            r"|\b(call|reach|text|ring)\b.* number|телефон|перезвон|电话|手机",
            Question(Kind.PHONE),
        ),
        (
            r"\bnumber\b(?! of)|\b(digits|code|id|reference)\b|номер|\bкод|цифр|号码|[账编单]号|[证密]码",
            Question(Kind.DIGITS),
        ),
    ]
]
_STATED_LENGTH = re.compile(r"(\w+?)[ -]?(?:digit|значн|цифр)|last (\w+)|(\d+|[三四五六七八九])位")
_REQUEST = re.compile(
    r"[?？]|\b(please|tell me|give me|say|read|spell|enter|i need|i'll need)\b|пожалуйста|скажите|назовите|диктуйте|请"
)
_POLITE_REQUEST = re.compile(
    r"\b(can|could|may|would|will) (i|you) (please |just )?(have|get|take|give|tell|read|spell|say|repeat|provide|share"
    r"|confirm your)|\bdo you (have|know)|подскажете|告诉|提供"
)
_OPEN_WORD = re.compile(
    r"\b(what|which|who|where|when|why|how|or|что|как\w*|кто|кому|где|куда|когда|почему|сколько|или)\b|什么|哪|谁|多少|几|怎|还是"
)
_YES_OR_NO = re.compile(
    r"(^|, )(is|are|was|were|am|do|does|did|can|could|shall|should|will|would|may|have|has|right|correct|ok|okay)\b"
    r"|\b(ли|верно|правильно|подтверждаете)\b|吗|是否|(.)不\4"
)
_QUOTED_VALUE = re.compile(r"\d{3}|@")
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s|$)|[。！？]|$)")
_OWN_VALUE = re.compile(r"\b(number|code|id|pin|e-?mail( address)?)('s| is)\b|номер|号码?是")
_LAST_CHARACTERS = 400

_YEAR = re.compile(r"\b(19|20)\d\d\b|\d+[/.-]\d+[/.-]\d\d|года?\b|[日号]")
MONTH = re.compile(
    r"\b(january|february|march|april|may|june|july|august|september|october|november|december)\b"
    r"|\b(янв|февр|март|апрел|мая\b|июн|июл|август|сентяб|октяб|нояб|декаб)|[年月]"
)
_DOMAIN = re.compile(r"(\.|\bdot |точка |点)(com|org|net|edu|gov|io|uk|ru|cn|de|ру|ком)\W*$")


def read_question(asked: str) -> Question:
    """Only the last sentence that asks for something counts."""
    sentences = _SENTENCE.findall(asked[-_LAST_CHARACTERS:].lower().replace("ё", "е"))
    request = next((sentence.strip() for sentence in reversed(sentences[-2:]) if _REQUEST.search(sentence)), None)
    if request is None:
        return Question(Kind.NOTHING)
    if "yes or no" in request:
        return Question(Kind.YES_OR_NO)
    value = _value_named(request)
    closed = request.endswith(("?", "？")) and not (_OPEN_WORD.search(request) or _POLITE_REQUEST.search(request))
    # "Your phone number?" asks for a value. "Is that your number?" and "Text the code to 555 0132?" do not.
    if closed and (value is None or _YES_OR_NO.search(request) or _QUOTED_VALUE.search(request)):
        return Question(Kind.YES_OR_NO)
    return value or Question(Kind.ANYTHING)


def _value_named(text: str) -> Question | None:
    for match in _STATED_LENGTH.finditer(text):
        count = next(group for group in match.groups() if group)
        if count.isdecimal() or count in VALUES:
            return Question(Kind.DIGITS, VALUES.get(count) or int(count))
    return next((question for pattern, question in _VALUES if pattern.search(text)), None)


def progress(question: Question, text: str) -> Progress | None:
    """None unless the words end in a dictated value, whether it was asked for or offered."""
    text = text[-_LAST_CHARACTERS:].lower()
    words = split_words(text)
    digits = trailing_digits(words)
    if not question.is_dictation and _OWN_VALUE.search(text):
        question = _value_named(text) or question
    match question.kind:
        case Kind.PHONE if digits:
            return _phone_progress(digits)
        case Kind.DIGITS if digits and question.digits:
            return Progress.COMPLETE if len(digits) >= question.digits else Progress.PARTIAL
        case Kind.DIGITS if digits:
            return Progress.OPEN
        case Kind.BIRTH_DATE if digits or MONTH.search(text):
            whole = _YEAR.search(text) or len(digits) >= (4 if MONTH.search(text) else 6)
            return Progress.COMPLETE if whole else Progress.OPEN
        case Kind.EMAIL if _DOMAIN.search(text):
            return Progress.COMPLETE
        case Kind.EMAIL if words[-1:] in (["at"], ["dot"], ["underscore"], ["собака"], ["точка"]):
            return Progress.PARTIAL
        case Kind.EMAIL | Kind.SPELLING if words and (digits or len(words[-1]) == 1 or len(words) <= 3):
            return Progress.OPEN
    return None


def _phone_progress(digits: str) -> Progress:
    # A leading 0 or 1 is a trunk or country prefix, which one more digit follows.
    if len(digits) >= (11 if digits[0] in "01" else 10):
        return Progress.COMPLETE
    # Seven digits make a local number; six is where a full one is most often paused.
    return Progress.OPEN if len(digits) in (7, 10) else Progress.PARTIAL
