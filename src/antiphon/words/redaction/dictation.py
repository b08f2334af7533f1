"""Finds a card number that is being read out, however a recogniser has mangled it.

It may come as prices and decimals, with stray words among the digits. What gives it away is the shape of the
conversation: turns of little but digits, with no more than an acknowledgement between them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from antiphon.core.context import Role
from antiphon.words.redaction import cues
from antiphon.words.redaction.digit_runs import Run, count_stray_words

MAX_STRAY_WORDS = 2  # in a row
# In one turn fewer digits may be a phone number. Over several, a recogniser drops more of them.
DIGITS_IN_ONE_TURN, DIGITS_IN_SEVERAL, MOST_DIGITS = 15, 12, 19
DIGITS_OF_A_KNOWN_SECRET = 6

_RESUMING = re.compile(r"(?:(?:and|then|ok(?:ay)?|so|um|uh)\b\W*)*", re.IGNORECASE)
_NOT_DICTATED = re.compile(r"\d:\d\d|\d{4}-\d\d-\d\d\b|\d[/.]\d\d?[/.](?:19|20)\d\d\b|\+\d")


@dataclass(slots=True)
class Number:
    run: Run
    turn: int
    cue: str | None
    is_quantity: bool
    secret: bool


def dictated_cards(turns: Sequence[tuple[Role, str]], numbers: list[Number]) -> Iterator[tuple[int, tuple[int, int]]]:
    """Each turn that holds a part of one, with the span of that part."""
    for parts in _dictations(turns, numbers):
        whole = [number for part in parts for number in part]
        digits = "".join(number.run.digits for number in whole)
        if any(number.secret and number.cue for number in whole):
            is_card = len(digits) >= DIGITS_OF_A_KNOWN_SECRET
        else:
            is_card = digits[0] in "3456" and len(digits) >= (DIGITS_IN_SEVERAL if parts[1:] else DIGITS_IN_ONE_TURN)
        if is_card and len(digits) <= MOST_DIGITS and len(whole) > 1:
            for part in parts:
                text = turns[part[0].turn][1]
                start = part[0].run.start if part is parts[0] else _after_resuming(text)
                end = part[-1].run.end if part is parts[-1] and len(digits) >= DIGITS_IN_ONE_TURN else len(text)
                yield part[0].turn, (min(start, part[0].run.start), end)


def _dictations(turns: Sequence[tuple[Role, str]], numbers: list[Number]) -> Iterator[list[list[Number]]]:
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
        ordinary = number.cue == "ordinary" or (cues.UNIT_AFTER.match(text, run.end) and text[run.end] != "-")
        if ordinary or _NOT_DICTATED.search(text, max(run.start - 1, 0), run.end) or not _is_stray(text[run.end : end]):
            break
        end, first = run.start, first - 1
    return numbers[first:]


def _after_resuming(text: str) -> int:
    return match.end() if (match := _RESUMING.match(text)) else 0


def _is_stray(text: str) -> bool:
    return count_stray_words(text) <= MAX_STRAY_WORDS
