"""One open provider session, with what it can do worked out once."""

import asyncio
import logging
from collections.abc import Callable

from antiphon.audio.resampling import Resampler
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    ConnectionLost,
    ContextReplayer,
    Emit,
    Provider,
    ProviderEvent,
    ProviderSession,
    ResponseInterrupter,
    SessionSettings,
    SettingsUpdater,
    TextSession,
    ToolResultSender,
    TurnCommitter,
    TurnDiscarder,
    TurnPreviewer,
    Usage,
)

log = logging.getLogger(__name__)

OPEN_LIMIT_S = 15
CLOSE_LIMIT_S = 1
MAX_EARLY_EVENTS = 256  # a connection that is not in use yet has next to nothing to say

_CAPABILITIES = (TurnCommitter, ResponseInterrupter, ToolResultSender, TextSession, ContextReplayer)


class _Gate:
    """Holds a connection's events until it is put to use, and drops all but usage once it is retired."""

    def __init__(self) -> None:
        self.early: list[ProviderEvent] = []
        self.sink: Emit = self._hold
        self.retired = False

    def emit(self, event: ProviderEvent) -> None:
        if not self.retired or isinstance(event, Usage):
            self.sink(event)

    def _hold(self, event: ProviderEvent) -> None:
        if len(self.early) < MAX_EARLY_EVENTS or isinstance(event, ConnectionLost):
            self.early.append(event)


class Connection:
    """Each optional protocol is an attribute, which is None where the session lacks it."""

    def __init__(self, provider: Provider, session: ProviderSession, settings: SessionSettings, gate: _Gate) -> None:
        self.provider = provider
        self.settings = settings
        self.info = session.info
        self.opened_at = asyncio.get_running_loop().time()
        self.committer = session if isinstance(session, TurnCommitter) else None
        self.interrupter = session if isinstance(session, ResponseInterrupter) else None
        self.tools = session if isinstance(session, ToolResultSender) else None
        self.text = session if isinstance(session, TextSession) else None
        self.replayer = session if isinstance(session, ContextReplayer) else None
        self.previewer = session if isinstance(session, TurnPreviewer) else None
        self.discarder = session if isinstance(session, TurnDiscarder) else None
        self.updater = session if isinstance(session, SettingsUpdater) else None
        present = (self.committer, self.interrupter, self.tools, self.text, self.replayer)
        self.capabilities = frozenset(kind.__name__ for kind, has in zip(_CAPABILITIES, present, strict=True) if has)
        self._session = session
        self._gate = gate
        self._resampler = Resampler(settings.input_rate, self.info.input_rate)

    @classmethod
    async def open(cls, provider: Provider, settings: SessionSettings) -> "Connection":
        gate = _Gate()
        try:
            async with asyncio.timeout(OPEN_LIMIT_S):
                session = await provider.open(settings, gate.emit)
        except ProviderError:
            raise
        except Exception as error:
            if not isinstance(error, TimeoutError):
                log.exception("The provider %s broke while opening", provider.name)
            message = f'"{provider.name}" did not open a session ({type(error).__name__}). Check its address.'
            raise ProviderError(message, retryable=True, code="connection") from None
        return cls(provider, session, settings, gate)

    @property
    def age_s(self) -> float:
        return asyncio.get_running_loop().time() - self.opened_at

    @property
    def lost_early(self) -> bool:
        return any(isinstance(event, ConnectionLost) for event in self._gate.early)

    def listen(self, sink: Callable[[ProviderEvent], None]) -> None:
        early, self._gate.early, self._gate.sink = self._gate.early, [], sink
        for event in early:
            self._gate.emit(event)

    def silence(self) -> None:
        self._gate.retired = True

    def send_audio(self, pcm: bytes) -> None:
        if pcm := self._resampler.push(pcm):
            self._session.send_audio(pcm)

    def begin_turn(self, turn_id: str) -> None:
        if self.committer:
            self.committer.begin_turn(turn_id)

    def commit_turn(self, turn_id: str) -> None:
        if self.committer:
            if tail := self._resampler.flush():
                self._session.send_audio(tail)
            self.committer.commit_turn(turn_id)

    async def close(self) -> None:
        self.silence()
        try:
            async with asyncio.timeout(CLOSE_LIMIT_S):
                await self._session.close()
        except Exception as error:
            log.warning("A connection to %s did not close cleanly (%s)", self.provider.name, type(error).__name__)
