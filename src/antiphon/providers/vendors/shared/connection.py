"""The part of a vendor's session that is the same on every wire: its opening, its queue of requests and its end."""

import asyncio
import secrets
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    ConnectionExpiring,
    ConnectionLost,
    Emit,
    ResponseRequest,
    SessionInfo,
    SessionSettings,
)
from antiphon.providers.network.channel import Channel
from antiphon.providers.network.client import Network, Target
from antiphon.providers.network.failures import Failures
from antiphon.providers.network.frames import WholeSamples, from_base64

Status = Literal["completed", "cancelled", "failed"]

MAX_WAITING = 32  # requests for a response
MAX_AUDIO_BYTES = 32 << 20  # of one response: eleven minutes at 24 kHz
MAX_OUTPUTS = 64  # messages and calls in one response
REMEMBERED = 256  # responses, items and calls whose late or repeated events are still recognised
CANCEL_LIMIT_S = 3.0  # for a cancellation to be confirmed


@dataclass(frozen=True, slots=True)
class Opening:
    """What a session is opened with."""

    provider: str
    model: str
    settings: SessionSettings
    emit: Emit
    failures: Failures


@dataclass(slots=True, eq=False)
class Response:
    id: str
    request: ResponseRequest | None = None  # None if the vendor began it
    status: Status | None = None  # once it has ended
    cancelled: bool = False
    text: str = ""
    samples: WholeSamples = field(default_factory=WholeSamples)

    @property
    def private(self) -> bool:
        return self.request is not None and self.request.private

    @property
    def audible(self) -> bool:
        return not (self.cancelled or (self.request and self.request.text_only))

    def decode(self, audio: str) -> bytes:
        if self.samples.size > MAX_AUDIO_BYTES:
            raise ValueError("endless audio")
        return self.samples.push(from_base64(audio))


R = TypeVar("R", bound=Response)


class Connection(Channel, Generic[R]):
    """One response runs at a time, on every wire."""

    lifetime_s: float | None = None
    _response_type: type[R]

    def __init__(self, opening: Opening, info: SessionInfo) -> None:
        super().__init__(opening.failures)
        self.info = info
        self._settings = opening.settings
        self._emit = opening.emit
        self._responses: dict[str, R] = {}
        self._waiting: deque[R] = deque()
        # Capabilities are detected by attribute, and commits work only where the vendor's own detection is off.
        if info.turn_control == "core":
            self.begin_turn, self.commit_turn = self._begin_turn, self._commit_turn

    @abstractmethod
    def _begin_turn(self, turn_id: str) -> None: ...

    @abstractmethod
    def _commit_turn(self, turn_id: str) -> None: ...

    @abstractmethod
    def _advance(self) -> None:
        """Send whatever was waiting for the model to be free."""

    @abstractmethod
    def _finish(self, response: R, status: Status, error: ProviderError | None = None) -> None: ...

    @abstractmethod
    def _under_way(self) -> list[R]:
        """The responses that have left the queue and not ended."""

    async def open(self, network: Network, target: Target, on_end: Callable[[], None] = lambda: None) -> None:
        self.dial(network, target).add_done_callback(lambda _: on_end())
        try:
            await self.ready()
        except BaseException:
            await self.close()
            raise
        if self.lifetime_s:
            self._emit(ConnectionExpiring(self.lifetime_s))

    async def close(self) -> None:
        self.stop()
        if self._task:
            await asyncio.gather(self._task, return_exceptions=True)

    def create_response(self, request: ResponseRequest) -> None:
        response = self._new_response(request)
        if self._end or len(self._waiting) >= MAX_WAITING:
            self._finish(response, "failed", self._end or self._failures.error("has too many requests waiting"))
        else:
            self._waiting.append(response)
            self._advance()

    def _new_response(self, request: ResponseRequest | None = None) -> R:
        response = self._response_type(request.response_id if request else new_id("resp"), request)
        remember(self._responses, response.id, response)
        return response

    def _on_lost(self, error: ProviderError) -> None:
        if self._is_ready:
            waiting, self._waiting = self._waiting, deque()
            for response in (*self._under_way(), *waiting):
                self._finish(response, "failed", error)
            self._emit(ConnectionLost(error))


def new_id(kind: str) -> str:
    """Unique across connections, and within the 32 characters that OpenAI allows."""
    return f"{kind}_{secrets.token_hex(10)}"


def remember(known: dict[str, Any], key: str, value: object) -> None:
    known[key] = value
    if len(known) > REMEMBERED:
        del known[next(iter(known))]
