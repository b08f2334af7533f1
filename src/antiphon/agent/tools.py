"""Tools: what an agent can do, and the policy that each one runs under."""

import re
import string
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Protocol, TypedDict, Unpack, overload, runtime_checkable

from antiphon.agent.context import ToolContext
from antiphon.agent.signatures import Handler, Signature
from antiphon.errors import ConfigError
from antiphon.ports.ledger import Operation
from antiphon.ports.provider import ToolSpec

# True or False decides. None leaves it to a person, who answers through the ledger.
Approver = Callable[[Operation], bool | Awaitable[bool | None] | None]

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what every vendor accepts


class Arguments(Protocol):
    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The values to run with, or a `ToolError` that names the fault."""

    def restore(self, name: str, stored: Any) -> Any:
        """One of those values, from its JSON form."""


class PlainArguments:
    """Any JSON object, as it is."""

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return dict(arguments)

    def restore(self, name: str, stored: Any) -> Any:
        return stored


class ToolPolicy(TypedDict, total=False):
    """The options of `@tool`. `Tool` explains each."""

    read_only: bool
    confirm: str | bool
    reconcile: Callable[..., Any]
    settles_within: float
    idempotent: bool
    compensate: Callable[..., Any]
    timeout: float
    verified_only: bool
    needs_approver: bool
    sensitive: Collection[str]


@dataclass(frozen=True, eq=False)
class Tool:
    spec: ToolSpec
    run: Callable[[ToolContext, Mapping[str, Any]], Awaitable[Any]]
    _: KW_ONLY
    arguments: Arguments = field(default_factory=PlainArguments)
    read_only: bool = False
    confirm: str | bool = True  # a template for the read-back; True makes one up; False skips approval
    reconcile: Callable[..., Any] | None = None  # looks an operation up: its result, or None if there is no trace
    settles_within: float | None = None  # seconds after the time-out beyond which no trace means that it failed
    idempotent: bool = False  # running it again under the same operation id does no harm
    compensate: Callable[..., Any] | None = None  # undoes it, when the caller said stop too late
    timeout: float = 30.0
    verified_only: bool = False
    needs_approver: bool = False  # a person must agree, as well as the caller
    sensitive: Collection[str] = ()  # arguments that are never stored, and are read back by their last digits

    def __post_init__(self) -> None:
        if fault := self._policy_fault() or self._argument_fault():
            raise ConfigError(f"Tool '{self.name}' {fault}.")

    @property
    def name(self) -> str:
        return self.spec.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the declared function itself, with no approval and no ledger, as a unit test would."""
        return (self.run.function if isinstance(self.run, Handler) else self.run)(*args, **kwargs)

    def _policy_fault(self) -> str | None:
        if not _NAME.fullmatch(self.name):
            return "needs a name of at most 64 Latin letters, digits, '_' and '-'"
        if not isinstance(self.confirm, str | bool) or self.confirm == "":
            return "needs a template, True or False for confirm"
        if isinstance(self.sensitive, str):
            return f'needs a list for sensitive, as in sensitive=["{self.sensitive}"]'
        if not (isinstance(self.timeout, int | float) and self.timeout > 0):
            return "needs a timeout above 0 seconds"
        if self.settles_within is not None and (self.reconcile is None or self.settles_within < 0):
            return "needs reconcile, and 0 seconds or more, for settles_within"
        if self.read_only and (
            isinstance(self.confirm, str) or self.reconcile or self.compensate or self.needs_approver
        ):
            return "is read-only, but has options that only a write can use: remove one or the other"
        return None

    def _argument_fault(self) -> str | None:
        known = list(self.spec.parameters.get("properties", ()))
        try:
            uses = {"confirm": _template_fields(self.confirm), "sensitive": list(self.sensitive)}
        except ValueError as error:
            return f"has a broken confirm template ({error}): write each argument as {{name}}"
        for option, function in (("reconcile", self.reconcile), ("compensate", self.compensate)):
            uses[option] = list(Handler(function).parameters) if function else []
        for option, names in uses.items():
            if strays := [name for name in names if name not in known]:
                return f"has no argument '{strays[0]}' for {option} to use; it takes {', '.join(known) or 'none'}"
        if lost := [name for name in uses["reconcile"] if name in self.sensitive]:
            return f"does not store '{lost[0]}', so reconcile cannot take it: look up ctx.operation_id instead"
        return None


def _template_fields(confirm: str | bool) -> list[str]:
    if isinstance(confirm, bool):
        return []
    return [name for _, name, _, _ in string.Formatter().parse(confirm) if name is not None]


@overload
def tool(function: Callable[..., Any], /, *, name: str | None = None, **policy: Unpack[ToolPolicy]) -> Tool: ...
@overload
def tool(*, name: str | None = None, **policy: Unpack[ToolPolicy]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, name: str | None = None, **policy: Unpack[ToolPolicy]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Declare a typed function, plain or async, as a tool. Unless it is `read_only`, it needs the caller's yes."""
    check_policy(policy)

    def declare(function: Callable[..., Any]) -> Tool:
        handler = Handler(function)
        signature = Signature(handler)
        spec = ToolSpec(name or handler.name, signature.description, signature.schema)
        return Tool(spec, handler, arguments=signature, **policy)

    return declare if function is None else declare(function)


def check_policy(policy: ToolPolicy) -> None:
    options = ToolPolicy.__annotations__
    if strays := [option for option in policy if option not in options]:
        raise ConfigError(f"A tool has no option '{strays[0]}'; the options are {', '.join(options)}.")


@runtime_checkable
class ToolServer(Protocol):
    """Tools that live elsewhere. One connection is shared by every call."""

    async def tools(self) -> Sequence[Tool]: ...

    async def close(self) -> None: ...


ToolSource = Tool | ToolServer


async def resolve_tools(sources: Sequence[ToolSource]) -> list[Tool]:
    """Every tool of these sources. It connects to any server that is not connected yet."""
    tools: dict[str, Tool] = {}
    for source in sources:
        if not isinstance(source, Tool | ToolServer):
            raise ConfigError(f"{getattr(source, '__name__', source)!r} is not a tool: decorate it with @tool.")
        for each in [source] if isinstance(source, Tool) else await source.tools():
            if tools.setdefault(each.name, each) is not each:
                raise ConfigError(f"Two tools are called '{each.name}': rename one, or leave it out.")
    return list(tools.values())


async def close_tools(sources: Sequence[ToolSource]) -> None:
    for source in sources:
        if isinstance(source, ToolServer):
            await source.close()
