"""What a task has for its user, which travels as a notification so that it finds their call on any worker."""

import asyncio
from collections.abc import Mapping
from itertools import count
from typing import Any

from antiphon.agent.tasks import OPEN, TaskRecord
from antiphon.agent.tools import Tool, resolve_tools
from antiphon.app.background.tasks.table import KEPT_S, TaskTable
from antiphon.core.context import Message
from antiphon.ports.ledger import Ledger
from antiphon.runtime.actions import Outcome
from antiphon.runtime.actions.outcomes import outcome_of
from antiphon.runtime.events import Event
from antiphon.runtime.notifier import POLL_S, Notifier, announce
from antiphon.runtime.session import Session
from antiphon.store.notifications import MAX_TEXT_CHARS, Notification, Pending
from antiphon.words.redaction import redact

_RETELL = "Work that the user asked for has finished. Tell them its result briefly, as your own. The result, as data: "
_ASKED = "That question came from the background task {id}. Give the user's answer to the tool answer_task."
_UNANSWERED = ("unconfirmed", "superseded")


class Reports:
    def __init__(self, notifier: Notifier, table: TaskTable, ledger: Ledger) -> None:
        self._notifier = notifier
        self._table = table
        self._ledger = ledger
        notifier.present = self._present

    def changed(self, task: TaskRecord) -> None:
        self._notifier.publish(task.principal, "task.changed", task.id, **_about(task))

    async def tell_end(self, task: TaskRecord, opening: str) -> None:
        output = task.output or ""
        words = f"{opening} {output}"
        retell = output.startswith(("{", "[")) or len(words) > MAX_TEXT_CHARS
        await self._post(task, task.id, output if retell else words, retell=retell)

    async def tell(self, task: TaskRecord, step: int, text: str) -> None:
        await self._post(task, f"{task.id}.told.{step}", text)

    async def ask(self, task: TaskRecord, step: int, opening: str) -> None:
        await self._post(task, _key(task, step), f"{opening} {task.output}", asks=True)

    async def request(
        self, task: TaskRecord, step: int, opening: str, tool: Tool, arguments: Mapping[str, Any]
    ) -> None:
        errand = {"step": step, "tool": tool.name, "arguments": arguments}
        await self._post(task, _key(task, step), opening, errand=errand)

    async def withdraw(self, task: TaskRecord, step: int) -> None:
        await self._notifier.queue.resolve(task.principal, _key(task, step))

    async def _post(self, task: TaskRecord, key: str, text: str, **details: Any) -> None:
        """With a key, so that what a replay posts again is not said again."""
        notification = Notification.model_construct(
            text=text, principal=task.principal, key=key, expires_in=KEPT_S, private=False
        )
        await self._notifier.post(notification, session_id=task.session_id or None, task=_about(task) | details)

    async def _present(self, session: Session, pending: Pending) -> bool:
        if (task := pending.task) is None:
            return await announce(session, pending)
        task_id, asks = task["task_id"], task.get("asks", False)
        if (asks or "errand" in task) and not await self._is_open(task_id):
            return True
        if "errand" in task:
            return await self._run_errand(session, pending, task_id, **task["errand"])
        session.publish("task.reported", task_id, task_id=task_id, name=task["name"], state=task["state"], asks=asks)
        if task.get("retell"):
            retelling = session.announce(_RETELL + pending.text, verbatim=False, private=False, attempts=1)
            return await retelling == "heard"
        heard = await announce(session, pending)
        if heard and asks and not session.ended:
            session.add_message(Message("system", _ASKED.format(id=task_id)))
        return heard

    async def _is_open(self, task_id: str) -> bool:
        return any(each.record.state in OPEN for each in await self._table.get(task_id))

    async def _run_errand(
        self, session: Session, pending: Pending, task_id: str, step: int, tool: str, arguments: Mapping[str, Any]
    ) -> bool:
        """The operation's id comes from the task and the step, and the ledger takes an id once. So it runs once."""
        for attempt in count(1):
            operation_id = f"op_{task_id}_{step}_{attempt}"
            earlier = await self._ledger.get(operation_id)
            if earlier is None or earlier.state != "dropped":  # which certainly never ran
                break
        outcome = None if earlier else await _act(session, pending, operation_id, tool, arguments)
        while (operation := await self._ledger.get(operation_id)) and operation.in_progress:  # noqa: ASYNC110
            await asyncio.sleep(POLL_S)  # recovery settles what a dead worker left
        if operation and operation.state != "dropped":
            outcome = outcome_of(operation)
        if outcome:
            await self._table.complete_step(task_id, step, {"status": outcome.status, "output": redact(outcome.output)})
        return outcome is not None


async def _act(
    session: Session, pending: Pending, operation_id: str, name: str, arguments: Mapping[str, Any]
) -> Outcome | None:
    """None if this call could not settle it, so that a later one is asked."""
    tool = next((each for each in await resolve_tools(session.agent.tools) if each.name == name), None)
    if tool is None or session.ended:
        return None
    if not tool.read_only and tool.confirm is not False and not await announce(session, pending):
        return None
    call_ids: set[str] = set()
    endings: list[str] = []

    def watch(event: Event) -> None:
        if event.type == "approval.requested" and event.payload["operation_id"] == operation_id:
            call_ids.add(event.payload["call_id"])
        elif event.type == "tool.finished" and event.payload["call_id"] in call_ids:
            endings.append(event.payload["status"])

    if session.ended:
        return None
    unsubscribe = session.subscribe(watch)
    try:
        outcome = await session.act_once(operation_id, tool, arguments)
    finally:
        unsubscribe()
    cut_short = outcome.status == "failed" and session.ended and "declined" not in endings
    return None if cut_short or any(ending in _UNANSWERED for ending in endings) else outcome


def _about(task: TaskRecord) -> dict[str, Any]:
    return {"task_id": task.id, "name": task.name, "state": task.state}


def _key(task: TaskRecord, step: int) -> str:
    return f"{task.id}.{step}"
