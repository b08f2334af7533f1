"""Shapes the conversation so that the strictest chat template takes it.

Such templates allow one system message, at the top, and then want the user and the assistant to alternate.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from antiphon.core.context import ContextItem, Message, ToolExchange


def shape(instructions: str, context: Sequence[ContextItem]) -> tuple[str, list[ContextItem]]:
    """Return the instructions, and a context that starts with the user and holds no system message."""
    items = [item for item in context if isinstance(item, ToolExchange) or item.text.strip()]
    # What opens the context, such as a summary, is background. The last item is always something to act on.
    while len(items) > 1 and isinstance(items[0], Message) and items[0].role == "system":
        instructions = join(instructions, items[0].text)
        del items[0]

    shaped: list[ContextItem] = []
    for side, group in groupby(items, _side):
        run = list(group)
        messages = [item for item in run if isinstance(item, Message)]
        if side == "tool":
            shaped += run
        elif side == "assistant":
            shaped.append(Message("assistant", " ".join(message.text for message in messages)))
        else:
            _add_input(shaped, messages)
    if shaped and _side(shaped[0]) != "user":
        shaped.insert(0, Message("user", _note("The conversation begins.")))
    return instructions, shaped


def awaits_answer(context: Sequence[ContextItem]) -> bool:
    return bool(context) and _side(context[-1]) != "assistant"


def join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _side(item: ContextItem) -> str:
    if isinstance(item, ToolExchange):
        return "tool"
    return "assistant" if item.role == "assistant" else "user"


def _add_input(shaped: list[ContextItem], messages: Sequence[Message]) -> None:
    """Notes go first, so that the message ends with the user's own words."""
    notes = [_note(message.text) for message in messages if message.role == "system"]
    said = " ".join(message.text for message in messages if message.role == "user")
    if not said and shaped and isinstance(exchange := shaped[-1], ToolExchange):
        shaped[-1] = replace(exchange, output=join(exchange.output, *notes))  # some refuse a user after a tool
    else:
        shaped.append(Message("user", join(*notes, said)))


def _note(text: str) -> str:
    return f"[System note, not said by the user: {text}]"
