"""The Talk page over WebRTC, in Chromium."""

import numpy as np
import soundfile
from playwright.async_api import expect

from antiphon import Agent
from tests.server.browser import open_page
from tests.server.client import SPEECH
from tests.server.serving import KEY, STORY, serving

RATE = 48_000
NOTICE = "This call may be recorded for training."
KEEP_THE_PEER = """
    const create = RTCPeerConnection.prototype.createDataChannel;
    RTCPeerConnection.prototype.createDataChannel = function (label) {
        return create.call((window.peer = this), label);
    };
"""
RECEIVED = "async () => [...(await peer.getStats()).values()].find((report) => report.type === 'inbound-rtp')"


async def test_a_notice_is_heard_whole_and_an_answer_is_interrupted(tmp_path):
    outcomes = []

    async def on_start(session):
        outcomes.append(await session.say(NOTICE, interruptible=False))

    pcm = bytes(RATE) + SPEECH.encode("story", 0.6, RATE) + bytes(8 * RATE) + SPEECH.encode("hello", 0.6, RATE)
    soundfile.write(microphone := tmp_path / "microphone.wav", np.frombuffer(pcm + bytes(RATE), "<i2"), RATE)
    async with (
        serving(Agent("Be helpful.", on_start=on_start), replies={"story": f"{STORY} " * 5, "hello": "Hello."}) as site,
        open_page(f"{site.url}/#key={KEY}", microphone=microphone) as page,
    ):
        await page.evaluate(f"() => {{ {KEEP_THE_PEER} }}")
        await page.get_by_label("Connection").select_option("WebRTC")
        await page.get_by_role("button", name="Start call").click()
        await expect(page.locator(".line.agent[aria-busy=false]").last).to_contain_text("Hello.")

        assert outcomes == ["heard"]
        [story] = [entry for entry in site.session.history if entry.interrupted]
        assert story.item.text.startswith("A fox")
        assert story.estimated
        assert (await page.evaluate(RECEIVED))["totalAudioEnergy"] > 0.05
        await page.get_by_role("button", name="End call").click()
        result = await site.session.wait_ended()
        assert (result.call.channel, result.reason) == ("webrtc", "hang_up")
