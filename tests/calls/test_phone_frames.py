"""The frames of a media stream: what is sent, and what happens to bad ones."""

import asyncio
import base64
import contextlib
import json
import random

import pytest
from websockets.exceptions import ConnectionClosed

from antiphon.app.server import sockets
from antiphon.audio import g711
from antiphon.testing import virtual_time
from antiphon.transports.phone.numbers import Parties
from antiphon.transports.phone.settings import TelnyxSettings, TwilioSettings
from antiphon.transports.phone.stream import StreamError
from antiphon.transports.phone.telnyx import TelnyxStream
from antiphon.transports.phone.twilio import TwilioStream
from tests.calls.carriers import PUBLIC, phone_site
from tests.server.client import encode, eventually
from tests.server.serving import STORY

TWILIO_FORMAT = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
STARTS = {
    "twilio": {"streamSid": 'M"Z', "accountSid": "AC", "callSid": "CA", "mediaFormat": TWILIO_FORMAT},
    "telnyx": {"call_control_id": "v3:1", "media_format": {"encoding": "PCMA", "sample_rate": 8000, "channels": 1}},
}


class Ends:
    """Both of a stream's neighbours: its socket and its session."""

    def __init__(self, carrier):
        self.sent, self.heard, self.positions, self.keys = [], b"", [], []
        if carrier == "twilio":
            self.stream = TwilioStream(self, TwilioSettings(public_url=PUBLIC, auth_token="x"), "")
        else:
            settings = TelnyxSettings(public_url=PUBLIC, api_key="x", public_key=encode(bytes(32)))
            self.stream = TelnyxStream(self, settings, "token")

    @classmethod
    async def started(cls, carrier):
        ends = cls(carrier)
        ends.receive("start", **STARTS[carrier])
        await ends.stream.start(ends)
        return ends

    def receive(self, event, **body):
        self.stream.receive(json.dumps({"event": event, event: body}))

    def bodies(self, event):
        return [frame[event] for frame in self.sent if frame["event"] == event]

    def send(self, text):
        self.sent.append(json.loads(text))

    def hear(self, pcm):
        assert len(pcm) % 2 == 0
        self.heard += pcm

    def played(self, response_id, audio_ms):
        self.positions.append((response_id, audio_ms))

    def keypad(self, digit):
        self.keys.append(digit)

    def close(self, code):
        pass

    def hang_up(self, reason):
        pass


async def test_a_mark_from_before_a_clear_never_counts_even_when_the_same_audio_is_sent_again(carrier):
    ends = await Ends.started(carrier)
    ends.stream.play("r1", bytes(1600), 100)
    ends.stream.clear()
    ends.stream.play("r1", bytes(1600), 100)
    stale, fresh = ends.bodies("mark")
    ends.receive("mark", **stale)
    ends.receive("mark", name="r1:1:9000")
    assert not ends.positions
    ends.receive("mark", **fresh)
    ends.receive("mark", **fresh)
    assert ends.positions == [("r1", 100)]


@virtual_time
async def test_telnyx_audio_is_put_in_order_and_a_lost_chunk_keeps_its_time():
    ends = await Ends.started("telnyx")
    for chunk in (1, 3, 2, 2, 5):
        ends.receive("media", chunk=str(chunk), payload=encode(bytes([chunk]) * 160))
    ends.receive("media", chunk="6", track="outbound", payload=encode(bytes(160)))
    await asyncio.sleep(1)
    assert ends.heard == b"".join(g711.alaw_decode(bytes([n]) * 160) if n else bytes(320) for n in (1, 2, 3, 0, 5))


@virtual_time
async def test_telnyx_is_never_sent_under_20_ms_and_only_a_tail_is_padded():
    ends, sound = await Ends.started("telnyx"), b"\x00\x10" * 40
    for pcm, end_ms in ((sound, 5), (sound * 20, 105), (sound, 110)):
        ends.stream.play("r1", pcm, end_ms)
    await asyncio.sleep(1)
    ends.stream.play("r2", sound, 5)
    ends.stream.clear()
    await asyncio.sleep(1)
    payloads = [base64.b64decode(media["payload"]) for media in ends.bodies("media")]
    assert payloads == [g711.ulaw_encode(sound * 21), g711.ulaw_encode(sound + bytes(240))]
    assert [mark["name"] for mark in ends.bodies("mark")] == ["r1:0:105", "r1:0:110"]


