"""The life of a hands-free device: standby, a wake-up, a conversation, and standby again."""

import asyncio
import itertools
import logging
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.app.concurrency import first_of
from antiphon.app.host import Host
from antiphon.app.talk import OWNER
from antiphon.app.talk.context import earlier_turns
from antiphon.app.talk.device_tools import with_device_tools
from antiphon.app.talk.presence import Presence
from antiphon.app.talk.summons import Summons
from antiphon.app.talk.wake_phrase import WakeListener
from antiphon.audio.clips import apology
from antiphon.errors import AntiphonError
from antiphon.ports.models import Recogniser
from antiphon.runtime.events import Event
from antiphon.runtime.session import Session
from antiphon.transports.device.sound_card import SoundCard
from antiphon.transports.device.transport import DeviceTransport

log = logging.getLogger(__name__)

_CONNECT_LIMIT_S = 15


@dataclass(frozen=True, slots=True)
class _Waking:
    cause: str
    transport: DeviceTransport
    outcome: asyncio.Future[Session | AntiphonError]


class Daemon:
    """In standby there is no session, so no provider is connected and nothing is stored."""

    def __init__(self, host: Host, card: SoundCard, wake_recogniser: Recogniser | None = None) -> None:
        self.host, self.card = host, card
        self.settings = host.config.device
        self.session: Session | None = None
        self.presence = Presence(card)
        self._wake_recogniser = wake_recogniser
        self._listener: WakeListener | None = None
        self._waking: _Waking | None = None
        self._woken = asyncio.Event()
        self._subscribers: list[Callable[[Event], None]] = []
        self._sequence = itertools.count(1)
        self._stirred = asyncio.Event()
        self._summons = Summons(host, card)
        self._unattended = False  # it woke by itself, so its microphone stays shut unless it asks something
        card.on_change = self._device_changed

    def subscribe(self, callback: Callable[[Event], None]) -> None:
        """Call back with the events of every session, and the daemon's own."""
        self._subscribers.append(callback)

    def wake(self, cause: str, first_words: bytes = b"") -> None:
        """Open a session, which hears all that is said from now on. If there is one, it is only kept open."""
        self._stirred.set()
        self._attend(cause != "notification")
        if self._waking is None:
            self._stop_listening()
            self.card.clear()
            outcome = asyncio.get_running_loop().create_future()
            self._waking = _Waking(cause, DeviceTransport(self.card, first_words), outcome)
            self._woken.set()

    async def awake(self, cause: str) -> Session:
        """The live session, after waking if need be."""
        while True:
            self.wake(cause)
            assert self._waking is not None
            outcome = await asyncio.shield(self._waking.outcome)
            if isinstance(outcome, AntiphonError):
                raise outcome
            if not outcome.ended:
                return outcome
            await outcome.wait_ended()
            await asyncio.sleep(0.01)  # until `run` has gone back to standby

    async def run(self) -> None:
        """Until cancelled. If it is to listen at once and cannot, it fails, as somebody is watching it start."""
        if not self.settings.starts_in_standby:
            self.wake("start")
        try:
            while True:
                if self._waking is None:
                    self._enter_standby()
                await first_of(self._woken.wait(), self._wake_to_notify())
                assert self._waking is not None
                await self._converse(self._waking)
                self._summons.session_over(attended=not self._unattended)
                self._waking = self.session = None
                self._woken.clear()
        finally:
            self._stop_listening()

    async def _wake_to_notify(self) -> None:
        await self._summons.wait()
        if self._waking is None:
            self.wake("notification")

    def _attend(self, attended: bool) -> None:
        if self.session and self._unattended:
            self.session.mute(not attended)
        self._unattended = not attended

    def _enter_standby(self) -> None:
        self.card.cleaning, self.card.on_audio = False, lambda pcm: None
        if self.settings.wake_phrase and self._wake_recogniser:
            self._listener = WakeListener(
                self.settings.wake_phrase,
                self._wake_recogniser,
                self.host.speech_detector,
                self.card.settings.input_rate,
                lambda pcm: self.wake("phrase", pcm),
                self.host.agent.language,
            )
            self.card.on_audio = self._listener.hear
        self._publish("standby.entered")

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None

    async def _converse(self, waking: _Waking) -> None:
        if waking.cause != "start":
            self._publish("standby.left", cause=waking.cause)
        try:
            session = await self._open(waking)
        except AntiphonError as error:
            waking.outcome.set_result(error)
            if waking.cause == "start":
                raise
            self._publish("error", code="wake_failed", message=str(error))
            if not self._unattended:
                self.card.playout.add("apology", apology(waking.transport.info.output_rate)[1], 0)
            return
        self.session = session
        session.mute(self._unattended)
        waking.outcome.set_result(session)
        reason = "shutdown"
        try:
            listening = self.presence.follow(session, waking.transport)
            await first_of(session.wait_ended(), self._follow_up(session), listening)
            reason = "standby"
        finally:
            await session.end(reason)

    async def _open(self, waking: _Waking) -> Session:
        try:
            async with asyncio.timeout(_CONNECT_LIMIT_S):
                call = Call(OWNER, channel="device")  # not verified: a voice in the room proves nothing
                agent = await self._equip(await self.host.agent_for(call), waking.cause)
                earlier = await earlier_turns(self.host, agent)
                session = await self.host.session(waking.transport, call, agent=agent, earlier=earlier)
                session.subscribe(self._relay)
                session.mute(self._unattended)
                await session.start()
        except TimeoutError:
            raise AntiphonError(f"The provider did not answer in {_CONNECT_LIMIT_S} s. Check the network.") from None
        except AntiphonError:
            raise
        except Exception as error:  # of the agent's own `on_call` or `on_start`; the next wake-up may do better
            log.exception("The session could not start")
            raise AntiphonError(f"The session could not start: {type(error).__name__}.") from error
        return session

    async def _equip(self, agent: Agent, cause: str) -> Agent:
        if cause in ("phrase", "chat", "notification"):
            agent = replace(agent, greeting=None)  # the user has spoken first, or is not expected to
        if phrase := self.settings.wake_phrase:
            agent = replace(agent, vocabulary=[*agent.vocabulary, phrase])
        return await with_device_tools(agent, self.card) if self.settings.builtin_tools else agent

    async def _follow_up(self, session: Session) -> None:
        """Returns once nothing has happened for the whole window. A device that listens at once has no window."""
        if self._unattended:
            await self.host.background.notifier.deliver(session)
            await session.wait_idle()
        window_s = self.settings.follow_up_s if self.settings.starts_in_standby else None
        while not self._unattended:
            self._stirred.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), window_s)
            if session.idle and not self._stirred.is_set():
                return

    def _device_changed(self, kind: str, message: str) -> None:
        self.presence.device_changed()
        self._publish(kind, message=message)

    def _relay(self, event: Event) -> None:
        self._stirred.set()
        if event.type == "approval.requested" or (event.type == "task.reported" and event.payload["asks"]):
            self._attend(True)
        elif event.type == "error" and self._unattended and self.session:  # or every retry would apologise aloud
            asyncio.get_running_loop().call_soon(self.session.hang_up, "error")
        for subscriber in self._subscribers:
            subscriber(event)

    def _publish(self, kind: str, **payload: str) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._relay(Event(f"evt_{uuid.uuid4().hex}", "", None, next(self._sequence), kind, now, None, None, payload))
