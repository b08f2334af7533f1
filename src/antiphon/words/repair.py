"""Tells when the user is mending the conversation: correcting the agent, or asking it to repeat."""

import re

_WHOLE = r"what|sorry|pardon(?: me)?|huh|excuse me|come again|что|чего|простите|извините|什么|啥"
_ANYWHERE = (
    r"\bi (?:said|meant|just said|just told you|already (?:said|told you)|didn't (?:say|ask|mean|catch|hear|get that))\b",
    r"\b(?:that's|that is|it's) (?:not (?:what i|right|correct|it\b)|wrong|incorrect)",
    r"\byou (?:misheard|misunderstood|got (?:it|that) wrong|didn't (?:hear|understand))",
    r"\b(?:say (?:that|it) again|repeat (?:that|it|please)|you repeat|what did you (?:just )?say)\b",
    r"^(?:no|nope)\b[ ,.]+(?:no[ ,.]+)*(?:not (?!now|today|yet|really|at all|right now)|the other|i mean\b)",
    r"\bя (?:же |уже )?(?:сказала?|имела? в виду|не (?:говорила?|расслышала?|просила?))\b",
    r"\b(?:повторите|повтори|вы не поняли|ты не поняла?|неправильно|не то)\b",
    r"我说的是|我是说|我的意思是|再说一[遍次]|没听清|你听错了|^不对",
)
_REPAIR = re.compile("|".join((rf"^(?:(?:sorry|wait)[ ,]+)?(?:{_WHOLE})[?？]$", *_ANYWHERE)))


def is_repair(text: str) -> bool:
    """By set phrases in English, Russian and Chinese, so a correction in other words is missed."""
    return _REPAIR.search(text.strip().lower().replace("’", "'")) is not None
