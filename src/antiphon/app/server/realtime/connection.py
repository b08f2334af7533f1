"""One Realtime client's call, whatever carries its events."""

import asyncio
from collections.abc import Collection
from typing import Any, Literal

from starlette import status

from antiphon.app.host import Host
from antiphon.app.server.access import Grant
from antiphon.app.server.realtime.client_tools import ClientTools
from antiphon.app.server.realtime.editing import Editing
from antiphon.app.server.realtime.replies import Replies
from antiphon.app.server.realtime.user_turns import UserTurns
from antiphon.app.server.state import SHUTDOWN
from antiphon.errors import AntiphonError, ConfigError
from antiphon.ports.transport import Transport
from antiphon.runtime.events import Event
from antiphon.runtime.session import Session
from antiphon.transports.allowance import Allowance
from antiphon.transports.realtime import client_events as client
from antiphon.transports.realtime.audio import EventAudio
from antiphon.transports.realtime.configuration import Configuration, Model
from antiphon.transports.realtime.items import Items
from antiphon.transports.realtime.responses import Responses
from antiphon.transports.realtime.wire import Link, ProtocolError, Wire

Extension = Literal["events", "playback", "resume"]

EVENTS_PER_S, EVENT_BURST = 100, 1000
CHARS_PER_EVENT = 4096  # a longer one counts as several, as parsing takes time in proportion
_PADDING_CHARS = 1024  # beside the audio in an event
_WORK_COST = 10  # of an event that sets a model going
# A recording sent all at once is taken in at ten times its speed, so that it cannot starve other calls.
MAX_AHEAD_S, _FREE_AHEAD_S, _CATCH_UP_SPEED = 120, 0.2, 10
_MIN_APPEND_S = 0.002


