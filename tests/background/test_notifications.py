import asyncio
import json

import httpx
import pytest

import antiphon
from antiphon import AntiphonError, ProviderError
from antiphon.app import cli
from antiphon.testing import MemoryStore, virtual_time
from tests.app.rooms import bridged, eventually, simulated_daemon
from tests.background.hosts import scripted_host, visit
from tests.server.serving import KEY, serving

REPORT = "Your report on last quarter is ready to read."


def in_memory(replies=None, **tables):
    return scripted_host(replies=replies, store=MemoryStore(), **tables)


@virtual_time
async def test_it_waits_for_a_lull_is_offered_again_and_is_acknowledged_once():
    replies = {"weather": "It will be sunny all day.", "time": "It is noon."}
    async with in_memory(replies) as host, visit(host, "ada", aloud=True) as ada:
        speaking = asyncio.create_task(ada.caller.say("tell me what the weather will be like", 3))
        await asyncio.sleep(1)
        await host.notify(REPORT, principal="ada")
        await speaking
        await ada.until("assistant.audio.started", 2)
        await asyncio.sleep(0.5)
        await ada.caller.say("what time is it")
        assert not ada.payloads("notification.acknowledged")
        await asyncio.sleep(60)

        sunny, cut_off, noon, whole = ada.heard
        assert (sunny, noon, whole) == (*replies.values(), REPORT)
        assert REPORT.startswith(cut_off) and cut_off != REPORT
        assert len(ada.payloads("notification.offered")) == 2
        assert len(ada.payloads("notification.acknowledged")) == 1
        assert not any("report" in line for line in ada.history)


@virtual_time
async def test_the_most_severe_goes_first_and_what_is_over_is_never_said():
    async with in_memory() as host:
        await host.notify("The washing is done.", private=False)
        await host.notify("The taxi is outside.", expires_in=5)
        await host.notify("The door is open.", key="door", severity="warning")
        await host.notify("There is smoke.", severity="critical")
        await host.notify("Not for this user.", principal="bob")
        assert await host.notifications.resolve("device", "door")
        await asyncio.sleep(6)
        async with visit(host, "device", aloud=True) as owner:
            await asyncio.sleep(30)
        assert owner.heard == ["There is smoke.", "The washing is done."]
        assert owner.history == ["The washing is done."]


@virtual_time
async def test_a_condition_is_said_again_only_when_it_worsens_or_returns():
    async with in_memory() as host, visit(host, "device") as owner:

        async def battery(text, severity):
            await host.notify(text, key="battery", severity=severity, expires_in=15)
            await asyncio.sleep(10)

        await battery("Low.", "warning")
        await battery("Still low.", "warning")
        await battery("Renewed past its first expiry.", "warning")
        await battery("Nearly empty.", "critical")
        await battery("Better.", "warning")
        await asyncio.sleep(10)
        await battery("Low again.", "warning")
        assert owner.heard == ["Low.", "Nearly empty.", "Low again."]


@virtual_time
async def test_hanging_up_in_the_middle_leaves_it_for_the_next_call():
    async with in_memory() as host:
        await host.notify(REPORT, principal="ada")
        async with visit(host, "ada", aloud=True) as first:
            await first.until("assistant.audio.started")
        async with visit(host, "ada", aloud=True) as second:
            await second.until("notification.acknowledged")
        async with visit(host, "ada", aloud=True) as third:
            await asyncio.sleep(20)
        assert (second.heard, third.heard) == ([REPORT], [])


@virtual_time
async def test_a_long_one_is_said_on_only_one_of_two_calls():
    async with in_memory() as host, visit(host, "ada", aloud=True) as one, visit(host, "ada", aloud=True) as other:
        await host.notify(REPORT * 8, principal="ada")
        await asyncio.sleep(90)
        assert one.heard + other.heard == [REPORT * 8]


@virtual_time
async def test_a_full_queue_refuses_clearly_and_loses_nothing():
    async with in_memory(voice_notifications={"max_pending": 2}) as host, visit(host, "device") as owner:
        await host.notify("One.", key="one")
        await host.notify("Two.")
        with pytest.raises(AntiphonError, match="2 notifications are waiting"):
            await host.notify("Three.")
        await host.notify("First.", key="one")
        await host.notify("Fire.", severity="critical")
        await asyncio.sleep(20)
        assert owner.heard == ["Fire.", "First.", "Two."]
        assert len(owner.payloads("notification.refused")) == 1


@pytest.mark.parametrize("wrong", [{"text": " "}, {"severity": "loud"}, {"expires_in": float("nan")}, {"key": ""}])
async def test_a_wrong_field_is_named(wrong):
    with pytest.raises(AntiphonError, match=next(iter(wrong))):
        await antiphon.notify(**{"text": "Hello."} | wrong)


