import asyncio
from dataclasses import replace

from antiphon.core.context import Entry, Message
from antiphon.ports.ledger import Operation
from antiphon.ports.store import SessionRecord

RECORD = SessionRecord("s1", "ann", "phone", "assistant", "local", 1_700_000_000.5)


def operation(operation_id="op_1", **changes):
    return replace(Operation(operation_id, "s1", "c1", "ann", True, "assistant", "pay", '{"euros":40}'), **changes)


def said(number, role, text):
    return Entry(f"e{number}", Message(role, text), number * 1000, number * 1000 + 500)


async def eventually(attempt):
    """The first truthy result. The test's own time limit is the deadline."""
    while not (result := await attempt()):  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    return result
