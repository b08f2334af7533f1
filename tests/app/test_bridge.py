"""The device's HTTP interface."""

import asyncio
import json

import pytest

from antiphon import Agent, ToolContext, tool
from antiphon.testing.scripted import Use
from tests.app.rooms import bridged, simulated_daemon

LONG = "This answer goes on and on, for far longer than anybody would care to listen to it."


async def events_of(response):
    return [json.loads(line[6:]) for line in (await response.text()).splitlines() if line.startswith("data: ")]


async def answer_to(client, message):
    return (await events_of(await client.post("/api/chat", json={"message": message})))[-1]


@tool(confirm="Unlock it?")
async def unlock(ctx: ToolContext) -> str:
    """Unlock the cabinet."""
    return "It is open." if await ctx.session.secure_entry("pin", "Your PIN.") == "4821" else "Wrong."


async def test_a_chat_request_wakes_the_device_and_is_answered_aloud_across_a_tool_round():
    agent = Agent(greeting="Welcome.")
    replies = {"louder": Use("change_volume", {"direction": "up"})}
    async with simulated_daemon(replies, agent=agent, standby=True) as room, bridged(room) as client:
        *deltas, done = await events_of(await client.post("/api/chat", json={"message": "louder"}))

        assert "".join(delta["text"] for delta in deltas) == "The volume is 100 percent."
        assert done == {"type": "done", "heard_text": "The volume is 100 percent.", "interrupted": False}
        assert any(room.sound.played)


@pytest.mark.parametrize("how", ["delete", "hang up"])
async def test_a_second_chat_is_refused_and_the_first_can_be_cancelled(how):
    async with simulated_daemon({"story": LONG}) as room, bridged(room) as client:
        first = await client.post("/api/chat", json={"message": "a story"})
        await room.until("assistant.audio.started")
        assert (await client.post("/api/chat", json={"message": "another"})).status == 409

        if how == "delete":
            assert await (await client.delete("/api/chat")).json() == {"cancelled": True}
            assert (await events_of(first))[-1]["interrupted"]
        else:
            first.close()
        assert (await room.until("assistant.turn.ended"))["interrupted"]


async def test_the_bridge_needs_the_key_and_a_message():
    async with simulated_daemon({}, standby=True) as room, bridged(room) as client:
        for path in ("/api/wake", "/api/chat"):
            assert (
                await client.post(path, json={"message": "hi"}, headers={"Authorization": "Bearer no"})
            ).status == 401
        assert (await client.post("/api/chat", json={"message": " "})).status == 400
        assert not room.payloads("standby.left")

        first, second = await asyncio.gather(client.post("/api/wake"), client.post("/api/wake"))
        assert await first.json() == await second.json() == {"session_id": room.daemon.session.id}


@pytest.mark.parametrize("plugged_in", [True, False])
async def test_a_write_is_approved_and_given_its_secret_by_typing_with_or_without_a_device(plugged_in):
    agent = Agent("", [unlock])
    async with simulated_daemon({"cabinet": Use("unlock")}, agent=agent) as room, bridged(room) as client:
        if not plugged_in:
            room.sound.plugged_in = False
            await room.until("device.lost")
        assert (await client.post("/api/secret", json={"value": "4821"})).status == 409

        asked = await answer_to(client, "the cabinet")
        assert (asked["heard_text"], asked["awaits"]) == ("Unlock it?", "approval")
        assert (await answer_to(client, "yes"))["awaits"] == "secret"
        assert (await client.post("/api/chat", json={"message": "4821"})).status == 409
        *_, done = await events_of(await client.post("/api/secret", json={"value": "4821"}))

        assert done["heard_text"].endswith("It is open.")
        assert "4821" not in repr([room.provider.model.prompts, [event.payload.get("text") for event in room.events]])


async def test_with_no_device_a_notification_waits_once_the_typed_request_is_answered():
    async with simulated_daemon({}) as room, bridged(room) as client:
        room.sound.plugged_in = False
        await room.until("device.lost")
        assert (await answer_to(client, "hello"))["heard_text"] == "All right."

        await room.daemon.host.notify("Tea.")
        await room.until("notification.offered")
        await asyncio.sleep(1)
        assert not room.payloads("notification.acknowledged")
        room.sound.plugged_in = True
        await room.until("notification.acknowledged")


async def test_clearing_the_context_ends_the_session_and_the_next_starts_afresh():
    async with simulated_daemon({}) as room, bridged(room) as client:
        await answer_to(client, "I am Ada")
        assert (await client.delete("/api/context")).status == 200
        assert room.payloads("session.ended") == [{"reason": "context_cleared"}]

        await answer_to(client, "who am I")
        assert "Ada" not in repr(room.provider.model.prompts[-1])
