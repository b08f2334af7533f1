"""The gateway in front of speech-to-speech providers."""

import asyncio

import pytest

from antiphon.core.context import ToolExchange
from antiphon.testing.vendors import Call, Reply, Said, Script, stand_in
from tests.server.serving import WEATHER_TOOL, serving


def forecast(prompt):
    results = [item.output for item in prompt.context if isinstance(item, ToolExchange)]
    if results:
        return Reply(f"Expect {results[0]}.")
    return Reply(calls=[Call("weather", {"city": "Oslo"})]) if "weather" in prompt.tools else Reply("I cannot.")


# One that replies only when asked, and one that goes on by itself.
@pytest.mark.parametrize("kind", ["openai", "gemini"])
async def test_a_clients_tool_reaches_the_vendor_and_its_result_is_spoken_once(kind):
    vendor = stand_in(kind, Script(hear=lambda utterance: Said("How is the weather?"), answer=forecast))
    async with serving(provider=vendor.provider()) as site, site.connect() as client:
        await client.update(tools=[WEATHER_TOOL])
        await client.speak("how is the weather", silence_s=1)
        [call] = (await client.until("response.done"))["response"]["output"]
        output = {"type": "function_call_output", "call_id": call["call_id"], "output": "rain"}
        await client.send("conversation.item.create", item=output)
        await client.send("response.create")
        assert await client.answer() == "Expect rain."
        await asyncio.wait_for(site.session.wait_idle(), 30)
        assert site.event_types.count("assistant.audio.started") == 1
    assert (
        client.seen("conversation.item.input_audio_transcription.completed")[0]["transcript"] == "How is the weather?"
    )
    assert not vendor.violations
