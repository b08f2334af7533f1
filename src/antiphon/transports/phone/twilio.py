"""Twilio: its signatures, TwiML, REST commands and Media Streams."""

import base64
import hashlib
import hmac
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from xml.etree.ElementTree import Element, SubElement, tostring

import orjson

from antiphon.errors import ConfigError
from antiphon.transports.phone import rest
from antiphon.transports.phone.numbers import Parties, is_number
from antiphon.transports.phone.settings import TwilioSettings
from antiphon.transports.phone.stream import RATE, ULAW, Link, Opening, PhoneStream

VOICE_PATH = "/twilio/voice"
MEDIA_PATH = "/twilio/media"
RETURN_PATH = "/twilio/return"
HANG_UP_TWIML = "<Response><Hangup /></Response>"
_DIGESTS = {"HMAC_SHA1": "sha1", "HMAC_SHA256": "sha256"}


def is_signed(
    settings: TwilioSettings, headers: Mapping[str, str], url: str, fields: Iterable[tuple[str, str]] = ()
) -> bool:
    """Whether Twilio signed this URL and these form fields. Header names are in lower case."""
    parts = (part.partition("=") for part in headers.get("x-twilio-webhooks-signature-settings", "").split(","))
    chosen = {name.strip(): value.strip() for name, _, value in parts}
    digest = _DIGESTS.get(chosen.get("algorithm", "HMAC_SHA1").upper())
    secret = settings.shared_keys.get(chosen["key"]) if "key" in chosen else settings.auth_token
    if not (digest and secret):
        return False
    key, signature = secret.get_secret_value().encode(), headers.get("x-twilio-signature", "").encode()
    form = "".join(name + value for name, value in sorted(set(fields)))
    return any(
        hmac.compare_digest(base64.b64encode(hmac.digest(key, (spelling + form).encode(), digest)), signature)
        for spelling in _spellings(url)
    )


def _spellings(url: str) -> list[str]:
    """Twilio signs a URL sometimes with its port and sometimes without."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
    return [url.replace(parts.netloc, netloc, 1) for netloc in (host, f"{host}:{port}")]


def media_url(settings: TwilioSettings, token: str) -> str:
    """Twilio's signatures carry no time. With a URL for each token, copies of its requests still open no stream."""
    return f"{settings.socket_url}{MEDIA_PATH}/{hashlib.sha256(token.encode()).hexdigest()[:32]}"


def connect_twiml(settings: TwilioSettings, token: str) -> str:
    """The hang-up runs when the socket closes, so ending a call needs no REST request."""
    response = Element("Response")
    stream = SubElement(SubElement(response, "Connect"), "Stream", url=media_url(settings, token))
    SubElement(stream, "Parameter", name="token", value=token)
    SubElement(response, "Hangup")
    return tostring(response, "unicode")


def busy_twiml(settings: TwilioSettings) -> str:
    response = Element("Response")
    if settings.busy_message:
        SubElement(response, "Say").text = settings.busy_message
        SubElement(response, "Hangup")
    else:
        SubElement(response, "Reject", reason="busy")
    return tostring(response, "unicode")


def _dial_twiml(settings: TwilioSettings, parties: Parties, to: str, token: str | None) -> str:
    response = Element("Response")
    dialling = SubElement(response, "Dial")
    if token:
        dialling.set("action", f"{settings.public_url}{RETURN_PATH}/{token}")
    # Twilio passes the caller's number on, and the person's carrier may refuse a call that has none.
    if not (parties.inbound and is_number(parties.theirs)) and (ours := settings.own_number(parties)):
        dialling.set("callerId", ours)
    SubElement(dialling, "Number" if is_number(to) else "Sip").text = to
    return tostring(response, "unicode")


async def dial(settings: TwilioSettings, to: str, from_number: str, details: Mapping[str, str]) -> str:
    """The details come back in the webhook's query, under Twilio's signature."""
    if not settings.account_sid:
        raise ConfigError("An outbound call needs account_sid in [telephony.twilio]. Add it.")
    url = settings.public_url + VOICE_PATH + (f"?{urlencode(details)}" if details else "")
    answer = await _command(settings, settings.account_sid, "Calls", {"To": to, "From": from_number, "Url": url})
    return str(answer.get("sid", ""))


async def _command(settings: TwilioSettings, account: str, resource: str, form: dict[str, str]) -> dict[str, Any]:
    credentials = base64.b64encode(f"{account}:{settings.auth_token.get_secret_value()}".encode()).decode()
    url = f"{settings.api_url}/2010-04-01/Accounts/{quote(account, safe='')}/{resource}.json"
    return await rest.post("Twilio", url, data=form, headers={"Authorization": f"Basic {credentials}"})


class TwilioStream(PhoneStream):
    def __init__(self, link: Link, settings: TwilioSettings, signed_url: str) -> None:
        super().__init__(link, ULAW)
        self._settings = settings
        self._signed_url = signed_url
        self._account = ""

    def _read_start(self, frame: dict[str, Any]) -> Opening:
        start = frame["start"]
        self._account = str(start["accountSid"])
        self._envelope = f'"streamSid":{orjson.dumps(start.get("streamSid") or frame["streamSid"]).decode()},'
        audio = start["mediaFormat"]
        supported = (audio["encoding"], audio["sampleRate"], audio["channels"]) == ("audio/x-mulaw", RATE, 1)
        token = start.get("customParameters", {}).get("token", "")
        belongs = media_url(self._settings, token) == self._signed_url
        return Opening(start["callSid"], token if belongs else "", ULAW if supported else None)

    async def _transfer(self, call_id: str, parties: Parties, to: str, token: str | None) -> None:
        form = {"Twiml": _dial_twiml(self._settings, parties, to, token)}
        await _command(self._settings, self._account, f"Calls/{quote(call_id, safe='')}", form)
