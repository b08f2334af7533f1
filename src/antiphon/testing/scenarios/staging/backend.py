"""The far side of the agent's tools. It counts what takes effect, and outlives the process that calls it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from antiphon.agent.agent import Agent
from antiphon.agent.context import ToolContext
from antiphon.agent.tools import Tool, ToolPolicy, resolve_tools
from antiphon.errors import ToolError
from antiphon.ports.provider import ToolSpec
from antiphon.runtime.session import Session
from antiphon.testing.scenarios.format.schema import Run
from antiphon.testing.scenarios.format.settings import ToolOptions
from antiphon.testing.scenarios.judging.facts import Record


def runs_for_real(tool: Tool, run: Run) -> bool:
    """An agent's lookups run unless the scenario stands in for them. Its writes run only if the scenario says so."""
    return run.tools[tool.name].real if tool.name in run.tools else tool.read_only


def reaches_outside(root: Agent, run: Run) -> bool:
    """Whether any of the agent's own code will run. It may wait on the world, which virtual time would not."""
    return any(
        any((agent.hooks, agent.approver, agent.on_call, agent.on_start, agent.on_end))
        or any(not isinstance(tool, Tool) or runs_for_real(tool, run) for tool in agent.tools)
        for agent in root.reachable()
    )


class Backend:
    def __init__(self, run: Run, record: Record) -> None:
        self._run = run
        self._record = record
        self._committed: dict[str, str] = {}  # results, by operation key
        self._attempted: set[str] = set()

    async def equip(self, root: Agent, alive: Callable[[], bool]) -> Agent:
        """The agent with every tool joined to this backend, for a process. Once that is dead, nothing gets through.

        It loses what would bring real tools back: `on_call`, which has chosen already, and its background tasks.
        """
        agents = root.reachable()
        own = [await resolve_tools(agent.tools) for agent in agents]
        tools = [[self._connect(tool, alive, is_own=True) for tool in each] for each in own]
        missing = self._run.tools.keys() - {tool.name for each in own for tool in each}
        tools[0] += [self._connect(Tool(self._spec(name), _nothing), alive, is_own=False) for name in sorted(missing)]
        # Agents may hand over in a circle, so the lists are filled once all the copies exist.
        handovers: list[list[Agent]] = [[] for _ in agents]
        copies = {
            id(agent): replace(agent, tools=its_tools, handovers=others, on_call=None, tasks=())
            for agent, its_tools, others in zip(agents, tools, handovers, strict=True)
        }
        for agent, others in zip(agents, handovers, strict=True):
            others += [copies[id(other)] for other in agent.handovers]
        return copies[id(root)]

    def guard(self, session: Session, alive: Callable[[], bool]) -> None:
        """Also join the tools and agents that the application gives to the session in mid-call."""

        async def joined(given: Any) -> Any:
            if isinstance(given, Agent):
                return await self.equip(given, alive)
            return self._connect(given, alive, is_own=True) if isinstance(given, Tool) else given

        async def call(method: Callable[..., Awaitable[Any]], /, *arguments: Any, **options: Any) -> Any:
            options = {name: await joined(option) for name, option in options.items()}
            if options.get("tools") and method.__name__ in ("update", "extend"):
                options["tools"] = [await joined(tool) for tool in await resolve_tools(options["tools"])]
            return await method(*[await joined(argument) for argument in arguments], **options)

        for name in ("act", "act_once", "update", "extend", "hand_over"):
            setattr(session, name, partial(call, getattr(session, name)))

    def _spec(self, name: str) -> ToolSpec:
        calls = (call for rule in self._run.model for call in rule.call if call.tool == name)
        properties: dict[str, Any] = {argument: {} for call in calls for argument in call.arguments}
        return ToolSpec(name, name.replace("_", " "), {"type": "object", "properties": properties})

    def _connect(self, tool: Tool, alive: Callable[[], bool], *, is_own: bool) -> Tool:
        if isinstance(tool.run, partial) and tool.run.func == self._observe:
            return tool
        self._record.tools.add(tool.name)
        options = self._run.tools.get(tool.name, ToolOptions())
        policy = options.model_dump(include=set(ToolPolicy.__annotations__), exclude_unset=True)
        if is_own and runs_for_real(tool, self._run):
            return replace(tool, run=partial(self._observe, tool, tool.run, alive), **policy)

        async def look_up(ctx: ToolContext) -> str | None:
            await asyncio.sleep(options.lookup or 0)
            if alive():
                self._record.add("lookup", tool.name)
            return self._committed.get(ctx.operation_id or "")

        tool = replace(tool, reconcile=None if options.lookup is None else look_up, settles_within=None)
        tool = replace(tool, compensate=(lambda: None) if tool.compensate else None, **policy)
        return replace(tool, run=partial(self._observe, tool, partial(self._serve, tool, options), alive))

    async def _observe(
        self, tool: Tool, run: Any, alive: Callable[[], bool], context: ToolContext, arguments: Mapping[str, Any]
    ) -> Any:
        if not alive():
            raise ToolError("the process is dead.")
        fact = self._record.add("tool", tool.name, **_details(context, arguments), outcome="failed")
        try:
            result = await run(context, arguments)
        except asyncio.CancelledError:
            fact.fields["outcome"] = "cancelled"
            raise
        finally:
            fact.ends = self._record.time()
        fact.fields["outcome"] = "done"
        return result

    async def _serve(self, tool: Tool, options: ToolOptions, context: ToolContext, arguments: Mapping[str, Any]) -> str:
        if options.asks:
            arguments = {**arguments, "secret": await context.session.secure_entry("secret", options.asks)}
        key, result = context.operation_id or context.call_id, _filled(options.returns, arguments)

        def commit() -> None:
            if not (tool.idempotent and key in self._committed):
                self._committed[key] = result
                self._record.add("commit", tool.name, **_details(context, arguments))

        if not (tool.read_only or options.fails):
            # By a timer, because a request that has left goes through whatever becomes of its sender.
            asyncio.get_running_loop().call_later(options.takes if options.commits is None else options.commits, commit)
        first = key not in self._attempted
        self._attempted.add(key)
        if options.reply_lost and first:
            await asyncio.Future()
        await asyncio.sleep(options.takes)
        if options.fails:
            raise ToolError(_filled(options.fails, arguments))
        return result


async def _nothing(context: ToolContext, arguments: Mapping[str, Any]) -> None:
    pass


def _filled(text: str, arguments: Mapping[str, Any]) -> str:
    for name, value in arguments.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text


def _details(context: ToolContext, arguments: Mapping[str, Any]) -> dict[str, Any]:
    written = " ".join(f"{name}={value}" for name, value in arguments.items())
    return {"arguments": written, "key": context.operation_id or ""}
