"""The little language of amounts and conditions: `cut.ends + 0.25`, `at most 2`, `2.4 within 0.1`, `{not: paid}`."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

from antiphon.testing.scenarios.judging.facts import FLAGS, Record

SLACK = 1e-4  # for sums of floating-point times, and far below one frame
NAME = r"[a-z_][a-z0-9_]*"

_TERM = re.compile(rf"(-?\d+(?:\.\d+)?)|({NAME})(?:\.({NAME}))?")
_SAME = re.compile(rf"same as ({NAME})\.({NAME})")
_RANGES: dict[str, Callable[..., tuple[float, float]]] = {
    r"at most (.+)": lambda most: (-math.inf, most + SLACK),
    r"at least (.+)": lambda least: (least - SLACK, math.inf),
    r"under (.+)": lambda limit: (-math.inf, limit - SLACK),
    r"over (.+)": lambda limit: (limit + SLACK, math.inf),
    r"(.+) to (.+)": lambda least, most: (least - SLACK, most + SLACK),
    r"(.+) within (.+)": lambda middle, margin: (middle - margin - SLACK, middle + margin + SLACK),
    r"(.+)": lambda exact: (exact - SLACK, exact + SLACK),
}


class Unknown(Exception):
    """An amount refers to something that did not happen."""


def finds(pattern: str, text: str) -> bool:
    return re.search(pattern, text, FLAGS) is not None


def check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression ({error.msg}); escape signs with \\") from None
    return pattern


def names_in(amount: object) -> list[str]:
    """Raises `ValueError` if it is not an amount."""
    return [term[2] for _, term in _terms(amount) if term[2]]


def evaluate(amount: object, record: Record) -> float:
    total = 0.0
    for sign, term in _terms(amount):
        number, name, field = term.groups()
        fact = record.named.get(name)
        value = float(number) if number else record.value(fact, field or "starts") if fact else None
        if not isinstance(value, int | float):
            raise Unknown(f"there is no {term[0]}")
        total += sign * value
    return total


def validate(condition: Any, kind: type | None) -> list[str]:
    """The names that a condition on a field of this type uses. Raises `ValueError` if it cannot apply to one."""
    if isinstance(condition, list) and condition:
        return [name for each in condition for name in validate(each, kind)]
    if isinstance(condition, dict) and list(condition) == ["not"]:
        return validate(condition["not"], kind)
    if not isinstance(condition, str | int | float):
        raise ValueError("a condition is a value, a list of conditions or {not: a condition}")
    if kind is float:
        return [name for amount in _range(condition)[1] for name in names_in(amount)]
    if kind is bool and not isinstance(condition, bool):
        raise ValueError(f"{condition!r} must be true or false")
    if same := _SAME.fullmatch(str(condition)):
        return [same[1]]
    check_pattern(str(condition))
    return []


def holds(condition: Any, value: Any, record: Record) -> bool:
    """A missing value meets no condition."""
    if value is None:
        return False
    if isinstance(condition, list):
        return all(holds(each, value, record) for each in condition)
    if isinstance(condition, dict):
        return not holds(condition["not"], value, record)
    if isinstance(value, bool):
        return value is condition
    if isinstance(value, int | float):
        bounds, amounts = _range(condition)
        least, most = bounds(*(evaluate(amount, record) for amount in amounts))
        return least <= value <= most
    if same := _SAME.fullmatch(str(condition)):
        return same[1] in record.named and bool(value == record.value(record.named[same[1]], same[2]))
    return finds(str(condition), str(value))


def _range(condition: object) -> tuple[Callable[..., tuple[float, float]], tuple[str, ...]]:
    for form, bounds in _RANGES.items():
        if found := re.fullmatch(form, str(condition)):
            return bounds, found.groups()
    raise ValueError("a number is needed")


def _terms(amount: object) -> Iterator[tuple[int, re.Match[str]]]:
    pieces = ["+", *re.split(r"(?<=\w) ?([+-]) ?", str(amount).strip())]
    for sign, text in zip(pieces[::2], pieces[1::2], strict=True):
        if not (term := _TERM.fullmatch(text)):
            raise ValueError(f"{amount!r} is not an amount; write one like 2.5, cut + 0.25 or answer.ends - 1")
        yield (1 if sign == "+" else -1), term
