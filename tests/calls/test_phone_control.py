"""Transfers and outbound calls."""

import asyncio
import base64
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from aiohttp import web

from antiphon import Agent, AntiphonError, Config, Profile, dial
from antiphon.testing import Use
from tests.calls.carriers import ACCOUNT, AUTH_TOKEN, CALLER, OURS, PUBLIC, phone_site
from tests.server.client import eventually

PERSON = {"person": ["Hold on.", Use("transfer_to_person", {"summary": "A bill."})]}


async def test_twilio_transfers_after_the_last_word_even_if_the_stream_ends_before_its_answer():
    desk = "sip:desk@example.com?a=</Sip>&b=2"
    async with phone_site(Agent("Be brief.", transfer_to=desk), replies=PERSON) as site, site.twilio.call() as caller:
        unplayed = []

        async def end_the_stream_first():
            unplayed.append(len(caller.buffer))
            await caller.hang_up()
            await caller.closed.wait()
            return web.json_response({})

        site.api.answer = end_the_stream_first
        caller.say("person", 0.3)
        await caller.hears(0.1)
        assert (await site.session.wait_ended()).reason == "transferred"

    [(path, body, credentials)] = site.api.requests
    assert path == f"/2010-04-01/Accounts/{ACCOUNT}/Calls/{caller.call_id}.json"
    assert base64.b64decode(credentials.removeprefix("Basic ")).decode() == f"{ACCOUNT}:{AUTH_TOKEN}"
    assert ElementTree.fromstring(body["Twiml"]).findtext("Dial/Sip") == desk
    assert unplayed == [0]
    assert "call.transferred" in site.event_types


async def test_telnyx_leaves_a_transferred_call_up_until_the_persons_leg_ends():
    async with phone_site() as site, site.telnyx.call() as caller:
        await eventually(lambda: site.server.host.sessions)
        await site.session.transfer("+44 (0)20 7946-0000")
        assert (await site.session.wait_ended()).reason == "transferred"
        [transfer] = site.api.bodies("transfer")
        assert (transfer["to"], site.api.bodies("hangup")) == ("+442079460000", [])

        await site.telnyx.webhook(
            "call.hangup", hangup_cause="normal_clearing", client_state=transfer["target_leg_client_state"]
        )
        await site.api.command(f"{caller.call_id}/actions/hangup")


async def test_a_transfer_that_nobody_takes_comes_back_to_the_same_conversation(carrier):
    agent = Agent("Be brief.", greeting="Hello.")
    async with phone_site(agent, replies={"": "Nobody is free."}) as site:
        line = getattr(site, carrier)
        async with line.call() as caller:
            await caller.hears(0.1)
            site.session.verify("ada")
            await site.session.transfer(OURS, "A bill.")
            await site.session.wait_ended()

        if carrier == "twilio":
            dialling = ElementTree.fromstring(site.api.requests[-1][1]["Twiml"]).find("Dial")
            path = dialling.get("action").removeprefix(PUBLIC)
            assert "Connect" not in (await line.webhook(path, DialCallStatus="completed")).text
            token = line.token_in(await line.webhook(path, DialCallStatus="no-answer"))
        else:
            [transfer] = site.api.bodies("transfer")
            await line.webhook(
                "streaming.failed", call_control_id=caller.call_id, client_state=transfer["client_state"]
            )
            await line.webhook("call.hangup", hangup_cause="timeout", client_state=transfer["target_leg_client_state"])
            token = await line.token_in(caller.call_id, "streaming_start")
            assert not site.api.bodies("hangup")
        async with line.stream(caller.call_id, token) as caller, caller.run():
            await caller.hears(0.1)
            first, second = site.sessions
            await second.wait_idle()

    assert (second.id, second.call) == (first.id, first.call)
    *before, note, answer = (entry.item.text for entry in second.history)
    assert (before, answer) == (["Hello.", "Passed to a person: A bill."], "Nobody is free.")
    assert note.startswith("Nobody took the transfer")


@pytest.mark.parametrize(
    ("leg", "caller_id", "shown"),
    [
        ({}, CALLER, None),
        ({"From": "+266696687"}, None, OURS),
        ({"From": "sip:a@b.c", "To": "sip:d@e.f"}, "sip:a@b.c", OURS),
    ],
)
async def test_twilio_transfers_from_our_number_when_the_caller_has_none(leg, caller_id, shown):
    async with phone_site() as site, site.twilio.stream(*await site.twilio.ring(**leg)):
        await eventually(lambda: site.server.host.sessions)
        await site.session.transfer("+442079460000")
    assert site.session.call.caller_id == caller_id
    assert ElementTree.fromstring(site.api.requests[-1][1]["Twiml"]).find("Dial").get("callerId") == shown


