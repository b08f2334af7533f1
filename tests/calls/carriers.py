"""Stand-ins for Twilio and Telnyx on loopback. Their own libraries make or check every signature and command."""

import base64
import contextlib
import json
import time
import typing
import uuid
from xml.etree import ElementTree

import httpx
from aiohttp import web
from aiohttp.test_utils import TestServer
from nacl.signing import SigningKey
from pydantic import TypeAdapter
from telnyx.lib.webhook_verification import verify_webhook_signature
from telnyx.types import CallDialParams, calls
from twilio.request_validator import RequestValidator
from websockets.asyncio.client import connect

from antiphon.audio import g711
from antiphon.transports.phone.settings import TelephonySettings
from tests.calls.callers import SocketCaller
from tests.server.client import encode, eventually
from tests.server.serving import serving

PUBLIC = "https://voice.example.com"
ACCOUNT, AUTH_TOKEN, SHARED_SECRET = "AC" + "0" * 32, "the-auth-token", "the-shared-secret"
TELNYX_KEY = SigningKey(bytes(range(32)))
CALLER, OURS = "+15555550100", "+15555550199"
TELNYX_COMMANDS = {
    "answer": calls.ActionAnswerParams,
    "streaming_start": calls.ActionStartStreamingParams,
    "streaming_stop": calls.ActionStopStreamingParams,
    "reject": calls.ActionRejectParams,
    "hangup": calls.ActionHangupParams,
    "transfer": calls.ActionTransferParams,
    "calls": CallDialParams,
}


class RestApi:
    """Both carriers' REST APIs. `answer` may be replaced."""

    def __init__(self):
        self.requests = []

    async def answer(self):
        return web.json_response({"sid": "CA-dialled", "data": {"call_control_id": "v3:dialled"}})

    async def handle(self, request):
        body = await request.json() if request.path.startswith("/v2") else dict(await request.post())
        self.requests.append((request.path, body, request.headers["Authorization"]))
        return await self.answer()

    def bodies(self, ending):
        return [body for path, body, _ in self.requests if path.endswith(ending)]

    async def command(self, ending):
        await eventually(lambda: self.bodies(ending))
        return self.bodies(ending)[-1]

    def check_against_telnyx_types(self):
        for path, body, _ in self.requests:
            if fields := TELNYX_COMMANDS.get(path.rpartition("/")[2]):
                hints = typing.get_type_hints(fields)
                for name, value in body.items():
                    TypeAdapter(hints["from_" if name == "from" else name]).validate_python(value)


@contextlib.asynccontextmanager
async def phone_site(agent=None, *, twilio=(), telnyx=(), **options):
    api, application = RestApi(), web.Application()
    application.router.add_post("/{path:.*}", api.handle)
    async with TestServer(application, host="127.0.0.1") as rest:
        both = {"public_url": PUBLIC, "api_url": str(rest.make_url("")), "from_number": OURS}
        secrets = {"auth_token": AUTH_TOKEN, "shared_keys": {"key-1": SHARED_SECRET}, "account_sid": ACCOUNT}
        keys = {"api_key": "the-api-key", "public_key": encode(bytes(TELNYX_KEY.verify_key)), "connection_id": 7}
        telephony = TelephonySettings(twilio=both | secrets | dict(twilio), telnyx=both | keys | dict(telnyx))
        async with (
            serving(agent, telephony=telephony, **options) as site,
            httpx.AsyncClient(base_url=site.url, trust_env=False, verify=False) as site.http,
        ):
            site.api, site.twilio, site.telnyx = api, Twilio(site), Telnyx(site)
            yield site
    api.check_against_telnyx_types()


class PhoneCaller(SocketCaller):
    rate = 8_000

    def __init__(self, socket, call_id, envelope, encoding):
        super().__init__(socket)
        self.call_id, self.envelope, self.chunk = call_id, envelope, 0
        alaw = encoding == "PCMA"
        self._encode = g711.alaw_encode if alaw else g711.ulaw_encode
        self._decode = g711.alaw_decode if alaw else g711.ulaw_decode

    async def event(self, event, **body):
        await self.send({"event": event, **self.envelope, event: body})

    async def send_audio(self, pcm):
        self.chunk += 1
        await self.event("media", track="inbound", chunk=str(self.chunk), payload=encode(self._encode(pcm)))

    async def acknowledge(self, name):
        await self.event("mark", name=name)

    async def receive(self, frame):
        assert frame.get("streamSid") == self.envelope.get("streamSid")
        if frame["event"] == "media":
            self.queue(self._decode(base64.b64decode(frame["media"]["payload"])))
        elif frame["event"] == "mark":
            self.queue(frame["mark"]["name"])
        else:
            assert frame["event"] == "clear"
            outstanding = [item for _, item in self.buffer if isinstance(item, str)]
            self.buffer.clear()
            for name in outstanding:
                await self.acknowledge(name)

    async def press(self, keys):
        for key in keys:
            await self.event("dtmf", digit=key)

    async def hang_up(self):
        await self.event("stop")


