"""Turns written text into what a synthesiser should say, and picks out what is better shown."""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

from antiphon.words.language import HAN, base_language, detect_language
from antiphon.words.speaking.numerals import LANGUAGES
from antiphon.words.speaking.values import say_literally, say_values

# Whatever stands between these marks is spoken in full, however much it looks like markup or a link.
LITERAL_OPEN, LITERAL_CLOSE = "‹", "›"

_LITERAL = re.compile(f"{LITERAL_OPEN}([^{LITERAL_OPEN}{LITERAL_CLOSE}\n]*+){LITERAL_CLOSE}")
_NOT_PLAIN = re.compile(rf"[^A-Za-zÀ-ÿЀ-ӿ{HAN} ,.!?;:'’\"“”«»—，。！？；：、-]|\.[a-z]|^ *-")
_URL = rf"(?:https?://|www\.|(?<![\w@.-])[a-z\d-]++(?:\.[a-z]{{2,}}+)++/)[^\s<>‹`{HAN}，。！？]*[\w/=](?<![{HAN}])"
_VISUAL = re.compile(
    r"(?P<block>```(?s:.*?)(?:```|\Z)|(?:^[ \t]*+\|.*\|[ \t\r]*+$\n?)+)"
    r"|`(?P<code>[^`\n]++)`"
    r"|!?\[(?P<label>[^\[\]\n]*+)\]\((?P<target>[^\s()]++(?:\([^\s()]*+\))?)\)"
    rf"|(?P<url>{_URL})",
    re.MULTILINE,
)
_VALUE_IN_CODE = re.compile(r"[\w.@-]+")
_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:[\w.+-]++@[\w-]++(?:\.[\w-]++)++|(?:[a-z\d-]++\.)++(?:com|org|net|io|gov|edu|uk|ru|cn)\b)",
    re.ASCII,
)
_LINE_MARKUP = re.compile(r"^[ \t]*+(?:#{1,6} |>+ ?|[-*+•] (?:\[[ x]\] )?|[-=_*]{3,}+[ \t\r]*+$)", re.MULTILINE)
_INLINE_MARKUP = re.compile(
    r"</?[a-zA-Z][^<>\n]*+>|(?<![\d*])\*++|\*++(?!\d)|~~|[`\[\]‹›]|#(?!\d)"
    "|[\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\u2300-\u23ff\ufe0f\u200d\u20e3]"
)
_UNPUNCTUATED_LINE_END = re.compile(r"(?<=\w)[ \t\r]*+\n\s*+(?=\S)")
_SPACE_BEFORE_MARK = re.compile(r" (?=[,.!?;:](?: |$))")
_DIGIT = re.compile(r"\d")
_SAYABLE = re.compile(r"[^\W_]")
_IN_PLACE_OF = {
    "link": {"en": "the link", "ru": "ссылка", "zh": "链接"},
    "code": {"en": "the code", "ru": "код", "zh": "代码"},
}


def for_the_ear(text: str, language: str, pronunciations: Mapping[str, str] = MappingProxyType({})) -> str:
    """What to synthesise for `text`. Empty when there is nothing to say, as for a code block."""
    if not _NOT_PLAIN.search(text):
        spoken = _pronounce(text, pronunciations).strip()
    else:
        language = base_language(detect_language(text, language) or language)
        parts = _LITERAL.split(text)
        parts[::2] = [_say_prose(prose, language, pronunciations) for prose in parts[::2]]
        parts[1::2] = [say_literally(value, language if language in LANGUAGES else "en") for value in parts[1::2]]
        spoken = _SPACE_BEFORE_MARK.sub("", " ".join(" ".join(parts).split()))
    return spoken if _SAYABLE.search(spoken) else ""


def visual_parts(text: str) -> list[str]:
    """The links, code and tables that `for_the_ear` leaves out, in order."""
    matches = _VISUAL.finditer(_LITERAL.sub(" ", text))
    return [m["target"] or m[0].strip() for m in matches if not _VALUE_IN_CODE.fullmatch(m["code"] or "")]


def warm_up() -> None:
    """Load the number libraries, which takes long enough to be heard. Call it in a thread before the first call."""
    for language in LANGUAGES:
        say_values("$1 2030-01-01", language)


def _say_prose(text: str, language: str, pronunciations: Mapping[str, str]) -> str:
    text = _VISUAL.sub(lambda match: _in_place_of(match, language), text)
    text = _pronounce(text, pronunciations)
    if language in LANGUAGES:
        text = _ADDRESS.sub(lambda match: say_literally(match[0], language), text)
    text = _INLINE_MARKUP.sub("", _LINE_MARKUP.sub("", text)).replace("_", " ")
    text = _UNPUNCTUATED_LINE_END.sub(". ", text)
    return say_values(text, language) if language in LANGUAGES and _DIGIT.search(text) else text


def _in_place_of(match: re.Match[str], language: str) -> str:
    if match["block"]:
        return "\n"
    if match["code"]:
        return match["code"] if _VALUE_IN_CODE.fullmatch(match["code"]) else _IN_PLACE_OF["code"].get(language, "")
    if match["label"] and not _VISUAL.search(match["label"]):
        return match["label"]
    return _IN_PLACE_OF["link"].get(language, "")


def _pronounce(text: str, pronunciations: Mapping[str, str]) -> str:
    if not pronunciations:
        return text
    pattern, spoken = _pronouncer(tuple(pronunciations.items()))
    return pattern.sub(lambda match: spoken.get(match[0].lower(), match[0]), text)


@lru_cache(maxsize=64)
def _pronouncer(pronunciations: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    spoken = {written.lower(): said for written, said in pronunciations}
    longest_first = "|".join(re.escape(written) for written in sorted(spoken, key=len, reverse=True))
    letter = rf"[^\W_{HAN}]"
    return re.compile(f"(?<!{letter})(?:{longest_first})(?!{letter})", re.IGNORECASE), spoken
