"""A client that misbehaves gets an error or a close, and the call beside it goes on."""

import asyncio
import contextlib
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from antiphon.app.server.realtime import connection
from antiphon.transports.realtime import client_events
from antiphon.transports.realtime.wire import ProtocolError
from tests.server.client import encode, eventually, utterance
from tests.server.serving import WEATHER_TOOL, serving


def update(**session):
    return {"type": "session.update", "session": session}


def message(text, **fields):
    item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}], **fields}
    return {"type": "conversation.item.create", "item": item}


BAD_EVENTS = [
    ("{", "invalid_json"),
    (b"\xff\x00", "invalid_json"),
    ("[" * 5000, "invalid_json"),
    ("[]", "invalid_event"),
    ({"type": ["response.create"]}, "invalid_event"),
    ({"type": "response.make"}, "invalid_event"),
    ({"type": "input_audio_buffer.append"}, "invalid_value"),
    ({"type": "input_audio_buffer.append", "audio": "not base64!"}, "invalid_value"),
    ({"type": "input_audio_buffer.append", "audio": encode(b"odd")}, "invalid_value"),
    ({"type": "conversation.item.truncate", "item_id": "x"}, "missing_required_parameter"),
    ({"type": "antiphon.played", "item_id": "x", "audio_ms": 5}, "extension_not_enabled"),
    (update(audio={"input": {"format": {"type": "audio/opus"}}}), "invalid_value"),
    (update(audio={"output": {"format": {"type": "audio/pcm", "rate": 8000}}}), "invalid_value"),
    (update(tools=[{"type": "mcp", "server_label": "x"}]), "invalid_value"),
    (update(tools=[WEATHER_TOOL | {"parameters": {"properties": 7}}]), "invalid_value"),
    (update(tools=[WEATHER_TOOL | {"parameters": {"x": json.loads("[" * 300 + "]" * 300)}}]), "invalid_event"),
    (update(instructions="x" * 300_000), "event_too_large"),
    (message(" "), "invalid_value"),
    (message("x" * 40_000), "invalid_value"),
]
GOOD_EVENTS = [
    update(tools=[WEATHER_TOOL], instructions="Be brief.", output_modalities=["audio"], tool_choice="auto"),
    update(output_modalities=["text"], audio={"input": {"turn_detection": None, "format": {"type": "audio/pcmu"}}}),
    update(audio={"input": {"turn_detection": {"type": "server_vad"}, "format": {"type": "audio/pcm"}}}),
    message("how is the weather"),
    message("tell me a story", id="mine"),
    {"type": "conversation.item.create", "item": {"type": "function_call_output", "call_id": "call-1", "output": "x"}},
    {"type": "input_audio_buffer.append", "audio": encode(utterance("hello", seconds=0.1, silence_s=0))},
    {"type": "response.create"},
    {"type": "response.create", "response": {"conversation": "none", "input": [], "metadata": {"a": "b"}}},
    {"type": "response.create", "response": {"instructions": "Sing.", "output_modalities": ["text"]}},
    {"type": "antiphon.decide", "call_id": "call-1", "approved": True},
    {"type": "antiphon.mute", "muted": False},
    {"type": "conversation.item.truncate", "item_id": "mine", "audio_end_ms": 10},
    *({"type": f"conversation.item.{verb}", "item_id": "mine"} for verb in ("retrieve", "delete")),
    *({"type": kind} for kind in ("input_audio_buffer.commit", "input_audio_buffer.clear", "response.cancel")),
    *({"type": kind} for kind in ("output_audio_buffer.clear", "antiphon.press", "antiphon.release")),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


@st.composite
def damaged(draw, value):
    """The value, with one part of it swapped for any JSON."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 5)) == 0:
        return draw(JSON)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = draw(damaged(value[key]))
    return copy


@settings(max_examples=400, deadline=None, database=None)
@given(st.binary() | st.sampled_from(GOOD_EVENTS).flatmap(damaged).map(json.dumps))
def test_the_parser_accepts_an_event_or_refuses_it_in_one_line(text):
    try:
        assert client_events.parse(client_events.decode(text), len(text)) is not None
    except ProtocolError as error:
        assert error.code
        assert len(str(error)) < 600


async def test_each_bad_event_gets_an_error_and_the_call_goes_on():
    async with serving() as site, site.connect() as client:
        for event, code in BAD_EVENTS:
            await client.socket.send(json.dumps(event) if isinstance(event, dict) else event)
            assert (await client.until("error"))["error"]["code"] == code, str(event)[:200]
        await client.type("hello")
        assert await client.answer() == "Hello."


@pytest.mark.parametrize("seed", range(3))
async def test_in_any_order_of_events_each_response_ends_once_and_nothing_breaks(seed, caplog, monkeypatch):
    monkeypatch.setattr(connection, "EVENT_BURST", 10**6)
    chance = random.Random(seed)
    async with serving() as site, site.connect() as client:
        for _ in range(200):
            await client.socket.send(json.dumps(chance.choice(GOOD_EVENTS)))
            await asyncio.sleep(chance.choice([0, 0, 0, 0.01]))
        await client.add("the end", id="last")
        while (await client.receive()).get("item", {}).get("id") != "last":
            pass
        await site.session.end()
        assert await client.until_closed() == 1000
    created, done = ([event["response"]["id"] for event in client.seen(f"response.{x}")] for x in ("created", "done"))
    assert created
    assert sorted(created) == sorted(done) == sorted(set(done))
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.parametrize(
    ("flood", "code"),
    [
        (["nonsense"] * 2000, 1008),
        ([json.dumps(update())] * 2000, 1008),
        (
            [json.dumps(update(audio={"input": {"turn_detection": None}}))]
            + [json.dumps({"type": "input_audio_buffer.append", "audio": encode(bytes(480_000))})] * 30,
            1008,
        ),
        (["x" * (2**20 + 1)], 1009),
    ],
    ids=["nonsense", "events", "audio", "size"],
)
async def test_a_flood_is_closed(flood, code):
    async with serving(max_message_bytes=2**20) as site, site.connect() as neighbour, site.connect() as client:
        closed = asyncio.create_task(client.until_closed())
        with contextlib.suppress(ConnectionClosed):
            for text in flood:
                await client.socket.send(text)
        # A socket that is closed with input still unread can be reset before its close frame is seen.
        assert await closed in (code, 1006)
        await neighbour.type("hello")
        assert await neighbour.answer() == "Hello."


async def test_a_client_that_stops_reading_is_dropped():
    async with serving() as site, site.connect() as neighbour, site.connect() as client:
        client.socket.transport.pause_reading()
        await client.add("x" * 30_000, role="assistant", id="large")
        for _ in range(900):
            await client.send("conversation.item.retrieve", item_id="large")
        await eventually(lambda: site.server.admission.calls == 1)
        client.socket.transport.abort()
        await neighbour.type("hello")
        assert await neighbour.answer() == "Hello."


async def test_a_client_cannot_grow_its_conversation_without_end():
    async with serving() as site, site.connect() as client:
        for _ in range(66):
            await client.add("x" * 30_000, role="assistant")
            await client.until("conversation.item.done")
        await client.add("x" * 30_000, role="assistant")
        assert (await client.until("error"))["error"]["code"] == "conversation_too_large"


async def test_references_cannot_multiply_a_message_into_a_huge_input():
    async with serving() as site, site.connect() as client:
        await client.add("x" * 30_000, role="assistant", id="large")
        response = {"conversation": "none", "input": [{"type": "item_reference", "id": "large"}] * 1000}
        assert (await client.refusal("response.create", response=response))["param"] == "response.input"
        assert not site.prompts
