"""Counts what a model used on a reply that was withdrawn before the model could say."""

import math
from collections.abc import Iterable
from contextlib import aclosing

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.ports.models import LanguageModel, Prompt
from antiphon.ports.provider import Emit, Usage
from antiphon.providers.cascade.response import Words

BYTES_PER_TOKEN = 4


async def metered_reply(model: LanguageModel, prompt: Prompt, emit: Emit) -> Words:
    """A model reports its usage last of all, yet a request that is cut short is billed. That one is estimated."""
    written: list[str] = []
    owed = True
    try:
        async with aclosing(model.reply(prompt)) as items:
            async for item in items:
                if isinstance(item, str):
                    written.append(item)
                owed &= not isinstance(item, Usage)
                yield item
        owed = False
    except ProviderError:
        owed &= any(written)  # a refusal is free
        raise
    finally:
        if owed:
            emit(Usage(_tokens(_texts(prompt)), _tokens(written)))


def _texts(prompt: Prompt) -> list[str]:
    items = (item.text if isinstance(item, Message) else item.arguments + item.output for item in prompt.context)
    return [prompt.instructions, *items, *(f"{tool.name}{tool.description}{tool.parameters}" for tool in prompt.tools)]


def _tokens(texts: Iterable[str]) -> int:
    return math.ceil(len("".join(texts).encode(errors="replace")) / BYTES_PER_TOKEN)
