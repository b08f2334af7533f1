"""The runtime's view of a provider: every capability, at the transport's rates, across any number of connections."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from antiphon.core.context import ContextItem, Message
from antiphon.errors import ProviderError
from antiphon.ports.models import Speaker
from antiphon.ports.provider import (
    AudioDelta,
    ConnectionExpiring,
    ConnectionLost,
    Heard,
    Provider,
    ProviderEvent,
    ResponseEnded,
    ResponseRequest,
    ResponseStarted,
    SessionInfo,
    SessionSettings,
    SpeechStarted,
    SpeechStopped,
    TextDelta,
    ToolCall,
    UserTranscript,
)
from antiphon.providers.cascade.chain import SYNTHESIS, Chain
from antiphon.providers.cascade.response import Responses, fixed_words
from antiphon.providers.managed.backlog import Backlog, Errand, ToolResult
from antiphon.providers.managed.carry_over import CarryOver
from antiphon.providers.managed.connection import Connection
from antiphon.providers.managed.events import ManagedEvent, Reconnected
from antiphon.providers.managed.flights import Flights
from antiphon.providers.managed.keeper import Keeper
from antiphon.providers.managed.output import Output
from antiphon.providers.managed.tape import Tape

_STALLED = ProviderError("The provider stopped answering.", retryable=True, code="stalled")
_OVERFULL = ProviderError("Too many requests are waiting for a connection.", retryable=False, code="busy")
_NO_REQUESTS = ProviderError("This provider cannot be asked for a reply.", retryable=False, code="unsupported")


class ManagedSession:
    """A call that the connection has no capability for does nothing. `providers` is the chosen one, then fallbacks."""

    info: SessionInfo
    capabilities: frozenset[str]
    previews: bool

    def __init__(
        self,
        providers: Sequence[Provider],
        settings: SessionSettings,
        emit: Callable[[ManagedEvent], None],
        context: Callable[[], Sequence[ContextItem]],
        speaker: Speaker | None = None,
    ) -> None:
        self._emit = emit
        self._context = context
        self._keeper = Keeper(providers, settings, self, emit)
        self._tape = Tape(settings.input_rate)
        self._backlog = Backlog()
        self._flights = Flights(partial(self._keeper.lost, _STALLED))
        self._output = Output(settings.output_rate, emit)
        self._recitals = Responses(Chain(SYNTHESIS, [speaker], emit), self._forward) if speaker else None
        self._carry_over = CarryOver(self._tape, emit, self._release_backlog)

    @property
    def settings(self) -> SessionSettings:
        return self._keeper.settings

    async def open(self) -> None:
        connection = await self._keeper.open()
        self._prepare(connection)
        self._start(connection, [])

    async def close(self) -> None:
        self._carry_over.stop()
        self._flights.ground()
        await self._keeper.close()
        if self._recitals:
            await self._recitals.close()

    def set_quiet(self, quiet: bool) -> None:
        """Quiet is a good moment to change connections. Its end wakes a session that the vendor closed as idle."""
        self._keeper.set_quiet(quiet)

    # The user's speech. During a gap it only goes on the tape.

    def send_audio(self, pcm: bytes) -> None:
        self._tape.record(pcm)
        if connection := self._keeper.connection:
            connection.send_audio(pcm)

    def begin_turn(self, turn_id: str) -> None:
        self._keeper.wake()
        self._tape.begin(turn_id)
        if connection := self._keeper.connection:
            connection.begin_turn(turn_id)
            self._carry_over.claim(connection, turn_id)

    def preview_turn(self, turn_id: str, revision: int) -> None:
        if self.previews:
            self._tape.preview(turn_id, revision)
            if (connection := self._keeper.connection) and connection.previewer:
                connection.previewer.preview_turn(turn_id, revision)

    def commit_turn(self, turn_id: str) -> None:
        self._tape.commit(turn_id)
        if connection := self._keeper.connection:
            connection.commit_turn(turn_id)
        self._keeper.reconsider()

    def discard_turn(self, item_id: str) -> None:
        self._tape.forget(item_id)
        if (connection := self._keeper.connection) and connection.discarder:
            connection.discarder.discard_turn(item_id)
        self._keeper.reconsider()

    # Responses, messages and results. During a gap they wait in the backlog.

    def create_response(self, request: ResponseRequest) -> None:
        self._submit(request)

    def add_message(self, message: Message) -> None:
        self._submit(message)

    def send_tool_result(self, call: ToolCall, output: str) -> None:
        self._submit(ToolResult(call, output))

    def cancel_response(self, response_id: str) -> None:
        flight, connection = self._flights.get(response_id), self._keeper.connection
        if self._backlog.withdraw(response_id):
            self._end_soon(ResponseEnded(response_id, "cancelled"))
        elif flight and flight.in_context:
            if connection and connection.interrupter:
                connection.interrupter.cancel_response(response_id)
        elif self._recitals:
            self._recitals.cancel(response_id)

    def settle_response(self, heard: Heard) -> None:
        flight, connection = self._flights.settle(heard.response_id), self._keeper.connection
        if flight and flight.in_context:
            if connection and connection.interrupter:
                connection.interrupter.settle_response(heard)
        elif flight and heard.text and not flight.private:
            self.add_message(Message("assistant", heard.text))  # the speaker said it, or an earlier connection did
        self._keeper.reconsider()

    def replay(self, context: Sequence[ContextItem]) -> None:
        if (connection := self._keeper.connection) and connection.replayer:
            connection.replayer.replay(context)

    def update(self, settings: SessionSettings) -> None:
        self._keeper.update(settings)

    async def switch(self, providers: Sequence[Provider], settings: SessionSettings) -> None:
        """Move the call to other providers, once any response under way has been generated.

        Raises `ProviderError` if none of them can be reached, and the call then stays as it was.
        """
        await self._keeper.switch(providers, settings)

    # The keeper's side

    def has_history(self) -> bool:
        return bool(self._context())

    def is_generating(self) -> bool:
        return self._flights.running

    def is_at_rest(self) -> bool:
        return not (self._flights.running or self._flights.unsettled or self._tape.items)

    def detach(self, error: ProviderError, *, silent: bool) -> None:
        if silent:
            self._tape.skip_silence()
        self._carry_over.suspend()
        unfinished = self._flights.ground()
        if self._keeper.given_up:
            unfinished += [e.response_id for e in self._backlog.take() if isinstance(e, ResponseRequest)]
        for response_id in unfinished:
            self._forward(ResponseEnded(response_id, "failed", None if self._keeper.is_finished else error))

    def attach(self, connection: Connection, *, planned: bool) -> None:
        before = self.info
        errands = self._prepare(connection)
        unsure = self._carry_over.play(connection, before.turn_control)
        if connection.info.features.stateless and not before.features.stateless:
            context = self._context()
            errands = [
                replace(e, context=e.context or context) if isinstance(e, ResponseRequest) else e for e in errands
            ]
        self._start(connection, errands, Reconnected(planned, unsure))

    def _prepare(self, connection: Connection) -> list[Errand]:
        self.info, self.capabilities = connection.info, connection.capabilities
        self.previews = connection.previewer is not None and connection.info.turn_control == "core"
        self._flights.watched = not connection.info.features.stateless  # a cascade watches each of its own parts
        history = list(self._context()) if connection.replayer else []
        errands = self._backlog.take(history)
        self.replay(history)
        return errands

    def _start(self, connection: Connection, errands: Sequence[Errand], news: Reconnected | None = None) -> None:
        self.update(self.settings)  # they may have changed while it opened
        for errand in errands:
            self._submit(errand)
        if news:
            self._emit(news)
        connection.listen(self._on_event)

    def _release_backlog(self) -> None:
        for errand in self._backlog.take():
            self._submit(errand)

    def _submit(self, errand: Errand) -> None:
        keeper = self._keeper
        held = self._carry_over.holds_requests and isinstance(errand, ResponseRequest)
        match errand:
            case ResponseRequest(say=str(text)) if self._recitals and not self.info.features.verbatim:
                self._flights.start(errand.response_id, private=errand.private, in_context=False)
                self._recitals.start(errand, self.settings, partial(fixed_words, text))
            case _ if keeper.connection and not keeper.stale and not held:
                self._deliver(keeper.connection, errand)
            case ResponseRequest() if keeper.given_up or not self._backlog.add(errand):
                self._end_soon(ResponseEnded(errand.response_id, "failed", None if keeper.given_up else _OVERFULL))
            case ResponseRequest():
                keeper.wake()
            case _:
                self._backlog.add(errand)

    def _deliver(self, connection: Connection, errand: Errand) -> None:
        match errand:
            case Message() if connection.text:
                connection.text.add_message(errand)
            case ToolResult() if connection.tools:
                connection.tools.send_tool_result(errand.call, errand.output)
            case ResponseRequest() if connection.text:
                self._flights.start(errand.response_id, private=errand.private)
                connection.text.create_response(errand)
            case ResponseRequest():
                self._end_soon(ResponseEnded(errand.response_id, "failed", _NO_REQUESTS))

    def _end_soon(self, event: ResponseEnded) -> None:
        asyncio.get_running_loop().call_soon(self._emit, event)

    def _on_event(self, event: ProviderEvent) -> None:
        match event:
            case AudioDelta():
                self._flights.moved()
                self._output.push(event)
            case TextDelta() | ToolCall():
                self._flights.moved()
                self._emit(event)
            case ResponseStarted():
                self._flights.start(event.response_id)
                self._tape.answered()
                self._emit(event)
            case ResponseEnded(status="failed") if self._flights.get(event.response_id):
                # The connection's end may come next. Told first, the runtime would ask the dying one again.
                asyncio.get_running_loop().call_soon(self._end_if_running, event)
            case ResponseEnded():
                self._end(event)
            case SpeechStarted() | SpeechStopped() | UserTranscript():
                info = self.info
                self._tape.observe(event, bounded=info.turn_control == "core" or info.features.speech_boundaries)
                self._emit(event)
                self._carry_over.close_orphans()
                self._keeper.reconsider()
            case ConnectionExpiring():
                self._keeper.expiring(event.in_s)
            case ConnectionLost():
                self._keeper.lost(event.error)
            case _:
                self._emit(event)

    def _end_if_running(self, event: ResponseEnded) -> None:
        if (flight := self._flights.get(event.response_id)) and flight.running:
            self._end(event)

    def _end(self, event: ResponseEnded) -> None:
        self._flights.moved()
        self._keeper.response_ended(event)
        self._forward(event)

    def _forward(self, event: ProviderEvent) -> None:
        if isinstance(event, AudioDelta):
            self._output.push(event)
            return
        if isinstance(event, ResponseEnded):
            self._output.finish(event.response_id)
            self._flights.end(event.response_id)
            self._keeper.reconsider()
            if event.error and self._keeper.is_replacing:  # what this provider refused for good, the next may serve
                event = replace(event, error=ProviderError(str(event.error), retryable=True, code=event.error.code))
        self._emit(event)
