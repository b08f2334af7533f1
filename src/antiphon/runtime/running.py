"""A session from its opening to its close: builds its parts, and routes commands and provider events between them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any

from antiphon.agent.call import CallResult
from antiphon.agent.handlers import call_handler
from antiphon.agent.hooks import HookPoint
from antiphon.agent.profiles import Budget
from antiphon.core import commands, inputs
from antiphon.core.commands import Command
from antiphon.core.history import History
from antiphon.core.inputs import RequestKind
from antiphon.core.policy import Policy
from antiphon.errors import AntiphonError, ProviderError
from antiphon.ports import provider
from antiphon.ports.ledger import Operation
from antiphon.ports.store import SessionRecord, StoredSession
from antiphon.providers.managed import ManagedSession, Reconnected, Reconnecting
from antiphon.runtime.actions import ToolRunner
from antiphon.runtime.agent_side.speaking import Speaking
from antiphon.runtime.briefing import Briefing, manners_of
from antiphon.runtime.events import Publisher
from antiphon.runtime.gaps import gaps
from antiphon.runtime.inbox import Inbox
from antiphon.runtime.line import Line
from antiphon.runtime.notes import CUE_ENTRIES, NoteTaker
from antiphon.runtime.questions import Questions
from antiphon.runtime.requests import Request
from antiphon.runtime.spending import Spending
from antiphon.runtime.tool_calls import ToolCalls
from antiphon.runtime.user_side.keypad import Keypad
from antiphon.runtime.user_side.listening import Listening
from antiphon.runtime.user_side.privacy import Privacy

logger = logging.getLogger(__name__)

MAX_WAITING_REQUESTS = 64
CLOSE_LIMIT_S = 10.0  # for each thing that must be closed or called at the end


class Running:
    def __init__(self, line: Line, runner: ToolRunner, rebrief: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self.line = line
        self.listening = Listening(line, lambda: self.speaking.backdrop())
        self.tool_calls = ToolCalls(line, self.listening, runner)
        self.speaking: Speaking = Speaking(line, self.listening, self.tool_calls, self._read_back, self._correct)
        self.questions = Questions(line)
        self.privacy = Privacy(line, self.listening.microphone, self.questions, self._leave)
        self.keypad = Keypad(line, self.listening, self.privacy, runner.keep_secret)
        self.note_taker = NoteTaker(
            line, self.tool_calls.write_outputs, lambda usage: self.spending.add(usage), lambda: line.spawn(rebrief())
        )
        line.checkpoint = self._checkpoint
        self.is_open = False
        self.became_idle = asyncio.Event()
        self.closed = asyncio.Event()
        self.result: CallResult | None = None
        self._requests = 0
        self._early: list[provider.ProviderEvent] = []
        self._closing: asyncio.Task[None] | None = None

    async def open(
        self, briefing: Briefing, budget: Budget, stored: StoredSession | None, past: Sequence[Operation]
    ) -> None:
        line, services = self.line, self.line.services
        line.history = History(stored.entries if stored else ())
        line.link = ManagedSession(line.providers, briefing.settings, self._on_provider, line.context, services.speaker)
        await line.link.open()

        info, checkpoint = line.link.info, stored.checkpoint if stored else {}
        started_at = stored.record.started_at if stored else time.time()
        last_ms = max((entry.ended_ms + 1 for entry in line.history.entries), default=0)
        elapsed_ms = max(round((time.time() - started_at) * 1000), last_ms) if stored else 0
        line.origin = asyncio.get_running_loop().time() - elapsed_ms / 1000
        channel = line.transport.info.channel
        record = SessionRecord(line.id, line.call.principal, channel, line.agent.name, info.provider, started_at)
        line.log = services.store.log(record)
        for entry in line.history.entries[-CUE_ENTRIES:]:  # so that redaction knows what the caller was being asked
            line.log.put_entry(entry)
        # Numbering from the elapsed time puts a reopened session past whatever a crash left unrecorded.
        line.publisher = Publisher(line.id, line.log, line.now_ms, started_at, first=elapsed_ms + 1)
        policy = self._policy(budget, elapsed_ms + 1)
        line.inbox = Inbox(policy, line.log, line.now_ms, self._perform, self._decided, line.on_fault)
        spent = provider.Usage(**checkpoint.get("usage", {}))
        self.spending: Spending = Spending(line, budget, spent, self.tool_calls.outcomes_told, self._leave)
        self.adopt(briefing)
        self.is_open = True

        details = {"provider": info.provider, "model": info.model, "turn_control": info.turn_control}
        opening = {"at_ms": line.now_ms(), "reopened": stored is not None}
        privacy = self.privacy
        privacy.consents |= checkpoint.get("consents", {})
        consent = {
            "consents": dict(privacy.consents),
            "wanted": sorted({*privacy.policy.required, *privacy.policy.ask}),
        }
        abilities = {
            "capabilities": sorted(line.link.capabilities),
            "gaps": gaps(info, has_speaker=services.speaker is not None),
        }
        self.expires_at = datetime.fromtimestamp(started_at + budget.duration_s, UTC)
        terms = {
            "profile": line.call.profile,
            "route": line.agent.route,
            "language": line.language,
            "expires_at": self.expires_at.isoformat(timespec="milliseconds"),
        }
        line.publish("session.started", **details, **opening, **abilities, **terms, consent=consent)
        self._connected()
        self.listening.microphone.open(self.listening.on_edge)
        privacy.open(reopened=stored is not None)
        self.tool_calls.recall(past)
        for event in self._early:
            self._on_provider(event)

    def adopt(self, briefing: Briefing) -> None:
        self.tool_calls.tools, self.tool_calls.closing = briefing.tools, briefing.closing

    async def use_providers(self, providers: Sequence[provider.Provider], briefing: Briefing) -> None:
        """If none of them can be reached, the call goes on in the voice that it has."""
        try:
            if self.is_open and list(providers) != list(self.line.providers):
                await self.line.link.switch(providers, briefing.settings)
            self.line.providers = providers
        except ProviderError as error:
            self._on_provider(provider.Degraded(error))

    def ask(self, kind: RequestKind, request: Request) -> Request:
        self._requests += 1
        request.id = f"req-{self._requests}"
        if len(self.speaking.requests) >= MAX_WAITING_REQUESTS:
            request.outcome.set_result("dropped")
        else:
            self.speaking.requests[request.id] = request
            self.line.submit(inputs.SpeechRequested(request.id, kind))
        return request

    def fail(self, fault: Exception) -> None:
        """A broken invariant ends this one call, loudly. The core is not trusted to do it."""
        logger.error("The call failed", exc_info=fault, extra={"session_id": self.line.id})
        if self.is_open and not self.line.ended:
            self.line.publish("error", code="internal", message=f"The call failed with {type(fault).__name__}.")
            self._end("error")
            self.line.submit(inputs.EndRequested("error"))

    def _policy(self, budget: Budget, first_serial: int) -> Policy:
        flags = self.line.services.flags
        return Policy(
            speculation=flags.speculation,
            backchannels=flags.backchannels,
            holding_phrases=flags.holding_phrases,
            tool_rounds=budget.tool_rounds,
            first_serial=first_serial,
            **asdict(manners_of(self.line.agent)),
        )

    def _connected(self) -> None:
        link = self.line.link
        features = link.info.features
        self.listening.connected()
        withdraws = features.stateless or features.delete_item
        self.line.submit(inputs.Connected(link.info.turn_control, link.previews, withdraws))

    def _on_provider(self, event: provider.ProviderEvent | Reconnecting | Reconnected) -> None:
        if not self.is_open:
            if not isinstance(event, Reconnecting | Reconnected):
                self._early.append(event)
        elif not self.line.ended:
            self.line.inbox.post(partial(self._route, event))
        elif isinstance(event, provider.Usage) and self.result is None:  # of a reply that the end cut short
            self.spending.add(event)

    def _route(self, event: provider.ProviderEvent | Reconnecting | Reconnected) -> None:
        line = self.line
        match event:
            case provider.SpeechStarted() | provider.SpeechStopped() | provider.UserTranscript():
                self.listening.on_provider(event)
            case provider.Usage():
                self.spending.add(event)
            case provider.Degraded():
                line.publish("provider.degraded", code=event.error.code, message=str(event.error))
            case Reconnecting():
                line.publish("provider.reconnecting", code=event.error.code, message=str(event.error))
            case Reconnected():
                line.publish("provider.reconnected", provider=line.link.info.provider, rotated=event.rotated)
                self.listening.reconnected()
                self._connected()
                if event.unsure:
                    self.ask("say", Request(say=line.phrase("please_repeat")))
            case provider.ConnectionLost():
                line.publish("error", code=event.error.code, message=str(event.error))
                line.submit(inputs.ProviderLost())
            case provider.ConnectionExpiring():
                pass
            case _:
                self.speaking.on_provider(event)

    def _perform(self, command: Command) -> None:
        if isinstance(command, commands.ReportFloor):
            self.line.publish("floor.changed", floor=command.floor)
            self.line.link.set_quiet(command.floor in ("idle", "tool"))
            if command.floor == "user":
                self.tool_calls.note_pending()
            elif command.floor == "idle":
                self.tool_calls.outcomes_told.set()
                self._checkpoint()
                if not self.line.inbox.conversation.at_gate:
                    self.note_taker.catch_up()
        elif isinstance(command, commands.ResponseCommand):
            self.speaking.perform(command)
        elif isinstance(command, commands.TurnCommand):
            self.listening.perform(command)
        elif isinstance(command, commands.EndSession):
            self._end(command.reason)
        elif isinstance(command, commands.ReportGate | commands.AnswerCall) and command.call_id in self.questions.open:
            self.questions.perform(command)
        else:
            self.tool_calls.perform(command)

    def _read_back(self, call_id: str) -> str:
        question = self.questions.open.get(call_id)
        return question[0] if question else self.tool_calls.read_back(call_id)

    def _decided(self) -> None:
        if self.line.inbox.conversation.idle:
            self.became_idle.set()

    def _correct(self, instructions: str) -> None:
        self.ask("reply", Request(instructions=instructions, allow_tools=False))

    def _leave(self, reason: str) -> None:
        self.ask("notice", Request(say=self.line.phrase(reason)))
        self.line.submit(inputs.EndRequested(reason, after_speech=True, firm=True))

    def _checkpoint(self) -> None:
        line = self.line
        state = {
            "agent": line.agent.name,
            "language": line.language,
            "usage": asdict(self.spending.usage),
            "consents": dict(self.privacy.consents),
            "notes": self.note_taker.state(),
        }
        line.log.checkpoint(state)
        if line.has_hooks(HookPoint.CHECKPOINT) and not self.line.ended:
            line.spawn(self._observe(HookPoint.CHECKPOINT, state=state))

    async def _observe(self, point: HookPoint, **data: object) -> None:
        await self.line.run_hooks(point, **data)

    def _end(self, reason: str) -> None:
        if not self.line.ended:
            self.line.ended = True
            self.became_idle.set()
            self.listening.microphone.close()
            self.keypad.close()
            self.privacy.close()
            self.spending.close()
            self._closing = asyncio.create_task(self._close(reason))

    async def _close(self, reason: str) -> None:
        line = self.line
        try:
            line.inbox.close()
            duration_s = line.now_ms() / 1000
            for task in line.tasks - self.tool_calls.writing:
                task.cancel()
            await asyncio.gather(self._attempt(line.link.close()), self._attempt(line.transport.close()))
            # The caller has gone, but a write that began is seen to its end and recorded.
            while self.tool_calls.writing:
                await asyncio.wait(self.tool_calls.writing)
            self._checkpoint()
            transcript = tuple(line.history.entries)
            self.result = CallResult(line.id, line.call, reason, duration_s, transcript, self.spending.usage)
            line.publish("session.ended", reason=reason)
            await self._attempt(line.log.close(reason))
            if reason == "moved":  # another worker has the call, and will see it to its end
                return
            await self._observe(HookPoint.CALL_ENDED, result=self.result)
            if line.agent.on_end:
                await self._attempt(call_handler(line.agent.on_end, self.result))
        finally:
            self.closed.set()

    async def _attempt(self, step: Awaitable[object]) -> None:
        """One step of the close that fails must not keep the others from happening."""
        try:
            await asyncio.wait_for(step, CLOSE_LIMIT_S)
        except AntiphonError as error:
            logger.error("%s", error, extra={"session_id": self.line.id})
        except Exception:
            logger.exception("A step of ending the call failed", extra={"session_id": self.line.id})
