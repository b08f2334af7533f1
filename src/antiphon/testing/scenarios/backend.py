"""The far side of the agent's tools. It counts what takes effect, and outlives the process that calls it."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from antiphon.agent.context import ToolContext
from antiphon.agent.tools import Tool, ToolPolicy
from antiphon.errors import ToolError
from antiphon.ports.provider import ToolSpec
from antiphon.testing.scenarios.facts import Record
from antiphon.testing.scenarios.schema import Run, ToolOptions


def runs_for_real(tool: Tool, run: Run) -> bool:
    """An agent's lookups run unless the scenario stands in for them. Its writes run only if the scenario says so."""
    return run.tools[tool.name].real if tool.name in run.tools else tool.read_only


class Backend:
    def __init__(self, run: Run, record: Record) -> None:
        self._run = run
        self._record = record
        self._committed: dict[str, str] = {}  # results, by operation key
        self._attempted: set[str] = set()

    def tools(self, own: list[Tool], alive: Callable[[], bool]) -> list[Tool]:
        """The agent's own tools and the scenario's, for a process. Once that is dead, nothing more gets through."""
        tools = {tool.name: tool for tool in own}
        made = [Tool(self._spec(name), _nothing) for name in self._run.tools if name not in tools]
        return [self._connect(tool, tool.name in tools, alive) for tool in (*own, *made)]

    def _spec(self, name: str) -> ToolSpec:
        calls = (call for rule in self._run.model for call in rule.call if call.tool == name)
        properties: dict[str, Any] = {argument: {} for call in calls for argument in call.arguments}
        return ToolSpec(name, name.replace("_", " "), {"type": "object", "properties": properties})

    def _connect(self, tool: Tool, is_own: bool, alive: Callable[[], bool]) -> Tool:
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
