"""Carries out the core's decisions on tool calls, and gives the model one answer for each."""

import asyncio
import re
import uuid
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import orjson
from pydantic_core import to_json

from antiphon.agent.tools import Tool
from antiphon.core import commands, inputs
from antiphon.core.commands import Answer, ToolCommand
from antiphon.core.context import Entry, Message, ToolExchange
from antiphon.core.inputs import Effect
from antiphon.ports.ledger import Operation
from antiphon.ports.provider import ToolCall
from antiphon.runtime.actions import Invocation, Outcome, ToolRunner
from antiphon.runtime.actions.outcomes import UNKNOWN, with_undoing
from antiphon.runtime.line import Line
from antiphon.runtime.user_side.listening import Listening
from antiphon.words.redaction import find_secrets, turns_of

_ANSWERS: dict[Answer, str] = {
    "repeat": "This was already done, and has not been done again. Tell the user so. Its result was: {earlier}",
    "in_progress": "The same request is already under way. It will not be done twice.",
    "tell_first": "Not done. First tell the user the outcome of what they approved, then ask if they want this too.",
    "close_later": "Not done yet. First tell the user the outcome of the other calls, then call this one again, alone.",
    "abandoned": "Not done: the user went on speaking.",
    "declined": "Not done: the user did not approve it. If they gave other values, call the tool again with those.",
    "unconfirmed": "Not done: the user never confirmed it.",
    "superseded": "Not done: a newer request replaced it.",
    "stopped": "Not done: it was stopped before it ran.",
    "unheard_request": "Not done: the user's words did not come through. Ask them to say it again.",
    "too_many_rounds": "Not done: too many tool calls for one request.",
}
_SECRET_REACH = 16  # lines of the context, in which to look for a spoken secret that the arguments may repeat
_NEVER_STOOD: tuple[Answer, ...] = ("abandoned", "superseded")
_RUNNING = "Still running; there is no result yet. Do not call it again or guess the outcome."
_UNAPPROVED = "Not done yet. It will be read back to the user, and runs only on their yes. Do not say that it is done."
_NO_CONSENT = "Not done: the user has not yet given the consent that this call needs."
_DOUBTED = "Not done: {words} may have been misheard. Ask the user to repeat that value."


@dataclass(slots=True)
class _Pending:
    invocation: Invocation
    requested_ms: int
    output: str = ""
    outcome: Outcome | None = None
    status: str | None = None  # what a model that is asked meanwhile should know
    noted: str | None = None
    again: bool = False
    recorded: bool = False
    task: asyncio.Task[None] | None = None
    result: asyncio.Future[Outcome] | None = None  # where the application asked

    def entry(self, output: str, at_ms: int) -> Entry:
        call = self.invocation.call
        # The frozen arguments have their sensitive values masked.
        arguments = orjson.dumps(self.invocation.arguments).decode() if self.invocation.job else call.arguments
        exchange = ToolExchange(call.call_id, call.name, arguments, output)
        return Entry(f"tool-{call.call_id}", exchange, at_ms, at_ms)


