"""The built-in tools that act on the call itself. A closing one runs only once the words before it have been heard."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from antiphon.agent.agent import Agent
from antiphon.agent.consent import KINDS, Consent
from antiphon.agent.context import ToolContext
from antiphon.agent.tools import Tool
from antiphon.core.context import Message
from antiphon.errors import AntiphonError, ConfigError, ToolError
from antiphon.ports.provider import ToolSpec
from antiphon.words.phrases import phrase

_NO_ARGUMENTS = {"type": "object", "properties": {}}
_SUMMARY = {
    "type": "object",
    "properties": {"summary": {"type": "string", "description": "Who is calling, what for, and what has been done."}},
    "required": ["summary"],
}


def closing_tools(agent: Agent) -> list[Tool]:
    offers: list[tuple[ToolSpec, Any]] = []
    if agent.can_end_call:
        about = "End the call, when the user says goodbye or that that is all."
        offers.append((ToolSpec("end_conversation", about, _NO_ARGUMENTS), _end))
    if agent.transfer_to:
        about = "Pass the call to a person, when the user asks for one or you cannot help."
        offers.append((ToolSpec("transfer_to_person", about, _SUMMARY), _transfer))
    for other in agent.handovers:
        if other.name == agent.name:  # reopening and recovery find an agent by its name
            raise ConfigError(f"Two agents are called '{other.name}'. Give each its own name=.")
        name = "hand_over_to_" + re.sub(r"[^a-z0-9]+", "_", other.name.lower())
        about = f"Let {other.name} take over the call. {other.description}".strip()
        offers.append((ToolSpec(name, about, _NO_ARGUMENTS), partial(_hand_over, other)))
    return [Tool(spec, run, read_only=True) for spec, run in offers]


def consent_tools(consent: Consent) -> list[Tool]:
    """Consent is given only through the gate, but any clear word withdraws it."""
    about = "Stop recording the call, or stop processing the user's voice, when the user asks for that."
    kind = {"type": "object", "properties": {"kind": {"type": "string", "enum": list(KINDS)}}, "required": ["kind"]}
    return [Tool(ToolSpec("withdraw_consent", about, kind), _withdraw, read_only=True)] if consent != Consent() else []


async def _withdraw(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    kind = "processing" if arguments.get("kind") == "processing" else "recording"
    context.session.set_consent(kind, False, by="user")
    return f"The {kind} has stopped."


async def _end(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    session = context.session
    if not _has_just_spoken(context):
        session.say(phrase("goodbye", session.language, session.agent.phrases))
    session.finish("agent_ended")
    return "The call is ending. If the user speaks again, carry on."


async def _transfer(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    session = context.session
    notice = phrase("transferring", session.language, session.agent.phrases)
    if not _has_just_spoken(context) and await session.say(notice) != "heard":
        raise ToolError("the user spoke before the transfer.")
    try:
        await session.transfer(session.agent.transfer_to, str(arguments.get("summary", "")))
    except AntiphonError as error:
        raise ToolError(f"the transfer failed. {error}") from error
    return "Transferred."


async def _hand_over(agent: Agent, context: ToolContext, arguments: Mapping[str, Any]) -> str:
    await context.session.hand_over(agent)
    return f"You are now {agent.name}. Carry on with the user's request."


def _has_just_spoken(context: ToolContext) -> bool:
    last = context.session.history[-1].item if context.session.history else None
    return isinstance(last, Message) and last.role == "assistant"
