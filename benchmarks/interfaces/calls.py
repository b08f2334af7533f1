"""A turn, a tool and an interruption over each transport, timed at the caller's ear.

The model's parts are scripted and the turn ends after a fixed silence, so what is left is Antiphon's own time and the
line's. A large call has 2,000 lines of history and turns of 3 s; a small one is new, with turns of 0.4 s.
"""

import asyncio
import statistics
import time

from antiphon import Agent, Message, tool
from antiphon.testing import Use
from tests.calls.callers import call_by_clock, call_by_webrtc, call_by_websocket
from tests.calls.carriers import phone_site

SILENCE_MS = 200
INTERFACES = {
    "Python": call_by_clock,
    "WebSocket": call_by_websocket,
    "WebRTC": call_by_webrtc,
    "Phone": lambda site: site.twilio.call(),
}
SIZES = {"small": (0, 0.4), "large": (2_000, 3.0)}
REPLIES = {"story": "A long story goes on and on. " * 8, "look": Use("look"), "": "Yes."}


@tool(read_only=True)
async def look() -> str:
    """Look something up."""
    return "Ok"


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)
    return time.perf_counter()


async def speak(caller, text, seconds):
    """Returns when the last frame has left, which is the end of speech."""
    caller.say(text, seconds)
    return await until(lambda: not caller._to_say)


async def wait_ms(caller, text, seconds):
    ended, before = await speak(caller, text, seconds), caller.heard_s
    return (await until(lambda: caller.heard_s > before) - ended) * 1000 - SILENCE_MS


async def stop_ms(caller):
    await wait_ms(caller, "story", 0.4)
    await asyncio.sleep(0.4)
    caller.say("stop", 0.4)
    onset = last = time.perf_counter()
    heard_s = caller.heard_s
    while time.perf_counter() - last < 0.25:
        await asyncio.sleep(0.002)
        if caller.heard_s > heard_s:
            heard_s, last = caller.heard_s, time.perf_counter()
    return (last - onset) * 1000


async def measure(connect, lines, seconds, trials):
    figures = {"Spoken turn": [], "Turn with a tool": [], "Interruption": []}
    async with phone_site(Agent(tools=[look]), replies=REPLIES, silence_ms=SILENCE_MS) as site, connect(site) as caller:
        await until(lambda: site.server.host.sessions)
        for number in range(lines):
            site.session.add_message(Message(("user", "assistant")[number % 2], f"This is line {number} of the call."))
        await asyncio.sleep(0.3)
        for _ in range(trials):
            for feature, trial in (
                ("Spoken turn", lambda: wait_ms(caller, "hello", seconds)),
                ("Turn with a tool", lambda: wait_ms(caller, "look", 0.4)),
                ("Interruption", lambda: stop_ms(caller)),
            ):
                figures[feature].append(await trial())
                await site.session.wait_idle()
                await asyncio.sleep(0.15)
    return {feature: statistics.median(values) for feature, values in figures.items()}


async def rows(trials):
    for interface, connect in INTERFACES.items():
        for size, (lines, seconds) in SIZES.items():
            for feature, ms in (await measure(connect, lines, seconds, trials)).items():
                yield feature, interface, size, ms
