"""Who gets a phone call, and as whom."""

import asyncio
from xml.etree import ElementTree

import pytest
from aiohttp import web
from nacl.signing import SigningKey
from websockets.exceptions import InvalidStatus

from antiphon import Agent, ConfigError, Profile
from antiphon.app.config import parse_config
from antiphon.app.server.phone import media, switchboard
from tests.calls.carriers import CALLER, OURS, PUBLIC, SHARED_SECRET, phone_site
from tests.server.client import eventually
from tests.server.serving import serving


async def close_code(stream):
    async with stream as caller:
        await asyncio.wait_for(caller.socket.wait_closed(), 30)
        return caller.socket.close_code


async def test_twilio_webhooks_need_a_signature_over_the_public_url(caplog):
    async with phone_site() as site:
        webhook = site.twilio.webhook
        good = [
            await webhook(CallerName="Zoë & <Co> +1", Empty=""),
            await webhook("/twilio/voice?campaign=a%20b"),
            await webhook(signed_url=f"{PUBLIC}:443/twilio/voice"),
            await webhook(secret=SHARED_SECRET, key="key-1"),
        ]
        genuine = good[0].request
        unknown = {**genuine.headers, "X-Twilio-Webhooks-Signature-Settings": "algorithm=HMAC_MD5"}
        forged = [
            await webhook(secret="wrong"),
            await webhook(secret=SHARED_SECRET, key="key-2"),
            await webhook(key="key-1"),
            await webhook(signed_url=f"{site.url}/twilio/voice"),
            await webhook("/twilio/voice?profile=admin", signed_url=f"{PUBLIC}/twilio/voice"),
            await site.http.post(
                "/twilio/voice", content=genuine.content.replace(b"CA1", b"CA2"), headers=genuine.headers
            ),
            await site.http.post("/twilio/voice", content=genuine.content, headers=unknown),
            await site.http.post("/twilio/voice", content=b"\xff=%ff", headers={"X-Twilio-Signature": b"\xe9"}),
        ]
        assert [answer.status_code for answer in good + forged] == [200] * len(good) + [403] * len(forged)
        assert (await site.http.post("/twilio/voice", content=bytes(100_000))).status_code == 413
        with pytest.raises(InvalidStatus, match="403"):
            await site.twilio.socket(secret="wrong")
    assert caplog.text.count("check public_url") == 1


async def test_copies_of_twilios_signed_requests_open_no_stream():
    async with phone_site() as site:
        genuine = await site.twilio.webhook()
        copied_url = site.twilio.urls[site.twilio.token_in(genuine)]
        token = site.twilio.token_in(await site.http.send(genuine.request))
        site.twilio.urls[token] = copied_url  # the only one whose signature the copier has seen
        assert await close_code(site.twilio.stream("CA1", token)) == 1008
        assert not site.sessions


async def test_telnyx_webhooks_need_a_recent_signature():
    async with phone_site() as site:
        genuine = (await site.telnyx.webhook("call.bridged")).request
        forged = [
            await site.telnyx.webhook(key=SigningKey(bytes(32))),
            await site.telnyx.webhook(age_s=400),
            await site.telnyx.webhook(age_s=-400),
            await site.http.post(
                "/telnyx/voice", content=genuine.content.replace(b"v3:1", b"v3:2"), headers=genuine.headers
            ),
            await site.http.post("/telnyx/voice", content=genuine.content),
        ]
        assert {answer.status_code for answer in forged} == {403}
        assert (await site.telnyx.webhook(call_control_id=[1])).status_code == 400
        assert not site.api.requests


async def test_a_token_opens_one_stream_of_its_own_call(carrier, monkeypatch):
    async with phone_site() as site:
        ours, other = (site.twilio, site.telnyx) if carrier == "twilio" else (site.telnyx, site.twilio)
        call_id, token = await ours.ring()
        assert await close_code(ours.stream(call_id, "guessed")) == 1008
        assert await close_code(ours.stream("another-call", (await ours.ring())[1])) == 1008
        assert await close_code(ours.stream(*await other.ring())) == 1008
        with monkeypatch.context() as patch:
            patch.setattr(switchboard, "TOKEN_S", -1)
            assert await close_code(ours.stream(*await ours.ring())) == 1008
        assert not site.sessions

        async with ours.stream(call_id, token):
            await eventually(lambda: site.server.host.sessions)
            assert await close_code(ours.stream(call_id, token)) == 1008
            assert [session.ended for session in site.sessions] == [False]
            assert not site.api.bodies("hangup")


