"""What the user's own words say about a tool and its arguments. A small model alone would invent the rest."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Any

from antiphon.ports.provider import ToolSpec
from antiphon.words.number_words import CARDINALS, digits_of

Schema = Mapping[str, Any]

_COMMON = frozenset(
    """a an the and or of to in on at for with from by is are be it its this that i me my you your we do has have
    can could would like want please some any what once s d get tell""".split()  # noqa: SIM905
)
# Callers' words for the two things that every line offers.
_SAME = {"bye": "goodbye"} | dict.fromkeys(
    ("agent", "human", "operator", "representative", "somebody", "someone"), "person"
)
_ALIKE = 0.8  # lets a plural or a slightly misheard word count


def words(text: str) -> list[str]:
    """In lower case, with numbers as digits."""
    found = re.findall(r"[\u3400-\u9fff]|[^\W\d_]+|\d+", text.lower())
    return [str(CARDINALS.get(word, _SAME.get(word, word))) for word in found]


def numbers(text: str) -> list[float]:
    written = re.findall(r"-?\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text))
    phrase = re.sub(r"(?<=hundred) and |(?<=thousand) and ", " ", text.lower())
    runs = groupby(re.findall(r"\w+|[,.\n]", phrase), CARDINALS.__contains__)
    return [float(number) for number in written + [digits_of(run) for is_number, run in runs if is_number]]


def fields(tool: ToolSpec) -> dict[str, Schema]:
    """Each parameter's schema, with references followed and "or null" taken off."""

    def plain(schema: Schema) -> Schema:
        if reference := schema.get("$ref"):
            return {**schema, **tool.parameters.get("$defs", {}).get(reference.rpartition("/")[2], {})}
        choices = [choice for choice in schema.get("anyOf", ()) if choice.get("type") != "null"]
        if len(choices) == 1:
            return {key: value for key, value in schema.items() if key != "anyOf"} | dict(plain(choices[0]))
        return schema

    return {name: plain(schema) for name, schema in tool.parameters.get("properties", {}).items()}


def share_said(phrase: str, text: str) -> float:
    """The share of the phrase's words that are in the text."""
    wanted, said = words(phrase), set(words(text))
    telling = [word for word in wanted if word not in _COMMON] or wanted
    return sum(any(_alike(word, other) for other in said) for word in telling) / max(1, len(telling))


def named_options(options: list[Any], text: str) -> list[Any]:
    """The options that the text spells out, less any that is only part of a longer one that it spells out too."""
    said = words(text)
    spans = [(option, span) for option in options for span in _spans(words(str(option)), said)]
    return list(dict.fromkeys(option for option, span in spans if not any(span < other for _, other in spans)))


def relevance(tool: ToolSpec, text: str) -> float:
    """A count of the signs that the text is about the tool. Its options tell most."""

    def used(phrase: str) -> int:
        return sum(share_said(word, text) == 1 for word in set(words(phrase)) - _COMMON)

    schemas = fields(tool).values()
    options = sum(any(str(o) not in _COMMON for o in named_options(s.get("enum", []), text)) for s in schemas)
    amount = any(map(is_number, schemas)) and bool(numbers(text))
    return 2 * options + amount + used(tool.name) + min(2, used(f"{tool.description} {' '.join(fields(tool))}"))


def allowed_values(schema: Schema, said: str, required: bool, others: Sequence[Schema]) -> list[Any] | None:
    """The values that the user's words allow, where None stands for "not given". No list means no restriction."""
    rivals = [option for other in others for option in other.get("enum", ())]
    if "enum" in schema:
        # With the other parameters' options in play, "medium roast" does not also name the size.
        if named := [o for o in named_options([*schema["enum"], *rivals], said) if o in schema["enum"]]:
            return named
        near = [option for option in schema["enum"] if share_said(str(option), said) >= 0.5]
        return [*near, None] if required else [None]
    if is_number(schema):
        found = [int(n) if n.is_integer() else n for n in dict.fromkeys(numbers(said))]
        found = [n for n in found if schema["type"] == "number" or isinstance(n, int)]
        if required:
            return found or [None]
        # A number that no other parameter could want belongs to this one.
        wanted_elsewhere = any(map(is_number, others)) or numbers(str(rivals))
        return [*found, None] if wanted_elsewhere or not found else found
    return None


def is_number(schema: Schema) -> bool:
    return schema.get("type") in ("integer", "number")


def _spans(phrase: list[str], said: list[str]) -> list[set[int]]:
    starts = range(len(said) - len(phrase) + 1) if phrase else ()
    return [set(range(at, at + len(phrase))) for at in starts if all(map(_alike, phrase, said[at:]))]


def _alike(word: str, other: str) -> bool:
    if word == other:
        return True
    return min(len(word), len(other)) > 3 and word.isalpha() and SequenceMatcher(None, word, other).ratio() >= _ALIKE
