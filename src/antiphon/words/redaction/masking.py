"""Masks card numbers, security codes, one-time codes, passwords and API keys."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence

from stdnum import luhn

from antiphon.core.context import ContextItem, Message, Role
from antiphon.words.redaction import cues
from antiphon.words.redaction.dictation import Number, dictated_cards
from antiphon.words.redaction.digit_runs import Run, find_runs

MASK = "[redacted]"

CARD_LENGTHS = range(13, 20)
# One misheard digit breaks the checksum and leaves the rest as telling as before. No phone number is this long.
UNCHECKED_CARD_DIGITS = 15
MIN_CODE_DIGITS = 3
REPEATED_PASSWORD_LENGTHS = range(4, 65)
# How far, in characters, a cue reaches to the number that it describes.
CUE_REACH = 80

_Span = tuple[int, int]


def redact(text: str, known: Collection[str] = ()) -> str:
    """Mask the secrets in one finished text. `known` ones, from `find_secrets`, need no cue."""
    return redact_turns([("user", text)], closed=True, known=known)[0]


def turns_of(items: Iterable[ContextItem]) -> list[tuple[Role, str]]:
    return [(item.role, item.text) for item in items if isinstance(item, Message)]


def find_secrets(turns: Sequence[tuple[Role, str]]) -> set[str]:
    """The codes and passwords in these turns, to be known again where a model repeats them with no cue."""
    return _values(turns, _read_numbers(turns), list(_passwords(turns)))


def redact_turns(turns: Sequence[tuple[Role, str]], *, closed: bool, known: Collection[str] = ()) -> list[str]:
    """Mask each turn, reading the others for context.

    While the conversation is not `closed`, digits that end the last user turn may be the start of a card number, and
    are masked. Call again with the original texts once there is another turn.
    """
    numbers = _read_numbers(turns)
    chains = _chains(turns, numbers)
    for chain in chains:
        _mark_split_cards(chain)
    digits = list(dictated_cards(turns, numbers))
    last_user_turn = max((i for i, (role, _) in enumerate(turns) if role == "user"), default=None)
    if not closed and chains and chains[-1][-1].turn == last_user_turn and chains[-1][-1].run.closes_text:
        for number in chains[-1][-CARD_LENGTHS.stop :]:
            number.secret = True
    passwords = list(_passwords(turns))
    secrets = _values(turns, numbers, passwords).union(known)
    _mark_echoes(numbers, secrets)
    spans = [[match.span() for match in cues.API_KEY.finditer(text)] for _, text in turns]
    digits += ((number.turn, (number.run.start, number.run.end)) for number in numbers if number.secret)
    for turn, (start, end) in digits:
        before = cues.MISHEARD_BEFORE.search(turns[turn][1], max(start - CUE_REACH, 0), start)
        spans[turn].append((before.start() if before else start, end))
    for turn, span in (*passwords, *_repeated_passwords(turns, secrets)):
        spans[turn].append(span)
    return [_mask(text, found) for (_, text), found in zip(turns, spans, strict=True)]


def _read_numbers(turns: Sequence[tuple[Role, str]]) -> list[Number]:
    numbers: list[Number] = []
    topic: str | None = None  # What the turns so far lead us to expect.
    for turn, (role, text) in enumerate(turns):
        found = [(match.start(), match.lastgroup) for match in cues.NUMBER_CUE.finditer(text)]
        starts = [start for start, _ in found]
        runs = find_runs(text)
        for run in runs:
            nearest = bisect_right(starts, run.start) - 1
            in_reach = nearest >= 0 and run.start - starts[nearest] <= CUE_REACH
            numbers.append(_judge(run, turn, role, text, found[nearest][1] if in_reach else topic))
        if found:
            kinds = [kind for _, kind in found]
            # "What is the security code for this order?" asks for a secret, whichever cue comes last.
            topic = "secret" if role != "user" and "secret" in kinds else kinds[-1]
        elif role == "user":
            # "Hang on" keeps the topic; a longer remark without digits changes it.
            topic = topic if runs or len(text) <= CUE_REACH // 2 else None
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


def _chains(turns: Sequence[tuple[Role, str]], numbers: list[Number]) -> list[list[Number]]:
    """The user's numbers, grouped where one may continue the one before in the same or the next user turn."""
    place = {turn: n for n, turn in enumerate(i for i, (role, _) in enumerate(turns) if role == "user")}
    chains: list[list[Number]] = []
    for number in numbers:
        is_bare = number.run.opens_text and number.run.closes_text
        if (
            number.turn not in place
            or (number.is_quantity and not is_bare)
            or len(number.run.digits) < 2 - number.run.opens_text
        ):
            continue
        # One turn without digits ("hang on") may come between.
        if chains and place[number.turn] - place[chains[-1][-1].turn] <= 2:
            chains[-1].append(number)
        else:
            chains.append([number])
    return chains


def _mark_split_cards(chain: list[Number]) -> None:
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


def _values(turns: Sequence[tuple[Role, str]], numbers: list[Number], passwords: list[tuple[int, _Span]]) -> set[str]:
    codes = {number.run.digits for number in numbers if number.secret and len(number.run.digits) >= MIN_CODE_DIGITS}
    spelled = ("".join(filter(str.isalnum, turns[turn][1][start:end])).lower() for turn, (start, end) in passwords)
    return codes | {password for password in spelled if len(password) in REPEATED_PASSWORD_LENGTHS}


def _repeated_passwords(turns: Sequence[tuple[Role, str]], secrets: set[str]) -> Iterator[tuple[int, _Span]]:
    """However they are spaced or capitalised."""
    if forms := [r"[\W_]{0,3}".join(map(re.escape, secret)) for secret in secrets if not secret.isdecimal()]:
        repeated = re.compile(rf"(?<![a-z])(?:{'|'.join(sorted(forms, key=len, reverse=True))})(?![a-z])", re.I)
        for turn, (_, text) in enumerate(turns):
            yield from ((turn, match.span()) for match in repeated.finditer(text))


def _mark_echoes(numbers: list[Number], secrets: set[str]) -> None:
    """Digits that are secret in one turn are secret when they are repeated in another."""
    for number in numbers:
        if number.run.digits in secrets and not number.is_quantity and number.cue != "ordinary":
            number.secret = True


def _passwords(turns: Sequence[tuple[Role, str]]) -> Iterator[tuple[int, _Span]]:
    """A spoken password has no end that can be told, so the rest of its turn goes with it."""
    expected = False
    for turn, (role, text) in enumerate(turns):
        for assigned in cues.PASSWORD_ASSIGNED.finditer(text):
            quoted = assigned["value"][0] in "\"'"
            yield turn, (assigned.start("value") + quoted, assigned.end("value") - quoted)
        stated = cues.PASSWORD_STATED.search(text)
        start = 0 if expected and role == "user" else stated.end() if stated else None
        if start is not None and not cues.NO_PASSWORD.fullmatch(text, start):
            yield turn, (start, len(text))
        if role == "user":
            expected = start is not None
        else:
            expected = bool(cues.PASSWORD_ASKED.search(text) or (expected and cues.GO_ON.fullmatch(text)))


def _mask(text: str, spans: list[_Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start > done or not parts:
            parts += (text[done:start], MASK)
        done = max(done, end)
    return "".join(parts) + text[done:]
