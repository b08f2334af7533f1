"""A question to the model that is no part of any call, on a connection of its own."""

import asyncio
from collections.abc import Callable

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.ports import provider
from antiphon.ports.provider import Provider, ResponseRequest, Route, SessionSettings, TextSession, Usage

MAX_ANSWER_CHARS = 32_000


async def ask_aside(
    source: Provider,
    instructions: str,
    text: str,
    *,
    route: Route = "standard",
    on_usage: Callable[[Usage], None] = lambda usage: None,
) -> str:
    """Return the model's written answer, or raise `ProviderError`. The caller sets the deadline."""
    pieces: list[str] = []
    outcome: asyncio.Future[ProviderError | None] = asyncio.Future()

    def collect(event: provider.ProviderEvent) -> None:
        match event:
            case provider.TextDelta():
                pieces.append(event.text)
            case Usage():
                on_usage(event)
            case provider.ResponseEnded(status="completed") if not outcome.done():
                outcome.set_result(None)
            case provider.ResponseEnded() | provider.ConnectionLost() if not outcome.done():
                outcome.set_result(event.error or ProviderError("The model's answer was cut off.", retryable=True))

    session = await source.open(SessionSettings(instructions, route=route), collect)
    try:
        if not isinstance(session, TextSession):
            raise ProviderError(f"The provider {source.name} takes no text. Choose one that does.", retryable=False)
        message = Message("user", text)
        session.add_message(message)
        session.create_response(ResponseRequest("aside", [message], text_only=True, speculative=True))
        if error := await outcome:
            raise error
    finally:
        await session.close()
    return "".join(pieces)[:MAX_ANSWER_CHARS].strip()
