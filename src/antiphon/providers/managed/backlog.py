"""What the runtime asked for while there was no connection."""

from collections.abc import Sequence
from dataclasses import dataclass

from antiphon.core.context import ContextItem, Message, ToolExchange
from antiphon.ports.provider import ResponseRequest, ToolCall

# Beyond this a request fails at once. Messages and results are dropped instead, as the replayed history holds them.
MAX_WAITING = 64


@dataclass(frozen=True, slots=True)
class ToolResult:
    call: ToolCall
    output: str


Errand = Message | ToolResult | ResponseRequest


class Backlog:
    def __init__(self) -> None:
        self._errands: list[Errand] = []

    def add(self, errand: Errand) -> bool:
        if has_room := len(self._errands) < MAX_WAITING:
            self._errands.append(errand)
        return has_room

    def withdraw(self, response_id: str) -> bool:
        count = len(self._errands)
        self._errands = [e for e in self._errands if not isinstance(e, ResponseRequest) or e.response_id != response_id]
        return len(self._errands) < count

    def take(self, replayed: Sequence[ContextItem] = ()) -> list[Errand]:
        """All that waits, but for what a replay already holds, so that nothing is said twice."""
        errands, self._errands = self._errands, []
        answered = {item.call_id for item in replayed if isinstance(item, ToolExchange)}

        def is_replayed(errand: Errand) -> bool:
            return errand.call.call_id in answered if isinstance(errand, ToolResult) else errand in replayed

        return [errand for errand in errands if not is_replayed(errand)]
