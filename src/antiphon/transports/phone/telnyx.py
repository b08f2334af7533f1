"""Telnyx: its signatures, Call Control commands and media streaming."""

import asyncio
import base64
import contextlib
import logging
import time
import uuid
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import orjson

from antiphon.errors import ConfigError
from antiphon.ports.transport import Uplink
from antiphon.transports.jitter import JitterBuffer
from antiphon.transports.phone import rest
from antiphon.transports.phone.numbers import Parties
from antiphon.transports.phone.settings import TelnyxSettings
from antiphon.transports.phone.stream import ALAW, RATE, ULAW, Link, Opening, PhoneStream

log = logging.getLogger(__name__)

VOICE_PATH = "/telnyx/voice"
MEDIA_PATH = "/telnyx/media"
MAX_SKEW_S = 300
_CODECS = {"PCMU": ULAW, "PCMA": ALAW}
_ALREADY_ENDED = "90018"
_FRAME_BYTES = RATE // 50 * 2  # 20 ms, the least that Telnyx takes
_FILL_S = 0.03  # how long a shorter piece waits for more before it is padded
_STATE_KEY = "antiphon"


def is_signed(settings: TelnyxSettings, headers: Mapping[str, str], body: bytes) -> bool:
    """Whether Telnyx signed this body, and recently. Header names are in lower case."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    key = Ed25519PublicKey.from_public_bytes(base64.b64decode(settings.public_key + "=="))
    timestamp = headers.get("telnyx-timestamp", "")
    try:
        key.verify(base64.b64decode(headers.get("telnyx-signature-ed25519", "")), f"{timestamp}|".encode() + body)
        return abs(time.time() - int(timestamp)) <= MAX_SKEW_S
    except (InvalidSignature, ValueError):
        return False


def read_state(client_state: str | None) -> dict[str, Any]:
    """What we attached to a call leg, which Telnyx repeats in its webhooks. Other programs' state is ignored."""
    try:
        return dict(orjson.loads(base64.b64decode(client_state or ""))[_STATE_KEY])
    except (ValueError, LookupError, TypeError):
        return {}


def _state(**state: object) -> str:
    return base64.b64encode(orjson.dumps({_STATE_KEY: state})).decode()


async def dial(settings: TelnyxSettings, to: str, from_number: str, details: Mapping[str, str]) -> str:
    if not settings.connection_id:
        raise ConfigError("An outbound call needs connection_id in [telephony.telnyx]. Add it.")
    body = {"connection_id": settings.connection_id, "to": to, "from": from_number}
    body["preferred_codecs"] = ",".join(_CODECS)  # a stream is transcoded only between these
    body |= {"webhook_url": settings.public_url + VOICE_PATH, "client_state": _state(dialled=dict(details))}
    answer = await _post(settings, "calls", body)
    return str(answer.get("data", {}).get("call_control_id", ""))


async def start_stream(
    settings: TelnyxSettings, call_id: str, token: str, *, answer: bool = False, occasion: str = ""
) -> None:
    """The token is in the URL because the command that answers has no other place for one."""
    body = {
        "stream_url": f"{settings.socket_url}{MEDIA_PATH}/{token}",
        "stream_track": "inbound_track",
        "stream_codec": settings.codec,
        "stream_bidirectional_mode": "rtp",
        "stream_bidirectional_codec": settings.codec,
        "stream_bidirectional_target_legs": "self",  # the call has no other leg
        "client_state": _state(),
    }
    if not await _try(settings, call_id, "answer" if answer else "streaming_start", body, occasion):
        await hang_up(settings, call_id)


async def restart_stream(settings: TelnyxSettings, call_id: str, token: str) -> None:
    """A call can have one two-way stream, and Telnyx may still count the one whose socket we closed."""
    with contextlib.suppress(rest.CarrierError):
        await _command(settings, call_id, "streaming_stop", {}, token)
    await start_stream(settings, call_id, token, occasion=token)


async def reject(settings: TelnyxSettings, call_id: str) -> None:
    """A failure is not followed by a hang-up: the webhook may be a repeat, about a call that is going well."""
    await _try(settings, call_id, "reject", {"cause": "USER_BUSY"})


