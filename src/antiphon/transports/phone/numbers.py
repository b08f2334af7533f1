"""Phone numbers and SIP addresses, and who is at each end of a call."""

import re
from dataclasses import dataclass
from typing import Self

from antiphon.errors import AntiphonError

_NUMBER = re.compile(r"\+[1-9][0-9]{5,14}")
_SIP_ADDRESS = re.compile(r"sips?:[!-~]{3,250}", re.IGNORECASE)
# For a withheld number a carrier gives one of these words, or its spelling on a keypad.
_WITHHELD_WORDS = ("anonymous", "blocked", "restricted", "unavailable", "unknown")
_KEYPAD = str.maketrans("abcdefghijklmnopqrstuvwxyz", "22233344455566677778889999")
_WITHHELD = {"", *_WITHHELD_WORDS, *(word.translate(_KEYPAD) for word in _WITHHELD_WORDS)}


@dataclass(frozen=True, slots=True)
class Parties:
    ours: str
    theirs: str | None  # None when it is withheld
    inbound: bool

    @classmethod
    def of(cls, from_number: str, to_number: str, *, inbound: bool) -> Self:
        theirs, ours = (from_number, to_number) if inbound else (to_number, from_number)
        return cls(ours, None if theirs.lower().lstrip("+") in _WITHHELD else theirs, inbound)


def is_number(text: str | None) -> bool:
    return bool(text and _NUMBER.fullmatch(text))


def address(text: str) -> str:
    """A SIP address, or a number without the spaces, dashes and brackets that people write it with."""
    if _SIP_ADDRESS.fullmatch(text.strip()):
        return text.strip()
    number = re.sub(r"[\s().\u2010-\u2015\u202a-\u202e-]", "", text.replace("(0)", "")).removeprefix("tel:")
    if not is_number(number):
        raise AntiphonError(f"Cannot call {text[:40]!r}. Give a number such as +442079460000, or a sip: address.")
    return number
