"""Changing the agent in the middle of a call: its instructions, its tools, or the whole of it."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from antiphon.agent.agent import Agent
from antiphon.agent.profiles import Profile
from antiphon.agent.tools import ToolSource
from antiphon.ports.provider import Provider
from antiphon.runtime.briefing import Briefing, Extras, brief, manners_of
from antiphon.runtime.call_control import consent_tools
from antiphon.runtime.requests import Request
from antiphon.runtime.session.state import SessionState


class AgentChanges(SessionState):
    _extras: Extras
    _changing: asyncio.Lock

    async def update(self, *, instructions: str | None = None, tools: Sequence[ToolSource] | None = None) -> None:
        """Replace the agent's instructions or tools for the rest of this call."""
        async with self._changing:
            agent = self.agent if instructions is None else replace(self.agent, instructions=instructions)
            await self._become(agent if tools is None else replace(agent, tools=tools), self._extras)

    async def extend(self, *, instructions: str | None = None, tools: Sequence[ToolSource] | None = None) -> None:
        """Set what a client adds to the agent, as far as the profile allows. A tool cannot shadow the agent's."""
        async with self._changing:
            extras = self._extras if instructions is None else replace(self._extras, instructions=instructions)
            await self._become(self.agent, extras if tools is None else replace(extras, tools=tools))

    async def hand_over(self, agent: Agent) -> None:
        """Let another agent carry on, with the history, the budget, the hooks and the end-of-call callback."""
        async with self._changing:
            await self._pass_to(agent)
        self._line.language = agent.language or self.language
        self._line.publish("agent.changed", name=agent.name)
        # Otherwise a turn, a tool's result or the greeting will have it speak.
        if self.idle and self._parts.privacy.settled.is_set() and self._parts.listening.automatic_replies:
            self._live.ask("reply", Request())

    async def _brief(self, agent: Agent, profile: Profile, extras: Extras) -> Briefing:
        own = [*consent_tools(self._parts.privacy.policy), *self._parts.note_taker.tools]
        return await brief(agent, profile, extras, self._line.transport.info, self._line.services.turn_control, own)

    async def _pass_to(self, agent: Agent) -> None:
        # A guard that stopped at a handover could be got round by asking for one.
        hooks = [*self.agent.hooks, *(hook for hook in agent.hooks if hook not in self.agent.hooks)]
        providers_for = self._line.services.providers_for
        providers = providers_for(agent) if agent.provider and providers_for else ()
        await self._become(replace(agent, hooks=hooks, on_end=self.agent.on_end), self._extras, providers)
        if self._parts.is_open:
            self._submit(manners_of(agent))

    async def _become(self, agent: Agent, extras: Extras, providers: Sequence[Provider] = ()) -> None:
        # An agent that does not know the call's profile is still bound by it.
        profile = agent.profiles.get(self.call.profile or "default", self.profile)
        briefing = await self._brief(agent, profile, extras)
        if providers:
            await self._parts.use_providers(providers, briefing)
        # Nothing is awaited from here on, so a handover that is stopped does not stop half way.
        self._line.agent, self.profile, self._extras = agent, profile, extras
        self._parts.adopt(briefing)
        if self._parts.is_open:
            self._line.link.update(briefing.settings)
