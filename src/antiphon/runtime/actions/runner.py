"""One session's tools. The core says when each step may happen; this says what the step is."""

import asyncio
import copy
import logging
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.context import ToolContext
from antiphon.agent.hooks import HookPoint, run_hooks
from antiphon.agent.profiles import Profile
from antiphon.agent.signatures import Handler
from antiphon.agent.tools import Tool
from antiphon.errors import StoreError, ToolError
from antiphon.ports.ledger import UNSETTLED, Ledger, Operation
from antiphon.ports.provider import ToolCall
from antiphon.runtime.actions import invocation, outcomes
from antiphon.runtime.actions.invocation import Invocation, Job
from antiphon.runtime.actions.outcomes import Outcome, outcome_of
from antiphon.runtime.actions.people import await_approver
from antiphon.runtime.actions.recovery import recover, recovery_name
from antiphon.runtime.actions.secrecy import Scrubber, secret_handle
from antiphon.runtime.actions.settlement import POLL_S, Settlement
from antiphon.runtime.actions.time_limit import TimeLimit, start_unlogged

logger = logging.getLogger(__name__)

_UNDO = "_undo"  # after the id of the operation that is undone
CONCLUDE_S = 60.0  # the worker that a call has left may be alive, and still running its write


class LiveSession(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def agent(self) -> Agent: ...

    @property
    def call(self) -> Call: ...

    @property
    def profile(self) -> Profile: ...


class ToolRunner:
    """No method raises for anything that a model, a tool or the database does."""

    def __init__(self, session: LiveSession, ledger: Ledger, served: Agent) -> None:
        """`served` is the agent in which recovery looks tools up."""
        self._session = session
        self._served = served
        self._ledger = ledger
        self._entered: dict[str, str] = {}
        self.spoken_secrets: set[str] = set()  # the model has heard these, so they are only kept out of storage

    def keep_secret(self, name: str, value: str) -> str:
        """Hold something that the caller entered, in memory alone. Returns the handle to show the model."""
        self._entered[name] = value
        return secret_handle(name)

    def freeze(
        self, call: ToolCall, tools: Mapping[str, Tool], language: str | None, operation_id: str | None = None
    ) -> Invocation:
        session = self._session
        frozen = Invocation(call, session.agent)
        frozen.operation_id = operation_id or frozen.operation_id
        secrets = ChainMap(self._entered, dict(session.agent.secrets))
        scrubber = Scrubber(secrets.values())
        try:
            tool = invocation.permitted_tool(call.name, tools, session.profile, session.call)
            values = invocation.validated_values(tool, call.arguments, self._entered)
            caller = session.call
            context = ToolContext(
                caller.principal, caller.verified, frozen.operation_id, call.call_id, session.id, session, secrets
            )
            invocation.complete(
                frozen, Job(tool, context, values, self.spoken_secrets), session.profile, language or "en"
            )
        except ToolError as error:
            frozen.refusal = f"Error: {scrubber.reason(error)}"
        except Exception as error:  # a user's validator or template
            scrubber.log_failure(f"Preparing {call.name}", error)
            frozen.refusal = "Error: these arguments cannot be used."
        if frozen.refusal and call.name in tools and tools[call.name].sensitive:
            # Malformed arguments cannot be masked one by one, and the request goes into the history.
            frozen.call = replace(call, arguments="{}")
        return frozen

    async def screen(self, frozen: Invocation) -> str | None:
        """What to answer instead of going on, if a guard objects or the same write is still unsettled."""
        if frozen.job is None:
            return frozen.refusal
        if denial := await self._hooks(frozen, frozen.job, HookPoint.PRE_TOOL):
            return outcomes.not_done(frozen.job.scrubber.scrub(denial))
        if not frozen.writes:
            return None
        try:
            return outcomes.TWIN if await self._has_twin(frozen, frozen.job) else None
        except StoreError as error:
            logger.error("%s was refused. %s", frozen.call.name, error)
            return outcomes.NO_LEDGER

    async def record(self, frozen: Invocation, approval: str | None) -> str | None:
        """Put a write on record, and wait for its human approver if it needs one. Returns the refusal, if any."""
        if frozen.job is None or frozen.abandoned:
            return frozen.refusal or outcomes.STOPPED
        if not frozen.writes:
            return None
        agent = recovery_name(self._served, frozen.agent, frozen.job.tool)
        frozen.operation = invocation.draft(frozen, frozen.job, agent, approval)
        refusal: str | None = outcomes.STOPPED
        try:
            frozen.operation = await self._ledger.record(frozen.operation)
            waits = frozen.operation.state == "waiting"
            refusal = await await_approver(self._ledger, frozen.operation, frozen.agent.approver) if waits else None
        except StoreError as error:
            logger.error("%s was not run. %s", frozen.call.name, error)
            refusal = outcomes.NO_LEDGER
        finally:
            if refusal:
                frozen.abandoned = True
                self._ledger.release(frozen.operation_id)
        return refusal or (outcomes.STOPPED if frozen.abandoned else None)

    async def abandon(self, frozen: Invocation) -> None:
        """Make sure that a write which has not begun never does."""
        if frozen.begun:
            return
        frozen.abandoned = True
        if frozen.operation is not None:
            try:
                await self._ledger.advance(frozen.operation, "dropped", output=outcomes.STOPPED)
            except StoreError as error:
                logger.warning("Operation %s is left for recovery to drop. %s", frozen.operation_id, error)

    async def execute(self, frozen: Invocation) -> Outcome:
        job = frozen.job
        if job is None or frozen.abandoned:
            return Outcome("failed", frozen.refusal or outcomes.STOPPED)
        if not frozen.writes:
            outcome = await _read(job)
        elif frozen.operation is None or frozen.begun:
            raise RuntimeError("A write runs once, and only after it has been recorded.")
        else:
            frozen.begun = True
            outcome = await Settlement(self._ledger, frozen.operation, job).perform()
        await self._hooks(frozen, job, HookPoint.POST_TOOL, status=outcome.status, output=outcome.output)
        return outcome

    async def compensate(self, frozen: Invocation, outcome: Outcome) -> Outcome:
        """Undo a write that is known to be done, as an operation of its own. The status is that of the undoing."""
        job, done = frozen.job, frozen.operation
        if outcome.status != "done" or job is None or done is None or job.tool.compensate is None:
            return outcome
        undoing = Tool(
            job.tool.spec, Handler(job.tool.compensate), timeout=job.tool.timeout, sensitive=job.tool.sensitive
        )
        entry = replace(
            done, id=done.id + _UNDO, tool=f"{done.tool}.undo", state="recorded", read_back=None, approval=None
        )
        try:
            entry = await self._ledger.record(entry)
        except StoreError as error:
            logger.error("Operation %s was not undone. %s", done.id, error)
            return Outcome("failed", outcomes.NOT_UNDONE)
        return outcomes.after_undoing(await Settlement(self._ledger, entry, replace(job, tool=undoing)).perform())

    async def past(self) -> Sequence[Operation]:
        """The writes of a reopened session, oldest first. Raises `StoreError` if the ledger cannot be read."""
        return (await self._ledger.find(session_id=self._session.id, limit=1000))[::-1]

    def fingerprint(self, operation: Operation) -> str:
        """That of the invocation behind a past write, unless some of its arguments were withheld."""
        return invocation.fingerprint(operation.session_id, operation.tool, operation.arguments)

    async def conclude(self, operation: Operation) -> Outcome:
        """The outcome of a past write. If its owner has died, this waits out the lease and settles it."""
        try:
            async with asyncio.timeout(CONCLUDE_S):
                if undoing := await self._await_end(operation.id + _UNDO):
                    return outcomes.with_undoing(outcomes.after_undoing(outcome_of(undoing)))
                return outcome_of(await self._await_end(operation.id))
        except (StoreError, TimeoutError):
            logger.warning("Operation %s could not be settled now, and is left to recovery.", operation.id)
            return outcome_of(None)

    async def _has_twin(self, frozen: Invocation, job: Job) -> bool:
        """On another call, only a write that may have reached the backend counts: that call may yet drop the others."""
        unsettled = [
            *await self._ledger.find(principal=job.context.principal, states=("started", "unknown"), limit=1000),
            # Those from before the caller was verified are under another principal.
            *await self._ledger.find(session_id=job.context.session_id, states=UNSETTLED, limit=1000),
        ]
        others = [each.arguments for each in unsettled if each.tool == job.tool.name and each.id != frozen.operation_id]
        return bool(others) and invocation.for_ledger(frozen, job)[0] in others

    async def _await_end(self, operation_id: str) -> Operation | None:
        while (current := await self._ledger.get(operation_id)) and current.in_progress:
            if not await recover(self._served, self._ledger, operation_id):
                await asyncio.sleep(POLL_S)
        return current

    async def _hooks(self, frozen: Invocation, job: Job, point: HookPoint, **data: Any) -> str | None:
        return await run_hooks(
            frozen.agent.hooks,
            point,
            session_id=job.context.session_id,
            principal=job.context.principal,
            tool=job.tool.name,
            arguments=copy.deepcopy(frozen.arguments),
            operation_id=frozen.operation_id,
            **data,
        )


async def _read(job: Job) -> Outcome:
    limit = TimeLimit()
    task = start_unlogged(limit.run(job.run))
    try:
        await limit.wait([task], job.tool.timeout)
    finally:
        task.cancel()
    if not task.done() or task.cancelled():
        return Outcome("failed", outcomes.TIMED_OUT)
    try:
        output = job.scrubber.render(task.result())
    except ToolError as error:
        return Outcome("failed", f"Error: {job.scrubber.reason(error)}")
    except Exception as error:
        job.scrubber.log_failure(f"Tool {job.tool.name}", error)
        return Outcome("failed", outcomes.BROKEN)
    return Outcome("failed", outcomes.TOO_LARGE) if output is None else Outcome("done", output)
