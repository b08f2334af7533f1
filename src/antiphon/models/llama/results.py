"""Tells a tool's result without the model where that is possible. A small one may call a failure a success."""

import re
from collections.abc import Sequence

from antiphon.core.context import ContextItem, ToolExchange
from antiphon.words.approval import judge_reply

_FAILURE = re.compile(r"(?:Not done|Error)\b[^:.]*[:.] ?")
_PROSE = re.compile(r"[A-Z][^\n{}\[\]<>|]{0,300}[.!?]")
_FOR_THE_MODEL = re.compile(r"^(?:Do not|Ask|Tell)\b|\bthe (?:user|tool)\b", re.IGNORECASE)
_NOTE = re.compile(r"\n\n\[.*\]\Z", re.DOTALL)


def _failed(output: str) -> bool:
    return bool(_FAILURE.match(output))


def just_refused(context: Sequence[ContextItem]) -> ToolExchange | None:
    """The call that was not made, if the user's last turn is the first since."""
    earlier = (item for item in reversed(context[:-1]) if isinstance(item, ToolExchange) or item.role == "user")
    last = next(earlier, None)
    return last if isinstance(last, ToolExchange) and _failed(last.output) else None


def plain_words(context: Sequence[ContextItem]) -> str | None:
    """What to say about the result or the refusal with which the conversation ends, if it ends with one."""
    last = context[-1] if context else None
    if isinstance(last, ToolExchange):
        return _retold(last.output)
    if last and just_refused(context) and judge_reply(last.text) == "no":
        return "All right, I have not done it."
    return None


def _retold(output: str) -> str | None:
    """None if the result is data, which the model must put into words."""
    output = _NOTE.sub("", output)
    if not _failed(output):
        return _for_the_user(output)
    if re.search(r"Ask .*(?:repeat|again)", output):
        return "Could you say that again?"
    reason = _FAILURE.sub("", output, count=1)
    return f"That was not done. {_for_the_user(reason[:1].upper() + reason[1:]) or ''}".strip()


def _for_the_user(text: str) -> str | None:
    if not _PROSE.fullmatch(text):
        return None
    return " ".join(s for s in re.split(r"(?<=[.!?]) ", text) if not _FOR_THE_MODEL.search(s)) or None
