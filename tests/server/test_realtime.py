"""Conversations through the gateway, as a client with no extensions has them."""

import asyncio

import numpy as np
import pytest

from antiphon.agent.agent import Agent
from antiphon.audio import g711
from antiphon.core.context import Message, ToolExchange
from tests.server.client import eventually
from tests.server.serving import STORY, WEATHER_TOOL, bank, serving

MANUAL = {"input": {"turn_detection": None}}


async def test_a_spoken_turn_is_answered_with_the_protocols_events_in_order():
    async with serving() as site, site.connect() as client:
        await client.speak("hello there")
        assert await client.answer() == "Hello."
    order = [
        "session.created",
        "input_audio_buffer.speech_started",
        "input_audio_buffer.speech_stopped",
        "input_audio_buffer.committed",
        "conversation.item.input_audio_transcription.completed",
        "response.created",
        "response.output_item.added",
        "response.content_part.added",
        "response.output_audio.delta",
        "response.output_audio.done",
        "response.output_item.done",
        "response.done",
    ]
    assert [kind for kind in dict.fromkeys(event["type"] for event in client.events) if kind in order] == order
    assert client.seen(order[4])[0]["transcript"] == "hello there"
    assert len({event["event_id"] for event in client.events}) == len(client.events)


async def test_a_text_session_gets_text_and_no_audio():
    async with serving() as site, site.connect() as client:
        await client.update(output_modalities=["text"], instructions="Be brief.")
        await client.type("hello", metadata={"topic": "greeting"})
        assert await client.answer() == "Hello."
        assert [prompt.instructions for prompt in site.prompts] == ["Be helpful.\n\nBe brief."]
    assert not client.audio()
    assert client.seen("response.done")[0]["response"]["metadata"] == {"topic": "greeting"}


async def test_a_real_interruption_cancels_the_answer_and_the_clients_truncation_becomes_history():
    async with serving() as site, site.connect() as client:
        await client.type("tell me a story")
        while len(client.audio()) < 48_000:
            item_id = (await client.until("response.output_audio.delta"))["item_id"]
        await client.speak("no the other clinic")
        await client.until("input_audio_buffer.speech_started")
        await client.send("conversation.item.truncate", item_id=item_id, content_index=0, audio_end_ms=300)
        await client.send("conversation.item.retrieve", item_id=item_id)
        heard = (await client.until("conversation.item.retrieved"))["item"]["content"][0]["transcript"]
        cancelled = client.seen("response.done")[0]["response"]
        assert cancelled["status_details"] == {"type": "cancelled", "reason": "turn_detected"}
        assert STORY.startswith(heard)
        assert 0 < len(heard) < len(cancelled["output"][0]["content"][0]["transcript"])
        assert site.session.history[1].item == Message("assistant", heard)


async def test_a_backchannel_never_makes_the_client_drop_its_buffer():
    async with serving() as site, site.connect() as client:
        await client.type("tell me a story")
        await client.until("response.output_audio.delta")
        await client.speak("mm-hm", seconds=0.3)
        assert await client.answer() == STORY
        assert "assistant.paused" in site.event_types
    assert not client.seen("input_audio_buffer.speech_started")


async def test_cancelling_ends_the_response_and_cancelling_nothing_is_harmless():
    async with serving() as site, site.connect() as client:
        assert (await client.refusal("response.cancel", event_id="mine"))["event_id"] == "mine"
        await client.type("tell me a story")
        await client.until("response.output_audio.delta")
        await client.send("response.cancel")
        assert (await client.until("response.done"))["response"]["status_details"]["reason"] == "client_cancelled"


async def test_typing_over_an_answer_replaces_it():
    async with serving() as site, site.connect() as client:
        await client.type("tell me a story")
        await client.until("response.output_audio.delta")
        await client.type("hello")
        assert await client.answer() != STORY
        assert await client.answer() == "Hello."


@pytest.mark.parametrize("asks_late", [False, True])
async def test_a_clients_tool_result_gets_one_answer_whenever_the_client_asks_for_it(asks_late):
    async with serving() as site, site.connect() as client:
        await client.update(tools=[WEATHER_TOOL])
        await client.type("how is the weather")
        [call] = (await client.until("response.done"))["response"]["output"]
        assert (call["name"], call["arguments"]) == ("weather", '{"city":"Oslo"}')
        output = {"type": "function_call_output", "call_id": call["call_id"], "output": "rain"}
        await client.send("conversation.item.create", item=output)
        if not asks_late:
            await client.send("response.create")
        assert await client.answer() == "Result: rain."
        if asks_late:
            await client.send("response.create")
            assert await client.answer() == ""
        await site.session.wait_idle()
        assert len(site.prompts) == 2


async def test_a_client_that_leaves_during_its_own_tool_does_not_hold_the_session_open():
    async with serving() as site:
        async with site.connect() as client:
            await client.update(tools=[WEATHER_TOOL])
            await client.type("how is the weather")
            await client.until("response.done")
        await eventually(lambda: site.server.admission.calls == 0)
        [exchange] = [entry.item for entry in site.session.history if isinstance(entry.item, ToolExchange)]
        assert "not known" in exchange.output


async def test_with_manual_turns_only_a_commit_makes_a_turn_and_only_a_request_an_answer():
    async with serving() as site, site.connect() as client:
        await client.update(audio=MANUAL)
        assert (await client.refusal("input_audio_buffer.commit"))["code"] == "input_audio_buffer_commit_empty"
        await client.speak("tell me a story")
        await client.send("input_audio_buffer.commit")
        transcript = await client.until("conversation.item.input_audio_transcription.completed")
        assert transcript["item_id"] == client.seen("input_audio_buffer.committed")[0]["item_id"]
        await site.session.wait_idle()
        assert "assistant.turn.started" not in site.event_types

        await client.send("response.create")
        await client.until("response.output_audio.delta")
        await client.speak("hello")
        await client.update()
        assert site.session.floor == "agent"
        await client.send("input_audio_buffer.commit")
        await client.send("response.create")
        assert await client.answer() != STORY
        assert await client.answer() == "Hello."


