"""The agent's vocabulary and language, in the forms that recognisers take. One hint too many fails a whole request."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from antiphon.providers.network.frames import Json, given

MAX_TERMS, MAX_TERM_CHARS = 100, 50  # xAI's limits
MAX_BYTES = 800  # Groq takes 896 of prompt, and Deepgram 500 tokens of terms
_REFUSED = re.compile(r"[<>\s]+")  # by OpenAI: angle brackets and line breaks
_TAKE_LISTS = ("gpt-transcribe", "gpt-live-transcribe")


def key_terms(vocabulary: Iterable[str]) -> list[str]:
    """As many of the first terms as every service takes."""
    cleaned = (_REFUSED.sub(" ", term).strip() for term in vocabulary)
    terms = [term for term in dict.fromkeys(cleaned) if 0 < len(term) <= MAX_TERM_CHARS][:MAX_TERMS]
    sizes = accumulate(len(term.encode(errors="replace")) + len(", ") for term in terms)
    return [term for term, size in zip(terms, sizes, strict=True) if size <= MAX_BYTES]


def primary_language(tag: str) -> str:
    return tag.partition("-")[0].lower()


def openai_transcription(model: str, languages: Sequence[str], vocabulary: Iterable[str]) -> Json:
    """OpenAI's newer models take lists. The rest, and other servers, take one language and a prompt."""
    codes, terms = list(map(primary_language, languages)), key_terms(vocabulary)
    if model.startswith(_TAKE_LISTS):
        return given(model=model, languages=codes or None, keywords=terms or None)
    prompt = None if model.startswith("gpt-realtime-whisper") else ", ".join(terms)
    return given(model=model, language=codes[0] if codes else None, prompt=prompt or None)
