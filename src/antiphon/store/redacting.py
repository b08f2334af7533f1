"""Takes secrets out of a session's records before they are stored."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import orjson

from antiphon.core.context import Entry, Message, ToolExchange
from antiphon.words.redaction import MASK, find_secrets, redact, redact_turns, turns_of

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
        self._secrets: set[str] = set()

    def forget(self, entry_id: str) -> None:
        self._spoken = [pair for pair in self._spoken if pair[0].id != entry_id]
        self._stored.pop(entry_id, None)

    def revise(self, changed: Sequence[Entry], *, closed: bool) -> list[Entry]:
        """What to store: the changed entries, and earlier ones that now read differently."""
        revised = self._exchanges(changed)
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

    def _exchanges(self, changed: Sequence[Entry]) -> list[Entry]:
        """A model may pass what the caller said to an argument whose name gives nothing away."""
        exchanges = [(each, each.item) for each in changed if isinstance(each.item, ToolExchange)]
        if exchanges:
            self._secrets |= find_secrets(turns_of([*(pair[1] for pair in self._spoken), *(e.item for e in changed)]))
        return [replace(each, item=_exchange(item, self._secrets)) for each, item in exchanges]


def redact_data(value: Any, key: str = "") -> Any:
    """For the JSON of events and checkpoints. Ids are ours, and numbers are times and counts."""
    match value:
        case Mapping() if key == "facts":  # their names are the caller's, and tell what each value is
            return _redact_values(dict(value), "", ())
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


def _exchange(exchange: ToolExchange, known: Collection[str]) -> ToolExchange:
    return replace(
        exchange, arguments=redact_json(exchange.arguments, known), output=redact_json(exchange.output, known)
    )


def redact_json(text: str, known: Collection[str] = ()) -> str:
    """JSON stays JSON, since a provider is shown it again when the session is reopened."""
    try:
        given = orjson.loads(text)
    except orjson.JSONDecodeError:
        return redact(text, known)
    clean = _redact_values(given, "", known)
    return text if clean == given else orjson.dumps(clean).decode()


def _redact_values(value: Any, key: str, known: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {redact(name): _redact_values(each, name, known) for name, each in value.items()}
    if isinstance(value, list):
        return [_redact_values(each, key, known) for each in value]
    label = f"{key.replace('_', ' ')}: "
    clean = redact(f"{label}{value}", known)
    if clean == f"{label}{value}":
        return value
    return clean.removeprefix(label) if clean.startswith(label) else MASK