class ToolCalls:
    def __init__(self, line: Line, listening: Listening, runner: ToolRunner) -> None:
        self.tools: Mapping[str, Tool] = {}
        self.closing: frozenset[str] = frozenset()
        self.writing: set[asyncio.Task[None]] = set()  # these outlive the call: a write is never cut off
        self.outcomes_told = asyncio.Event()  # clear from a write's approval until the floor is next idle
        self.outcomes_told.set()
        self._line = line
        self._listening = listening
        self._runner = runner
        self._pending: dict[str, _Pending] = {}
        self._seen: dict[str, str] = {}  # each call's response
        self.write_outputs: dict[str, str] = {}
        self._fingerprints: dict[str, int] = {}
        line.unsettled.append(self._unsettled)

    def requested(self, call: ToolCall, *, allowed: bool = True) -> None:
        if self._line.link.info.features.stateless and self._seen.get(call.call_id) not in (None, call.response_id):
            # Some chat servers number their calls from zero in every reply.
            call = replace(call, call_id=f"{call.call_id}_{call.response_id}")
        if call.call_id in self._seen:
            return
        self._seen[call.call_id] = call.response_id
        invocation = self._runner.freeze(call, self.tools if allowed else {}, self._line.language or "en")
        unconsented = _NO_CONSENT if self._line.lacks_consent and call.name not in self.closing else ""
        refusal = invocation.refusal or unconsented or self._doubt(invocation) or ""
        self._submit(_Pending(invocation, self._line.now_ms(), refusal))

    def act(self, tool: Tool, arguments: Mapping[str, Any], operation_id: str | None = None) -> asyncio.Future[Outcome]:
        """A call of the application's, under the same policy, gate and ledger as the model's."""
        call = ToolCall("", f"act_{uuid.uuid4().hex[:24]}", tool.name, to_json(arguments).decode())
        invocation = self._runner.freeze(call, {tool.name: tool}, self._line.language or "en", operation_id)
        result = asyncio.Future[Outcome]()
        self._submit(_Pending(invocation, self._line.now_ms(), invocation.refusal or "", result=result))
        return result

    def _submit(self, pending: _Pending) -> None:
        invocation, call, refusal = pending.invocation, pending.invocation.call, pending.output
        self._pending[call.call_id] = pending
        effect: Effect = "write" if invocation.writes else "closing" if call.name in self.closing else "read"
        self._line.submit(
            inputs.ToolRequested(
                None if pending.result else call.response_id,
                call.call_id,
                call.name if invocation.job else "",
                "refused" if refusal else effect,
                self._number(invocation.fingerprint) if invocation.writes else 0,
                confirm=invocation.read_back is not None,
                compensable=invocation.compensable,
            )
        )

    def recall(self, operations: Sequence[Operation]) -> None:
        """Take up the writes from before the session was reopened. None is run again."""
        line, entries = self._line, list(self._line.history.entries)
        places = {entry.item.call_id: at for at, entry in enumerate(entries) if isinstance(entry.item, ToolExchange)}
        for operation in operations:
            call_id, at = operation.call_id, places.get(operation.call_id)
            if call_id in self._seen:
                continue
            self._seen[call_id] = ""
            recalled = partial(
                inputs.OperationRecalled, call_id, operation.tool, self._number(self._runner.fingerprint(operation))
            )
            known = None if at is None else entries[at].item
            if at is None or not isinstance(known, ToolExchange) or (operation.settled and known.output == UNKNOWN):
                line.history.remove(f"tool-{call_id}")
                call = ToolCall("", call_id, operation.tool, operation.arguments)
                pending = _Pending(Invocation(call, line.agent), line.now_ms(), status=_RUNNING, recorded=True)
                self._pending[call_id] = pending
                pending.task = self._spawn_write(self._conclude(pending, operation))
                line.submit(recalled("unsettled"))
            elif operation.state in ("done", "unknown"):
                self.write_outputs[call_id] = known.output
                replies = (e for e in entries[at:] if isinstance(e.item, Message) and e.item.role == "assistant")
                line.submit(recalled("told" if any(not entry.interrupted for entry in replies) else "untold"))
        self._seen |= dict.fromkeys(places, "")

    @property
    def operation_ids(self) -> list[str]:
        return [pending.invocation.operation_id for pending in self._pending.values() if pending.invocation.writes]

    def conclude_closing(self, output: str) -> None:
        """The call is about to end, and the tool that is ending it must not go on record as stopped."""
        for pending in list(self._pending.values()):
            if pending.status == _RUNNING and pending.invocation.call.name in self.closing:
                self._finish(pending, Outcome("done", output))

    def read_back(self, call_id: str) -> str:
        pending = self._pending[call_id]
        warning = self._line.phrase("already_done") + " " if pending.again else ""
        return warning + (pending.invocation.read_back or "")

    def note_pending(self) -> None:
        """A provider that keeps its own context is told what it would otherwise have to guess."""
        link = self._line.link
        for pending in self._pending.values():
            if pending.status != pending.noted and not link.info.features.stateless:
                pending.noted = pending.status
                name = pending.invocation.call.name
                link.add_message(Message("system", f"Until the result of the call to {name} comes: {pending.status}"))

    def perform(self, command: ToolCommand) -> None:
        line, call_id = self._line, command.call_id
        pending = self._pending[call_id]
        name = pending.invocation.call.name
        match command:
            case commands.ScreenTool():
                self._publish_request(pending)
                pending.task = line.spawn(self._screen(pending))
            case commands.ReportGate():
                pending.status, pending.again = _UNAPPROVED, pending.again or command.state == "reading_repeat"
                line.publish_gate(command, pending.invocation.operation_id, self.read_back(call_id))
            case commands.RecordOperation():
                pending.status, pending.recorded = _RUNNING, True
                self.outcomes_told.clear()
                if pending.invocation.read_back:
                    self._listening.approved[call_id] = pending.invocation.read_back
                pending.task = self._spawn_write(self._record(pending, self._approval(command.approved_by)))
            case commands.RunTool():
                if not pending.invocation.writes:
                    self._publish_request(pending)
                pending.status = _RUNNING
                spawn = self._spawn_write if pending.invocation.writes else line.spawn
                pending.task = spawn(self._execute(pending))
                line.publish("tool.started", call_id, call_id=call_id, name=name)
            case commands.CancelTool():
                if pending.task:
                    pending.task.cancel()
                if pending.recorded:
                    self._spawn_write(self._abandon(pending))
            case commands.CompensateOperation():
                self._spawn_write(self._compensate(pending))
            case commands.AnswerCall():
                self._listening.approved.pop(call_id, None)
                self._answer(self._pending.pop(call_id), command)

    def _unsettled(self) -> Sequence[Entry]:
        return [p.entry(p.status, p.requested_ms) for p in self._pending.values() if p.status]

    def _number(self, fingerprint: str) -> int:
        """The journal gets a serial number, since a hash of short arguments could be reversed."""
        return self._fingerprints.setdefault(fingerprint, len(self._fingerprints) + 1)

    def _doubt(self, invocation: Invocation) -> str | None:
        """A read-back checks a doubted value by itself. Any other call that uses one must ask first."""
        turn = self._listening.last_turn
        if turn is None or invocation.read_back is not None:
            return None
        used = set(re.findall(r"\w+", invocation.call.arguments.casefold()))
        doubted = [
            word for word in turn.unsure if any(map(str.isdigit, word)) and word.strip(".,?!").casefold() in used
        ]
        return _DOUBTED.format(words=", ".join(doubted)) if doubted else None

    def _approval(self, approved_by: str | None) -> str | None:
        turn = self._listening.last_turn
        return turn.text if turn and turn.id == approved_by else approved_by

    def _publish_request(self, pending: _Pending) -> None:
        call = pending.invocation.call
        self._runner.spoken_secrets |= find_secrets(turns_of(self._line.context()[-_SECRET_REACH:]))
        self._line.publish(
            "tool.requested", call.call_id, call_id=call.call_id, name=call.name, response_id=call.response_id
        )

    def _spawn_write(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._line.spawn(work)
        self.writing.add(task)
        task.add_done_callback(self.writing.discard)
        return task

    async def _screen(self, pending: _Pending) -> None:
        refusal = await self._runner.screen(pending.invocation)
        pending.output = refusal or ""
        self._line.submit(inputs.ToolScreened(pending.invocation.call.call_id, allowed=refusal is None))

    async def _record(self, pending: _Pending, approval: str | None) -> None:
        refusal = await self._runner.record(pending.invocation, approval)
        pending.output = refusal or ""
        self._line.submit(inputs.OperationRecorded(pending.invocation.call.call_id, written=refusal is None))

    async def _abandon(self, pending: _Pending) -> None:
        if pending.task:
            await asyncio.wait([pending.task])
        await self._runner.abandon(pending.invocation)

    async def _execute(self, pending: _Pending) -> None:
        invocation = pending.invocation
        refusal = None if invocation.writes else await self._runner.screen(invocation)
        self._finish(pending, Outcome("failed", refusal) if refusal else await self._runner.execute(invocation))

    async def _conclude(self, pending: _Pending, operation: Operation) -> None:
        self._finish(pending, await self._runner.conclude(operation))

    async def _compensate(self, pending: _Pending) -> None:
        assert pending.outcome is not None
        undoing = await self._runner.compensate(pending.invocation, pending.outcome)
        pending.outcome, pending.output = with_undoing(undoing), undoing.output
        self._line.submit(inputs.ToolFinished(pending.invocation.call.call_id, undoing.status))

    def _finish(self, pending: _Pending, outcome: Outcome) -> None:
        pending.outcome, pending.output = outcome, outcome.output
        # A handover is no tool of the agent that has taken over, so that one is asked to speak.
        quiet = pending.invocation.call.name in self.closing and outcome.status == "done"
        self._line.submit(inputs.ToolFinished(pending.invocation.call.call_id, outcome.status, quiet))

    def _answer(self, pending: _Pending, command: commands.AnswerCall) -> None:
        line, call, output = self._line, pending.invocation.call, pending.output
        if command.answer != "result":
            earlier = self.write_outputs.get(command.earlier_call_id or "", "")
            output = _ANSWERS[command.answer].format(earlier=earlier)
        elif pending.recorded:
            self.write_outputs[call.call_id] = output
        if command.answer not in _NEVER_STOOD:
            # After a refusal it is the user's words that want an answer, so they stay last.
            line.remember(
                pending.entry(output, pending.requested_ms if command.answer == "declined" else line.now_ms())
            )
        if pending.result:
            status = pending.outcome.status if pending.outcome else "failed"
            pending.result.set_result(Outcome(status, output))
        else:
            line.link.send_tool_result(call, output)
        if pending.task or command.answer not in _NEVER_STOOD:
            ending = pending.outcome.status if pending.outcome else command.answer.replace("result", "refused")
            details = {"name": call.name, "status": ending, "wait_ms": line.now_ms() - pending.requested_ms}
            line.publish("tool.finished", call.call_id, call_id=call.call_id, **details)
