"""The Talk page in Chromium."""

import re

import numpy as np
import soundfile
from playwright.async_api import expect

from antiphon.app.server.sockets import SocketLink
from antiphon.audio.resampling import resample
from antiphon.models.piper import PiperSpeaker
from antiphon.models.speech_detection import SileroDetector
from antiphon.models.whisper import WhisperRecogniser
from tests.server.browser import open_page, screenshot
from tests.server.client import eventually
from tests.server.serving import KEY, STORY, bank, serving

RATE = 48_000
LONG_STORY = (
    "A fox set out at dawn to find the sea. It crossed the river where the water ran shallow, climbed the hill behind "
    "the mill, and asked the way of every bird that it met. By noon it had reached the edge of the forest, and there "
    "it stopped, for it had never seen so much sky. It thought of its den, and of the long road home, and went on."
)
PHONE = {"viewport": {"width": 375, "height": 720}, "color_scheme": "dark"}


async def record(path, *script):
    """Synthesise the lines, with each number as so many seconds of silence."""
    speaker, pcm = PiperSpeaker(), b""
    for step in script:
        if isinstance(step, str):
            pieces = [speech async for speech in speaker.speak(step, "en")]
            pcm += resample(b"".join(speech.pcm for speech in pieces), pieces[0].rate, RATE)
        else:
            pcm += bytes(2 * round(RATE * step))
    await speaker.close()
    soundfile.write(path, np.frombuffer(pcm, "<i2"), RATE)
    return path


async def send(page, text):
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


async def test_a_spoken_conversation_with_an_interruption(tmp_path):
    lines = 1, "Please tell me a story about a fox.", 9, "Actually, could you just say hello to me?", 1
    microphone = await record(tmp_path / "microphone.wav", *lines)
    options = {"recogniser": WhisperRecogniser(), "detector": SileroDetector(), "silence_ms": 700}
    async with (
        serving(replies={"story|fox": LONG_STORY, "": "Hello."}, **options) as site,
        open_page(f"{site.url}/#key={KEY}", microphone=microphone) as page,
    ):
        await screenshot(page, "ready")
        assert KEY not in page.url
        await page.get_by_role("button", name="Start call").click()
        story = page.locator(".line.agent").filter(has_text="A fox set out")
        await expect(page.locator("#floor")).to_have_text("Agent is speaking")
        await expect(story.locator(".coming")).not_to_contain_text("A fox set out")
        await screenshot(page, "speaking")
        await expect(page.locator(".line.agent[aria-busy=false]").last).to_contain_text("Hello.")
        await screenshot(page, "interrupted")

        [heard] = [entry for entry in site.session.history if entry.item.text.startswith("A fox")]
        assert heard.interrupted
        assert not heard.estimated
        assert f"{heard.item.text} {await story.locator('s').text_content()}" == LONG_STORY
        await expect(page.locator(".line.user").first).to_contain_text(re.compile("story|fox", re.IGNORECASE))
        await expect(story.locator(".wait")).to_have_text(re.compile(r"\d+ ms wait"))
        await page.get_by_role("button", name="End call").click()
        assert (await site.session.wait_ended()).reason == "hang_up"


async def test_push_to_talk_and_mute_decide_what_the_agent_hears(tmp_path):
    noise = np.random.default_rng(0).integers(-8000, 8000, 60 * 16_000, dtype="<i2")
    soundfile.write(tmp_path / "noise.wav", noise, 16_000)
    async with serving() as site, open_page(f"{site.url}/#key={KEY}", microphone=tmp_path / "noise.wav") as page:
        await page.get_by_label("Push to talk").check()
        await page.get_by_role("button", name="Start call").click()
        await expect(page.locator("#floor")).to_have_text("Your turn")
        await page.wait_for_timeout(500)
        assert "user.speech.started" not in site.event_types

        await page.get_by_role("button", name="Hold to talk").focus()
        await page.keyboard.down("Space")
        await expect(page.locator("#floor")).to_have_text("You are speaking")
        await page.keyboard.up("Space")
        await expect(page.locator("#floor")).to_have_text("Your turn")
        assert site.event_types.count("user.speech.started") == site.event_types.count("user.speech.stopped") == 1

        await page.get_by_role("button", name="Mute").click()
        await page.get_by_label("Push to talk").uncheck()
        await expect(page.locator("#floor")).to_have_text("Muted")
        await page.wait_for_timeout(500)
        assert site.event_types.count("user.speech.started") == 1


async def test_with_no_key_and_no_microphone_a_phone_can_still_type_and_approve():
    agent, paid = bank()
    async with serving(agent, mount="/voice") as site, open_page(f"{site.url}/", **PHONE) as page:
        await page.get_by_role("button", name="Start call").click()
        for key, title in (("wrong", "Enter the server's key"), (KEY, "That key was refused")):
            await expect(page.get_by_role("dialog")).to_contain_text(title)
            await screenshot(page, "key")
            await page.get_by_label("Key", exact=True).fill(key)
            await page.keyboard.press("Enter")
        await expect(page.get_by_role("alert")).to_contain_text("microphone")

        markup = "<img src=x onerror=alert(1)> pay the bill"
        await send(page, markup)
        await expect(page.locator(".line.user p")).to_have_text(markup)
        await expect(page.get_by_role("button", name="Approve")).to_be_enabled()
        await screenshot(page, "approval")
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not paid
        await page.get_by_role("button", name="Approve").click()
        await expect(page.locator(".line.agent").last).to_contain_text("Result: paid.")
        await expect(page.get_by_role("button", name="Approve")).to_be_hidden()
        await expect(page.get_by_role("log")).to_be_focused()
        assert paid == [40]


async def test_a_message_typed_to_a_full_server_stays_in_the_box():
    async with serving(max_calls=1) as site, site.connect(), open_page(f"{site.url}/#key={KEY}") as page:
        await send(page, "hello")
        await expect(page.get_by_role("alert")).to_contain_text("full")
        await expect(page.get_by_label("Message")).to_have_value("hello")
        await expect(page.get_by_role("log")).not_to_contain_text("Call ended")


async def test_a_dropped_socket_resumes_by_itself_in_mid_answer(monkeypatch):
    links = []
    monkeypatch.setattr("antiphon.app.server.realtime.websocket.SocketLink", lambda socket: _noted(links, socket))
    async with serving() as site, open_page(f"{site.url}/#key={KEY}", color_scheme="dark") as page:
        await send(page, "tell me a story")
        await eventually(lambda: "assistant.caption" in site.event_types)
        links[0].close(1011)
        await expect(page.locator(".line.agent[aria-busy=false] p")).to_have_text(STORY)
        await screenshot(page, "resumed")
        assert (len(links), len(site.sessions)) == (2, 1)
        answer = site.session.history[-1]
        assert (answer.item.text, answer.interrupted, answer.estimated) == (STORY, False, False)
        await site.session.end()
        await expect(page.get_by_role("log")).to_contain_text("Call ended")


def _noted(links, socket):
    links.append(SocketLink(socket))
    return links[-1]
