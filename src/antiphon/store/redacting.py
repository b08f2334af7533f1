"""Takes secrets out of a session's records before they are stored."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import orjson

from antiphon.core.context import Entry, Message, ToolExchange
from antiphon.words.redaction import MASK, redact, redact_turns

# A new turn can change what this many earlier ones are taken for: a card number may come in four parts, each with
# an acknowledgement. Judging those needs as many again, for the question that led to them.
_REACH = 8
_WINDOW = 3 * _REACH
# Most values in events are single words such as "thinking", in which redaction could find nothing.
_KEYWORD = re.compile(r"[a-z]{1,12}")


class TranscriptRedactor:
    """Remembers the last few messages as they were spoken, in memory alone."""

    def __init__(self) -> None:
        self._spoken: list[tuple[Entry, Message]] = []
        self._stored: dict[str, Entry] = {}

    def forget(self, entry_id: str) -> None:
        self._spoken = [pair for pair in self._spoken if pair[0].id != entry_id]
        self._stored.pop(entry_id, None)

    def revise(self, changed: Sequence[Entry], *, closed: bool) -> list[Entry]:
        """What to store: the changed entries, and earlier ones that now read differently."""
        revised = [replace(each, item=_exchange(each.item)) for each in changed if isinstance(each.item, ToolExchange)]
        messages = {each.id: (each, each.item) for each in changed if isinstance(each.item, Message)}
        if not messages and not closed:
            return revised
        known = {pair[0].id: pair for pair in self._spoken} | messages
        spoken = sorted(known.values(), key=lambda pair: pair[0].started_ms)
        first = next((index for index, pair in enumerate(spoken) if pair[0].id in messages), len(spoken))
        # Once the window has moved on, its oldest messages have lost their context and are not judged again.
        settled = _REACH if len(self._spoken) == _WINDOW else 0
        start = max(first - 2 * _REACH, 0)
        texts = redact_turns([(message.role, message.text) for _, message in spoken[start:]], closed=closed)
        for index, text in enumerate(texts, start):
            entry, message = spoken[index]
            clean = replace(entry, item=Message(message.role, text))
            if (entry.id in messages or index >= max(first - _REACH, settled)) and self._stored.get(entry.id) != clean:
                self._stored[entry.id] = clean
                revised.append(clean)
        self._spoken = spoken[-_WINDOW:]
        for entry, _ in spoken[:-_WINDOW]:
            self._stored.pop(entry.id, None)
        return revised


def redact_data(value: Any, key: str = "") -> Any:
    """For the JSON of events and checkpoints. Ids are ours, and numbers are times and counts."""
    match value:
        case Mapping():
            return {name: redact_data(each, str(name)) for name, each in value.items()}
        case list() | tuple():
            return [redact_data(each, key) for each in value]
        case str() if key.endswith("text"):
            # Part of a turn, with no later one to show what its last digits are.
            return redact_turns([("user", value)], closed=False)[0]
        case str() if not _KEYWORD.fullmatch(value) and key.rpartition("_")[2] not in ("id", "ids"):
            return redact(value)
        case _:
            return value


def _exchange(exchange: ToolExchange) -> ToolExchange:
    return replace(exchange, arguments=_redact_json(exchange.arguments), output=_redact_json(exchange.output))


def _redact_json(text: str) -> str:
    """JSON stays JSON, since a provider is shown it again when the session is reopened."""
    try:
        given = orjson.loads(text)
    except orjson.JSONDecodeError:
        return redact(text)
    clean = _redact_values(given, "")
    return text if clean == given else orjson.dumps(clean).decode()


def _redact_values(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return {redact(name): _redact_values(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_redact_values(each, key) for each in value]
    label = f"{key.replace('_', ' ')}: "
    clean = redact(f"{label}{value}")
    if clean == f"{label}{value}":
        return value
    return clean.removeprefix(label) if clean.startswith(label) else MASK
