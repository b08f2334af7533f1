"""`/v1/realtime/calls`, with aiortc as the client."""

import asyncio
import json
import random
import re
import socket
import sys

import numpy as np
import pytest

from antiphon import Agent
from antiphon.app.server.realtime import webrtc
from antiphon.testing import virtual_time
from antiphon.testing.tones import tone
from antiphon.transports.webrtc import channel, opus
from antiphon.transports.webrtc.media import Media
from antiphon.transports.webrtc.peer import OfferError, Peer
from benchmarks.webrtc_loss.client import Client, Network
from tests.calls.callers import call_by_webrtc
from tests.server.client import check_event, eventually
from tests.server.serving import WEATHER_TOOL, serving

CALLS = "/v1/realtime/calls"


@pytest.fixture
async def offer():
    client = Client(24_000)
    text = await client.offer()
    await client.close()
    return text


async def test_a_client_tool_is_used_over_a_lossy_network_and_every_event_is_valid():
    def form(offer):
        session = json.dumps({"type": "realtime", "tools": [WEATHER_TOOL]})
        return {"files": {"sdp": (None, offer, "application/sdp"), "session": (None, session, "application/json")}}

    async with serving() as site:
        secret = await site.secret(principal="ada", session={"type": "realtime", "instructions": "Be terse."})
        async with call_by_webrtc(site, Network(0.05, 0.06), request=form, credential=secret) as caller:
            caller.say("weather", 0.5)
            await eventually(lambda: caller.seen("response.function_call_arguments.done"))
            [request] = caller.seen("response.function_call_arguments.done")
            result = {"type": "function_call_output", "call_id": request["call_id"], "output": "a cold and windy day"}
            caller.client.send("conversation.item.create", item=result)
            await caller.hears(0.2)
            caller.client.send("output_audio_buffer.clear")
            await eventually(lambda: caller.seen("output_audio_buffer.cleared"))

    assert (site.session.call.principal, site.session.call.channel) == ("ada", "webrtc")
    assert caller.client.events[0]["session"]["instructions"] == "Be terse."
    assert caller.seen("output_audio_buffer.started")
    assert not caller.seen("response.output_audio.delta")
    for event in caller.client.events:
        check_event(event)


async def test_only_its_own_principal_or_the_key_hangs_a_call_up():
    async with serving(Agent("Be brief.", greeting="Hello."), mount="/voice") as site:
        ada, bob = await site.secret(principal="ada"), await site.secret(principal="bob")
        async with call_by_webrtc(site, channel=False, credential=ada) as caller:
            await caller.hears(0.1)
            hang_up = caller.answer.headers["Location"].removeprefix("/voice") + "/hangup"
            assert caller.answer.headers["Location"].startswith(f"/voice{CALLS}/rtc_")
            assert [(await site.post(hang_up, who)).status_code for who in ("wrong", bob, ada)] == [401, 404, 200]
            await eventually(lambda: caller.closed.is_set() and not site.server.admission.calls)
            assert (await site.session.wait_ended()).reason == "hang_up"
            assert (await site.post(hang_up)).status_code == 404


async def test_bad_requests_are_refused_and_hold_no_seat(offer, monkeypatch):
    async with serving(max_calls=1) as site:

        async def refusal(*credential, path=CALLS, **body):
            answer = await site.post(path, *credential, **body)
            return answer.status_code, answer.json()["error"]["code"]

        assert await refusal("wrong", content=offer) == (401, "invalid_api_key")
        video, unsigned = offer.replace("m=application", "m=video"), re.sub(r"a=ice-pwd.*\n", "", offer)
        for text in ("", "{}", b"\xff", offer.replace("opus", "speex"), video, unsigned, offer + "a=x\n" * 9000):
            assert await refusal(content=text) == (400, "invalid_offer")
        assert await refusal(files={"other": (None, offer)}) == (400, "invalid_offer")
        assert (await refusal(files={"sdp": (None, offer), "session": (None, "{")}))[0] == 400
        assert (await refusal(path=f"{CALLS}?extensions=resume", content=offer))[0] == 400
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "antiphon.transports.webrtc.peer", None)
            assert await refusal(content=offer) == (501, "webrtc_not_installed")

        answer = await site.post(CALLS, content=offer)
        assert await refusal(content=offer) == (503, "server_full")
        assert not site.sessions
        assert (await site.post(answer.headers["Location"] + "/hangup")).status_code == 200


