"""What the provider is told about the agent: its instructions and tools, as the call's profile allows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.profiles import Profile
from antiphon.agent.tools import Tool, ToolSource, resolve_tools
from antiphon.core.inputs import AgentChanged
from antiphon.errors import ConfigError
from antiphon.ports.provider import SessionSettings, TurnControl
from antiphon.ports.transport import TransportInfo
from antiphon.runtime.call_control import closing_tools


@dataclass(frozen=True, slots=True)
class Extras:
    """What a client has added to the agent."""

    instructions: str = ""
    tools: Sequence[ToolSource] = ()


@dataclass(frozen=True, slots=True)
class Briefing:
    settings: SessionSettings
    tools: Mapping[str, Tool]
    closing: frozenset[str]


def profile_of(agent: Agent, call: Call) -> Profile:
    if call.profile is None:
        return agent.profiles.get("default", Profile())
    if call.profile not in agent.profiles:
        known = ", ".join(agent.profiles) or "none"
        raise ConfigError(f"The agent {agent.name} has no profile called '{call.profile}'. It has: {known}.")
    return agent.profiles[call.profile]


def manners_of(agent: Agent) -> AgentChanged:
    prompt_ms, end_ms = (None if s is None else round(s * 1000) for s in (agent.idle_prompt_s, agent.idle_end_s))
    return AgentChanged(agent.interruptible, prompt_ms, end_ms)


def fill(text: str, variables: Mapping[str, str]) -> str:
    """Braces round anything else, such as JSON, stay as they are."""
    return re.sub(r"\{(\w+)\}", lambda found: str(variables.get(found[1], found[0])), text)


async def brief(
    agent: Agent,
    profile: Profile,
    extras: Extras,
    transport: TransportInfo,
    turn_control: TurnControl | None,
    own: Sequence[Tool] = (),
) -> Briefing:
    closing = closing_tools(agent)
    tools = await resolve_tools([*agent.tools, *closing, *own, *extras.tools])
    allowed = {tool.name: tool for tool in tools if profile.allows(tool.name)}
    added = "" if profile.lock_instructions else extras.instructions
    parts = (fill(agent.instructions, agent.variables), fill(profile.context, agent.variables), added)
    settings = SessionSettings(
        instructions="\n\n".join(filter(None, parts)),
        tools=[tool.spec for tool in allowed.values()],
        language=agent.language,
        turn_control=turn_control,
        route=agent.route,
        vocabulary=agent.vocabulary,
        pronunciations=agent.pronunciations,
        phrases=agent.phrases,
        input_rate=transport.input_rate,
        output_rate=transport.output_rate,
    )
    return Briefing(settings, allowed, frozenset(tool.name for tool in closing))
