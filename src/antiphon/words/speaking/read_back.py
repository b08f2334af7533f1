"""The sentence that tells a caller exactly what is about to be done, and the check that it was said."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal, InvalidOperation
from enum import Enum
from string import Formatter
from typing import NamedTuple

from antiphon.words.language import HAN, base_language
from antiphon.words.speaking.speakable import LITERAL_CLOSE, LITERAL_OPEN
from antiphon.words.speaking.wording import essence


class _Wording(NamedTuple):
    question: str
    appended: str
    yes: str
    no: str
    nothing: str
    hidden: str
    ending: str


_WORDINGS = {
    "en": _Wording("Shall I go ahead?", "With", "yes", "no", "none", "hidden", "ending in {}"),
    "ru": _Wording("Подтверждаете?", "Также", "да", "нет", "не указано", "скрыто", "оканчивается на {}"),
    "de": _Wording("Soll ich das ausführen?", "Außerdem", "ja", "nein", "keine Angabe", "verborgen", "endet auf {}"),
    "es": _Wording("¿Lo confirma?", "Además", "sí", "no", "ninguno", "oculto", "termina en {}"),
    "fr": _Wording("Vous confirmez ?", "Avec", "oui", "non", "aucun", "masqué", "se termine par {}"),
    "zh": _Wording("请问确认吗？", "另外", "是", "否", "无", "已隐藏", "尾号{}"),
}
# Four digits of anything shorter give too much of it away.
_MIN_DIGITS_TO_SHOW_ENDING = 8
_WORD = rf"(?:[^\W\d_]++(?:['’&-][^\W\d_]++)*+|\d{{4}}-\d\d-\d\d|\d\d?:\d\d(?::\d\d)?|[$€£]?-?\d++(?:\.\d++)?%?|[{HAN}\d]++)"
_SPOKEN_AS_WRITTEN = re.compile(rf"{_WORD}(?:[,.!?]? {_WORD}|[，。、]{_WORD})*+[.!?。]?")
_TWO_NUMBERS_IN_A_ROW = re.compile(r"(?<![\d-])\d+ \d")
_DATE_AND_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::00)?(Z|[+-]\d\d:\d\d)?")
_MARKUP_IN_TEMPLATE = re.compile(r"[`<|\[/@]|www\.")


def render_read_back(
    template: str | None, name: str, arguments: Mapping[str, object], language: str, *, sensitive: Collection[str] = ()
) -> str:
    """Fill in the template, or describe the call if there is none. Every argument is in the result."""
    wording = _WORDINGS.get(base_language(language), _WORDINGS["en"])
    values = _Values(wording, sensitive, all_literal=bool(_MARKUP_IN_TEMPLATE.search(template or "")))
    if not template:
        action = _label(name)
        details = f": {values.listed(arguments)}" if arguments else ""
        return f"{action[:1].upper()}{action[1:]}{details}. {wording.question}"
    text, omitted = "", dict(arguments)
    for literal, field, spec, _ in Formatter().parse(template):
        text += literal
        if field is not None:
            omitted.pop(field, None)
            text += values.field(field, spec or "", arguments)
    if not omitted:
        return text
    # The question comes last, so that the caller does not answer before hearing everything.
    text = text.rstrip()
    stop = "" if text.endswith(tuple(".?!。？！")) else "."
    return f"{text}{stop} {wording.appended} {values.listed(omitted)}. {wording.question}"


def says_the_same(expected: str, spoken: str, language: str) -> bool:
    """Whether a transcript holds the read-back's words and values, in order, however it spells the numbers."""
    return essence(expected, language) == essence(spoken, language)


class _Values:
    def __init__(self, wording: _Wording, sensitive: Collection[str], *, all_literal: bool) -> None:
        self._wording = wording
        self._sensitive = sensitive
        self._all_literal = all_literal

    def listed(self, arguments: Mapping[str, object]) -> str:
        return "; ".join(f"{_label(str(key))}: {self._named(key, value)}" for key, value in arguments.items())

    def field(self, field: str, spec: str, arguments: Mapping[str, object]) -> str:
        """Fields such as `payee.name` look into mappings only, never at attributes."""
        value: object = arguments
        path = re.findall(r"[^.\[\]]+", field)
        for key in path:
            value = value.get(key) if isinstance(value, Mapping) else None
        if any(key in self._sensitive for key in path):
            return self._masked(value)
        if spec and isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            # A format may pad a number, but never round it.
            with suppress(ValueError, InvalidOperation):
                if Decimal(padded := format(value, spec.replace(",", "")).strip()) == Decimal(str(value)):
                    return self._text(padded)
        return self._written(value)

    def _named(self, key: str, value: object) -> str:
        return self._masked(value) if key in self._sensitive else self._written(value)

    def _masked(self, value: object) -> str:
        digits = re.sub(r"[ -]", "", str(value))
        if digits[-4:].isdecimal() and sum(map(str.isdecimal, digits)) >= _MIN_DIGITS_TO_SHOW_ENDING:
            return self._wording.ending.format(digits[-4:])
        return self._wording.hidden

    def _written(self, value: object) -> str:
        match value:
            case bool():
                return self._wording.yes if value else self._wording.no
            case Enum():
                return self._written(value.value)
            case None | "" | []:
                return self._wording.nothing
            case float() | Decimal():
                return self._text(format(Decimal(str(value)), "f").removesuffix(".0"))
            case date() | time():
                return self._text(value.isoformat())
            case Mapping():
                return f"({self.listed(value)})" if value else self._wording.nothing
            case list() | tuple() | set() | frozenset():
                return "; ".join(map(self._written, value))
            case _:
                return self._text(str(value))

    def _text(self, value: str) -> str:
        if moment := _DATE_AND_TIME.fullmatch(value):
            day, clock, zone = moment.groups()
            offset = "" if zone in (None, "Z", "+00:00") else f" {_literal(zone)}"
            return f"{day}, {clock}{' UTC' if zone else ''}{offset}"
        plain = _SPOKEN_AS_WRITTEN.fullmatch(value) and not _TWO_NUMBERS_IN_A_ROW.search(value)
        return value if plain and not self._all_literal else _literal(value)


def _literal(value: str) -> str:
    """Characters that cannot be seen, or that would end the literal, are shown as escapes."""
    marks = LITERAL_OPEN + LITERAL_CLOSE
    shown = (c if c.isprintable() and c not in marks else " " if c in "\r\n\t" else ascii(c)[1:-1] for c in value)
    return LITERAL_OPEN + "".join(shown) + LITERAL_CLOSE


def _label(identifier: str) -> str:
    words = re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", identifier).strip().lower()
    return words if words.replace(" ", "").isalnum() else _literal(identifier)
