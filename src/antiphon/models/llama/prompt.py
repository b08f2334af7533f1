"""Writes a conversation as the chat from which the model speaks."""

import re
from collections.abc import Sequence

from antiphon.core.context import ContextItem, Message

_STYLE = "Keep your answers short."
# Without an exchange to imitate, the smallest model meets most remarks by explaining that it is an AI.
SMALL_TALK = (
    Message("user", "Hello."),
    Message("assistant", "Hello! How are you today?"),
    Message("user", "I'm fine, thanks."),
    Message("assistant", "That's good to hear. What can I do for you?"),
)
_OUTPUT_CHARACTERS = 2000
# Control tokens of the common chat formats look like <|im_end|>, </s> or [INST].
_CONTROL = re.compile(r"<(?=[^\s<>]+>)|\[(?=/?[A-Z_]+\])")


def inert(text: str) -> str:
    """The text, with nothing left in it that the tokeniser would take for a control token."""
    return _CONTROL.sub(r"\g<0> ", text)


def line(item: ContextItem) -> tuple[str, str]:
    """A role and its words. A result goes with the user's turn, or the model would learn to make results up."""
    if isinstance(item, Message):
        return item.role, inert(item.text)
    return "user", inert(f"(Result of {item.name.replace('_', ' ')}: {item.output[:_OUTPUT_CHARACTERS]})")


def chat(instructions: str, context: Sequence[ContextItem]) -> list[dict[str, str]]:
    messages = [{"role": "system", "content": inert(f"{instructions}\n{_STYLE}".strip())}]
    for role, text in map(line, context):
        if role == messages[-1]["role"]:
            messages[-1]["content"] += f"\n{text}"
        else:
            messages.append({"role": role, "content": text})
    return messages
