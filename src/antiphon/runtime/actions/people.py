"""What people decide about operations. It all goes through the ledger, so it works from any process."""

import asyncio
import logging

from antiphon.agent.handlers import call_handler, describe_failure
from antiphon.agent.tools import Approver
from antiphon.errors import AntiphonError
from antiphon.ports.ledger import Ledger, Operation
from antiphon.runtime.actions import outcomes
from antiphon.words.redaction import redact

logger = logging.getLogger(__name__)

APPROVER_TIMEOUT_S = 120.0  # the caller is on the line all this while
_POLL_S = 0.25


async def get_operation(ledger: Ledger, operation_id: str) -> Operation:
    operation = await ledger.get(operation_id)
    if operation is None:
        raise AntiphonError(f"There is no operation {operation_id!r}. `antiphon operations list` shows the ids.")
    return operation


async def decide_operation(ledger: Ledger, operation_id: str, *, approved: bool, by: str) -> Operation:
    """Give a human approver's answer to a waiting operation."""
    decided = await _decide(ledger, await get_operation(ledger, operation_id), approved, by)
    if decided is None:
        state = (await get_operation(ledger, operation_id)).state
        raise AntiphonError(f"Operation {operation_id} is not waiting for an approver: its state is '{state}'.")
    return decided


async def resolve_operation(ledger: Ledger, operation_id: str, *, done: bool, by: str, note: str = "") -> Operation:
    """Record what a person found out about an operation of unknown outcome. Nothing is run."""
    output = f"{outcomes.DONE if done else outcomes.RESOLVED_FAILED} {redact(note)}".strip()
    while True:  # again if recovery takes the operation, for another look, between the read and the write
        operation = await get_operation(ledger, operation_id)
        # A started one can be claimed only if its owner has gone.
        orphans = await ledger.claim(operation_id) if operation.state == "started" else ()
        if operation.state != "unknown" and not orphans:
            raise AntiphonError(
                f"Operation {operation_id} is '{operation.state}', and only an unknown outcome can be resolved."
            )
        current = orphans[0] if orphans else operation
        if resolved := await ledger.advance(current, "done" if done else "failed", output=output, by=by):
            return resolved


async def await_approver(ledger: Ledger, operation: Operation, approver: Approver | None) -> str | None:
    """Wait until somebody decides, or the operation is dropped. Returns the refusal, if any."""
    asking = asyncio.ensure_future(_ask(ledger, operation, approver)) if approver else None
    try:
        async with asyncio.timeout(APPROVER_TIMEOUT_S):
            while (current := await get_operation(ledger, operation.id)).state == "waiting":
                if asking and not asking.done():
                    await asyncio.wait([asking], timeout=_POLL_S)
                else:
                    await asyncio.sleep(_POLL_S)
    except TimeoutError:
        await ledger.advance(operation, "dropped", output=outcomes.NO_APPROVER)
        return outcomes.NO_APPROVER
    finally:
        if asking:
            asking.cancel()
    return None if current.state == "recorded" else current.output or outcomes.STOPPED


async def _ask(ledger: Ledger, operation: Operation, approver: Approver) -> None:
    try:
        answer = await call_handler(approver, operation)
    except Exception as error:
        logger.warning("The approver raised %s, which denies operation %s.", describe_failure(error), operation.id)
        answer = False
    if answer is not None:
        try:
            await _decide(ledger, operation, answer is True, "approver")
        except AntiphonError as error:
            logger.warning("The approver's answer to %s was not recorded. %s", operation.id, error)


async def _decide(ledger: Ledger, operation: Operation, approved: bool, by: str) -> Operation | None:
    if approved:
        return await ledger.advance(operation, "recorded", by=by)
    return await ledger.advance(operation, "denied", output=outcomes.DENIED, by=by)