async def test_a_socket_that_names_no_call_is_closed(monkeypatch):
    monkeypatch.setattr(media, "START_S", 0.05)
    async with phone_site() as site, site.telnyx.socket() as socket:
        await asyncio.wait_for(socket.wait_closed(), 30)
        assert socket.close_code == 1008


async def test_the_same_caller_id_is_a_new_stranger_each_time(carrier):
    agent = Agent("Be brief.", profiles={"phone": Profile()})
    async with phone_site(agent, **{carrier: {"profile": "phone"}}) as site:
        async with getattr(site, carrier).call(), getattr(site, carrier).call():
            await eventually(lambda: len(site.server.host.sessions) == 2)
        first, second = (session.call for session in site.sessions)
    assert first.principal != second.principal
    assert CALLER not in first.principal
    assert (first.caller_id, first.verified, first.profile, first.channel) == (CALLER, False, "phone", "phone")
    assert first.metadata.items() >= {"carrier": carrier, "direction": "inbound", "number": OURS}.items()


async def test_a_full_server_refuses_politely_and_a_draining_one_passes_the_call_on():
    message = "Busy </Say><Dial>1</Dial> & sorry"
    async with phone_site(max_calls=1, twilio={"busy_message": message}) as site:
        overtaken = await site.twilio.ring()
        async with site.twilio.call():
            await eventually(lambda: site.server.host.sessions)
            twiml = ElementTree.fromstring((await site.twilio.webhook()).text)
            assert [(verb.tag, verb.text) for verb in twiml] == [("Say", message), ("Hangup", None)]
            async with site.twilio.stream(*overtaken) as caller, caller.run():
                await caller.hears(0.1)
                await caller.receive({"event": "clear", "streamSid": "MZ1"})  # skips to the end of the apology
                await eventually(caller.closed.is_set)
            await site.telnyx.webhook()
            assert (await site.api.command("reject"))["cause"] == "USER_BUSY"
        await site.server.drain(30)
        assert [(await carrier.webhook()).status_code for carrier in (site.twilio, site.telnyx)] == [503, 503]
        assert len(site.sessions) == 1


async def test_a_full_server_neither_asks_somebody_that_it_rang_to_call_again_nor_ends_a_call_for_a_repeated_webhook():
    async def refuse():
        return web.json_response({"errors": [{"code": "90103"}]}, status=422)

    async with phone_site(max_calls=1) as site, site.telnyx.call() as caller:
        await eventually(lambda: site.server.host.sessions)
        twiml = ElementTree.fromstring((await site.twilio.webhook(Direction="outbound-api")).text)
        assert [verb.tag for verb in twiml] == ["Hangup"]

        site.api.answer = refuse
        await site.telnyx.webhook(call_control_id=caller.call_id)
        await site.api.command("reject")
        site.session.say("Still here.")
        await caller.hears(0.3)
        assert not site.api.bodies("hangup")


@pytest.mark.parametrize(
    ("agent", "table", "why"),
    [(Agent(), {"profile": "storm"}, "no profile called"), (Agent(transfer_to="020 7946 0000"), {}, "Give a number")],
)
async def test_what_would_fail_on_every_call_stops_the_start(agent, table, why):
    with pytest.raises(ConfigError, match=why):
        async with phone_site(agent, twilio=table):
            pass


async def test_a_call_that_cannot_start_gets_an_apology_and_is_hung_up(caplog):
    def on_call(call):
        raise LookupError("no such customer")

    async with phone_site(Agent("Be brief.", on_call=on_call)) as site, site.telnyx.call() as caller:
        await caller.hears(0.1)
        await caller.receive({"event": "clear"})
        await site.api.command("hangup")
        assert site.server.admission.calls == 0
    assert "could not start" in caplog.text


async def test_a_carrier_that_is_not_configured_has_no_routes():
    async with serving() as site:
        assert {(await site.post(f"/{name}/voice")).status_code for name in ("twilio", "telnyx")} == {404}


@pytest.mark.parametrize(
    ("carrier_name", "table", "named"),
    [
        ("twilio", {"auth_token": "secret"}, "public_url"),
        ("twilio", {"auth_token": "secret", "public_url": "http://voice.example.com"}, "https://"),
        ("twilio", {"auth_token": "secret", "public_url": "voice.example.com"}, "https://"),
        ("twilio", {"auth_token": "", "public_url": PUBLIC}, "auth_token"),
        ("telnyx", {"api_key": "secret", "public_url": PUBLIC, "public_key": "c2VjcmV0"}, "Ed25519"),
    ],
)
def test_a_wrong_table_is_named_without_its_secrets(carrier_name, table, named):
    with pytest.raises(ConfigError, match=named) as refusal:
        parse_config({"telephony": {carrier_name: table}})
    assert "secret" not in str(refusal.value)
