"""Carries one write from the ledger to its outcome, and finds that outcome out when the reply is lost."""

import asyncio
import logging
from collections.abc import Awaitable
from contextvars import ContextVar
from typing import Any

from antiphon.agent.signatures import Handler
from antiphon.errors import StoreError, ToolError
from antiphon.ports.ledger import LEASE_S, Ledger, Operation, State
from antiphon.runtime.actions import outcomes
from antiphon.runtime.actions.invocation import Job
from antiphon.runtime.actions.outcomes import Outcome, outcome_of
from antiphon.runtime.actions.time_limit import TimeLimit, start_unlogged

logger = logging.getLogger(__name__)

# Before each try to settle. A caller is waiting, so after these the operation is flagged for a person.
PAUSES_S = (0.0, 0.5, 1.5)
LOOKUP_TIMEOUT_S = 5.0
# Backends forget idempotency keys, and a caller who has heard nothing for this long has made other plans.
RETRY_WINDOW_S = 3600.0
POLL_S = 0.1

# Within a write's own code: the id of its session, which waits for the write before it closes.
writing_for: ContextVar[str | None] = ContextVar("writing_for", default=None)


class _Fenced(Exception):
    """Another worker, or a person, has the operation now."""


class Settlement:
    """For an operation that this process owns. Ownership ends when either public method returns or is cancelled."""

    def __init__(self, ledger: Ledger, operation: Operation, job: Job) -> None:
        self._ledger = ledger
        self._operation = operation
        self._job = job
        # The request leaves after the caller's answer, so `settles_within` must count from then too.
        self._limit = TimeLimit(on_restart=lambda: self._advance("started"))
        self._tasks: list[asyncio.Future[Any]] = []
        self._attempts: dict[asyncio.Future[Any], str] = {}  # each with what to credit if it settles the operation

    async def perform(self) -> Outcome:
        """Run a recorded operation."""
        return await self._owning(self._perform())

    async def investigate(self) -> Outcome:
        """Settle an operation that somebody else started."""
        return await self._owning(self._investigate())

    async def _owning(self, work: Awaitable[Outcome]) -> Outcome:
        try:
            return await work
        except _Fenced:
            return await _await_outcome(self._ledger, self._operation.id)
        finally:
            self._ledger.release(self._operation.id)
            for task in self._tasks:
                task.cancel()

    async def _perform(self) -> Outcome:
        try:
            await self._attempt("tool")
        except StoreError as error:
            logger.error("Operation %s was not run. %s", self._operation.id, error)
            try:
                await self._advance("dropped", outcomes.NO_LEDGER)
            except StoreError:
                # The start may be on record after all, and then recovery would run an idempotent tool.
                if self._job.tool.idempotent:
                    return outcome_of(None)
            return Outcome("failed", outcomes.NO_LEDGER)
        return await self._await_reply(self._job.tool.timeout) or await self._investigate()

    async def _investigate(self) -> Outcome:
        tool = self._job.tool
        # Once a person has been asked, they may act by hand, so it is only ever looked up.
        flagged = self._operation.state == "unknown"
        pauses = PAUSES_S[:1] if flagged or not (tool.reconcile or tool.idempotent) else PAUSES_S
        for pause in pauses:
            if outcome := await self._await_reply(pause) or await self._look_up(retrying=self._may_retry()):
                return outcome
            if self._may_retry() and (outcome := await self._retry()):
                return outcome
        if outcome := await self._await_reply(0):
            return outcome
        if not flagged:
            logger.error("Operation %s has an unknown outcome: see `antiphon operations show`.", self._operation.id)
        return await self._finish("unknown", Outcome("unknown", outcomes.UNKNOWN), None)

    async def _attempt(self, credit: str) -> None:
        loop = asyncio.get_running_loop()
        asked_at = loop.time()
        await self._advance("started")
        if loop.time() - asked_at >= LEASE_S:
            # The process stood still for so long that the write above proves nothing. Ask once more.
            await self._advance("started")
        self._attempts[self._spawn(self._run())] = credit

    async def _run(self) -> Any:
        writing_for.set(self._job.context.session_id)
        return await self._limit.run(self._job.run)

    async def _await_reply(self, seconds: float) -> Outcome | None:
        """An attempt that timed out is left running, because its late reply is the best evidence there is."""
        if self._attempts:
            await self._limit.wait(self._attempts, seconds)
        elif seconds:
            await asyncio.sleep(seconds)
        for task in [each for each in self._attempts if each.done()]:
            credit = self._attempts.pop(task)
            error = asyncio.CancelledError() if task.cancelled() else task.exception()
            if error is None:
                return await self._done(task.result(), credit)
            # A refusal speaks for one attempt only, so it settles nothing once there have been two.
            if isinstance(error, ToolError) and credit == "tool":
                reason = self._job.scrubber.reason(error)
                return await self._finish("failed", Outcome("failed", outcomes.not_done(reason)), credit)
            self._job.scrubber.log_failure(f"Tool {self._job.tool.name}", error)
        return None

    def _may_retry(self) -> bool:
        operation = self._operation
        return (
            self._job.tool.idempotent
            and operation.state == "started"
            and all(name in self._job.values for name in operation.withheld)
            and operation.updated_at - operation.created_at < RETRY_WINDOW_S
        )

    async def _retry(self) -> Outcome | None:
        self._attempts = dict.fromkeys(self._attempts, "retry")
        try:
            await self._attempt("retry")
        except StoreError:
            return None
        return await self._await_reply(min(self._job.tool.timeout, LOOKUP_TIMEOUT_S))

    async def _look_up(self, *, retrying: bool) -> Outcome | None:
        job = self._job
        if job.tool.reconcile is None:
            return None
        lookup = self._spawn(Handler(job.tool.reconcile)(job.context, job.fresh_values()))
        await asyncio.wait([lookup], timeout=LOOKUP_TIMEOUT_S)
        if not lookup.done() or lookup.cancelled():
            return None
        if error := lookup.exception():
            job.scrubber.log_failure(f"Reconciling {job.tool.name}", error)
            return None
        if found := lookup.result():
            return await self._done(None if found is True else found, "reconcile")
        if not retrying and self._too_late_to_arrive():
            return await self._finish("failed", Outcome("failed", outcomes.NEVER_ARRIVED), "reconcile")
        return None

    def _too_late_to_arrive(self) -> bool:
        """No trace proves nothing while the request may be on its way. Only the tool knows how long that can be."""
        tool, operation = self._job.tool, self._operation
        if tool.settles_within is None or operation.started_at is None or self._attempts:
            return False
        return operation.updated_at - operation.started_at >= tool.timeout + tool.settles_within

    async def _done(self, result: Any, by: str) -> Outcome:
        try:
            output = None if result is None else self._job.scrubber.render(result)
        except ValueError as error:  # it did happen, however odd its result
            self._job.scrubber.log_failure(f"Reading the result of {self._job.tool.name}", error)
            output = None
        return await self._finish("done", Outcome("done", output or outcomes.DONE), by)

    async def _finish(self, state: State, outcome: Outcome, by: str | None) -> Outcome:
        try:
            await self._advance(state, self._job.scrubber.for_storage(outcome.output), by)
        except StoreError as error:
            logger.warning("The outcome of %s will be written later. %s", self._operation.id, error)
        return outcome

    async def _advance(self, state: State, output: str | None = None, by: str | None = None) -> None:
        moved = await self._ledger.advance(self._operation, state, output=output, by=by)
        if moved is None:
            raise _Fenced
        self._operation = moved

    def _spawn(self, work: Awaitable[Any]) -> asyncio.Future[Any]:
        task = start_unlogged(work)
        self._tasks.append(task)
        return task


async def _await_outcome(ledger: Ledger, operation_id: str) -> Outcome:
    """Give the operation's owner a moment to settle or flag it, and report what the ledger says then."""
    try:
        for _ in range(round(LEASE_S / POLL_S)):
            operation = await ledger.get(operation_id)
            if operation is None or not operation.in_progress:
                return outcome_of(operation)
            await asyncio.sleep(POLL_S)
    except StoreError as error:
        logger.warning("Operation %s could not be read. %s", operation_id, error)
    return outcome_of(None)
