"""Reads a conversation's numbers, and judges which of them are secret."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stdnum import luhn

from antiphon.core.context import Role
from antiphon.words.redaction import cues
from antiphon.words.redaction.digit_runs import Run, find_runs

CARD_LENGTHS = range(13, 20)
# One misheard digit breaks the checksum and leaves the rest as telling as before. No phone number is this long.
UNCHECKED_CARD_DIGITS = 15
MIN_CODE_DIGITS = 3

Turns = Sequence[tuple[Role, str]]


class Place(NamedTuple):
    turn: int
    start: int
    end: int


@dataclass(slots=True)
class Number:
    run: Run
    turn: int
    cue: str | None
    is_quantity: bool
    secret: bool


def read_numbers(turns: Turns) -> list[Number]:
    """Each judged by itself and by the words that lead up to it."""
    numbers: list[Number] = []
    topic: str | None = None  # What the turns so far lead us to expect.
    for turn, (role, text) in enumerate(turns):
        found = [(match.start(), match.lastgroup) for match in cues.NUMBER_CUE.finditer(text)]
        starts = [start for start, _ in found]
        runs = find_runs(text)
        for run in runs:
            nearest = bisect_right(starts, run.start) - 1
            in_reach = nearest >= 0 and run.start - starts[nearest] <= cues.REACH
            numbers.append(_judge(run, turn, role, text, found[nearest][1] if in_reach else topic))
        if found:
            kinds = [kind for _, kind in found]
            # "What is the security code for this order?" asks for a secret, whichever cue comes last.
            topic = "secret" if role != "user" and "secret" in kinds else kinds[-1]
        elif role == "user":
            # "Hang on" keeps the topic; a longer remark without digits changes it.
            topic = topic if runs or len(text) <= cues.REACH // 2 else None
        elif not cues.GO_ON.fullmatch(text) and (topic != "secret" or cues.NEW_QUESTION.fullmatch(text)):
            topic = None
    return numbers


def _judge(run: Run, turn: int, role: Role, text: str, cue: str | None) -> Number:
    length = len(run.digits)
    has_unit = cues.UNIT_BEFORE.search(text[max(run.start - 2, 0) : run.start]) or cues.UNIT_AFTER.match(text, run.end)
    if cue == "secret" and text[run.start - 1 : run.start] == "-" and not cues.UNIT_AFTER.match(text, run.end):
        has_unit = None  # as in "CVC-739"
    is_measure = cues.DATE_TIME_OR_DECIMAL.fullmatch(text, run.start, run.end)
    is_quantity = bool(has_unit or is_measure)
    if _is_card(run.digits) and (length >= UNCHECKED_CARD_DIGITS or not (is_quantity or cue == "ordinary")):
        secret = True
    elif cue == "secret" and run.opens_text and run.closes_text:
        secret = not has_unit or length >= UNCHECKED_CARD_DIGITS
    elif cue == "card" and role == "user" and run.opens_text and run.closes_text:
        secret = not is_quantity
    elif cue == "secret" and role == "user" and length >= MIN_CODE_DIGITS and run.closes_text:
        # A recogniser may write "thirty-seven eighty-six" as a decimal, a time or even a price.
        secret = not has_unit or text[run.start - 1] == "$"
    elif is_quantity:
        # An amount said beside a card number joins its run, and must not shelter it.
        secret = length >= UNCHECKED_CARD_DIGITS and cue != "ordinary" and not is_measure
    elif cue == "secret" or cues.NAMED_AFTERWARDS.match(text, run.end):
        secret = length >= MIN_CODE_DIGITS or (length > 1 and run.closes_text)
    elif cue == "card" and role == "user":
        secret = length > MIN_CODE_DIGITS
    else:
        secret = length >= UNCHECKED_CARD_DIGITS and (cue != "ordinary" or _is_card(run.digits[:16]))
    return Number(run, turn, cue, is_quantity, secret)


def _is_card(digits: str) -> bool:
    return len(digits) in CARD_LENGTHS and digits[0] in "23456" and luhn.is_valid(digits)


def chains(turns: Turns, numbers: list[Number]) -> list[list[Number]]:
    """The user's numbers, grouped where one may continue the one before in the same or the next user turn."""
    place = {turn: n for n, turn in enumerate(i for i, (role, _) in enumerate(turns) if role == "user")}
    found: list[list[Number]] = []
    for number in numbers:
        is_bare = number.run.opens_text and number.run.closes_text
        if (
            number.turn not in place
            or (number.is_quantity and not is_bare)
            or len(number.run.digits) < 2 - number.run.opens_text
        ):
            continue
        # One turn without digits ("hang on") may come between.
        if found and place[number.turn] - place[found[-1][-1].turn] <= 2:
            found[-1].append(number)
        else:
            found.append([number])
    return found


def mark_split_cards(chain: list[Number]) -> None:
    for first in range(len(chain)):
        digits, dictated = "", True
        for last in range(first, min(first + CARD_LENGTHS.stop, len(chain))):
            part = chain[last]
            digits += part.run.digits
            dictated = dictated and part.cue != "ordinary" and (last == first or chain[last - 1].run.closes_text)
            if len(digits) >= CARD_LENGTHS.stop:
                break
            # The more pieces, the more digits a recogniser drops.
            enough = CARD_LENGTHS.start if last - first > 1 else UNCHECKED_CARD_DIGITS
            if len(digits) >= enough and last > first and (dictated or _is_card(digits)):
                for number in chain[first : last + 1]:
                    number.secret = True