class RealtimeConnection:
    """Audio travels in the events, unless `media` carries it. The link is closed when the session ends."""

    session: Session

    def __init__(self, link: Link, extensions: Collection[Extension] = (), *, media: Transport | None = None) -> None:
        self.wire = Wire(link, resumable="resume" in extensions)
        self.extensions = extensions
        self._items = Items(self.wire)
        self._responses = Responses(self.wire, self._items)
        self._audio = EventAudio(self.wire, self._responses, reports_playback="playback" in extensions)
        self._media = media
        self._tools = ClientTools(self._responses)
        self._configuration = Configuration()
        self._event_allowance = Allowance(EVENTS_PER_S, EVENT_BURST)
        self._audio_allowance = Allowance(1.05, MAX_AHEAD_S)  # a little over real time, to forgive a stall
        self._awaiting_approval: str | None = None

    async def open(self, host: Host, grant: Grant, *, session_id: str | None = None) -> bool:
        """Start the session. If it cannot start, tell the client why, close the link and return False."""
        try:
            session = self.session = await host.session(self._media or self._audio, grant.call, session_id=session_id)
            self._turns = UserTurns(session, self.wire, self._items, None if self._media else self._audio)
            self._replies = Replies(session, self._responses, self._items, self._turns)
            self._editing = Editing(session, self.wire, self._items, self._turns, self._replies, self._tools)
            await self._configure(Configuration.model_validate(grant.preset))
            self._describe("session.created")
            session.subscribe(self._observe)
            try:
                await session.start()
            except BaseException:
                await session.end("error")  # it is already open if the application's `on_start` was what failed
                raise
        except AntiphonError as error:
            self.wire.send_error(getattr(error, "code", "session_failed"), str(error), ours=True)
            self._close(status.WS_1011_INTERNAL_ERROR)
            return False
        return True

    async def receive(self, text: str | bytes) -> None:
        """Act on one event. Await each before giving the next: waiting here is what slows a hasty client."""
        if self.session.ended:
            return
        fields: dict[str, Any] = {}
        try:
            fields = client.decode(text)
            event = client.parse(fields, len(text))
            if isinstance(event, client.Append):
                if (padding := len(text) - 2 * len(event.audio)) > _PADDING_CHARS:
                    self._charge(1 + padding // CHARS_PER_EVENT)
                await self._append(event.audio)
                return
            work = isinstance(event, client.UpdateSession | client.CreateResponse)
            self._charge((_WORK_COST if work else 1) + len(text) // CHARS_PER_EVENT)
            await self._handle(event)
        except AntiphonError as fault:
            error = fault if isinstance(fault, ProtocolError) else ProtocolError("invalid_value", str(fault))
            self.wire.send_error(error.code, str(error), param=error.param, event_id=client.event_id_of(fields))
            if error.fatal or not self._event_allowance.take(_WORK_COST + len(text) // CHARS_PER_EVENT):
                self._close(status.WS_1008_POLICY_VIOLATION)
                await self.session.end("protocol_error")
        await asyncio.sleep(0)  # events that are already queued would otherwise keep the loop from other calls

    def detach(self) -> None:
        """The client has dropped, and may come back."""
        self.wire.link = None
        self._turns.release()
        self.session.detach()

    async def attach(self, link: Link, place: client.Place) -> None:
        if place.item_id and "playback" in self.extensions:
            self.session.played(place.item_id, place.audio_ms)  # what it heard after its last word reached us
        complete = self.wire.resume(link, place.after)
        self.wire.send_once("antiphon.resumed", complete=complete)
        await self.session.attach(self._audio)

    async def _handle(self, event: Model) -> None:
        match event:
            case client.Played():
                self._audio.played(event.item_id, event.audio_ms)
            case client.UpdateSession():
                await self._update(event.session)
            case client.Commit() if not self._turns.manual:
                await self._append(self._audio.silence())  # so that the turn is seen to end, with no more audio
            case client.Commit():
                self._turns.commit()
            case client.ClearInput():
                self._turns.clear()
            case client.ClearOutput():
                self.session.interrupt()
            case client.CreateItem():
                self._check_unlocked(instructs=_is_system(event.item))
                self._editing.create(event.item)
            case client.RetrieveItem():
                self._editing.retrieve(event.item_id)
            case client.DeleteItem():
                self._editing.delete(event.item_id)
            case client.TruncateItem():
                self._editing.truncate(event.item_id, event.audio_end_ms)
            case client.CreateResponse():
                options = event.response or client.ResponseOptions()
                self._check_unlocked(instructs=bool(options.instructions) or any(map(_is_system, options.input or ())))
                self._replies.create(options)
            case client.CancelResponse():
                self._replies.cancel(event.response_id)
            case client.Decide():
                if event.call_id != self._awaiting_approval:
                    raise ProtocolError("approval_not_pending", "That call is not waiting for approval.", "call_id")
                self.session.decide(event.approved)
            case client.SetConsent():
                self._set_consent(event)
            case client.SubmitSecret():
                if not self.session.submit_secret(event.value):
                    raise ProtocolError("entry_not_open", "No value is being asked for, so it was dropped.")
            case client.Mute():
                self.session.mute(event.muted)
            case client.Press():
                self._turns.press()
            case client.Release():
                self._turns.release()

    async def _append(self, audio: bytes) -> None:
        if self._media:
            return
        for piece, seconds in self._audio.pieces(audio):
            if not self._audio_allowance.take(max(seconds, _MIN_APPEND_S)):
                message = f"The audio is over {MAX_AHEAD_S} s ahead of real time. Send it as it is spoken."
                raise ProtocolError("rate_limit_exceeded", message, fatal=True)
            self._turns.append(piece, max(seconds, _MIN_APPEND_S))
            if self._audio_allowance.used > _FREE_AHEAD_S:
                await asyncio.sleep(0 if self._turns.manual else seconds / _CATCH_UP_SPEED)

    def _set_consent(self, change: client.SetConsent) -> None:
        """A client can withdraw anything, but cannot make the server record a call that the agent would not."""
        policy = self.session.consent_policy
        if change.given and change.kind not in (*policy.required, *policy.ask):
            raise ProtocolError("consent_not_wanted", f"This agent does not ask for consent to {change.kind}.", "kind")
        self._charge(_WORK_COST)
        self.session.set_consent(change.kind, change.given, by="user")

    def _charge(self, cost: int) -> None:
        if not self._event_allowance.take(cost):
            raise ProtocolError("rate_limit_exceeded", "Events are arriving too quickly.", fatal=True)

    async def _update(self, changes: Configuration) -> None:
        """Most clients send instructions unasked, so locked ones do not cost them their formats and tools."""
        await self._configure(self._configuration.updated(changes))
        self._describe("session.updated")
        self._check_unlocked(instructs=bool(changes.instructions))

    async def _configure(self, wanted: Configuration) -> None:
        old = self._configuration
        if self.session.profile.lock_instructions:
            wanted = wanted.model_copy(update={"instructions": None})
        instructions = wanted.instructions or ""
        if (instructions, wanted.offered_tools) != (old.instructions or "", old.offered_tools):
            tools = [self._tools.tool(spec) for spec in wanted.offered_tools]
            try:
                await self.session.extend(instructions=instructions, tools=tools)
            except ConfigError as error:
                raise ProtocolError("invalid_value", str(error), "session.tools") from None
        self._configuration = wanted
        self._audio.set_formats(wanted.audio)
        self._responses.text_only = wanted.text_only
        self._turns.set_manual(wanted.manual_turns)
        self._turns.set_answered(wanted.answers_turns)

    def _check_unlocked(self, *, instructs: bool) -> None:
        if instructs and self.session.profile.lock_instructions:
            raise ProtocolError("instructions_locked", "This call's instructions are locked, so yours are not used.")

    def _describe(self, kind: str) -> None:
        identity = {"id": self.session.id, "object": "realtime.session"}
        self.wire.send(kind, session=identity | self._configuration.describe())

    def _observe(self, event: Event) -> None:
        if "events" in self.extensions:
            self.wire.send("antiphon.event", event=event)
        if event.type.startswith("user."):
            self._turns.observe(event, over_answer=self._responses.speaking)
        if self._media:
            self._report_playout(event)
        self._replies.observe(event)
        match event.type:
            case "approval.requested":
                self._awaiting_approval = event.payload["call_id"]
            case "error":
                self.wire.send_error(event.payload["code"], event.payload["message"], ours=True)
            case "session.ended":
                stopping = event.payload["reason"] == SHUTDOWN
                self._close(status.WS_1012_SERVICE_RESTART if stopping else status.WS_1000_NORMAL_CLOSURE)

    def _report_playout(self, event: Event) -> None:
        """Audio on a media track is played out by the server, so the client is told when."""
        if event.type == "assistant.audio.started":
            self._responses.report_playout(event.payload["response_id"], "started")
        elif event.type == "assistant.turn.ended" and event.payload["sent_ms"]:
            change = "cleared" if event.payload["interrupted"] else "stopped"
            self._responses.report_playout(event.payload["response_id"], change)

    def _close(self, code: int) -> None:
        if self.wire.link:
            self.wire.link.close(code)
            self.wire.link = None


def _is_system(item: Model) -> bool:
    return isinstance(item, client.MessageItem) and item.role == "system"
