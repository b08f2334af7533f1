"""A Twilio caller who says one sentence over and over, and notes how each answer sounds."""

import base64
import re
import time
import uuid
from collections import deque
from dataclasses import dataclass, field

import aiohttp
import orjson
from twilio.request_validator import RequestValidator

from antiphon.audio.clips import apology
from antiphon.audio.g711 import ulaw_encode

AUTH_TOKEN = "the-carriers-token"
FRAME_S, RATE = 0.02, 8000
_GAP_S, _ANSWER_OVER_S, _UNANSWERED_S = 0.06, 0.6, 6.0


def _frames(pcm: bytes) -> list[str]:
    codes, size = ulaw_encode(pcm), round(RATE * FRAME_S)
    payloads = (base64.b64encode(codes[at : at + size]).decode() for at in range(0, len(codes) - size + 1, size))
    return [f'{{"event":"media","media":{{"payload":"{payload}"}}}}' for payload in payloads]


_SPEECH = _frames(apology(RATE)[1][-4 * RATE :])
(_SILENCE,) = _frames(bytes(round(2 * RATE * FRAME_S)))


@dataclass
class Tally:
    waits_s: list[float] = field(default_factory=list)
    gaps: int = 0
    unanswered: int = 0


class Caller:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.socket = socket
        self._to_say = deque(_SPEECH)
        self._spoke_until = self._plays_until = 0.0
        self._answered = False
        self._marks: deque[tuple[float, str]] = deque()
        self.tally = Tally()

    async def tick(self, now: float) -> None:
        """Send the next 20 ms."""
        if self._to_say:
            self._spoke_until, self._answered = now, False
        elif self._answered and now > self._plays_until + _ANSWER_OVER_S:
            self._to_say.extend(_SPEECH)
        elif not self._answered and now > self._spoke_until + _UNANSWERED_S:
            self.tally.unanswered += 1
            self._to_say.extend(_SPEECH)
        await self.socket.send_str(self._to_say.popleft() if self._to_say else _SILENCE)
        while self._marks and self._marks[0][0] <= now:
            await self.socket.send_str(self._marks.popleft()[1])

    async def listen(self) -> None:
        async for message in self.socket:
            frame, now = orjson.loads(message.data), time.monotonic()
            if frame["event"] == "mark":
                self._marks.append((self._plays_until, message.data))
            elif frame["event"] == "clear":
                self._plays_until = now
            else:
                if self._answered:
                    self.tally.gaps += now > self._plays_until + _GAP_S
                elif not self._to_say:
                    self._answered = True
                    self.tally.waits_s.append(now - self._spoke_until)
                self._plays_until = max(now, self._plays_until) + len(frame["media"]["payload"]) * 3 / 4 / RATE


async def dial(http: aiohttp.ClientSession, url: str) -> Caller | None:
    """None if the line is busy."""
    signer, call_id = RequestValidator(AUTH_TOKEN), f"CA{uuid.uuid4().hex}"
    voice, form = f"{url}/twilio/voice", {"CallSid": call_id}
    signed = {"X-Twilio-Signature": signer.compute_signature(voice, form)}
    async with http.post(voice, data=form, headers=signed) as answer:
        stream = re.search(r'url="([^"]+)".*value="([^"]+)"', await answer.text())
    if not stream:
        return None
    media, token = stream.groups()
    socket = await http.ws_connect(media, headers={"X-Twilio-Signature": signer.compute_signature(media, {})})
    audio = {"encoding": "audio/x-mulaw", "sampleRate": RATE, "channels": 1}
    start = {"streamSid": "MZ1", "accountSid": "AC1", "callSid": call_id, "mediaFormat": audio}
    await socket.send_json({"event": "start", "start": start | {"customParameters": {"token": token}}})
    return Caller(socket)
