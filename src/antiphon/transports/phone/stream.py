"""A carrier's media stream as a transport: what Twilio and Telnyx have in common."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from binascii import a2b_base64, b2a_base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

import orjson

from antiphon.audio import g711
from antiphon.errors import AntiphonError
from antiphon.ports.transport import TransportInfo, Uplink
from antiphon.transports.allowance import Allowance
from antiphon.transports.phone.numbers import Parties, address

RATE = 8_000
MAX_FRAME_CHARS = 2**16
MAX_MARKS = 600  # a minute of speech that the carrier has not acknowledged
_FRAME_COST = 200  # in characters, so that tiny frames are not free
_CHARS_PER_S = 120_000  # about four times what a call sends
_BURST_CHARS = 2_000_000  # a minute of frames, such as those that waited while the provider opened
_DRAIN_S = 5
_KEYS = frozenset("0123456789*#")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)

# WebSocket close codes.
NORMAL, UNSUPPORTED, INVALID, REFUSED, TOO_BIG = 1000, 1003, 1007, 1008, 1009


class StreamError(AntiphonError):
    """The stream cannot go on, and is closed with `code`."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Link(Protocol):
    def send(self, text: str) -> None: ...

    def close(self, code: int) -> None: ...


@dataclass(frozen=True, slots=True)
class Codec:
    encode: Callable[[bytes], bytes]
    decode: Callable[[bytes], bytes]


ULAW = Codec(g711.ulaw_encode, g711.ulaw_decode)
ALAW = Codec(g711.alaw_encode, g711.alaw_decode)


@dataclass(frozen=True, slots=True)
class Opening:
    """What a `start` frame claims. None of it is trusted until the token has been redeemed."""

    call_id: str
    token: str
    codec: Codec | None  # None for one that is not supported


