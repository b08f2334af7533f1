"""Speech that the application asks for."""

import asyncio
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any

from antiphon.core.commands import RequestOutcome
from antiphon.core.context import ContextItem


@dataclass(slots=True)
class Request:
    """Await it to learn whether it was heard, interrupted, dropped or failed."""

    say: str | None = None
    instructions: str = ""
    private: bool = False
    text_only: bool = False
    allow_tools: bool = True
    keep_overlap: bool = True
    attempts: int = 1
    context: Sequence[ContextItem] | None = None
    id: str = ""  # empty for the runtime's own speech
    outcome: asyncio.Future[RequestOutcome] = field(default_factory=asyncio.Future)

    def __await__(self) -> Generator[Any, None, RequestOutcome]:
        return asyncio.shield(self.outcome).__await__()
