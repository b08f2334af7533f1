"""What is said without a small model, which may call a failure a success, and makes up what it cannot know."""

import re
from collections.abc import Sequence

from antiphon.core.context import ContextItem, Message, ToolExchange
from antiphon.words.approval import judge_reply

_FAILURE = re.compile(r"(?:Not done|Error)\b[^:.]*[:.] ?")
_PROSE = re.compile(r"[A-Z][^\n{}\[\]<>|]{0,300}[.!?]")
_FOR_THE_MODEL = re.compile(r"^(?:Do not|Ask|Tell)\b|\bthe (?:user|tool)\b", re.IGNORECASE)
_PRESENT_MOMENT = re.compile(
    r"(?P<time>\bwhat(?: time is it|(?:'s| is) the time)(?: (?:right )?now)?\W{0,3}$)"
    r"|(?P<today>\bwhat(?: da(?:y|te) is (?:it|today)|(?:'s| is) (?:the|today's) date)(?: today)?\W{0,3}$)"
    r"|(?P<weather>\b(?:what|how)(?:'s| is| will) the (?:weather|forecast)\b"
    r"|\b(?:will it|is it(?: going to)?) (?:rain|snow))"
    r"|(?P<news>\bwhat(?:'s| is) (?:in )?the (?:latest )?news\b)",
    re.IGNORECASE,
)
_NOTE = re.compile(r"\n\n\[.*\]\Z", re.DOTALL)


def _failed(output: str) -> bool:
    return bool(_FAILURE.match(output))


def just_refused(context: Sequence[ContextItem]) -> ToolExchange | None:
    """The call that was not made, if the user's last turn is the first since, or answers its read-back said again."""
    since: list[Message] = []
    for item in reversed(context[:-1]):
        if isinstance(item, ToolExchange):
            is_first = all(message.role != "user" for message in since)
            asked_again = since and since[-1].text.endswith("?") and since[0].text.endswith(since[-1].text)
            return item if _failed(item.output) and (is_first or asked_again) else None
        since.append(item)
    return None


def plain_words(instructions: str, context: Sequence[ContextItem]) -> str | None:
    """What to say if the conversation ends with a result, a refusal, or a question about the present moment."""
    last = context[-1] if context else None
    if isinstance(last, ToolExchange):
        return _retold(last.output)
    if last and just_refused(context) and judge_reply(last.text) == "no":
        return "All right, I have not done it."
    if last and (asked := _PRESENT_MOMENT.search(last.text)):
        told = " ".join([instructions, *(i.name + i.output for i in context if isinstance(i, ToolExchange))]).lower()
        if (asked.lastgroup or "") not in told:
            return "Sorry, I have no way to look that up."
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
