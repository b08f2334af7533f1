"""A misspelt name chooses no fact, so an expectation that something never happens would hold whatever happened."""

import difflib
from collections.abc import Collection, Iterable

from antiphon.testing.scenarios.judging.conditions import finds
from antiphon.testing.scenarios.judging.facts import Record

ALIKE = 0.8
# An application can publish others, so a type is refused only if it is nearly one of these.
EVENT_TYPES = [
    f"{subject}.{ending}"
    for subject, endings in {
        "agent": "changed",
        "approval": "requested armed resolved",
        "assistant": "turn.started turn.ended audio.started generation.ended text.delta text.fallback paused resumed",
        "call": "transferred",
        "consent": "changed",
        "device": "lost changed",
        "notification": "offered acknowledged refused",
        "provider": "degraded reconnecting reconnected",
        "secure_entry": "requested ended",
        "session": "started ended detached resumed success",
        "tool": "requested started finished",
        "user": "speech.started speech.stopped turn.committed turn.discarded transcript.partial transcript.final",
    }.items()
    for ending in endings.split()
]


def suggestion(word: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(word), known, 1)
    return f"; did you mean {close[0]!r}?" if close else f"; choose from {', '.join(known)}"


def of_a_tool(pattern: str, record: Record) -> str:
    if not pattern or any(finds(pattern, name) for name in record.tools):
        return ""
    remedy = suggestion(pattern, sorted(record.tools)) if record.tools else "; name it under `tools`, or give --agent"
    return f"there is no tool {pattern!r}{remedy}"


def of_an_event(pattern: str, fields: Iterable[str], record: Record) -> str:
    events = [event for event in record.of("event") if finds(pattern, event.text)]
    if not (events or any(finds(pattern, kind) for kind in EVENT_TYPES)):
        return _nearly("event", pattern, EVENT_TYPES)
    known = {name for event in events for name in event.fields}
    return next(filter(None, (_nearly("field", field, known) for field in fields if field not in known)), "")


def _nearly(noun: str, word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, 1, ALIKE)
    return f"there is no {noun} {word!r}{suggestion(word, close)}" if close else ""
