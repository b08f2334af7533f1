"""A client drops, and comes back."""

import asyncio

from antiphon.testing.memory_store import MemoryStore
from tests.server.client import eventually
from tests.server.serving import STORY, WEATHER_TOOL, serving

ALL = "events,playback,resume"


async def token_of(client):
    return (client.seen("antiphon.resume_token") or [await client.until("antiphon.resume_token")])[-1]["token"]


def drop(client):
    client.socket.transport.abort()
    return max(event.get("sequence", 0) for event in client.events)


async def test_a_resumed_client_misses_no_event_and_hears_nothing_twice():
    async with serving() as site:
        async with site.connect(extensions=ALL) as first:
            token = await token_of(first)
            await first.type("tell me a story")
            for _ in range(3):
                delta = await first.until("response.output_audio.delta")
            await first.send("antiphon.played", item_id=delta["item_id"], audio_ms=100)
            after = drop(first)
        await eventually(lambda: "assistant.paused" in site.event_types)
        place = {"after": after, "item_id": delta["item_id"], "audio_ms": 250}
        async with site.connect(token, extensions=ALL, wait=False, **place) as second:
            assert (await second.until("antiphon.resumed"))["complete"]
            assert (await second.until("response.output_audio.delta"))["end_ms"] == 350
            assert await site.refusal(token) == 401
            await second.send("antiphon.played", item_id=delta["item_id"], audio_ms=350)
            await second.send("response.cancel")
            ended = await second.until("assistant.turn.ended")
        assert (ended["heard_ms"], ended["generated_text"], len(site.sessions)) == (350, STORY, 1)
    sequences = [event["sequence"] for event in first.events + second.events if "sequence" in event]
    assert sequences == list(range(1, len(sequences) + 1))


async def test_a_tool_call_is_answered_over_the_new_socket_even_if_the_old_one_seems_alive():
    async with serving() as site, site.connect(extensions="resume") as first:
        token = await token_of(first)
        await first.update(tools=[WEATHER_TOOL])
        await first.type("how is the weather")
        await first.until("response.done")
        async with site.connect(token, extensions="resume") as second:
            call_id = (await second.until("response.function_call_arguments.done"))["call_id"]
            await second.until("antiphon.resumed")
            output = {"type": "function_call_output", "call_id": call_id, "output": "sun"}
            await second.send("conversation.item.create", item=output)
            assert await second.answer() == "Result: sun."
            assert await first.until_closed() == 1000


async def test_a_token_dies_with_its_session_whether_that_expires_or_is_hung_up():
    async with serving(resume_s=0.1) as site:
        async with site.connect(extensions=ALL) as dropped, site.connect(extensions=ALL) as hung_up:
            tokens = [await token_of(dropped), await token_of(hung_up)]
            drop(dropped)
        assert [(await session.wait_ended()).reason for session in site.sessions] == ["disconnected", "hang_up"]
        assert [await site.refusal(token) for token in tokens] == [401, 401]


async def test_another_worker_reopens_the_session_from_the_store_and_the_first_lets_go():
    store = MemoryStore()
    async with serving(store=store) as one, serving(store=store) as other:
        async with one.connect(extensions="resume", principal="ada") as first:
            token = await token_of(first)
            await first.type("hello from the first")
            await first.answer()
            drop(first)
        async with other.connect(token, extensions="resume") as second:
            assert not (await second.until("antiphon.resumed"))["complete"]
            assert (await asyncio.wait_for(one.session.wait_ended(), 20)).reason == "moved"
            await second.type("hello again")
            await second.answer()
        assert (other.session.id, other.session.call.principal) == (one.session.id, "ada")
        assert other.prompts[0].context[0].text == "hello from the first"


async def test_a_worker_that_never_noticed_the_drop_lets_go_too(monkeypatch):
    monkeypatch.setattr("antiphon.app.server.realtime.resume._RENEW_S", 0.05)
    store = MemoryStore()
    async with serving(store=store) as one, serving(store=store) as other, one.connect(extensions="resume") as first:
        await token_of(first)
        one.session.verify("ada")
        token = (await first.until("antiphon.resume_token"))["token"]
        async with other.connect(token, extensions="resume"):
            assert (await one.session.wait_ended()).reason == "moved"
            assert (other.session.call.principal, other.session.call.verified) == ("ada", True)


async def test_a_worker_that_shuts_down_tells_its_clients_to_resume_elsewhere():
    store = MemoryStore()
    async with serving(store=store) as one, serving(store=store) as other, one.connect(extensions=ALL) as first:
        token = await token_of(first)
        await one.server.end_calls()
        assert await first.until_closed() == 1012
        assert await one.refusal(token) == 503
        async with other.connect(token, extensions=ALL):
            assert other.session.id == one.session.id
