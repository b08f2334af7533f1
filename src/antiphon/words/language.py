"""Which language a text is in, told from its script and a few common words."""

import re

HAN = "\u3400-\u9fff"

# Each script's pattern finds units of about one word, so that a foreign name cannot outvote its sentence.
# The first language is the one assumed; the rest are kept when the call is already in them.
_SCRIPTS = (
    (re.compile("[\u0400-\u04ff]+"), ("ru", "uk", "be", "bg", "sr", "mk", "kk")),
    (re.compile(f"[{HAN}]{{1,2}}"), ("zh", "ja", "yue")),
    (re.compile("[\u3040-\u30ff]"), ("ja",)),
    (re.compile("[\uac00-\ud7af]+"), ("ko",)),
)
_LATIN_WORD = re.compile(r"\b[a-zà-ÿ]{2,}\b|\bi\b")
# Words that other languages in Latin script neither share nor borrow, which rules out "no", "in" and "okay".
_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|that|this|what|with|have|please|thanks?|hello|yes|it|are|can|could|would|how|when|where"
    r"|why|who|my|not|from|there|they|want|need|like|about|sure|speak|english|tell|send|good|i'm|i'll|i'd|i am)\b"
)


def base_language(tag: str) -> str:
    """The language of a tag such as `en-GB` or `zh_CN`."""
    return tag.replace("_", "-").partition("-")[0].lower()


def detect_language(text: str, default: str | None) -> str | None:
    """The text's language, or `default` when the text agrees with it or does not show one."""
    lowered = text.lower()
    current = base_language(default or "")
    words, languages = max(((len(script.findall(text)), names) for script, names in _SCRIPTS), key=lambda s: s[0])
    english = len(_ENGLISH.findall(lowered))
    if words and (not english or words >= len(_LATIN_WORD.findall(lowered))):
        return default if current in languages else languages[0]
    # One English word turns up in any language; a switch takes two.
    if current != "en" and english >= (2 if default else 1):
        return "en"
    return default
