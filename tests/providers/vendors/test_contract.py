"""What every adapter promises, over real sockets."""

import pytest

from antiphon.core.context import Message, ToolExchange
from antiphon.ports import provider as port
from antiphon.ports.provider import (
    AudioDelta,
    ConnectionLost,
    Heard,
    ResponseEnded,
    ResponseRequest,
    ResponseStarted,
    SessionSettings,
    ToolCall,
    Usage,
    UserTranscript,
)
from antiphon.testing.vendors import KINDS, Call, Reply
from tests.providers.vendors.harness import GEMINI_WIRE, connected, replies

pytestmark = pytest.mark.parametrize("kind", KINDS)

COUNT = "one two three four five six seven eight nine ten"
LOOK_UP = Reply(calls=[Call("lookup", {"day": "Monday"})], delay_s=0)


def spoken_by_agent(context):
    return [item.text for item in context if isinstance(item, Message) and item.role == "assistant"]


async def test_a_spoken_turn_is_transcribed_answered_and_counted(kind):
    options = {"turn_control": "provider", "language": "en-GB", "vocabulary": ["Antiphon"], "fields": {"voice": "ash"}}
    async with connected(kind, replies("Monday is free."), sockets=True, **options) as wire:
        wire.speak()
        ended = await wire.next(ResponseEnded)
        await wire.until(lambda: wire.finals and wire.all(Usage, output_tokens=20))
    assert wire.finals == ["A slot on Monday."]
    assert (ended.status, wire.text(ended.response_id)) == ("completed", "Monday is free.")
    assert wire.audio_ms(ended.response_id) == 100
    assert bool(wire.all(port.SpeechStarted)) == wire.session.info.features.speech_boundaries
    assert not isinstance(wire.session, port.TurnCommitter)
    peer = wire.vendor.peer
    assert (peer.instructions, peer.tools, peer.voice) == ("Be brief.", ["lookup"], "ash")


async def test_under_core_control_a_commit_alone_starts_no_reply(kind):
    async with connected(kind, replies("Monday is free."), sockets=True, turn_control="core") as wire:
        wire.session.begin_turn("turn-1.1")
        wire.speak(and_stop=False)
        wire.session.commit_turn("turn-1.1")
        await wire.next(UserTranscript, item_id="turn-1.1", text="A slot on Monday.", final=True)
        assert not wire.all(ResponseStarted)
        await wire.ask("r1")
    assert [prompt.context for prompt in wire.vendor.prompts] == [[Message("user", "A slot on Monday.")]]
    assert wire.text("r1") == "Monday is free."


async def test_requests_never_overlap_and_each_ends_once(kind):
    async with connected(kind, replies("First.", "Second."), sockets=True) as wire:
        wire.session.add_message(Message("user", "Hello"))
        for response_id in ("r1", "withdrawn"):
            wire.session.create_response(ResponseRequest(response_id))
        wire.session.cancel_response("withdrawn")
        await wire.ask("r2", instructions="In French.", text_only=True)
    ends = [(end.response_id, end.status) for end in wire.all(ResponseEnded)]
    assert ends == [("withdrawn", "cancelled"), ("r1", "completed"), ("r2", "completed")]
    assert (wire.text("r1"), wire.text("r2"), wire.audio_ms("r2")) == ("First.", "Second.", 0)
    first, second = wire.vendor.prompts
    assert Message("user", "Hello") in first.context
    assert "Be brief." in second.instructions and "In French." in second.instructions


async def test_a_cancelled_reply_falls_silent_and_leaves_only_what_was_heard(kind):
    script = replies(Reply(COUNT, audio_s=100, delay_s=0, speed=10), "Go on.", cancel_delay_s=0.03)
    async with connected(kind, script, sockets=True) as wire:
        wire.session.create_response(ResponseRequest("r1"))
        await wire.until(lambda: wire.audio_ms("r1") >= 300)
        wire.session.cancel_response("r1")
        wire.session.settle_response(Heard("r1", 250, "one", whole=False))
        frames = len(wire.all(AudioDelta))
        await wire.ask("r2")
    assert len(wire.all(AudioDelta, response_id="r1")) == frames
    assert wire.all(ResponseEnded, response_id="r1") == [ResponseEnded("r1", "cancelled")]
    context = wire.vendor.prompts[1].context
    if wire.session.info.features.truncate:
        assert wire.vendor.truncations == [250]
    elif wire.session.info.features.delete_item:
        assert [item for item in context if item.role == "assistant"] == [Message("assistant", "one")]
    else:
        assert 'namely: "one"' in str(context)


