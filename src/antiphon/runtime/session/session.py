"""A session's start and end, and what the application does with it meanwhile."""

import asyncio
import inspect
import uuid
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import replace
from typing import Self

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call, CallResult
from antiphon.agent.consent import Consent, ConsentKind, check_kind
from antiphon.agent.profiles import Profile
from antiphon.agent.tools import Tool
from antiphon.core import inputs
from antiphon.core.context import ContextItem, Entry, Message
from antiphon.errors import AntiphonError
from antiphon.ports.store import StoredSession
from antiphon.ports.transport import Transferrer, Transport
from antiphon.runtime.actions import Outcome, ToolRunner, waiting_for_caller
from antiphon.runtime.actions.settlement import writing_for
from antiphon.runtime.briefing import Extras, fill, profile_of
from antiphon.runtime.line import Line
from antiphon.runtime.options import Services
from antiphon.runtime.requests import Request
from antiphon.runtime.running import Running
from antiphon.runtime.session.agent_changes import AgentChanges
from antiphon.runtime.session.state import MAX_TEXT_CHARS, check_text
from antiphon.runtime.session.user_controls import UserControls
from antiphon.words.redaction import redact


class Session(UserControls, AgentChanges):
    """Use it on the event loop that started it. Plain methods return at once."""

    def __init__(
        self,
        agent: Agent,
        services: Services,
        transport: Transport,
        call: Call | None = None,
        *,
        session_id: str | None = None,
        earlier: Sequence[ContextItem] = (),
    ) -> None:
        """With `session_id`, it carries on from the stored session of that id, which must be the same principal's."""
        call = call or Call(channel=transport.info.channel)
        self.profile: Profile = profile_of(agent, call)
        self.id = session_id or f"sess_{uuid.uuid4().hex}"
        self.reopened = session_id is not None
        self._line = Line(
            self.id, agent, call, services, transport, lambda fault: self._parts.fail(fault), services.providers
        )
        self._line.language, self._line.earlier = agent.language, earlier
        self._runner = ToolRunner(self, services.store.ledger, services.served or agent)
        self._parts: Running = Running(self._line, self._runner, self.update)
        self._extras = Extras()
        self._changing = asyncio.Lock()  # each change of agent builds on the last
        self._messages = 0

    async def start(self) -> None:
        line = self._line
        stored = await self._load() if self.reopened else None
        past = await self._runner.past() if stored else ()
        briefing = await self._brief(line.agent, self.profile, self._extras)
        await self._parts.open(briefing, self.profile.budget or line.agent.budget, stored, past)
        try:
            await line.transport.start(self)
        except BaseException:
            await self.end("transport_failed")
            raise
        if self._ended_early:
            await self.end(self._ended_early)
            return
        try:
            starting = line.agent.on_start(self) if line.agent.on_start else None
        except Exception:
            await self.end("error")
            raise
        if inspect.isawaitable(starting):
            line.spawn(_run(starting))
            await asyncio.sleep(0)  # so that a notice which it gives first comes before all else
        self._parts.privacy.ask(reopened=self.reopened)
        if line.agent.greeting and not stored:
            greeting = fill(line.agent.greeting, line.agent.variables)
            if self._parts.privacy.settled.is_set():
                self.say(greeting)
            else:
                line.spawn(self._greet_after_consent(greeting))

    def finish(self, reason: str = "ended") -> None:
        """End once all that is being said has been heard. If the user speaks first, the call goes on."""
        self._submit(inputs.EndRequested(reason, after_speech=True))

    async def end(self, reason: str = "ended") -> None:
        """End now. Returns once running writes have finished and all is stored, or at once if one of them calls it."""
        self.hang_up(reason)
        if self._parts.is_open and writing_for.get() != self.id:
            await self._parts.closed.wait()

    async def wait_ended(self) -> CallResult:
        await self._parts.closed.wait()
        assert self._parts.result is not None
        return self._parts.result

    async def wait_idle(self) -> None:
        while not self.idle:
            self._parts.became_idle.clear()
            await self._parts.became_idle.wait()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.end()

    # Speaking

    def say(
        self, text: str, *, interruptible: bool = True, private: bool = False, keep_overlap: bool = True
    ) -> Request:
        """Speak exactly this, once the floor is free. A private line stays out of the history.

        What the user says over a line that cannot be interrupted is answered after it, or with `keep_overlap=False`
        never heard.
        """
        check_text(text)
        request = Request(say=text, private=private, keep_overlap=keep_overlap or interruptible)
        return self._live.ask("say" if interruptible else "notice", request)

    def reply(
        self,
        instructions: str = "",
        *,
        private: bool = False,
        text_only: bool = False,
        allow_tools: bool = True,
        context: Sequence[ContextItem] | None = None,
    ) -> Request:
        """Have the model speak, once the floor is free."""
        request = Request(
            instructions=instructions, private=private, text_only=text_only, allow_tools=allow_tools, context=context
        )
        return self._live.ask("reply", request)

    def announce(self, text: str, *, verbatim: bool = True, private: bool = True, attempts: int = 3) -> Request:
        """Speak at the next lull: these words, or with `verbatim=False` the model's, following them as instructions.

        If it is interrupted it is offered again at the next lull, up to `attempts` times in all.
        """
        check_text(text)
        say, instructions = (text, "") if verbatim else (None, text)
        return self._live.ask(
            "announcement", Request(say, instructions, private=private, allow_tools=False, attempts=attempts)
        )

    # What the agent knows, and whose call it is

    def add_message(self, message: Message) -> str:
        """Add to the history without starting a reply. It approves nothing. Returns the entry's id."""
        check_text(message.text)
        line, self._messages = self._live.line, self._messages + 1
        now_ms = line.now_ms()
        entry = Entry(f"message-{now_ms}-{self._messages}", message, now_ms, now_ms)
        line.remember(entry)
        line.link.add_message(message)
        return entry.id

    def delete_entry(self, entry_id: str) -> None:
        self._live.line.history.remove(entry_id)
        self._line.log.delete_entry(entry_id)

    def verify(self, principal: str) -> None:
        """The application has established who the caller is. The whole session becomes that principal's."""
        if self.call.verified and self.call.principal != principal:
            raise AntiphonError("This call is already another principal's, and holds their data. Start a new call.")
        self._line.call = replace(self.call, principal=principal, verified=True)
        if self._parts.is_open:
            self._line.log.set_principal(principal)
            self._line.publish("user.verified")

    async def transfer(self, to: str, summary: str = "") -> None:
        """Pass the call to a person. Where the transport cannot, the application does it on `call.transferred`."""
        if isinstance(self._line.transport, Transferrer):
            await self._line.transport.transfer(to, summary)
        self._live.tool_calls.conclude_closing("Transferred.")
        if summary:
            self.add_message(Message("system", f"Passed to a person: {summary}"[:MAX_TEXT_CHARS]))
        self._line.publish("call.transferred", to=to, summary=summary)
        self._submit(inputs.EndRequested("transferred", after_speech=True, firm=True))

    # Asking and acting

    async def confirm(self, question: str) -> bool:
        """Ask aloud. True only for a clear yes that came after the whole question had been heard."""
        check_text(question)
        async with waiting_for_caller():
            await self._live.privacy.settled.wait()  # until then nothing may be listening
            return await asyncio.shield(self._live.questions.ask(question)) == "result"

    async def act(self, tool: Tool, /, **arguments: object) -> Outcome:
        """Use a tool as the model would: a write is read back, approved and put in the ledger."""
        return await self._act(tool, arguments, None)

    async def act_once(self, operation_id: str, tool: Tool, arguments: Mapping[str, object]) -> Outcome:
        """Like `act`, under an id of the caller's. The ledger refuses an id that it has already."""
        return await self._act(tool, arguments, operation_id)

    def publish(self, kind: str, about: str | None = None, /, **payload: object) -> None:
        """Add an event of the application's own. Only its numbers, booleans and redacted strings are stored."""
        plain = {key: value for key, value in payload.items() if isinstance(value, str | int | float | None)}
        stored = {key: redact(value) if isinstance(value, str) else value for key, value in plain.items()}
        self._live.line.publisher.publish(self._line.subscribers, kind, about, payload, stored)

    def note_success(self, success: bool = True) -> None:
        """Say whether the caller got what they called for. The last word on it counts, for the metrics."""
        self.publish("session.success", success=bool(success))

    def note_fact(self, name: str, value: str) -> None:
        """Keep something in the model's context for the whole call, however long it gets."""
        self._live.note_taker.add_fact(name, value)
        self._line.link.add_message(Message("system", f"Fact: {name} = {value}"))
        self._line.checkpoint()

    # Privacy

    @property
    def consents(self) -> Mapping[ConsentKind, bool]:
        return dict(self._parts.privacy.consents)

    @property
    def consent_policy(self) -> Consent:
        """The first agent's, which holds for the whole call."""
        return self._parts.privacy.policy

    def set_consent(self, kind: ConsentKind, given: bool, *, by: str = "application") -> None:
        """Takes effect at once, and leaves an audit entry."""
        check_kind(kind)
        self._live.privacy.set(kind, given=given, by=by)

    async def secure_entry(self, name: str, prompt: str, *, timeout_s: float = 60) -> str:
        """For a tool: ask for a value by keypad or a page's field. No model, transcript or recording gets it."""
        self.say(prompt, private=True)  # in the history it could come after the result, and be answered in its place
        async with waiting_for_caller():
            value = await self._live.privacy.enter_secret(name, prompt, timeout_s)
        self._runner.keep_secret(name, value)
        return value

    @property
    def spoken_secrets(self) -> frozenset[str]:
        """Codes and passwords that the caller has said, for a tool to pass to `redact` before it stores anything."""
        return frozenset(self._runner.spoken_secrets)

    async def _greet_after_consent(self, greeting: str) -> None:
        await self._parts.privacy.settled.wait()
        self.say(greeting)

    async def _act(self, tool: Tool, arguments: Mapping[str, object], operation_id: str | None) -> Outcome:
        async with waiting_for_caller():
            return await asyncio.shield(self._live.tool_calls.act(tool, arguments, operation_id))

    async def _load(self) -> StoredSession:
        stored = await self._line.services.store.load(self.id, self.call.principal)
        if stored is None:
            raise AntiphonError(f"There is no session {self.id} of this caller to reopen. Start a new one.")
        self._line.language = stored.checkpoint.get("language", self.language)
        self._parts.note_taker.restore(stored.checkpoint.get("notes", {}))
        if agent := self.agent.find(stored.checkpoint.get("agent", "")):
            await self._pass_to(agent)
        return stored


async def _run(work: Awaitable[None]) -> None:
    await work
