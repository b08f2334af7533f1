"""Writes a conversation as chat messages."""

import re
from collections.abc import Sequence

from antiphon.core.context import ContextItem, Message
from antiphon.ports.models import Prompt

Chat = list[dict[str, str]]

_STYLE = "Your words are spoken aloud, so answer in one or two short, plain sentences."
# Control tokens of the common chat formats look like <|im_end|>, </s> or [INST].
_CONTROL = re.compile(r"<(?=[^\s<>]+>)|\[(?=/?[A-Z_]+\])")


def chat(prompt: Prompt, context: Sequence[ContextItem]) -> Chat:
    messages = [("system", f"{prompt.instructions}\n{_STYLE}".strip())]
    for item in context:
        if isinstance(item, Message):
            messages.append((item.role, item.text))
    return [{"role": role, "content": _CONTROL.sub(r"\g<0> ", text)} for role, text in messages]