async def test_an_error_from_telnyx_is_logged_once(caplog):
    ends = await Ends.started("telnyx")
    ends.stream.parties = Parties("+15555550199", None, inbound=True)
    for _ in range(2):
        ends.stream.receive(json.dumps({"event": "error", "payload": {"code": 100003}}))
    assert caplog.text.count("100003") == 1


def mutated(value, chance):
    if isinstance(value, dict) and value and chance.random() < 0.85:
        name = chance.choice(list(value))
        others = {key: item for key, item in value.items() if key != name}
        return others | ({name: mutated(value[name], chance)} if chance.random() < 0.8 else {})
    return chance.choice([None, True, -1, 1e308, 2**63, "", "é", "AA=A", "9" * 5000, "-7", "12", [], [[]], {}, value])


async def test_no_frame_does_worse_than_close_its_stream(carrier):
    chance, refused = random.Random(5), 0
    bodies = {"start": STARTS[carrier], "mark": {"name": "r"}, "dtmf": {"digit": "1"}, "stop": {}}
    bodies["media"] = {"track": "inbound", "chunk": "1", "payload": encode(bytes(160))}
    for trial in range(1000):
        ends = await Ends.started(carrier) if trial % 3 else Ends(carrier)
        for event in chance.choices(list(bodies), k=4):
            text = json.dumps(mutated({"event": event, event: bodies[event]}, chance))
            try:
                ends.stream.receive(text if trial % 10 else text.encode()[: chance.randrange(80)] + chance.randbytes(2))
            except StreamError:
                refused += 1
        assert set(ends.keys) <= {"1"}
        assert len(ends.heard) < 100_000
        await ends.stream.close()
    assert 400 < refused < 3600


async def test_bad_frames_and_floods_end_their_own_call_and_no_other(carrier):
    def media(payload):
        return json.dumps({"event": "media", "media": {"chunk": "1", "payload": payload}})

    faults = [("{not json", 1007), (b"\x00\xff", 1007), (media("not base64!"), 1007), (media("A" * 70_000), 1009)]
    faults += [(json.dumps({"event": "start", "start": STARTS[carrier]}), 1007), (media("/" * 60_000), 1008)]
    async with phone_site() as site, site.twilio.call() as bystander:
        await eventually(lambda: site.server.host.sessions)
        for frame, code in faults:
            async with getattr(site, carrier).stream(*await getattr(site, carrier).ring()) as caller:
                with contextlib.suppress(ConnectionClosed):
                    for _ in range(200 if code == 1008 else 1):
                        await caller.socket.send(frame)
                await asyncio.wait_for(caller.socket.wait_closed(), 30)
            assert caller.socket.close_code in ((code, 1006) if code == 1008 else (code,))  # a flood can reset it
            assert (await site.session.wait_ended()).reason == "protocol_error"
        bystander.say("hello", 0.3)
        await bystander.hears(0.1)
        assert site.server.admission.calls == 1


@pytest.mark.parametrize(("name", "encoding"), [("twilio", "audio/l16"), ("telnyx", "OPUS")])
async def test_an_unsupported_codec_is_refused_before_a_session_opens(name, encoding):
    async with phone_site() as site, getattr(site, name).call(encoding=encoding) as caller:
        await eventually(caller.closed.is_set)
        assert (caller.socket.close_code, site.sessions) == (1003, [])


async def test_a_carrier_that_stops_reading_is_dropped(monkeypatch):
    async def blocked(self, message):
        await (asyncio.Event().wait() if message["type"] == "websocket.send" else send(self, message))

    send = sockets.WebSocket.send
    monkeypatch.setattr(sockets.WebSocket, "send", blocked)  # as when the kernel's buffers are full
    monkeypatch.setattr(sockets, "MAX_UNSENT_CHARS", 5_000)
    monkeypatch.setattr(sockets, "_CLOSE_S", 0.05)
    async with phone_site() as site, site.twilio.call():
        await eventually(lambda: site.server.host.sessions)
        site.session.say(STORY)
        assert (await site.session.wait_ended()).reason == "disconnected"