class Carrier:
    def __init__(self, site):
        self.site = site

    @contextlib.asynccontextmanager
    async def call(self, **options):
        async with self.stream(*await self.ring(), **options) as caller, caller.run():
            yield caller

    def _connect(self, public_url, **options):
        assert public_url.startswith("wss://voice.example.com/")
        url = public_url.replace("wss://voice.example.com", self.site.url.replace("http", "ws"))
        return connect(url, proxy=None, max_queue=None, close_timeout=1, **options)


class Twilio(Carrier):
    def __init__(self, site):
        super().__init__(site)
        self.urls = {}

    async def webhook(self, path="/twilio/voice", *, signed_url=None, secret=AUTH_TOKEN, key=None, **fields):
        form = {"AccountSid": ACCOUNT, "CallSid": "CA1", "From": CALLER, "To": OURS, "Direction": "inbound"} | fields
        algorithm = "HMAC_SHA256" if key else None
        signature = RequestValidator(secret).compute_signature(signed_url or PUBLIC + path, form, algorithm)
        settings = {"X-Twilio-Webhooks-Signature-Settings": f"key={key},algorithm={algorithm}"} if key else {}
        return await self.site.http.post(path, data=form, headers={"X-Twilio-Signature": signature} | settings)

    async def ring(self, path="/twilio/voice", **fields):
        call_id = f"CA{uuid.uuid4().hex}"
        return call_id, self.token_in(await self.webhook(path, CallSid=call_id, **fields))

    def token_in(self, answer):
        twiml = ElementTree.fromstring(answer.text)
        assert [verb.tag for verb in twiml] == ["Connect", "Hangup"]
        token = twiml.find("Connect/Stream/Parameter[@name='token']").get("value")
        self.urls[token] = twiml.find("Connect/Stream").get("url")
        return token

    def socket(self, token="", *, secret=AUTH_TOKEN):
        url = self.urls.get(token, "wss://voice.example.com/twilio/media/none")
        signature = RequestValidator(secret).compute_signature(url, {})
        return self._connect(url, additional_headers={"X-Twilio-Signature": signature})

    @contextlib.asynccontextmanager
    async def stream(self, call_id, token, encoding="audio/x-mulaw"):
        async with self.socket(token) as socket:
            caller = PhoneCaller(socket, call_id, {"streamSid": "MZ1"}, encoding)
            await caller.send({"event": "connected", "protocol": "Call", "version": "1.0.0"})
            audio = {"encoding": encoding, "sampleRate": 8000, "channels": 1}
            ids = {"streamSid": "MZ1", "accountSid": ACCOUNT, "callSid": call_id}
            await caller.event("start", **ids, customParameters={"token": token}, mediaFormat=audio)
            yield caller


class Telnyx(Carrier):
    async def webhook(self, event="call.initiated", *, key=TELNYX_KEY, age_s=0, **payload):
        leg = {"call_control_id": "v3:1", "direction": "incoming", "from": CALLER, "to": OURS} | payload
        body, timestamp = json.dumps({"data": {"event_type": event, "payload": leg}}), str(int(time.time() - age_s))
        signature = encode(key.sign(f"{timestamp}|{body}".encode()).signature)
        headers = {"telnyx-signature-ed25519": signature, "telnyx-timestamp": timestamp}
        if not age_s:  # the library signs nothing, but it vouches for this signature
            verify_webhook_signature(body, headers, encode(bytes(key.verify_key)))
        return await self.site.http.post("/telnyx/voice", content=body, headers=headers)

    async def ring(self, event="call.initiated", command="answer", **payload):
        call_id = f"v3:{uuid.uuid4().hex}"
        assert (await self.webhook(event, call_control_id=call_id, **payload)).status_code == 200
        return call_id, await self.token_in(call_id, command)

    async def token_in(self, call_id, command):
        body = await self.site.api.command(f"/v2/calls/{call_id}/actions/{command}")
        assert (body["stream_bidirectional_mode"], body["stream_bidirectional_target_legs"]) == ("rtp", "self")
        return body["stream_url"].removeprefix("wss://voice.example.com/telnyx/media/")

    def socket(self, token="none"):
        return self._connect(f"wss://voice.example.com/telnyx/media/{token}")

    @contextlib.asynccontextmanager
    async def stream(self, call_id, token, encoding="PCMU"):
        async with self.socket(token) as socket:
            caller = PhoneCaller(socket, call_id, {"stream_id": "s1"}, encoding)
            await caller.send({"event": "connected", "version": "1.0.0"})
            audio = {"encoding": encoding, "sample_rate": 8000, "channels": 1}
            await caller.event("start", call_control_id=call_id, media_format=audio)
            yield caller
