"""Settles what dead or frozen processes left in the ledger."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any

import orjson
from pydantic_core import to_jsonable_python

from antiphon.agent.agent import Agent
from antiphon.agent.context import ToolContext
from antiphon.agent.handlers import call_handler, describe_failure
from antiphon.agent.tools import Tool, resolve_tools
from antiphon.errors import AntiphonError, StoreError
from antiphon.ports.ledger import CLAIM_LIMIT, Ledger, Operation
from antiphon.runtime.actions import outcomes
from antiphon.runtime.actions.invocation import Job
from antiphon.runtime.actions.settlement import LOOKUP_TIMEOUT_S, Settlement

logger = logging.getLogger(__name__)

SWEEP_S = 1.0
_VARIANT = " (variant)"  # after the name of an agent that recovery must not take for the served one of that name


def recovery_name(served: Agent, agent: Agent, tool: Tool) -> str:
    """The agent's name for the ledger. Another tenant's write must never be retried with the served agent's backend."""
    namesake = served.find(agent.name)
    if namesake is None or (namesake.secrets == agent.secrets and _runs_alike(namesake, agent, tool)):
        return agent.name
    return agent.name + _VARIANT


def _runs_alike(namesake: Agent, agent: Agent, tool: Tool) -> bool:
    for each in namesake.tools:
        if isinstance(each, Tool) and each.name == tool.name:
            return (each.run, each.reconcile) == (tool.run, tool.reconcile)
    # A server's tools cannot be listed without asking it, so the servers must be the same.
    servers = [each for each in agent.tools if not isinstance(each, Tool)]
    return tool not in agent.tools and servers == [each for each in namesake.tools if not isinstance(each, Tool)]


async def recover(agent: Agent, ledger: Ledger, operation_id: str | None = None) -> int:
    """Deal with every operation that has lost its owner, or only with this one. Returns how many there were."""
    count = 0
    while True:
        claimed = await ledger.claim(operation_id)
        await asyncio.gather(*(_settle(agent, ledger, operation) for operation in claimed))
        count += len(claimed)
        if len(claimed) < CLAIM_LIMIT:
            return count


async def keep_recovering(agent: Agent, ledger: Ledger) -> None:
    """Recover now and then every second, until cancelled. A database that is down is tried again."""
    while True:
        try:
            await recover(agent, ledger)
        except StoreError as error:
            logger.debug("Recovery is waiting for the store. %s", error)
        await asyncio.sleep(SWEEP_S)


async def _settle(agent: Agent, ledger: Ledger, operation: Operation) -> None:
    try:
        if operation.state in ("waiting", "recorded"):
            # It never began, and the caller's last word may have been "stop", so it must not begin now.
            await ledger.advance(operation, "dropped", output=outcomes.NEVER_ARRIVED, by="recovery")
        elif job := await _rebuild(agent, operation):
            await Settlement(ledger, operation, job).investigate()
        else:
            if operation.state != "unknown":
                logger.error("Operation %s cannot be checked here: see `antiphon operations show`.", operation.id)
            await ledger.advance(operation, "unknown", output=outcomes.UNKNOWN)
    except StoreError as error:
        logger.warning("Operation %s will be recovered later. %s", operation.id, error)
    except Exception as error:  # a user's validator or `on_recover` must not end the recovery of all others
        logger.error("Operation %s could not be recovered: %s.", operation.id, describe_failure(error))
        await ledger.advance(operation, "unknown", output=outcomes.UNKNOWN)
    finally:
        ledger.release(operation.id)


async def _rebuild(root: Agent, operation: Operation) -> Job | None:
    """None if the agent, the tool or the meaning of its arguments is no longer what it was."""
    agent = root.find(operation.agent)
    if agent is None and root.on_recover:
        agent = await asyncio.wait_for(call_handler(root.on_recover, operation), LOOKUP_TIMEOUT_S)
    if agent is None:
        return None
    try:
        tool = {each.name: each for each in await resolve_tools(agent.tools)}[operation.tool]
        values = _restore(tool, operation)
    except (AntiphonError, LookupError, TypeError, ValueError):
        return None
    context = ToolContext(
        operation.principal,
        operation.verified,
        operation.id,
        operation.call_id,
        operation.session_id,
        secrets=agent.secrets,
    )
    return Job(tool, context, values)


def _restore(tool: Tool, operation: Operation) -> Mapping[str, Any]:
    stored = {
        name: value for name, value in orjson.loads(operation.arguments).items() if name not in operation.withheld
    }
    values = {name: tool.arguments.restore(name, value) for name, value in stored.items()}
    if to_jsonable_python(values) != stored:
        raise ValueError("Validating the arguments again changed them.")
    return values