class PhoneStream(ABC):
    """Give it the socket's frames. Once `receive` returns an `Opening`, give it no more until it has been started."""

    info = TransportInfo("phone", RATE, RATE, acknowledges=True, clears=True)

    def __init__(self, link: Link, outbound: Codec) -> None:
        self.parties: Parties | None = None  # set once its token is known to be good, and not before
        self.offer_return: Callable[[], Awaitable[str | None]] | None = None  # a token, for if nobody takes a transfer
        self._link = link
        self._encode = outbound.encode
        self._decode = outbound.decode
        self._envelope = ""  # what the carrier wants in each of our frames, as JSON members
        self._opening: Opening | None = None
        self._uplink: Uplink | None = None
        self._allowance = Allowance(_CHARS_PER_S, _BURST_CHARS)
        self._epoch = 0
        self._marks: dict[str, tuple[str, int]] = {}  # outstanding, oldest first
        self._drained = asyncio.Event()
        self._drained.set()
        self._request: asyncio.Task[None] | None = None  # for a transfer, until the carrier has answered it
        self._transferred = False
        self._gone: str | None = None

    # From the carrier

    def receive(self, text: str | bytes) -> Opening | None:
        """Take one frame, or raise `StreamError`. This runs 50 times a second for each call."""
        if len(text) > MAX_FRAME_CHARS:
            raise StreamError(TOO_BIG, f"A frame is over {MAX_FRAME_CHARS} characters.")
        if not self._allowance.take(len(text) + _FRAME_COST):
            raise StreamError(REFUSED, "Frames arrive far faster than a call sends them.")
        try:
            frame = orjson.loads(text)
            event = frame["event"]
            if event != "media":
                return self._on_event(event, frame)
            media = frame["media"]
            if self._uplink and media.get("track", "inbound") in ("inbound", "inbound_track"):
                self._on_audio(self._uplink, media, self._decode(a2b_base64(media["payload"], strict_mode=True)))
        except _MALFORMED:
            raise StreamError(INVALID, "A frame is malformed.") from None
        return None

    def lost(self, reason: str) -> None:
        """Nothing more will come from the carrier."""
        self._gone = self._gone or reason
        self._retire_marks()
        # A transfer can end the stream before the carrier has answered the request for it.
        if self._uplink and not self._request:
            self._uplink.hang_up("transferred" if self._transferred else self._gone)

    def _on_event(self, event: object, frame: dict[str, Any]) -> Opening | None:
        if event == "mark":
            self._on_mark(frame["mark"]["name"])
        elif event == "dtmf":
            if (digit := frame["dtmf"]["digit"]) in _KEYS and self._uplink:
                self._uplink.keypad(digit)
        elif event == "stop":
            self.lost("hang_up")
            self._link.close(NORMAL)
        elif event == "start":
            return self._on_start(frame)
        return None

    def _on_start(self, frame: dict[str, Any]) -> Opening:
        if self._opening:
            raise StreamError(INVALID, "The stream started twice.")
        opening = self._read_start(frame)
        if not (isinstance(opening.call_id, str) and isinstance(opening.token, str)):
            raise TypeError
        self._opening, self._decode = opening, opening.codec.decode if opening.codec else self._decode
        return opening

    def _on_mark(self, name: str) -> None:
        if name not in self._marks:
            return
        response_id, end_ms = self._marks[name]
        while name in self._marks:  # audio plays in order, so the marks before it have been passed too
            del self._marks[next(iter(self._marks))]
        if not self._marks:
            self._drained.set()
        if self._uplink:
            self._uplink.played(response_id, end_ms)

    # From the session

    async def start(self, uplink: Uplink) -> None:
        self._uplink = uplink
        if self._gone:
            asyncio.get_running_loop().call_soon(self.lost, self._gone)

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        if self._gone:
            return
        payload = b2a_base64(self._encode(pcm), newline=False).decode()
        name = f"{response_id}:{self._epoch}:{end_ms}"
        self._marks[name] = response_id, end_ms
        self._drained.clear()
        if len(self._marks) > MAX_MARKS:
            del self._marks[next(iter(self._marks))]
        self._link.send(f'{{"event":"media",{self._envelope}"media":{{"payload":"{payload}"}}}}')
        self._link.send(f'{{"event":"mark",{self._envelope}"mark":{{"name":{orjson.dumps(name).decode()}}}}}')

    def clear(self) -> None:
        # The carrier answers by echoing every outstanding mark, exactly as if its audio had been played.
        self._retire_marks()
        self._link.send(f'{{{self._envelope}"event":"clear"}}')

    async def drain(self) -> None:
        """Wait a few seconds at most for what was sent to be heard."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._drained.wait(), _DRAIN_S)

    async def transfer(self, to: str, summary: str) -> None:
        to = address(to)
        token = await self.offer_return() if self.offer_return else None
        await self.drain()
        if self._gone or self._request or not (self._opening and self.parties):
            raise AntiphonError("The caller has hung up, or is already being transferred.")
        request = self._request = asyncio.create_task(self._transfer(self._opening.call_id, self.parties, to, token))
        try:
            await asyncio.shield(request)  # the carrier acts on it even if the caller speaks meanwhile
        finally:
            if request.done():
                self._settle_transfer(request)
            else:
                request.add_done_callback(self._settle_transfer)

    async def close(self) -> None:
        self._uplink = None
        self._link.close(NORMAL)

    def _settle_transfer(self, request: asyncio.Task[None]) -> None:
        self._request, self._transferred = None, not (request.cancelled() or request.exception())
        if self._gone or self._transferred:
            asyncio.get_running_loop().call_soon(self.lost, "hang_up")  # once the session has noted the transfer

    def _retire_marks(self) -> None:
        self._epoch += 1
        self._marks.clear()
        self._drained.set()

    # Particular to the carrier

    def _on_audio(self, uplink: Uplink, media: dict[str, Any], pcm: bytes) -> None:
        uplink.hear(pcm)

    @abstractmethod
    def _read_start(self, frame: dict[str, Any]) -> Opening: ...

    @abstractmethod
    async def _transfer(self, call_id: str, parties: Parties, to: str, token: str | None) -> None: ...
