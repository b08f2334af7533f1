"""What can be read of a session, and the parts behind it."""

from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime

from antiphon.agent.agent import Agent
from antiphon.agent.call import Call
from antiphon.agent.profiles import Profile
from antiphon.core import inputs
from antiphon.core.commands import Floor
from antiphon.core.context import Entry
from antiphon.errors import AntiphonError
from antiphon.ports.provider import SessionInfo
from antiphon.runtime.events import Event, EventStream, Subscriber
from antiphon.runtime.line import Line
from antiphon.runtime.running import Running

MAX_TEXT_CHARS = 32_000


class SessionState:
    id: str
    profile: Profile
    reopened: bool
    _line: Line
    _parts: Running

    @property
    def agent(self) -> Agent:
        return self._line.agent

    @property
    def call(self) -> Call:
        return self._line.call

    @property
    def language(self) -> str | None:
        return self._line.language

    @property
    def history(self) -> Sequence[Entry]:
        return self._line.history.entries

    @property
    def info(self) -> SessionInfo:
        return self._live.line.link.info

    @property
    def capabilities(self) -> frozenset[str]:
        return self._live.line.link.capabilities

    @property
    def floor(self) -> Floor:
        return self._line.inbox.conversation.floor if self._parts.is_open and not self.ended else "idle"

    @property
    def idle(self) -> bool:
        return self.ended or not self._parts.is_open or self._line.inbox.conversation.idle

    @property
    def ended(self) -> bool:
        return self._line.ended

    @property
    def turn_id(self) -> str | None:
        """Of the user's latest turn."""
        return self._live.line.publisher.turn_id

    @property
    def pending_operation_ids(self) -> Sequence[str]:
        """Of the writes that wait for approval or are under way."""
        return self._parts.tool_calls.operation_ids

    @property
    def expires_at(self) -> datetime:
        """When the budget's duration ends the call."""
        return self._live.expires_at

    def subscribe(self, callback: Subscriber) -> Callable[[], None]:
        """Call back with every event, on the event loop, until the returned function is called. It must not block."""
        subscribers = self._line.subscribers
        subscribers.append(callback)
        return lambda: subscribers.remove(callback) if callback in subscribers else None

    def events(self) -> AsyncIterator[Event]:
        return EventStream(self.subscribe, ended=self._parts.result is not None)

    @property
    def _live(self) -> Running:
        if not self._parts.is_open:
            raise AntiphonError("The session has not started. Await start() first, or use it with `async with`.")
        return self._parts

    def _submit(self, event: inputs.Input) -> None:
        self._live.line.submit(event)


def check_text(text: str) -> None:
    if not text.strip():
        raise AntiphonError("The text is empty. Give something to say.")
    if len(text) > MAX_TEXT_CHARS:
        raise AntiphonError(f"The text has {len(text)} characters. Keep it to {MAX_TEXT_CHARS}.")