ON_REQUEST = {"input": {"turn_detection": {"type": "server_vad", "create_response": False}}}


async def test_with_create_response_off_a_detected_turn_waits_for_its_request():
    async with serving() as site, site.connect() as client:
        assert (await client.update(audio=ON_REQUEST))["audio"]["input"]["turn_detection"]["create_response"] is False
        await client.speak("hello")
        await client.until("conversation.item.input_audio_transcription.completed")
        await site.session.wait_idle()
        assert not site.prompts
        await client.send("response.create")
        assert await client.answer() == "Hello."

        await client.speak("hello", silence_s=0)
        await client.until("input_audio_buffer.speech_started")
        await client.send("input_audio_buffer.commit")
        await client.send("response.create")
        assert await client.answer() == "Hello."

        await client.update(audio={"input": {"turn_detection": {"type": "server_vad"}}})
        await client.speak("hello")
        assert await client.answer() == "Hello."
        assert len(client.seen("response.created")) == 3


async def test_with_create_response_off_a_spoken_yes_pays_once_and_gets_one_receipt():
    agent, paid = bank()
    async with serving(agent) as site, site.connect() as client:
        await client.update(audio=ON_REQUEST)
        await client.type("pay the bill")
        assert await client.answer() == "Pay 40?"
        await asyncio.sleep(1)  # the words below come all at once, and must not seem to begin before the question ends
        await client.speak("yes")
        await client.until("input_audio_buffer.committed")
        await client.send("response.create")
        assert await client.answer() == "Result: paid."
        await site.session.wait_idle()
        assert (paid, site.event_types.count("assistant.audio.started")) == ([40], 2)


async def test_a_recording_that_ends_in_mid_speech_is_answered_once_when_committed():
    async with serving() as site, site.connect() as client:
        await client.speak("hello", silence_s=0)
        await client.send("input_audio_buffer.commit")
        await client.send("response.create")
        assert await client.answer() == "Hello."
        await site.session.wait_idle()
        assert site.event_types.count("assistant.turn.started") == 1


@pytest.mark.parametrize(
    ("codec", "encode", "decode"),
    [("audio/pcmu", g711.ulaw_encode, g711.ulaw_decode), ("audio/pcma", g711.alaw_encode, g711.alaw_decode)],
)
async def test_g711_chosen_in_mid_call_keeps_length_and_pitch(codec, encode, decode):
    def pitch(pcm, rate):
        samples = np.frombuffer(pcm, "<i2")
        return np.argmax(np.abs(np.fft.rfft(samples))) * rate / len(samples)

    async with serving() as site, site.connect() as client:
        await client.type("hello")
        await client.answer()
        wide = client.audio()
        await client.update(audio={"input": {"format": {"type": codec}}, "output": {"format": {"type": codec}}})
        await client.speak("hello", encode, rate=8000)
        assert await client.answer() == "Hello."
    narrow = decode(client.audio()[len(wide) :])
    assert len(narrow) / 8000 == pytest.approx(len(wide) / 24_000, abs=0.01)
    assert pitch(narrow, 8000) == pytest.approx(pitch(wide, 24_000), abs=10)


async def test_an_out_of_band_response_has_its_own_context_and_stays_out_of_the_conversation():
    async with serving() as site, site.connect() as client:
        await client.add("hello", id="first")
        await client.add("tell me a story")
        options = {"conversation": "none", "output_modalities": ["text"], "metadata": {"job": "1"}}
        await client.send("response.create", response=options | {"input": [{"type": "item_reference", "id": "first"}]})
        assert await client.answer() == "Hello."
        assert [entry.item.role for entry in site.session.history] == ["user", "user"]
    assert client.seen("response.done")[0]["response"]["metadata"] == {"job": "1"}
    assert len(client.seen("conversation.item.added")) == 2


async def test_a_deleted_item_leaves_the_models_context():
    async with serving() as site, site.connect() as client:
        await client.add("my secret plan", id="plan")
        await client.send("conversation.item.delete", item_id="plan")
        await client.type("hello")
        await client.answer()
        assert list(site.prompts[0].context) == [Message("user", "hello")]
        assert (await client.refusal("conversation.item.retrieve", item_id="plan"))["code"] == "item_not_found"


async def test_the_greeting_is_spoken_and_the_end_of_call_callback_gets_the_transcript():
    ended = asyncio.Queue()
    async with serving(Agent("Be helpful.", greeting="Welcome.", on_end=ended.put)) as site:
        async with site.connect() as client:
            assert await client.answer() == "Welcome."
        result = await ended.get()
    assert (result.reason, result.transcript[0].item.text) == ("hang_up", "Welcome.")


async def test_a_notice_is_heard_in_full_and_the_words_over_it_are_answered_afterwards():
    notice = "This call is recorded for training."
    async with serving(Agent("Be helpful.")) as site, site.connect() as client:
        said = site.session.say(notice, interruptible=False)
        for _ in range(7):
            await client.until("response.output_audio.delta")
        await client.speak("hello it is about my bill")
        assert await client.answer() == notice
        assert not client.seen("input_audio_buffer.speech_started")
        assert (await said, await client.answer()) == ("heard", "Hello.")
