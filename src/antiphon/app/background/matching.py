"""Finds the lines that a few spoken words are about."""

import re
from collections.abc import Sequence

_FILLERS = frozenset(
    """a about all an and any anything are conversation conversations did do earlier everything for have i in is it
    me my of on our please said say s that the this to told was we were what when where which who you
    your""".split()  # noqa: SIM905
)
_STEM_CHARS = 5  # enough to join "allergy" and "allergic", and most Russian endings


def keywords(text: str) -> set[str]:
    words = re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", text.casefold())
    return {
        word if word.isdecimal() else word.removesuffix("s")[:_STEM_CHARS] for word in words if word not in _FILLERS
    }


def ranked(words: str, lines: Sequence[str]) -> list[tuple[int, int]]:
    """How many keywords each line shares, and its place: best first, leaving out those that share none."""
    wanted = keywords(words)
    scores = ((len(wanted & keywords(line)), at) for at, line in enumerate(lines))
    return sorted((pair for pair in scores if pair[0]), key=lambda pair: -pair[0])


def best_matches(words: str, lines: Sequence[str]) -> list[int]:
    found = ranked(words, lines)
    return [at for score, at in found if score == found[0][0]]
