"""Masks card numbers, security codes, one-time codes, passwords and API keys."""

from collections.abc import Collection, Iterable

from antiphon.core.context import ContextItem, Message, Role
from antiphon.words.redaction import cues
from antiphon.words.redaction.dictation import dictated_secrets, doubtful_codes
from antiphon.words.redaction.numbers import (
    CARD_LENGTHS,
    MIN_CODE_DIGITS,
    Number,
    Place,
    Turns,
    chains,
    mark_split_cards,
    read_numbers,
)
from antiphon.words.redaction.passwords import repeated_passwords, spellings, stated_passwords

MASK = "[redacted]"


def redact(text: str, known: Collection[str] = ()) -> str:
    """Mask the secrets in one written text. `known` ones, from `find_secrets`, need no cue."""
    turns: Turns = [("user", text)]
    return _masked(turns, read_numbers(turns), known, closed=True)[0]


def redact_turns(turns: Turns, *, closed: bool, known: Collection[str] = ()) -> list[str]:
    """Mask each turn, reading the others for context and allowing for words that were misheard.

    While the conversation is not `closed`, digits that end the last user turn may be the start of a card number, and
    are masked. Call again with the original texts once there is another turn.
    """
    numbers = read_numbers(turns)
    for number in list(doubtful_codes(turns, numbers)):
        number.secret = True
    return _masked(turns, numbers, known, closed=closed)


def turns_of(items: Iterable[ContextItem]) -> list[tuple[Role, str]]:
    return [(item.role, item.text) for item in items if isinstance(item, Message)]


def find_secrets(turns: Turns) -> set[str]:
    """The codes and passwords in these turns, to be known again where a model repeats them with no cue.

    Codes that are only in doubt are left out, since a wrong guess would take an amount out of the ledger.
    """
    return _codes(read_numbers(turns)) | spellings(turns, list(stated_passwords(turns)))


def _masked(turns: Turns, numbers: list[Number], known: Collection[str], *, closed: bool) -> list[str]:
    groups = chains(turns, numbers)
    for chain in groups:
        mark_split_cards(chain)
    digits = list(dictated_secrets(turns, numbers))
    last_user_turn = max((i for i, (role, _) in enumerate(turns) if role == "user"), default=None)
    if not closed and groups and groups[-1][-1].turn == last_user_turn and groups[-1][-1].run.closes_text:
        for number in groups[-1][-CARD_LENGTHS.stop :]:
            number.secret = True
    passwords = list(stated_passwords(turns))
    secrets = _codes(numbers).union(spellings(turns, passwords), known)
    digits += (Place(n.turn, n.run.start, n.run.end) for n in numbers if n.secret or _is_echo(n, secrets))
    spans = [[match.span() for match in cues.API_KEY.finditer(text)] for _, text in turns]
    for turn, start, end in digits:
        before = cues.MISHEARD_BEFORE.search(turns[turn][1], max(start - cues.REACH, 0), start)
        spans[turn].append((before.start() if before else start, end))
    for turn, start, end in (*passwords, *repeated_passwords(turns, secrets)):
        spans[turn].append((start, end))
    return [_mask(text, found) for (_, text), found in zip(turns, spans, strict=True)]


def _codes(numbers: list[Number]) -> set[str]:
    return {number.run.digits for number in numbers if number.secret and len(number.run.digits) >= MIN_CODE_DIGITS}


def _is_echo(number: Number, secrets: set[str]) -> bool:
    """Digits that are secret in one turn are secret when they are repeated in another."""
    return number.run.digits in secrets and not number.is_quantity and number.cue != "ordinary"


def _mask(text: str, spans: list[tuple[int, int]]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start > done or not parts:
            parts += (text[done:start], MASK)
        done = max(done, end)
    return "".join(parts) + text[done:]
