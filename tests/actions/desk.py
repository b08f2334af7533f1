"""A tool runner without a conversation, driven in the order that the core drives it."""

import json
import uuid

from antiphon import Agent, Call, Profile
from antiphon.agent.tools import resolve_tools
from antiphon.ports.provider import ToolCall
from antiphon.runtime.actions import Outcome, ToolRunner
from antiphon.testing.memory_store import MemoryLedger


class Desk:
    def __init__(
        self, *tools, agent=None, ledger=None, call=None, profile=None, session_id=None, served=None, **options
    ):
        self.id = session_id or uuid.uuid4().hex
        self.agent = agent or Agent(tools=tools, **options)
        self.call = call or Call("ann")
        self.profile = profile or Profile()
        self.ledger = ledger or MemoryLedger()
        self.runner = ToolRunner(self, self.ledger, served or self.agent)

    async def freeze(self, name, text=None, /, **arguments):
        tools = {each.name: each for each in await resolve_tools(self.agent.tools)}
        call = ToolCall("r1", uuid.uuid4().hex, name, json.dumps(arguments) if text is None else text)
        return self.runner.freeze(call, tools, "en")

    async def use(self, name, text=None, /, **arguments):
        frozen = await self.freeze(name, text, **arguments)
        refusal = await self.runner.screen(frozen) or await self.runner.record(frozen, "yes")
        return Outcome("refused", refusal) if refusal else await self.runner.execute(frozen)

    @property
    def operation(self):
        [only] = self.ledger.operations.values()
        return only
