"""Cutting in, hanging up, notices and keys, over real sockets with a carrier that buffers."""

import asyncio

from antiphon import Agent, Message, tool
from antiphon.testing import Use
from antiphon.testing.scripted import SECONDS_PER_CHARACTER
from tests.calls.carriers import phone_site
from tests.server.client import eventually
from tests.server.serving import STORY, bank

LONG_STORY = f"{STORY} Next day it went the other way, and did not come back for a week."
FAREWELL = {"bye": ["Thank you for calling, goodbye.", Use("end_conversation")], "wait": "Yes?"}


def said(site):
    return [entry.item.text for entry in site.session.history if isinstance(entry.item, Message)]


def position_ms(mark):
    return int(mark.rpartition(":")[2])


async def test_history_ends_where_the_carrier_had_acknowledged_not_where_it_had_buffered(carrier):
    async with phone_site(replies={"story": LONG_STORY}) as site, getattr(site, carrier).call() as caller:
        caller.lag_s, ends = 0.6, []
        caller.say("story", 0.3)
        await eventually(lambda: caller.acknowledged and position_ms(caller.acknowledged[-1]) >= 2400)
        site.session.subscribe(lambda event: event.type == "assistant.turn.ended" and ends.append(event.payload))
        caller.lag_s = 60  # playback stops here
        acknowledged_ms = position_ms(caller.acknowledged[-1])
        caller.say("one more thing")
        await eventually(lambda: ends)

    assert "clear" in [frame["event"] for frame in caller.received]
    assert (ends[0]["heard_ms"], ends[0]["interrupted"], ends[0]["estimated"]) == (acknowledged_ms, True, False)
    assert ends[0]["sent_ms"] > acknowledged_ms + 600
    heard = said(site)[1]
    assert LONG_STORY.startswith(heard)
    assert (
        abs(len(heard.split()) - len(LONG_STORY[: round(acknowledged_ms / 1000 / SECONDS_PER_CHARACTER)].split())) <= 1
    )


async def test_the_line_closes_only_after_the_farewell_has_been_acknowledged(carrier):
    async with (
        phone_site(Agent("Be brief.", can_end_call=True), replies={"bye": ["Bye.", Use("end_conversation")]}) as site,
        getattr(site, carrier).call() as caller,
    ):
        caller.lag_s = 0.6
        caller.say("bye", 0.3)
        await eventually(caller.closed.is_set)
        marks = [frame["mark"]["name"] for frame in caller.received if frame["event"] == "mark"]
        assert caller.acknowledged == marks != []
        assert (await site.session.wait_ended()).reason == "agent_ended"
        assert len(site.api.bodies(f"{caller.call_id}/actions/hangup")) == (carrier == "telnyx")


async def test_a_caller_who_says_wait_over_the_farewell_is_answered():
    async with (
        phone_site(Agent("Be brief.", can_end_call=True), replies=FAREWELL) as site,
        site.twilio.call() as caller,
    ):
        caller.say("bye", 0.3)
        await caller.hears(0.3)
        caller.say("wait", 0.3)
        await eventually(lambda: "Yes?" in said(site))
        await site.session.wait_idle()
        assert not site.session.ended
        assert not caller.closed.is_set()


async def test_hanging_up_stops_a_lookup_but_lets_an_approved_booking_finish():
    log, may_finish, results = [], asyncio.Event(), []

    @tool(read_only=True)
    async def look_up() -> str:
        """Look something up."""
        log.append("looking")
        try:
            await asyncio.Event().wait()
        finally:
            log.append("lookup stopped")

    @tool(confirm="Book?")
    async def book() -> str:
        """Book a table."""
        log.append("booking")
        await may_finish.wait()
        return "booked"

    agent, replies = (
        Agent("Be brief.", [look_up, book], on_end=results.append),
        {"table": [Use("look_up"), Use("book")]},
    )
    async with phone_site(agent, replies=replies) as site, site.twilio.call() as caller:
        caller.say("table", 0.3)
        await eventually(lambda: "approval.armed" in site.event_types)
        await caller.press("1")
        await eventually(lambda: len(log) == 2)
        site.session.say(STORY)
        await caller.hears(caller.heard_s + 0.2)
        await caller.hang_up()
        await eventually(lambda: "lookup stopped" in log and caller.closed.is_set())
        assert not results
        may_finish.set()
        await eventually(lambda: results and not site.server.admission.calls)
        store = site.server.host.store

    [booking] = store.ledger.operations.values()
    assert (booking.state, store.logs[site.session.id].end_reason) == ("done", "hang_up")
    assert results[0].transcript[0].item.text == "table"
    assert not site.server.host.sessions


async def test_a_notice_is_heard_in_full_and_the_next_answer_can_be_interrupted():
    notice, outcome = "This call may be recorded.", []

    async def on_start(session):
        outcome.append(await session.say(notice, interruptible=False))

    async with (
        phone_site(Agent("Be brief.", on_start=on_start), replies={"bill": STORY}) as site,
        site.twilio.call() as caller,
    ):
        await caller.hears(0.1)
        caller.say("about my bill")
        await eventually(lambda: outcome)
        assert outcome == ["heard"]
        assert caller.heard_s >= len(notice) * SECONDS_PER_CHARACTER - 0.02
        assert "clear" not in [frame["event"] for frame in caller.received]
        await caller.hears(caller.heard_s + 0.4)
        caller.say("no thanks")
        await eventually(lambda: "no thanks" in said(site))
        assert {notice, "about my bill"} <= set(said(site))
        assert [entry.interrupted for entry in site.session.history].count(True) == 1


async def test_keys_approve_a_payment_and_make_a_turn(carrier):
    agent, paid = bank()
    async with (
        phone_site(agent, replies={"42": Use("pay", {"euros": 4})}) as site,
        getattr(site, carrier).call() as caller,
    ):
        await caller.press("4w2#")
        await eventually(lambda: "approval.armed" in site.event_types)
        await caller.press("1")
        await eventually(lambda: paid)
    assert (paid, said(site)[0]) == ([4], "(keypad) 42")


async def test_what_is_said_while_the_call_is_being_set_up_is_answered(carrier):
    ready = asyncio.Event()

    async def on_call(call):
        await ready.wait()

    async with phone_site(Agent("Be brief.", on_call=on_call)) as site, getattr(site, carrier).call() as caller:
        caller.say("hello there", 0.3)
        await eventually(lambda: caller.chunk > 25)
        ready.set()
        await caller.hears(0.1)
        assert said(site)[0] == "hello there"
