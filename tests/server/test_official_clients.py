"""OpenAI's own clients, unmodified, each with a tool call and an interruption."""

import asyncio
from pathlib import Path

import pytest
import soundfile
from agents import function_tool
from agents.realtime import RealtimeAgent, RealtimeRunner
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

from antiphon.core.context import Message
from tests.server.browser import open_page
from tests.server.client import PATIENCE_S, check_event, encode, utterance
from tests.server.serving import KEY, STORY, WEATHER_TOOL, serving

HERE = Path(__file__).parent
BROWSER_SDK = HERE / "node_modules/@openai/agents-realtime/dist/bundle/openai-realtime-agents.umd.js"
needs_sdk = pytest.mark.skipif(not BROWSER_SDK.exists(), reason="The browser SDK is missing; .ci/run gets it from npm")


def check_history(session):
    answers = [entry for entry in session.history if isinstance(entry.item, Message) and entry.item.role == "assistant"]
    result, story, last = answers
    assert (result.item.text, last.item.text) == ("Result: rain in Oslo.", "Hello.")
    assert story.interrupted
    assert STORY.startswith(story.item.text)
    assert story.item.text != STORY


async def test_the_openai_client():
    async with serving() as site, asyncio.timeout(2 * PATIENCE_S):
        http = DefaultAsyncHttpxClient(trust_env=False)
        async with AsyncOpenAI(api_key=KEY, base_url=f"{site.url}/v1", http_client=http) as backend:
            secret = await backend.realtime.client_secrets.create(session={"type": "realtime", "tools": [WEATHER_TOOL]})
        type(secret).model_validate(secret.to_dict())
        client = AsyncOpenAI(api_key=secret.value, base_url=f"{site.url}/v1")
        async with client, client.realtime.connect(model="gpt-realtime-2.1") as connection:

            async def until(kind):
                async for event in connection:
                    check_event(event.to_dict(warnings=False))
                    assert event.type != "error", event
                    if event.type == kind:
                        return event
                raise AssertionError(f"The socket closed before {kind}")

            await connection.input_audio_buffer.append(audio=encode(utterance("how is the weather")))
            [call] = (await until("response.done")).response.output
            output = {"type": "function_call_output", "call_id": call.call_id, "output": "rain in Oslo"}
            await connection.conversation.item.create(item=output)
            await connection.response.create()
            await until("response.done")

            await connection.input_audio_buffer.append(audio=encode(utterance("tell me a story")))
            for _ in range(9):
                delta = await until("response.output_audio.delta")
            await connection.input_audio_buffer.append(audio=encode(utterance("hello instead please")))
            await until("input_audio_buffer.speech_started")
            await connection.conversation.item.truncate(item_id=delta.item_id, content_index=0, audio_end_ms=500)
            assert (await until("response.done")).response.status == "cancelled"
            assert (await until("response.done")).response.status == "completed"
        check_history(site.session)


async def test_the_openai_agents_client():
    @function_tool
    def weather(city: str) -> str:
        """Tell the weather."""
        return f"rain in {city}"

    runner = RealtimeRunner(RealtimeAgent("Forecaster", instructions="Be brief.", tools=[weather]))
    async with serving() as site, asyncio.timeout(2 * PATIENCE_S):
        async with await runner.run(model_config={"url": site.socket_url, "api_key": KEY}) as session:
            events, seen = aiter(session), []

            async def until(kind):
                async for event in events:
                    assert event.type != "error", event
                    seen.append(event.type)
                    if event.type == "raw_model_event" and event.data.type == "raw_server_event":
                        check_event(event.data.data)
                        seen.append(event.data.data["type"])
                    if seen[-1] == kind:
                        return

            await until("session.updated")
            await session.send_audio(utterance("how is the weather"))
            await until("tool_end")
            await until("audio_end")
            await session.send_audio(utterance("tell me a story"))
            for _ in range(9):
                await until("audio")
            await session.send_audio(utterance("hello instead please"))
            await until("audio_interrupted")
            await until("conversation.item.truncated")
            await until("audio_end")
            await until("response.done")
            check_history(site.session)
            await session.send_message("hello in writing")  # it would hang here if any response had been left open
            await until("audio_end")
        assert seen.count("tool_start") == 1


@needs_sdk
async def test_the_javascript_sdk_in_a_browser():
    async with serving() as site, open_page(f"{site.url}/healthz") as page:
        await page.add_script_tag(path=BROWSER_SDK)
        lines = [encode(utterance(text)) for text in ("how is the weather", "tell me a story", "hello instead please")]
        call = {"url": site.socket_url, "secret": await site.secret(), "parameters": WEATHER_TOOL["parameters"]}
        result = await page.evaluate((HERE / "sdk_call.js").read_text(), call | {"lines": lines})
        check_history(site.session)
    assert result["errors"] == []
    assert "conversation.item.truncated" in [event["type"] for event in result["events"]]
    for event in result["events"]:
        check_event(event)


@needs_sdk
async def test_the_javascript_sdk_over_webrtc(tmp_path):
    soundfile.write(tmp_path / "silence.wav", [0.0] * 16_000, 16_000)
    async with serving() as site, open_page(f"{site.url}/healthz", microphone=tmp_path / "silence.wav") as page:
        await page.add_script_tag(path=BROWSER_SDK)
        url, parameters = f"{site.url}/v1/realtime/calls", WEATHER_TOOL["parameters"]
        call = {"url": url, "secret": await site.secret(), "parameters": parameters}
        result = await page.evaluate((HERE / "sdk_call.js").read_text(), call)
        check_history(site.session)
        assert (await site.session.wait_ended()).reason == "hang_up"
    assert result["errors"] == []
    for event in result["events"]:
        check_event(event)
