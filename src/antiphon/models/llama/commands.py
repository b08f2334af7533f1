"""A small model takes much ordinary chat for a request to remember or to think, so it is never shown those tools.

They are called by set English openings instead, which cost no time and keep the user's words whole.
"""

import re
from collections.abc import Sequence

from antiphon.ports.provider import ToolSpec

_LEAD_IN = r"(?:(?:hey|hi|ok|okay) \w+\W+)?(?:(?:please|now|also|and|okay|ok|so)\W+)*"
_ASKING = r"(?:(?:can|could|will|would) you (?:please )?|i (?:want|need) you to )?"
_JOB = r"(?:tasks?|research)"
# Each built-in tool's arguments, and the words that call it. The group is the first argument. The first match wins.
_COMMANDS = {
    "recall": (
        ("about",),
        r"(?:(?:do|can) you (?:remember|recall)(?! that\b)|what do you remember|recall|read my notes"
        r"|what (?:did|have) i (?:ask|tell|told)\w* you (?:to remember|about))\b(.*)",
    ),
    "remember": (("fact",), rf"{_ASKING}(?:remember|don['’]t forget|(?:make|take) a note|note down)\W+(?:that )?(.+)"),
    "forget": (("fact",), rf"{_ASKING}forget (?!(?:about )?(?:it|that)\W*$)(?:that |about )?(.+)"),
    "search_history": (("topic",), r"(?:what |when )?(?:did|have) we (?:say|said|talk|speak|spoken?|discuss)\w* (.+)"),
    "cancel_task": (("which",), rf"{_ASKING}(?:cancel|stop) (?:the|that|my)\b(.*\b{_JOB}\b.*)"),
    "check_tasks": ((), rf"(?:how|is|are|check|list|any|what)\b.*\b(?:the|my|that|background) {_JOB}\b.*"),
    "think": (("question",), rf"{_ASKING}(?:research|look into|think (?:hard |carefully )?about) (.+)"),
    "answer_task": (("answer", "which"), r"tell the task\W+(.+)"),
}


def is_command(tool: ToolSpec) -> bool:
    """A user's own tool of the same name has other arguments, and is left to the model."""
    return tool.name in _COMMANDS and tuple(tool.parameters.get("properties", ())) == _COMMANDS[tool.name][0]


def command(tools: Sequence[ToolSpec], text: str) -> tuple[ToolSpec, dict[str, str]] | None:
    offered = {tool.name: tool for tool in tools}
    for name, (arguments, pattern) in _COMMANDS.items():
        found = re.fullmatch(_LEAD_IN + pattern, text.strip(), re.IGNORECASE | re.DOTALL)
        if found and name in offered:
            return offered[name], dict(zip(arguments, (value.strip(" .,!?") for value in found.groups()), strict=False))
    return None


def awaited_answer(tools: Sequence[ToolSpec], notes: str, text: str) -> tuple[ToolSpec, dict[str, str]] | None:
    """After a task's question, the runtime's notes name the tool that takes the answer."""
    tool = next((tool for tool in tools if tool.name == "answer_task" and tool.name in notes), None)
    return (tool, {"answer": text.strip(" .")}) if tool and not text.rstrip().endswith("?") else None
