"""Finds the values in a text and phrases them for a listener."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date
from functools import cache

from antiphon.words.speaking import numerals
from antiphon.words.speaking.numerals import CURRENCIES, LANGUAGES, say_digits, say_number

_SYMBOLS = {
    ".": "dot/точка/点", ",": "comma/запятая/逗号", "-": "dash/дефис/横线", "_": "underscore/подчёркивание/下划线",
    "@": "at/собака/艾特", "/": "slash/слэш/斜杠", ":": "colon/двоеточие/冒号", "+": "plus/плюс/加",
    "*": "star/звёздочка/星号", "#": "hash/решётка/井号", "=": "equals/равно/等于", "&": "ampersand/амперсанд/与号",
    "−": "minus/минус/负", "%": "percent/процент процента процентов/百分之", "–": "to/до/到",
}  # fmt: skip
MONTH = "January|February|March|April|May|June|July|August|September|October|November|December"
_RU_MONTH = "января|февраля|марта|апреля|мая|июня|июля|августа|сентября|октября|ноября|декабря"
_RU_ENDINGS = {"го": {"case": "g"}, "е": {"gender": "n"}, "я": {"gender": "f"}, "м": {"case": "p"}, "й": {}}
_CURRENCY = "|".join(currency.written for currency in CURRENCIES)
_SIGN = "[$€£₽¥￥]|USD ?|EUR ?|GBP ?|RUB ?|CNY ?"
_SCALE = r"(?: (?:thousand|million|billion|trillion)\b|[万亿]+)"
_ID_CUE = r"(?i:number|code|order|id|ref|reference|account|ending(?: in| with)?|pin|room|flight|extension|zip|номер|код|заказа?|оканчивается на|号码?|尾号|码|订单)"
_LITERAL_PART = re.compile(r"(\d+)|([^\W\d_]+)|(\S)")

_Rule = tuple[str, Callable[[re.Match[str], str], str | None]]


def name_symbol(symbol: str, language: str) -> str:
    if symbol in _SYMBOLS:
        return _SYMBOLS[symbol].split("/")[LANGUAGES.index(language)].split()[0]
    return unicodedata.name(symbol, "symbol").lower()


def say_literally(value: str, language: str) -> str:
    """Leave nothing out: digits one by one, capitals and the letters of an id spelt, symbols by name."""
    parts = []
    for word in value.split():
        is_id = any(character.isdigit() for character in word)
        pieces = []
        for digits, letters, symbol in _LITERAL_PART.findall(word):
            if digits:
                pieces.append(say_digits(digits, language))
            elif symbol:
                pieces.append(name_symbol(symbol, language))
            else:
                spelt = letters.isupper() or (is_id and len(letters) < 4)
                pieces.append(" ".join(letters.upper()) if spelt else letters)
        parts.append((", " if is_id else " ").join(pieces))
    return " ".join(parts)


def _split(number: str, language: str) -> tuple[str, str]:
    if language == "ru" and number.count(",") == 1 and "." not in number:
        number = number.replace(",", ".")
    whole, _, fraction = re.sub(r"[,\s]", "", number).partition(".")
    return whole, fraction


def _minus(match: re.Match[str], language: str) -> str:
    return name_symbol("−", language) + ("" if language == "zh" else " ")


def _date(match: re.Match[str], language: str) -> str:
    try:
        return numerals.say_date(date(int(match["y"]), int(match["m"]), int(match["d"])), language)
    except ValueError:
        return say_literally(match[0], language)


def _named_date(match: re.Match[str], language: str) -> str:
    day = numerals.say_ordinal(int(match["d"]), "en")
    first = f"{match['m']} {day}" if match[0][0].isalpha() else f"the {day} of {match['m']}"
    return f"{first}, {numerals.say_year(int(match['y']), 'en')}" if match["y"] else first


def _time(match: re.Match[str], language: str) -> str | None:
    if not (match["m"] or match["half"]):
        return None
    half = (match["half"] or ("a" if len(match["h"]) == 2 and match["h"][0] == "0" else "")).lower()
    return numerals.say_time(int(match["h"]), int(match["m"] or 0), half, language)


def _money(match: re.Match[str], language: str) -> str:
    currency = next(c for c in CURRENCIES if re.fullmatch(c.written, match["unit"].strip()))
    whole, fraction = _split(match["n"], language)
    if scale := match["scale"]:
        unit = numerals.inflect(getattr(currency, language).split("/")[0], "5", "", language)
        return say_number(whole, fraction, language) + scale + ("" if language == "zh" else " ") + unit
    return numerals.say_money(whole, fraction, currency, language)


def _percent(match: re.Match[str], language: str) -> str:
    whole, fraction = _split(match["n"], language)
    forms = _SYMBOLS["%"].split("/")[LANGUAGES.index(language)]
    number, unit = say_number(whole, fraction, language), numerals.inflect(forms, whole, fraction, language)
    return unit + number if language == "zh" else f"{number} {unit}"


def _phone(match: re.Match[str], language: str) -> str | None:
    groups = re.findall(r"\d+", match[0])
    is_round = len(groups) == 1 and groups[0].endswith("000")
    if not match[0].startswith("+") and (sum(map(len, groups)) < 7 or is_round):
        return None
    plus = name_symbol("+", language) + " " if match[0].startswith("+") else ""
    return plus + ", ".join(say_digits(group, language) for group in groups)


def _number(match: re.Match[str], language: str) -> str:
    whole, fraction = _split(match[0], language)
    if whole[0] == "0" and len(whole) > 1:
        return say_literally(match[0], language)
    return say_number(whole, fraction, language)


def _literal(match: re.Match[str], language: str) -> str:
    return say_literally(match[0], language)


def _language_rules(language: str) -> list[_Rule]:
    if language == "zh":
        return [(r"\d{4}(?=年)", lambda m, _: numerals.say_year(int(m[0]), "zh"))]
    if language == "ru":
        return [
            (r"\b(?P<d>\d\d?)\.(?P<m>\d\d)\.(?P<y>\d{4})\b", _date),
            (rf"\b\d\d?(?= (?:{_RU_MONTH}))", lambda m, _: numerals.say_ordinal(int(m[0]), "ru", gender="n")),
            (r"\b[12]\d{3}(?= года)", lambda m, _: numerals.say_ordinal(int(m[0]), "ru", case="g")),
            (r"\b(\d{1,4})-(го|е|я|м|й)\b", lambda m, _: numerals.say_ordinal(int(m[1]), "ru", **_RU_ENDINGS[m[2]])),
        ]
    day, year = r"(?P<d>[0-3]?\d)(?:st|nd|rd|th)?", r"(?:,? (?P<y>[12]\d{3})\b)?"
    return [
        (rf"\b(?:the )?{day} (?:of )?(?P<m>{MONTH})\b{year}", _named_date),
        (rf"\b(?P<m>{MONTH}) {day}\b(?![:.]\d){year}", _named_date),
        (r"\b(\d{1,9})(?:st|nd|rd|th)\b", lambda m, _: numerals.say_ordinal(int(m[1]), "en")),
        (
            rf"\b(since|year|{MONTH}) (19\d\d|20\d\d)\b(?![.,]\d)",
            lambda m, _: f"{m[1]} {numerals.say_year(int(m[2]), 'en')}",
        ),
    ]


@cache
def _rules(language: str) -> list[tuple[re.Pattern[str], Callable[[re.Match[str], str], str | None]]]:
    """In order of precedence. Each rule leaves no digit behind, so later ones cannot misread its words."""
    group, point = ("[ \u00a0\u202f]", "[.,]") if language == "ru" else (",", r"\.")
    number = rf"(?<!\d)(?:\d{{1,3}}(?:{group}\d{{3}}){{1,5}}(?!\d)|\d++)(?:{point}\d++)?"
    start, end = r"(?<![A-Za-z\d])", r"(?![A-Za-zа-я\d])"
    rules: list[_Rule] = [
        (rf"(?<![A-Za-zа-я\d)%-])[-−](?=(?:{_SIGN})?\d)", _minus),
        (rf"{start}(?<!-)(?P<y>\d{{4}})-(?P<m>\d\d)-(?P<d>\d\d)(?![\d-])", _date),
        (
            rf"{start}(?<![:.,])(?P<h>[01]?\d|2[0-3])(?::(?P<m>[0-5]\d)(?::00)?)?"
            rf"(?: ?(?P<half>[apAP])(?:\.[mM]\.(?= [a-z])|\.?[mM]))?{end}(?!:\d)",
            _time,
        ),
        (rf"(?P<unit>{_SIGN})(?P<n>{number})(?P<scale>{_SCALE})?(?![A-Za-z\d]|[.,]\d)", _money),
        (rf"{start}(?<!\d[.,])(?P<n>{number})(?P<scale>{_SCALE})? ?(?P<unit>{_CURRENCY}){end}", _money),
        (rf"(?P<n>{number}) ?%", _percent),
        *_language_rules(language),
        (r"(?<![\w.])v?\d++(?:\.\d++){2,}|(?<![\d/])\d++(?:/\d++)+", _literal),
        (rf"{start}(?<!-)(?=[A-Za-z-]*+\d)(?=[\d-]*+[A-Z]|[a-z]++\d|\d++[a-z]++\d)[A-Za-z\d]++(?:-[A-Z\d]++)*+", _literal),
        (rf"{start}(?<!\d[.,])(?:\+\d++(?:[ ()-]{{1,2}}\d++)*+|\(?\d++(?:(?:-|\) ?| (?!000))\d{{2,}}+)*+)(?![.,]\d)", _phone),
        (
            rf"(?<![A-Za-z])({_ID_CUE}(?: is|是|为)?[ :#№]*+)(\d{{3,}}+)(?![.,]\d)",
            lambda m, language: m[1].replace("#", "") + say_digits(m[2], language),
        ),
        (r"(?<=\d)[-–](?=\d)", lambda _, language: f" {name_symbol('–', language)} "),
        (number, _number),
    ]  # fmt: skip
    return [(re.compile(pattern), say) for pattern, say in rules]


def say_values(text: str, language: str) -> str:
    """The text with its numbers, amounts, dates, times, phone numbers and ids in words."""

    def phrase(match: re.Match[str]) -> str:
        spoken = say(match, language)
        if spoken is None:
            return match[0]
        joined = language != "zh" and match.string[match.end() : match.end() + 1].isalpha()
        return spoken + " " if joined else spoken

    for pattern, say in _rules(language):  # noqa: B007 (`phrase` reads `say`)
        text = pattern.sub(phrase, text)
    return text
