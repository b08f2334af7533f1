"""The tools of an MCP server, under the same policy as any other. What the server says of its own safety is ignored."""

import asyncio
import functools
import importlib
import logging
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from antiphon.agent.context import ToolContext
from antiphon.agent.tools import PlainArguments, Tool, ToolPolicy, check_policy
from antiphon.errors import AntiphonError, ConfigError, ToolError
from antiphon.extras import missing_extra
from antiphon.ports.provider import ToolSpec

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool as ListedTool

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 30.0  # `npx` and `uvx` may install the server first
MAX_TOOLS = 1000
OPERATION_KEY = "antiphon/operation_id"  # in each request's `_meta`, for the server to use as an idempotency key


@dataclass(eq=False)
class McpServer:
    """`server` is a URL, or a command and its arguments. One connection serves every call, and is reopened if lost."""

    server: str | Sequence[str] = field(repr=False)
    _: KW_ONLY
    policies: Mapping[str, ToolPolicy] = field(default_factory=dict)  # the options of `@tool`, by tool name
    only: Sequence[str] | None = None  # None offers all of the server's tools
    trust_errors: bool = False  # the server reports an error only when a write did nothing
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for policy in self.policies.values():
            check_policy(policy)
        is_url = isinstance(self.server, str) and self.server.lower().startswith(("http://", "https://"))
        self._url = str(self.server) if is_url else None
        words = () if is_url else shlex.split(self.server) if isinstance(self.server, str) else self.server
        self._command = list(map(str, words))
        if not (self._url or self._command):
            raise ConfigError("An MCP server needs a URL, or a command such as ['python', 'server.py'].")
        # A URL's path and a command's arguments can hold credentials.
        self._name = urlsplit(self._url).hostname if self._url else self._command[0]
        self._tools: list[Tool] | None = None
        self._connection: _Connection | None = None

    async def tools(self) -> Sequence[Tool]:
        if self._tools is None:
            connection = await self._connect()
            self._tools = self._declare(connection.listed)
        return self._tools

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    def _declare(self, listed: Sequence["ListedTool"]) -> list[Tool]:
        names = [each.name for each in listed]
        if strays := [name for name in [*self.policies, *(self.only or ())] if name not in names]:
            raise ConfigError(f"The MCP server {self._name} has no tool '{strays[0]}'; it has {', '.join(names)}.")
        return [
            Tool(
                # MCP allows dots in a name, and model vendors do not.
                ToolSpec(each.name.replace(".", "_"), each.description or "", each.input_schema),
                functools.partial(self._call, each.name),
                arguments=_SchemaArguments(each.input_schema),
                **self.policies.get(each.name, {}),
            )
            for each in listed
            if self.only is None or each.name in self.only
        ]

    async def _call(self, name: str, context: ToolContext, arguments: Mapping[str, Any]) -> Any:
        from mcp import MCPError
        from mcp.types import CONNECTION_CLOSED, TextContent

        try:
            connection = await self._connect()
        except ConfigError as error:
            logger.warning("%s", error)
            raise ToolError("the service cannot be reached.") from None
        meta: Any = {OPERATION_KEY: context.operation_id}
        try:
            result = await connection.client.call_tool(name, dict(arguments), meta=meta)
        except MCPError as error:
            if error.code == CONNECTION_CLOSED:
                connection.retire()
            raise
        text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        if not result.is_error:
            return text or result.structured_content
        # Servers report a crash half-way through a write just as they report a refusal.
        certain = self.trust_errors or self.policies.get(name, {}).get("read_only")
        raise ToolError(text) if certain else AntiphonError(f"The MCP server {self._name} reported: {text}")

    async def _connect(self) -> "_Connection":
        if self._connection is None or self._connection.lost:
            self._connection = _Connection(self._url, self._command, self.headers, self.env)
        connection = self._connection
        try:
            await connection.ready()
        except ImportError:
            raise ConfigError(missing_extra("mcp", "An MCP server")) from None
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise ConfigError(
                f"The MCP server {self._name} cannot be reached ({type(cause).__name__}). "
                "Check its URL and headers, or run its command by hand."
            ) from None
        return connection


class _Connection:
    """The SDK's client must be entered and left by one task, so it has its own."""

    client: "Client"

    def __init__(self, url: str | None, command: list[str], headers: Mapping[str, str], env: Mapping[str, str]) -> None:
        self.listed: list[ListedTool] = []
        self._open: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._retired = asyncio.Event()
        self._error: Exception = ConnectionError()
        self._task = asyncio.create_task(self._hold(url, command, headers, env))

    @property
    def lost(self) -> bool:
        return self._retired.is_set() or self._task.done()

    async def ready(self) -> None:
        await asyncio.wait([self._open, self._task], return_when=asyncio.FIRST_COMPLETED)
        if not self._open.done():
            raise self._error

    def retire(self) -> None:
        self._retired.set()

    async def close(self) -> None:
        self.retire()
        if not self._open.done():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _hold(
        self, url: str | None, command: list[str], headers: Mapping[str, str], env: Mapping[str, str]
    ) -> None:
        try:
            await asyncio.to_thread(importlib.import_module, "mcp")  # slow enough to make calls stutter
            import httpx2
            from mcp import Client, StdioServerParameters
            from mcp.client.streamable_http import streamable_http_client

            async with asyncio.timeout(CONNECT_TIMEOUT_S) as deadline, AsyncExitStack() as stack:
                if url:
                    # Each tool's own deadline applies, so only connecting has one here.
                    http = httpx2.AsyncClient(headers=dict(headers), timeout=httpx2.Timeout(None, connect=5))
                    await stack.enter_async_context(http)
                    client = Client(streamable_http_client(url, http_client=http, keep_open_on_network_error=True))
                else:
                    client = Client(StdioServerParameters(command=command[0], args=command[1:], env=dict(env)))
                self.client = await stack.enter_async_context(client)
                await self._list()
                deadline.reschedule(None)
                self._open.set_result(None)
                await self._retired.wait()
        except Exception as error:
            self._error = error

    async def _list(self) -> None:
        cursor = None
        while len(self.listed) < MAX_TOOLS:
            page = await self.client.list_tools(cursor=cursor)
            self.listed += page.tools
            if (cursor := page.next_cursor) is None:
                return


class _SchemaArguments(PlainArguments):
    def __init__(self, schema: Mapping[str, Any]) -> None:
        from jsonschema import Draft202012Validator
        from referencing import Registry

        # With a registry of its own, a `$ref` in the server's schema is never fetched.
        self._validator = Draft202012Validator(schema, registry=Registry())
        properties = schema.get("properties", {})
        self._defaults = {
            name: each["default"]
            for name, each in properties.items()
            if isinstance(each, Mapping) and each.get("default") is not None
        }

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        for error in self._validator.iter_errors(dict(arguments)):
            place = ".".join(map(str, error.absolute_path))
            # The library's message quotes the value, which may be sensitive.
            rule = f"{place or 'the arguments'} must meet {error.validator}: {error.validator_value}"
            raise ToolError(error.message if error.validator == "required" else rule)
        # Defaults are sent too, so that the caller hears every value that will be used.
        return {**arguments, **{name: value for name, value in self._defaults.items() if name not in arguments}}