async def test_an_offer_that_never_connects_opens_no_session_and_its_addresses_get_no_packet(offer, monkeypatch):
    monkeypatch.setattr(webrtc, "CONNECT_S", 0.3)
    with socket.socket(type=socket.SOCK_DGRAM) as named:
        named.bind(("127.0.0.1", 0))
        named.setblocking(False)
        async with serving() as site:
            pointed = re.sub(r"127\.0\.0\.1 \d+ typ", f"127.0.0.1 {named.getsockname()[1]} typ", offer)
            answer = await site.post(CALLS, content=pointed)
            assert set(re.findall(r"(\S+) \d+ typ", answer.text)) == {"127.0.0.1"}
            await eventually(lambda: not site.server.admission.calls)
            assert not site.sessions
        with pytest.raises(BlockingIOError):
            named.recv(1500)


async def test_behind_a_nat_the_answer_names_the_public_address(offer):
    peer = Peer()
    answer = await peer.answer(offer, "127.0.0.1", "127.0.0.9")
    await peer.close()
    assert set(re.findall(r"127\.0\.0\.\d", answer)) == {"127.0.0.9"}


async def test_a_damaged_offer_is_answered_or_refused(offer):
    chance, refused = random.Random(3), 0
    for _ in range(150):
        words = re.split(r"([ :=/\n])", offer)
        for _ in range(chance.randint(1, 4)):
            words[chance.randrange(len(words))] = chance.choice(
                ["", "-1", "0", "9" * 30, "é", "\n", chance.choice(words)]
            )
        peer = Peer()
        try:
            assert "opus" in await peer.answer("".join(words), "127.0.0.1")
        except OfferError:
            refused += 1
        await peer.close()
    assert 15 < refused < 140


async def test_a_bad_event_gets_an_error_and_a_flood_of_them_ends_the_call():
    async with serving() as site, call_by_webrtc(site) as caller:
        await eventually(lambda: caller.seen("session.created"))
        caller.client.channel.send(b"\xff")
        await eventually(lambda: caller.seen("error"))
        assert not site.session.ended
        for _ in range(500):
            caller.client.channel.send("{")
        assert (await site.session.wait_ended()).reason == "protocol_error"


async def test_the_channel_drops_a_peer_that_does_not_read_or_sends_too_much():
    for fill in ("send", "_receive"):
        link = channel.ChannelLink()
        for _ in range(10):
            getattr(link, fill)("x" * 100_000)
        assert not link.closed.is_set()
        getattr(link, fill)("x" * 100_000)
        assert link.closed.is_set()
        assert link.overflowed


class Listener:
    heard = b""

    def hear(self, pcm):
        self.heard += pcm


def packets(count):
    encoder, pcm = opus.Encoder(), tone(200, count * opus.FRAME_S, opus.RATE)
    size = 2 * opus.FRAME_SAMPLES
    return [bytes(encoder.encode(pcm[at : at + size])) for at in range(0, len(pcm), size)]


def levels(pcm):
    samples = np.frombuffer(pcm, np.int16)
    return np.abs(
        samples[: len(samples) // opus.FRAME_SAMPLES * opus.FRAME_SAMPLES].reshape(-1, opus.FRAME_SAMPLES)
    ).max(1)


@virtual_time
async def test_a_lost_packet_is_concealed_across_the_wrap_and_early_audio_is_kept():
    media, listener = Media(), Listener()
    for index, payload in enumerate(packets(40)):
        if index not in (20, 30):
            media.receive((65_515 + index) % 2**16, payload, 960 * index)
        if index == 10:
            await media.start(listener)
        await asyncio.sleep(opus.FRAME_S)
    await media.close()
    assert len(listener.heard) / 2 / opus.RATE == pytest.approx(0.8, abs=0.003)
    assert levels(listener.heard)[3:].min() > 3000


@virtual_time
async def test_a_sender_that_stops_sending_is_heard_as_silence():
    media, listener = Media(), Listener()
    await media.start(listener)
    first, second = packets(2)
    media.receive(1, first, 0)
    await asyncio.sleep(0.81)
    media.receive(41, second, 40 * 960)
    await asyncio.sleep(0.085)
    await media.close()
    assert len(listener.heard) / 2 / opus.RATE == pytest.approx(0.84, abs=0.01)


@virtual_time
async def test_random_packets_give_a_bounded_amount_of_audio():
    media, listener, chance = Media(), Listener(), random.Random(2)
    await media.start(listener)
    for number in range(0, 20_000, 10):
        media.receive(
            chance.choice([number, chance.randrange(2**16)]),
            chance.randbytes(chance.randrange(60)),
            chance.randrange(2**32),
        )
    await media.close()
    assert 0 < len(listener.heard) / 2 / opus.RATE < 120
