"""All that the store has of one call."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from antiphon.app.insight.meter import Payload
from antiphon.app.insight.records import Response, ToolRun, Turn
from antiphon.app.insight.replaying import Journal
from antiphon.app.insight.report import CallReport, report_call
from antiphon.core.context import Entry, Message, ToolExchange

MAX_TEXT = 4_000  # of a line in a scenario


@dataclass(frozen=True)
class StoredCall:
    id: str
    entries: Sequence[Entry]
    events: Sequence[tuple[int, str, Payload]]
    journal: Journal

    @cached_property
    def report(self) -> CallReport:
        return report_call(self.events)

    @cached_property
    def words(self) -> dict[str, str]:
        """By the id of a turn or response."""
        said = ((entry.id, entry.item) for entry in self.entries)
        return {key: " ".join(item.text.split())[:MAX_TEXT] for key, item in said if isinstance(item, Message)}

    @cached_property
    def exchanges(self) -> dict[str, ToolExchange]:
        return {entry.item.call_id: entry.item for entry in self.entries if isinstance(entry.item, ToolExchange)}

    @cached_property
    def turns(self) -> list[Turn]:
        """Those with words."""
        return [turn for turn in self.report.turns if self.words.get(turn.id or "")]

    @cached_property
    def responses(self) -> dict[str, Response]:
        return {response.id: response for turn in self.report.turns for response in turn.responses}

    @cached_property
    def runs(self) -> dict[str, ToolRun]:
        return {run.call_id: run for turn in self.report.turns for run in turn.tools}


def literally(text: str) -> str:
    """A pattern that finds this text, with no more escapes than it needs."""
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text)


def seconds(ms: float) -> float:
    return round(max(0, ms) / 1000, 2)
