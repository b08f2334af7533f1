"""Decides whether a reply approves what was read back."""

import re
import unicodedata
from typing import Literal

from antiphon.words.approval import grammar
from antiphon.words.language import HAN, base_language

Verdict = Literal["yes", "no", "unclear"]

# A plain yes is short. The bounds also keep the search below a millisecond or so.
MAX_YES_CHARACTERS = 200
MAX_PHRASE_WORDS = 12

_EXPANSIONS = [
    (re.compile(short), full)
    for short, full in (
        (r"\blet'?s\b", "let us"),
        (r"\b(?:can'?t|cannot)\b", "can not"),
        (r"\b(do|does|did|is|are|was|wo|would|should|could)n'?t\b", r"\1 not"),
        (r"\b(that|it|everything)'?s\b", r"\1 is"),
        (r"(?:'|(?<=\bthat)|(?<=\bit))ll\b", " will"),
        (r"(?:'|(?<=\bthat))d\b", " would"),
        (r"(?:'|(?<=\byou)|(?<=\bthey))re\b", " are"),
        (r"(?:'|(?<=\byou))ve\b", " have"),
        (r"\bi'?m\b", "i am"),
        (r"\bo\.k\b", "ok"),
        ("'", ""),
    )
]
# Any other symbol, such as a thumbs-down, counts as a word that is not understood.
_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+|[^\w\s.,!;:\"“”«»。、—–-]")
_SPACE_IN_CHINESE = re.compile(f"(?<=[{HAN}]) (?=[{HAN}])")
_QUESTION = re.compile(r"[?¿吗呢]|(.)不\1|\bли\b")
# Only where the object can be nothing but the action in hand: "cancel my other booking" is a new request.
_CALLING_OFF = re.compile(
    r"(?<!n't )(?<!not )(?<!never )\b(?:stop|cancel|undo|abort|scrap|reverse) "
    r"(?:it|that|this|(?:the|that|this) (?:payment|transfer|transaction))(?=\W*$|\W+(?:please|now|for me)\b|[,.!?])"
    r"|\b(?:don't|do not) (?:send|pay|do|book|order) (?:it|that)\b(?! (?:again|twice))|\bchanged my mind\b"
    r"|(?<!не )\b(?:отмени|останови)(?:те)? (?:это|его|платеж|перевод)\W*$|\bне отправляй|\bя передумал"
    r"|(?<![不别])(?<!不要)(?:取消|撤销|停止)(?:它|这笔|付款|转账)|别[转付发]了|我改主意"
)
_QUESTIONS_ABOUT = re.compile(r"\b(?:if|later|how|when|did|why|can i|could i|если|как)\b|如果|怎么")
_TRAILS_OFF = ("..", "-", "—", "–")


def judge_reply(text: str, *, read_back: str = "", language: str = "en") -> Verdict:
    """Answer "yes" only to a plain approval, "no" to a refusal or a change, and "unclear" to anything else.

    English, Russian and Chinese are understood on any call. So is a plain yes or no in German, Spanish or French, if
    that is the call's `language`.
    """
    reply = unicodedata.normalize("NFKC", text).lower().replace("’", "'").replace("ё", "е").strip("\ufeff \t\r\n")
    for short, full in _EXPANSIONS:
        reply = short.sub(full, reply)
    words = _WORD.findall(reply)
    sentence = _join(words)
    if _QUESTION.search(reply):
        return "no" if words[0] in ("no", "nope", "нет") and len(words) > 2 else "unclear"
    asked = read_back.lower()
    basics = grammar.OTHER_LANGUAGES.get(base_language(language))
    finished = len(reply) <= MAX_YES_CHARACTERS and not reply.endswith(_TRAILS_OFF)
    if finished and not _only_seems_to_approve(sentence) and _is_all_approval(words, asked, basics):
        return "yes"
    if basics and basics.refusing.search(sentence):
        return "no"
    # After "Cancel the order?", a bare "cancel" could mean either thing.
    undoing = grammar.UNDOING.search(asked)
    return "no" if grammar.REFUSING.search(sentence.replace(undoing[0], "") if undoing else sentence) else "unclear"


def calls_it_off(text: str, read_back: str) -> bool:
    """Whether this is a "stop" in more words, said after a yes to that read-back."""
    said = text.lower().replace("’", "'").replace("ё", "е")
    # After "Cancel the order?", "cancel it" only repeats the yes.
    return bool(_CALLING_OFF.search(said)) and not (
        _QUESTIONS_ABOUT.search(said) or grammar.UNDOING.search(read_back.lower())
    )


def _join(words: list[str]) -> str:
    return _SPACE_IN_CHINESE.sub("", " ".join(words))


def _only_seems_to_approve(sentence: str) -> bool:
    is_weak = grammar.NOT_ENOUGH_ALONE.search(sentence) and not grammar.PLAIN_YES.search(sentence)
    return bool(is_weak or grammar.FALSE_FRIENDS.search(sentence))


def _urges(phrase: str, asked: str) -> bool:
    if not grammar.URGING.fullmatch(phrase):
        return False
    return not asked or any(kind.search(phrase) and kind.search(asked) for kind in grammar.KINDS_OF_ACTION)


def _is_all_approval(words: list[str], asked: str, basics: grammar.Basics | None) -> bool:
    """Whether the words divide into known phrases, of which at least one approves."""
    approving, neutral = [grammar.APPROVING], [grammar.NEUTRAL]
    if basics:
        approving.append(basics.approving)
        neutral.append(basics.neutral)
    undoing = grammar.UNDOING.search(asked)
    if not undoing:
        neutral.append(grammar.URGING)
    elif grammar.ONLY_A_LEAD_IN.fullmatch(asked[: undoing.start()]):
        neutral.append(re.compile(grammar.UNDOING_ECHO.format(verb=undoing[0])))
    if not grammar.SCHEDULED.search(asked):
        neutral.append(grammar.AT_ONCE)
    approved_up_to = {0: False}
    for start in range(len(words)):
        if start not in approved_up_to:
            continue
        for end in range(start + 1, min(start + MAX_PHRASE_WORDS, len(words)) + 1):
            phrase = _join(words[start:end])
            if any(pattern.fullmatch(phrase) for pattern in approving) or (not undoing and _urges(phrase, asked)):
                approved_up_to[end] = True
            elif any(pattern.fullmatch(phrase) for pattern in neutral):
                approved_up_to[end] = approved_up_to[start] or approved_up_to.get(end, False)
    return approved_up_to.get(len(words), False)
