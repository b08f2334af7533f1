"""Finds passwords, and the places where they are repeated."""

import re
from collections.abc import Iterator

from antiphon.words.redaction import cues
from antiphon.words.redaction.numbers import Place, Turns

_REPEATED_LENGTHS = range(4, 65)


def stated_passwords(turns: Turns) -> Iterator[Place]:
    """A spoken password has no end that can be told, so the rest of its turn goes with it."""
    expected = False
    for turn, (role, text) in enumerate(turns):
        for assigned in cues.PASSWORD_ASSIGNED.finditer(text):
            quoted = assigned["value"][0] in "\"'"
            yield Place(turn, assigned.start("value") + quoted, assigned.end("value") - quoted)
        stated = cues.PASSWORD_STATED.search(text)
        start = 0 if expected and role == "user" else stated.end() if stated else None
        if start is not None and not cues.NO_PASSWORD.fullmatch(text, start):
            yield Place(turn, start, len(text))
        if role == "user":
            expected = start is not None
        else:
            expected = bool(cues.PASSWORD_ASKED.search(text) or (expected and cues.GO_ON.fullmatch(text)))


def spellings(turns: Turns, passwords: list[Place]) -> set[str]:
    """The letters and figures of each, by which it is known again."""
    spelled = ("".join(filter(str.isalnum, turns[turn][1][start:end])).lower() for turn, start, end in passwords)
    return {password for password in spelled if len(password) in _REPEATED_LENGTHS}


def repeated_passwords(turns: Turns, secrets: set[str]) -> Iterator[Place]:
    """However they are spaced or capitalised."""
    if forms := [r"[\W_]{0,3}".join(map(re.escape, secret)) for secret in secrets if not secret.isdecimal()]:
        repeated = re.compile(rf"(?<![a-z])(?:{'|'.join(sorted(forms, key=len, reverse=True))})(?![a-z])", re.I)
        for turn, (_, text) in enumerate(turns):
            yield from (Place(turn, *match.span()) for match in repeated.finditer(text))