async def hang_up(settings: TelnyxSettings, call_id: str) -> None:
    await _try(settings, call_id, "hangup", {})


async def _try(settings: TelnyxSettings, call_id: str, action: str, body: dict[str, str], occasion: str = "") -> bool:
    try:
        await _command(settings, call_id, action, body, occasion, harmless=(_ALREADY_ENDED,))
    except rest.CarrierError as error:
        log.error("The command '%s' failed on a phone call. %s", action, error)
        return False
    return True


async def _command(
    settings: TelnyxSettings,
    call_id: str,
    action: str,
    body: dict[str, str],
    occasion: str,
    harmless: tuple[str, ...] = (),
) -> None:
    """Telnyx ignores a repeated command id, so a webhook that is delivered twice has its effect once."""
    command_id = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{call_id}/{action}/{occasion}"))
    resource = f"calls/{quote(call_id, safe=':')}/actions/{action}"
    await _post(settings, resource, body | {"command_id": command_id}, harmless)


async def _post(
    settings: TelnyxSettings, resource: str, body: dict[str, str], harmless: tuple[str, ...] = ()
) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {settings.api_key.get_secret_value()}"}
    return await rest.post("Telnyx", f"{settings.api_url}/v2/{resource}", json=body, headers=headers, harmless=harmless)


class TelnyxStream(PhoneStream):
    def __init__(self, link: Link, settings: TelnyxSettings, token: str) -> None:
        super().__init__(link, _CODECS[settings.codec])
        self._settings = settings
        self._token = token
        self._inbound: JitterBuffer[bytes] = JitterBuffer(self._hear)
        self._complained = False
        self._short = b""
        self._padding: asyncio.TimerHandle | None = None

    def play(self, response_id: str, pcm: bytes, end_ms: int) -> None:
        pcm = self._take_short() + pcm
        if len(pcm) >= _FRAME_BYTES:
            super().play(response_id, pcm, end_ms)
        else:
            self._short = pcm
            silence = bytes(_FRAME_BYTES - len(pcm))
            self._padding = asyncio.get_running_loop().call_later(_FILL_S, self.play, response_id, silence, end_ms)

    def clear(self) -> None:
        self._take_short()
        super().clear()

    async def close(self) -> None:
        """Here the call outlives its stream, so it has to be hung up."""
        self._take_short()
        self._inbound.close()
        await super().close()
        if self._request:
            await asyncio.wait([self._request])
        if self._opening and self.parties and not self._transferred:
            await hang_up(self._settings, self._opening.call_id)

    def _take_short(self) -> bytes:
        if self._padding:
            self._padding.cancel()
        short, self._short = self._short, b""
        return short

    def _on_event(self, event: object, frame: dict[str, Any]) -> Opening | None:
        if event == "error" and self.parties and not self._complained:
            self._complained = True
            log.warning("Telnyx reports error %.12r on a stream. Look it up.", frame.get("payload", {}).get("code"))
        return super()._on_event(event, frame)

    def _on_audio(self, uplink: Uplink, media: dict[str, Any], pcm: bytes) -> None:
        self._inbound.push(int(media["chunk"]), pcm)

    def _hear(self, pcm: bytes, missing: int) -> None:
        if self._uplink:
            self._uplink.hear(bytes(missing * _FRAME_BYTES) + pcm)

    def _read_start(self, frame: dict[str, Any]) -> Opening:
        start = frame["start"]
        audio = start["media_format"]
        supported = (audio["sample_rate"], audio["channels"]) == (RATE, 1)
        return Opening(start["call_control_id"], self._token, _CODECS.get(audio["encoding"]) if supported else None)

    async def _transfer(self, call_id: str, parties: Parties, to: str, token: str | None) -> None:
        body = {"to": to, "client_state": _state(transferred=True)}
        body["target_leg_client_state"] = _state(transfer_of=call_id, token=token)
        # Telnyx would call from the first leg's destination, which on an outbound call is not our number.
        if ours := self._settings.own_number(parties):
            body["from"] = ours
        await _command(self._settings, call_id, "transfer", body, occasion=uuid.uuid4().hex)