async def test_a_reply_that_nobody_heard_is_taken_back(kind):
    async with connected(kind, replies("Shall I book it?", "Nothing yet."), sockets=True) as wire:
        await wire.ask("r1")
        wire.session.settle_response(Heard("r1", 0, "", whole=False))
        await wire.ask("r2")
    context = wire.vendor.prompts[1].context
    assert "heard none" in str(context) if kind in GEMINI_WIRE else all(item.role == "user" for item in context)


async def test_exact_words_join_the_context_once_unless_they_are_private(kind):
    async with connected(kind, replies("Fine."), sockets=True) as wire:
        for response_id, text, private in (("r1", 'Send "40" euros?', False), ("r2", "Battery low.", True)):
            await wire.ask(response_id, say=text, private=private)
            assert wire.text(response_id) == text
            wire.session.settle_response(Heard(response_id, 100, text, whole=True))
        await wire.ask("r3")
    (prompt,) = wire.vendor.prompts
    if kind in GEMINI_WIRE:
        assert "private notice" in prompt.context[-1].text
    else:
        assert spoken_by_agent(prompt.context) == ['Send "40" euros?']


async def test_two_calls_get_one_result_each_and_one_answer(kind):
    monday = Call("lookup", {"day": "Monday"}, "call_a")
    script = replies(Reply(calls=[monday, monday, Call("lookup", {"day": "Friday"})], delay_s=0), "Both are free.")
    async with connected(kind, script, sockets=True) as wire:
        await wire.ask("r1")
        first, second = wire.all(ToolCall)
        for _ in range(2):
            wire.session.send_tool_result(first, "free at nine")
        wire.session.send_tool_result(second, "free at ten")
        await wire.ask("r2")
    assert (first.arguments, second.arguments) == ('{"day":"Monday"}', '{"day":"Friday"}')
    assert [output for _, output in wire.vendor.results] == ["free at nine", "free at ten"]
    assert len(wire.vendor.prompts) == len(wire.all(ResponseStarted)) == 2


async def test_a_result_may_come_turns_later_or_for_an_earlier_connection(kind):
    async with connected(kind, replies(LOOK_UP, "One moment.", "Done."), sockets=True, turn_control="provider") as wire:
        await wire.ask("r1")
        wire.speak()
        await wire.until(lambda: len(wire.all(ResponseEnded)) == 2)
        wire.session.send_tool_result(wire.all(ToolCall)[0], "late result")
        wire.session.send_tool_result(ToolCall("old", "c" * 40, "lookup", "{}"), "old result")
        await wire.ask("r3")
    context = str(wire.vendor.prompts[2].context)
    assert (context.count("late result"), context.count("old result")) == (1, 1)
    assert not wire.vendor.prompts[2].pending


async def test_replay_restores_history_without_a_reply(kind):
    history = [
        Message("user", "Book Monday."),
        ToolExchange("call_0", "lookup", "{}", "free"),
        ToolExchange("call_0", "lookup", "{}", "booked"),
        Message("assistant", "It is booked."),
    ]
    async with connected(kind, replies("Goodbye."), sockets=True) as wire:
        wire.session.replay(history)
        await wire.ask("r1")
    (prompt,) = wire.vendor.prompts
    assert (prompt.context[0], prompt.context[3]) == (history[0], history[3])
    assert "free" in str(prompt.context[1]) and "booked" in str(prompt.context[2])


async def test_a_drop_ends_every_request_and_then_the_connection(kind):
    async with connected(kind, replies(Reply(COUNT, delay_s=60)), sockets=True) as wire:
        for response_id in ("r1", "r2"):
            wire.session.create_response(ResponseRequest(response_id))
        await wire.until(lambda: wire.vendor.prompts)
        wire.vendor.drop()
        lost = await wire.next(ConnectionLost)
    assert lost.error.retryable
    assert wire.events[-3:] == [*(ResponseEnded(name, "failed", lost.error) for name in ("r1", "r2")), lost]


async def test_instructions_and_tools_change_in_place_where_the_wire_allows(kind):
    async with connected(kind, replies("Fine."), sockets=True) as wire:
        updates = isinstance(wire.session, port.SettingsUpdater)
        assert updates == (kind not in ("gemini", "speko-google"))
        if updates:
            wire.session.update(SessionSettings("Be kind."))
            await wire.ask("r1")
            assert (wire.vendor.peer.instructions, wire.vendor.peer.tools) == ("Be kind.", [])