async def test_another_process_reaches_a_call_through_the_store_and_secrets_stay_out(url):
    config = {"store": {"url": url}}
    await antiphon.notify("Card 4111 1111 1111 1111 was charged.", config, principal="ada", key="card")
    async with scripted_host(url=url) as one, scripted_host(url=url) as other:
        async with visit(one, "ada") as here, visit(other, "ada") as there:
            await antiphon.notify(REPORT, config, principal="ada")
            await eventually(lambda: len(here.heard + there.heard) >= 2)
        assert await one.notifications.pending("ada") == []
    charged, report = sorted(here.heard + there.heard)
    assert report == REPORT and charged.endswith("was charged.") and "4111 1111" not in charged


def test_the_command_posts_lists_and_resolves(capsys):
    assert cli.main(["notify", "The door is open.", "--key", "door", "--severity", "WARNING"]) == 0
    assert cli.main(["notify", "--list"]) == 0
    key, listed = capsys.readouterr().out.splitlines()
    assert (key, json.loads(listed)["severity"]) == ("door", "warning")
    assert cli.main(["notify", "--resolve", "door"]) == 0
    assert cli.main(["notify", "--resolve", "door"]) == 1
    assert "no notification with that key" in capsys.readouterr().err


async def test_over_http_it_needs_the_key_and_reaches_that_principals_call_alone():
    async with serving() as site, site.connect(principal="bob"), site.connect(principal="ada") as ada:
        path, body = "/api/notifications", {"text": "Hi.", "principal": "ada"}
        assert (await site.post(path, "wrong", json=body)).status_code == 401
        assert (await site.post(path, json={"text": "Hi."})).status_code == 400
        assert (await site.post(path, json=body | {"severity": "loud"})).status_code == 400
        assert (await site.post(path, json=body)).status_code == 202
        assert (await ada.until("response.output_audio_transcript.done"))["transcript"] == "Hi."
        await eventually(lambda: "notification.acknowledged" in site.event_types)
        assert site.event_types.count("notification.offered") == 1

        away = [await site.post(path, json={"text": "Later.", "principal": "cy", "key": f"a/{n}"}) for n in range(9)]
        assert [response.status_code for response in away] == [202] * 8 + [429]
        async with httpx.AsyncClient(
            base_url=site.url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False
        ) as http:
            assert (await http.delete(f"{path}/a/0?principal=cy")).json() == {"resolved": True}
            assert len((await http.get(f"{path}?principal=cy")).json()["notifications"]) == 7


async def test_a_device_in_standby_says_it_with_its_microphone_shut():
    async with simulated_daemon({}, standby=True) as room, bridged(room) as client:
        assert (await client.post("/api/notifications", json={"text": "Tea is ready."})).status == 202
        assert await room.until("standby.left") == {"cause": "notification"}
        room.say("this is a private chat")
        await room.until("standby.entered", 2)

        assert [payload["heard_text"] for payload in room.payloads("assistant.turn.ended")] == ["Tea is ready."]
        assert len(room.payloads("notification.acknowledged")) == 1
        assert not room.payloads("user.speech.started")

        await room.daemon.awake("key")
        room.say("hello")
        assert (await room.until("user.transcript.final"))["text"] == "hello"


async def test_a_device_that_cannot_connect_keeps_it_for_later():
    async with simulated_daemon({}, standby=True) as room:
        room.provider.failure = ProviderError("The key is wrong.", retryable=False)
        await room.daemon.host.notify("Tea.")
        await room.until("standby.entered", 2)
        room.provider.failure = None
        await room.daemon.awake("key")
        await room.until("notification.acknowledged")
        assert len(room.payloads("error")) == 1


async def test_with_the_provider_down_a_notification_is_said_in_the_separate_voice():
    async with simulated_daemon({}, standby=True) as room:
        host = room.daemon.host
        room.provider.failure = ProviderError("No network.", retryable=False)
        await host.notify("The network is down.", key="network")
        await eventually(lambda: any(room.sound.played))  # the apology
        assert await host.notifications.pending("device")

        host.speaker = room.provider.speaker
        await host.notify("The network is down.", key="network", severity="critical")
        while await host.notifications.pending("device"):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        assert room.provider.connections == 0


async def test_a_notification_whose_voice_failed_wakes_the_device_again(monkeypatch):
    monkeypatch.setattr("antiphon.app.talk.summons._FIRST_RETRY_S", 0.1)
    async with simulated_daemon({}, standby=True) as room:
        speaker = room.provider.speaker

        async def broken(text, language):
            raise ProviderError("The voice is down.", retryable=False)
            yield

        speaker.speak = broken
        await room.daemon.host.notify("The oven is on.")
        await room.until("standby.entered", 3)
        assert not any(payload["heard_text"] for payload in room.payloads("assistant.turn.ended"))
        del speaker.speak
        await room.until("notification.acknowledged")
