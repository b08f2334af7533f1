"""Finds a secret that is being read out, however a recogniser has mangled it.

It may come as prices and decimals, with stray words among the digits. What gives it away is the shape of the
conversation: turns of little but digits, with no more than an acknowledgement between them.
"""

import re
from collections.abc import Iterator

from antiphon.words.redaction import cues, labels
from antiphon.words.redaction.digit_runs import count_stray_words
from antiphon.words.redaction.numbers import CARD_LENGTHS, MIN_CODE_DIGITS, UNCHECKED_CARD_DIGITS, Number, Place, Turns

MAX_STRAY_WORDS = 2  # in a row
# In one turn, so few digits may be a phone number. Over several, or with no word to explain them, some were dropped.
FEWEST_CARD_DIGITS = 12
DIGITS_OF_A_KNOWN_CARD = 6
CODE_LENGTHS = range(MIN_CODE_DIGITS, 9)

_RESUMING = re.compile(r"(?:(?:and|then|ok(?:ay)?|so|um|uh|sure|yes|yeah|it's)\b\W*)*", re.IGNORECASE)
_UP_TO_THE_VALUE = re.compile(r".*(?:\bis|'s)\b\W*", re.DOTALL)
_PARTING = re.compile(r"\W*(?:(?:thanks?|you|please|i think|ok(?:ay)?|right)\b\W*)*", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,.;]| (?:and|but|so|can|could|please)\b")
_NOT_DICTATED = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d\b|\d[/.]\d\d?[/.](?:19|20)\d\d\b|\+\d")
_ORDINAL = re.compile(r"\d(?:st|nd|rd|th)\b")
_AMOUNT = re.compile(r"[$£€]|\d\.\d\d?$|\d,\d{3}$|\b(?:hundred|thousand)\b")
_ROUND_OR_YEAR = re.compile(r"[1-9]\d*00|(?:19|20)\d\d")


def dictated_secrets(turns: Turns, numbers: list[Number]) -> Iterator[Place]:
    """The part of each turn that holds some of one."""
    for parts in _dictations(turns, numbers):
        whole, digits = _joined(parts)
        announced = whole[0].cue == "secret" and (len(digits) > 1 or _stated_at(turns, whole[0]) is not None)
        if len(digits) >= CARD_LENGTHS.stop or not (announced or _is_card(parts) or all(n.secret for n in whole)):
            continue
        for part in parts:
            text = turns[part[0].turn][1]
            start, end = part[0].run.start, part[-1].run.end
            # Stray words on either side are likely to be digits too.
            if part is not parts[0]:
                start = _after_resuming(text)
            elif announced and (stated := _stated_at(turns, part[0])) is not None:
                start = stated
            elif announced and not cues.NUMBER_CUE.search(text) and _is_stray(text[:start]):
                start = _after_resuming(text)
            if part is not parts[-1] or not (len(digits) >= UNCHECKED_CARD_DIGITS or _PARTING.fullmatch(text, end)):
                end = len(text)
            yield Place(part[0].turn, min(start, part[0].run.start), end)


def doubtful_codes(turns: Turns, numbers: list[Number]) -> Iterator[Number]:
    """The numbers that the user gives in the shape of a code or a card, with no word that explains them."""
    closing = [_joined(parts)[0] for parts in _dictations(turns, numbers)]
    for whole in (*closing, *([number] for number in numbers if turns[number.turn][0] == "user")):
        first, length = whole[0], sum(len(number.run.digits) for number in whole)
        if length in CODE_LENGTHS and _follows_a_doubtful_label(turns, first, len(whole) == 1):
            yield from whole
    for whole in closing:
        digits = "".join(number.run.digits for number in whole)
        if len(digits) in range(FEWEST_CARD_DIGITS, CARD_LENGTHS.stop) and digits[0] in "3456":
            yield from whole


def _follows_a_doubtful_label(turns: Turns, number: Number, alone: bool) -> bool:
    run, text = number.run, turns[number.turn][1]
    question = turns[number.turn - 1][1] if number.turn and turns[number.turn - 1][0] != "user" else ""
    stated = _stated_at(turns, number) == run.start
    ends = not alone or run.closes_text or (stated and _CLAUSE_END.match(text, run.end))
    if not ends or (number.cue == "ordinary" and not stated):
        return False
    if _is_measured(text, number) or not labels.is_in_doubt(text, run.start, question):
        return False
    is_amount = _AMOUNT.search(text, run.start - 1, run.end) or _ROUND_OR_YEAR.fullmatch(run.digits)
    return not (alone and is_amount) or labels.is_spelt(text, run.start)


def _is_card(parts: list[list[Number]]) -> bool:
    whole, digits = _joined(parts)
    if any(number.secret and number.cue for number in whole):
        return len(digits) >= DIGITS_OF_A_KNOWN_CARD
    fewest = FEWEST_CARD_DIGITS if parts[1:] else UNCHECKED_CARD_DIGITS
    return digits[0] in "3456" and len(digits) >= fewest and len(whole) > 1


def _joined(parts: list[list[Number]]) -> tuple[list[Number], str]:
    whole = [number for part in parts for number in part]
    return whole, "".join(number.run.digits for number in whole)


def _stated_at(turns: Turns, number: Number) -> int | None:
    """Where the value begins, if no more than stray words come between an "is" and the number."""
    text, start = turns[number.turn][1], number.run.start
    lead = _UP_TO_THE_VALUE.match(text, max(start - cues.REACH, 0), start)
    return lead.end() if lead and _is_stray(text[lead.end() : start]) else None


def _is_measured(text: str, number: Number) -> bool:
    run = number.run
    has_unit = cues.UNIT_AFTER.match(text, run.end) and text[run.end] != "-"
    is_ordinal = number.cue not in ("secret", "card") and _ORDINAL.search(text, run.start, run.end)
    return bool(has_unit or is_ordinal or _NOT_DICTATED.search(text, max(run.start - 1, 0), run.end))


def _dictations(turns: Turns, numbers: list[Number]) -> Iterator[list[list[Number]]]:
    by_turn: dict[int, list[Number]] = {}
    for number in numbers:
        by_turn.setdefault(number.turn, []).append(number)
    parts: list[list[Number]] = []
    for turn, (role, text) in enumerate(turns):
        if role != "user" and cues.GO_ON.fullmatch(text):
            continue
        part = _closing_digits(text, by_turn.get(turn, [])) if role == "user" else []
        if parts and not (part and _is_stray(text[_after_resuming(text) : part[0].run.start])):
            yield parts
            parts = []
        if part:
            parts.append(part)
    if parts:
        yield parts


def _closing_digits(text: str, numbers: list[Number]) -> list[Number]:
    """The numbers with which the turn ends, back as far as only stray words come between them."""
    end, first = len(text), len(numbers)
    for number in reversed(numbers):
        run = number.run
        if number.cue == "ordinary" or _is_measured(text, number) or not _is_stray(text[run.end : end]):
            break
        end, first = run.start, first - 1
    return numbers[first:]


def _after_resuming(text: str) -> int:
    return match.end() if (match := _RESUMING.match(text)) else 0


def _is_stray(text: str) -> bool:
    return count_stray_words(text) <= MAX_STRAY_WORDS
