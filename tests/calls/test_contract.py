"""What every transport does alike, over real sockets."""

import asyncio
import contextlib

import pytest

from antiphon import Agent
from antiphon.testing.scripted import SECONDS_PER_CHARACTER
from tests.calls.callers import call_by_clock, call_by_webrtc, call_by_websocket
from tests.calls.carriers import phone_site
from tests.server.client import eventually
from tests.server.serving import STORY

TRANSPORTS = {
    "twilio": lambda site: site.twilio.call(),
    "telnyx": lambda site: site.telnyx.call(),
    "websocket": call_by_websocket,
    "webrtc": call_by_webrtc,
    "clocked": call_by_clock,
}


@pytest.fixture(params=TRANSPORTS)
def call(request):
    @contextlib.asynccontextmanager
    async def place(agent=None):
        async with phone_site(agent) as site, TRANSPORTS[request.param](site) as caller:
            await eventually(lambda: site.server.host.sessions)
            yield site, caller

    return place


def spoken_s(text):
    return len(text) * SECONDS_PER_CHARACTER


async def test_an_answer_is_cut_where_the_caller_spoke_and_hanging_up_ends_the_call(call):
    results = []
    async with call(Agent("Be helpful.", on_end=results.append)) as (site, caller):
        caller.say("story", 0.3)
        await caller.hears(0.6)
        caller.say("say hello")
        await eventually(lambda: [entry for entry in site.session.history if entry.item.text == "Hello."])
        await caller.hang_up()
        await eventually(lambda: results and not site.server.admission.calls)

    [result] = results
    asked, story, interruption, _ = result.transcript
    assert (asked.item.text, interruption.item.text, result.reason) == ("story", "say hello", "hang_up")
    assert story.interrupted
    assert STORY.startswith(story.item.text)
    assert story.item.text
    assert spoken_s(story.item.text) <= caller.heard_s < spoken_s(STORY) / 2


async def test_the_greeting_and_the_farewell_are_heard_whole_before_the_line_closes(call):
    async with call(Agent("Be helpful.", greeting="Welcome.")) as (site, caller):
        await caller.hears(0.1)
        site.session.say("Bye.")
        site.session.finish("agent_ended")
        await asyncio.wait_for(caller.closed.wait(), 30)
        assert caller.heard_s == pytest.approx(spoken_s("Welcome.Bye."), abs=0.1)
        assert (await site.session.wait_ended()).reason == "agent_ended"
