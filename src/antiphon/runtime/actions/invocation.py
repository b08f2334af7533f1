"""Freezes a model's request for a tool: checks it against the policy, and fixes its values and its read-back."""

import copy
import hashlib
import hmac
import os
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson
from pydantic_core import to_jsonable_python

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.context import ToolContext
from antiphon.agent.profiles import Profile
from antiphon.agent.tools import Tool
from antiphon.errors import ToolError
from antiphon.ports.ledger import Operation
from antiphon.ports.provider import ToolCall
from antiphon.runtime.actions.secrecy import MASK, Scrubber, secret_handle, stands_for_a_secret
from antiphon.words.speaking.read_back import render_read_back

MAX_ARGUMENT_CHARS = 16_000
# Sensitive values are too short to hide behind a plain hash, so theirs is keyed by something that is never stored.
_PROCESS_KEY = os.urandom(32)


@dataclass(frozen=True, slots=True)
class Job:
    """A tool, with all that it takes to run it."""

    tool: Tool
    context: ToolContext
    values: Mapping[str, Any] = field(repr=False)
    spoken_secrets: Collection[str] = field(default=(), repr=False)

    @property
    def scrubber(self) -> Scrubber:
        return Scrubber(
            [*self.context.secrets.values(), *map(self.values.get, self.tool.sensitive)], self.spoken_secrets
        )

    async def run(self) -> Any:
        return await self.tool.run(self.context, self.fresh_values())

    def fresh_values(self) -> Mapping[str, Any]:
        """A copy, so that nothing a handler does to it changes what was approved."""
        return copy.deepcopy(self.values)


@dataclass(slots=True)
class Invocation:
    call: ToolCall
    agent: Agent
    operation_id: str = field(default_factory=lambda: f"op_{uuid.uuid4().hex}")
    refusal: str | None = None  # the output for the model, when the request cannot be met
    job: Job | None = None  # None once refused
    arguments: Mapping[str, Any] = field(default_factory=dict)  # as JSON values, with the sensitive ones masked
    read_back: str | None = None  # None when no approval is needed
    fingerprint: str = ""  # equal for equal requests within a session
    operation: Operation | None = None  # set from the moment that it is sent to the ledger
    abandoned: bool = False
    begun: bool = False

    @property
    def writes(self) -> bool:
        return self.job is not None and not self.job.tool.read_only

    @property
    def compensable(self) -> bool:
        return self.job is not None and self.job.tool.compensate is not None


def permitted_tool(name: str, tools: Mapping[str, Tool], profile: Profile, call: Call) -> Tool:
    tool = tools.get(name)
    if tool is None or not profile.allows(name):
        raise ToolError(f"there is no tool called {name[:64]}.")
    if profile.enforcement == "read_only" and not tool.read_only:
        raise ToolError("nothing can be changed on this call.")
    if tool.verified_only and not call.verified:
        raise ToolError("the caller must be verified first.")
    return tool


def validated_values(tool: Tool, text: str, entered: Mapping[str, str]) -> dict[str, Any]:
    """`entered` holds the caller's secrets. Their handles are good for sensitive arguments alone."""
    if len(text) > MAX_ARGUMENT_CHARS:
        raise ToolError("the arguments are too long.")
    try:
        given = orjson.loads(text.strip() or "{}")
    except orjson.JSONDecodeError:
        given = None
    if not isinstance(given, dict):
        raise ToolError("the arguments must be one JSON object.")
    for name, secret in entered.items():
        given |= {key: secret for key in tool.sensitive if given.get(key) == secret_handle(name)}
    if lost := [key for key in tool.sensitive if stands_for_a_secret(given.get(key))]:  # as after a reopening
        raise ToolError(f"the value for {lost[0]} is no longer held. Ask the user to enter it again.")
    return tool.arguments.validate(given)


def complete(invocation: Invocation, job: Job, profile: Profile, language: str) -> None:
    tool = job.tool
    plain = to_jsonable_python(job.values)
    hidden = {name: value for name, value in plain.items() if name in tool.sensitive}
    invocation.arguments = plain | dict.fromkeys(hidden, MASK)
    keyed = {name: hmac.digest(_PROCESS_KEY, orjson.dumps(value), "sha256").hex() for name, value in hidden.items()}
    invocation.fingerprint = fingerprint(job.context.session_id, tool.name, _canonical(plain | keyed))
    if not tool.read_only and (tool.confirm is not False or profile.enforcement == "strict"):
        template = tool.confirm if isinstance(tool.confirm, str) else None
        invocation.read_back = render_read_back(template, tool.name, _said(job), language, sensitive=tool.sensitive)
    invocation.job = job


def _said(job: Job) -> dict[str, Any]:
    """The values to read back: all but the options that were left empty, as they are by default."""
    properties = job.tool.spec.parameters.get("properties", {})
    optional = {
        name for name, each in properties.items() if isinstance(each, Mapping) and each.get("default", 0) is None
    }
    return {name: value for name, value in job.values.items() if value is not None or name not in optional}


def for_ledger(invocation: Invocation, job: Job) -> tuple[str, tuple[str, ...]]:
    """The arguments as they are stored, and the names of those that hold a secret, declared or not, and are masked."""
    clean = job.scrubber.for_storage
    withheld = []
    for name, value in invocation.arguments.items():
        # The name is part of the evidence: 4821 is a secret as a "pin", and not as an "amount".
        line = f"{name.replace('_', ' ')}: {value}"
        if name in job.tool.sensitive or clean(line) != line:
            withheld.append(name)
    return _canonical({**invocation.arguments, **dict.fromkeys(withheld, MASK)}), tuple(withheld)


def draft(invocation: Invocation, job: Job, agent: str, approval: str | None) -> Operation:
    """The ledger's entry."""
    clean = job.scrubber.for_storage
    arguments, withheld = for_ledger(invocation, job)
    undeclared = Scrubber(invocation.arguments[name] for name in withheld if name not in job.tool.sensitive)
    return Operation(
        id=invocation.operation_id,
        session_id=job.context.session_id,
        call_id=invocation.call.call_id,
        principal=job.context.principal,
        verified=job.context.verified,
        agent=agent,
        tool=job.tool.name,
        arguments=arguments,
        withheld=withheld,
        read_back=invocation.read_back and clean(undeclared.scrub(invocation.read_back)),
        approval=approval and clean(approval),
        state="waiting" if job.tool.needs_approver else "recorded",
    )


def _canonical(arguments: Mapping[str, Any]) -> str:
    return orjson.dumps(arguments, option=orjson.OPT_SORT_KEYS).decode()


def fingerprint(session_id: str, tool: str, arguments: str) -> str:
    return hashlib.sha256(orjson.dumps([session_id, tool, arguments])).hexdigest()[:32]