async def test_a_transfer_that_was_already_requested_outlives_its_cancellation():
    async with phone_site() as site, site.telnyx.call():
        await eventually(lambda: site.server.host.sessions)

        async def accept_too_late():
            transferring.cancel()
            return web.json_response({})

        site.api.answer = accept_too_late
        transferring = asyncio.create_task(site.session.transfer(OURS))
        assert (await site.session.wait_ended()).reason == "transferred"
        assert not site.api.bodies("hangup")


async def test_the_call_goes_on_after_a_transfer_fails(carrier):
    async def refuse():
        return web.json_response(
            {"code": 21220} if carrier == "twilio" else {"errors": [{"code": "21220"}]}, status=400
        )

    async with phone_site() as site, getattr(site, carrier).call() as caller:
        await eventually(lambda: site.server.host.sessions)
        site.api.answer = refuse
        with pytest.raises(AntiphonError, match="error 21220"):
            await site.session.transfer(OURS)
        with pytest.raises(AntiphonError, match="Give a number"):
            await site.session.transfer("the front desk")
        site.session.say("Sorry.")
        await caller.hears(0.1)


async def test_an_outbound_call_brings_its_metadata_and_profile_to_the_agent(carrier):
    async with phone_site(Agent("Be brief.", profiles={"reminder": Profile()})) as site:
        details = {"profile": "reminder", "metadata": {"order": "é & 7"}}
        assert "dialled" in await dial(CALLER, site.server.host.config, carrier=carrier, **details)
        [(_, order, _)] = site.api.requests
        if carrier == "twilio":
            leg = {"From": order["From"], "To": order["To"], "Direction": "outbound-api"}
            ringing = await site.twilio.ring(order["Url"].removeprefix(PUBLIC), **leg)
        else:
            leg = {name: order[name] for name in ("from", "to", "client_state")} | {"direction": None}
            ringing = await site.telnyx.ring("call.answered", "streaming_start", **leg)
        async with getattr(site, carrier).stream(*ringing):
            await eventually(lambda: site.server.host.sessions)
            await site.session.transfer("+442079460000")

    transfer = site.api.requests[-1][1]
    assert (transfer.get("from") or ElementTree.fromstring(transfer["Twiml"]).find("Dial").get("callerId")) == OURS
    call = site.session.call
    assert (call.caller_id, call.verified, call.profile) == (CALLER, False, "reminder")
    assert call.metadata.items() >= {"order": "é & 7", "direction": "outbound", "number": OURS}.items()


async def test_a_telnyx_webhook_that_comes_twice_gives_the_same_command_twice():
    async with phone_site() as site:
        await site.telnyx.webhook()
        await site.telnyx.webhook()
        await eventually(lambda: len(site.api.requests) == 2)
    assert len({body["command_id"] for body in site.api.bodies("answer")}) == 1


async def test_the_dial_command_prints_the_calls_id_or_one_line(tmp_path):
    async with phone_site() as site:
        table = site.server.host.config.telephony.twilio.model_dump(include={"api_url", "public_url", "account_sid"})
        lines = [f'{name} = "{value}"' for name, value in (table | {"auth_token": AUTH_TOKEN}).items()]
        (config := tmp_path / "antiphon.toml").write_text("\n".join(["[telephony.twilio]", *lines]))

        async def command(*arguments):
            line = [sys.executable, "-m", "antiphon", "dial", "--config", config, *arguments]
            done = await asyncio.to_thread(subprocess.run, line, capture_output=True, text=True)
            return done.returncode, done.stdout + done.stderr

        assert await command(CALLER, "--from", OURS, "--metadata", "order=7") == (0, "CA-dialled\n")
        assert site.api.bodies("Calls.json") == [{"To": CALLER, "From": OURS, "Url": f"{PUBLIC}/twilio/voice?order=7"}]
    status, text = await command(CALLER, "--from", OURS)
    assert (status, text.count("\n")) == (1, 1)
    assert "Twilio cannot be reached" in text


async def test_a_call_that_cannot_be_placed_says_why():
    with pytest.raises(AntiphonError, match="No carrier"):
        await dial(CALLER, Config())
    async with phone_site(twilio={"from_number": None}) as site:
        for why, options in {
            "twilio or telnyx": {},
            "Add from_number": {"carrier": "twilio"},
            "Give a number": {"carrier": "telnyx", "from_number": "555"},
            "reserved": {"carrier": "telnyx", "metadata": {"profile": "admin"}},
            "Pass an id": {"carrier": "telnyx", "metadata": {"notes": "x" * 2000}},
        }.items():
            with pytest.raises(AntiphonError, match=why):
                await dial(CALLER, site.server.host.config, **options)
        assert not site.api.requests
