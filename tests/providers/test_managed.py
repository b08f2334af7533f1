import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from antiphon.core.context import Message, ToolExchange
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    AudioDelta,
    ConnectionExpiring,
    ConnectionLost,
    Degraded,
    Features,
    Heard,
    ResponseEnded,
    ResponseRequest,
    ResponseStarted,
    SessionInfo,
    SessionSettings,
    SpeechStarted,
    SpeechStopped,
    ToolCall,
    ToolSpec,
    UserTranscript,
)
from antiphon.providers.managed import ManagedSession, Reconnected, Reconnecting
from antiphon.providers.managed.backlog import MAX_WAITING
from antiphon.providers.managed.tape import KEPT_S
from antiphon.testing import virtual_time
from antiphon.testing.scripted import ScriptedSpeaker
from antiphon.testing.tones import tone
from tests.providers.event_log import EventLog

DOWN = ProviderError("down", retryable=True)
BAD_KEY = ProviderError("bad key", retryable=False, code="auth")
IDLE = ProviderError("idle", retryable=True, code="idle")
FEATURES = Features(speech_boundaries=True)
HELLO = Message("user", "hello")


class Bare:
    """A connection with no optional capability, which notes all that it is given."""

    def __init__(self, info, settings, emit):
        self.info, self.settings, self.emit = info, settings, emit
        self.audio, self.calls, self.closed = b"", [], False

    def send_audio(self, pcm):
        self.audio += pcm

    async def close(self):
        self.closed = True


class Full(Bare):
    def replay(self, context):
        self.calls.append(list(context))

    def begin_turn(self, turn_id):
        self.calls.append(("begin", turn_id, len(self.audio)))

    def commit_turn(self, turn_id):
        self.calls.append(("commit", turn_id, len(self.audio)))

    def add_message(self, message):
        self.calls.append(message)

    def create_response(self, request):
        self.calls.append(request.response_id)

    def cancel_response(self, response_id):
        self.calls.append(("cancel", response_id))

    def settle_response(self, heard):
        self.calls.append(heard)

    def send_tool_result(self, call, output):
        self.calls.append(("result", call.call_id))


@dataclass(eq=False)
class Vendor:
    name: str = "vendor"
    kind: type = Full
    control: str = "advised"
    rate: int = 16_000
    refusals: list = field(default_factory=list)
    on_open: object = None
    links: list = field(default_factory=list)
    attempts: int = 0

    async def open(self, settings, emit):
        self.attempts += 1
        await asyncio.sleep(0.2)
        if self.refusals:
            raise self.refusals.pop(0)
        self.links.append(self.kind(SessionInfo(self.name, "m", self.rate, self.control, FEATURES), settings, emit))
        if self.on_open:
            emit(self.on_open)
        return self.links[-1]

    def emit(self, *events):
        for event in events:
            self.links[-1].emit(event)


@asynccontextmanager
async def managed(*vendors, history=(), speaker=None, **settings):
    log = EventLog()
    session = ManagedSession(vendors, SessionSettings(**settings), log, lambda: list(history), speaker)
    await session.open()
    yield session, log
    await session.close()
    assert all(link.closed for vendor in vendors for link in vendor.links)
    assert len(asyncio.all_tasks()) == 1


def second_of(value):
    return bytes([value]) * 32_000


def pitch(pcm, rate):
    samples = np.frombuffer(pcm, np.int16)
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


@virtual_time
async def test_audio_keeps_its_pitch_and_length_both_ways_across_a_change_of_rate():
    vendor = Vendor(rate=24_000)
    async with managed(vendor, input_rate=8_000, output_rate=8_000) as (session, log):
        session.send_audio(tone(440, 1, 8_000))
        vendor.emit(
            ResponseStarted("r"), *(AudioDelta("r", tone(440, 1, rate), rate) for rate in (24_000, 16_000, 8_000))
        )
        vendor.emit(ResponseEnded("r", "completed"))
    assert pitch(vendor.links[0].audio, 24_000) == pytest.approx(440, abs=2)
    assert len(log.audio()) == pytest.approx(3 * 16_000, abs=8)
    assert [pitch(log.audio()[at:][:16_000], 8_000) for at in (0, 16_000, 32_000)] == pytest.approx([440] * 3, abs=2)


@virtual_time
async def test_capabilities_are_those_of_the_session_that_opened_and_the_rest_do_nothing():
    async with managed(Vendor(kind=Bare)) as (session, log):
        session.add_message(HELLO)
        session.commit_turn("t")
        session.create_response(ResponseRequest("r"))
        assert (await log.ended("r")).error.code == "unsupported"
        assert session.capabilities == frozenset()
    async with managed(Vendor()) as (session, _):
        assert len(session.capabilities) == 5


@pytest.mark.parametrize(("private", "added"), [(False, [Message("assistant", "Send")]), (True, [])])
@virtual_time
async def test_exact_words_go_to_the_speaker_and_the_provider_learns_what_was_heard(private, added):
    vendor = Vendor()
    async with managed(vendor, speaker=ScriptedSpeaker(), output_rate=8_000) as (session, log):
        session.create_response(ResponseRequest("r", say="Send it?", private=private))
        assert (await log.next(AudioDelta)).rate == 8_000
        session.cancel_response("r")
        session.settle_response(Heard("r", 100, "Send", whole=False))
        assert (await log.ended("r")).status == "cancelled"
    assert vendor.links[0].calls == [[], *added]


@virtual_time
async def test_after_a_drop_history_unanswered_speech_and_waiting_calls_each_arrive_once():
    vendor, history = Vendor(), [HELLO]
    async with managed(vendor, history=history) as (session, log):
        vendor.emit(SpeechStarted("a"))
        session.send_audio(second_of(1))
        vendor.emit(SpeechStopped("a"))
        session.send_audio(second_of(2))
        vendor.emit(UserTranscript("a", "hello", final=True))
        session.create_response(ResponseRequest("cut"))
        vendor.refusals = [DOWN, DOWN]
        vendor.emit(ConnectionLost(DOWN))
        assert (await log.ended("cut")).status == "failed"

        session.send_audio(second_of(3))
        history += [Message("user", "typed"), ToolExchange("c", "book", "{}", "booked")]
        session.add_message(Message("user", "typed"))
        session.add_message(Message("system", "a note"))
        session.send_tool_result(ToolCall("r", "c", "book", "{}"), "booked")
        for response_id in ("withdrawn", "wanted"):
            session.create_response(ResponseRequest(response_id))
        session.cancel_response("withdrawn")
        assert (await log.ended("withdrawn")).status == "cancelled"
        assert await log.next(Reconnected) == Reconnected(rotated=False, unsure=False)
        vendor.links[0].emit(AudioDelta("cut", bytes(100), 24_000))
    assert vendor.links[1].calls == [history, Message("system", "a note"), "wanted"]
    assert vendor.links[1].audio == second_of(2) + second_of(3)
    assert (len(log.of(Reconnecting)), log.audio()) == (1, b"")


@virtual_time
async def test_a_committed_turn_with_no_transcript_yet_is_sent_again_as_a_turn():
    vendor = Vendor(control="core")
    async with managed(vendor) as (session, log):
        for turn_id in ("done", "waiting"):
            session.begin_turn(turn_id)
            session.send_audio(second_of(len(turn_id)))
            session.commit_turn(turn_id)
        vendor.emit(UserTranscript("done", "hello", final=True), ConnectionLost(DOWN))
        await log.next(Reconnected)
    assert vendor.links[1].calls == [[], ("begin", "waiting", 0), ("commit", "waiting", 32_000)]
    assert vendor.links[1].audio == second_of(7)


@virtual_time
async def test_a_gap_holds_only_so_much_and_says_when_speech_was_lost():
    vendor = Vendor()
    async with managed(vendor) as (session, log):
        vendor.emit(ConnectionLost(DOWN))
        for _ in range(KEPT_S + 5):
            session.send_audio(second_of(1))
        for index in range(MAX_WAITING + 1):
            session.create_response(ResponseRequest(str(index)))
        assert (await log.next(ResponseEnded)).response_id == str(MAX_WAITING)
        assert (await log.next(Reconnected)).unsure
    assert len(vendor.links[1].audio) == KEPT_S * 32_000


@virtual_time
async def test_a_rotation_opens_first_and_switches_once_the_answer_has_been_heard():
    vendor, history = Vendor(), [HELLO]
    async with managed(vendor, history=history) as (session, log):
        session.set_quiet(False)
        session.create_response(ResponseRequest("r"))
        vendor.emit(ResponseEnded("r", "completed"), ConnectionExpiring(10))
        await asyncio.sleep(3)
        old, new = vendor.links
        assert (old.closed, new.calls) == (False, [])

        for value in range(5):
            session.send_audio(second_of(value))
        session.settle_response(Heard("r", 900, "Hi.", whole=True))
        history.append(Message("assistant", "Hi."))
        session.set_quiet(True)
        assert await asyncio.wait_for(log.next(Reconnected), 0.01) == Reconnected(rotated=True, unsure=False)
        session.send_audio(second_of(5))
    assert new.calls == [history]
    assert new.audio == second_of(4) + second_of(5)
    assert not log.of(Reconnecting)


@virtual_time
async def test_a_user_who_talks_through_the_deadline_is_moved_with_all_their_words():
    vendor = Vendor()
    async with managed(vendor) as (session, log):
        session.set_quiet(False)
        vendor.emit(SpeechStarted("a"), ConnectionExpiring(10))
        session.send_audio(second_of(1) * 3)
        await asyncio.wait_for(log.next(Reconnected), 9.5)
        vendor.emit(SpeechStarted("b"))
    assert vendor.links[1].audio == second_of(1) * 3
    assert log[-2:] == [SpeechStarted("b"), UserTranscript("a", "", final=True)]


@pytest.mark.parametrize(("lease_s", "connections"), [(3600, 2), (10, 12)])
@virtual_time
async def test_known_limits_are_met_in_time_without_spinning(lease_s, connections):
    vendor = Vendor(on_open=ConnectionExpiring(lease_s))
    async with managed(vendor):
        await asyncio.sleep(max(lease_s - 30, 55))
    assert len(vendor.links) == connections


@virtual_time
async def test_a_provider_that_goes_silent_in_a_response_is_left_for_the_fallback():
    first, second = Vendor("first"), Vendor("second")
    async with managed(first, second) as (session, log):
        session.create_response(ResponseRequest("r"))
        for _ in range(5):
            await asyncio.sleep(6)
            first.emit(AudioDelta("r", bytes(100), 24_000))
        assert not log.of(ResponseEnded)
        assert (await log.ended("r")).error.code == "stalled"
        await log.next(Reconnected)
        assert session.info.provider == "second"


@virtual_time
async def test_a_permanent_error_is_not_retried_and_the_fallback_must_take_tools():
    first, toolless, third = Vendor("first"), Vendor("toolless", kind=Bare), Vendor("third")
    async with managed(first, toolless, third, tools=[ToolSpec("book", "", {})]) as (session, log):
        session.create_response(ResponseRequest("r"))
        first.emit(ResponseEnded("r", "failed", BAD_KEY), ConnectionLost(BAD_KEY))
        await log.next(Reconnected)
        assert (session.info.provider, first.attempts) == ("third", 1)
    assert [event.error.retryable for event in log.of(ResponseEnded)] == [True]


@virtual_time
async def test_a_provider_whose_responses_keep_failing_is_left_although_it_stays_connected():
    first, second = Vendor("first"), Vendor("second")
    async with managed(first, second) as (session, log):
        for response_id in "ab":
            session.create_response(ResponseRequest(response_id))
            first.emit(ResponseEnded(response_id, "failed", DOWN))
            await log.ended(response_id)
        session.create_response(ResponseRequest("c"))
        await log.next(Reconnected)
    assert second.links[0].calls == [[], "c"]


@virtual_time
async def test_a_bad_key_fails_the_opening_at_once_unless_there_is_a_fallback():
    vendor = Vendor(refusals=[BAD_KEY, BAD_KEY])
    with pytest.raises(ProviderError, match="bad key"):
        await ManagedSession([vendor], SessionSettings(), EventLog(), list).open()
    assert vendor.attempts == 1
    async with managed(vendor, Vendor("second")) as (session, log):
        assert (session.info.provider, log) == ("second", [Degraded(BAD_KEY)])


@pytest.mark.parametrize("fault", [{"refusals": [DOWN] * 99}, {"on_open": ConnectionLost(DOWN)}])
@virtual_time
async def test_the_session_gives_up_in_bounded_time_and_fails_what_waited(fault):
    vendor = Vendor()
    async with managed(vendor) as (session, log):
        vars(vendor).update(fault)
        vendor.emit(ConnectionLost(DOWN))
        session.create_response(ResponseRequest("r"))
        await asyncio.wait_for(log.next(ConnectionLost), 40)
    assert vendor.attempts < 15
    assert [event.status for event in log.of(ResponseEnded)] == ["failed"]


@virtual_time
async def test_an_idle_close_costs_no_connection_until_the_user_speaks():
    vendor = Vendor()
    async with managed(vendor) as (session, log):
        vendor.emit(ConnectionLost(IDLE))
        for _ in range(100):
            session.send_audio(second_of(0))
            await asyncio.sleep(1)
        assert (vendor.attempts, log) == (1, [])
        session.send_audio(second_of(1))
        session.set_quiet(False)
        session.send_audio(second_of(2))
        assert await log.next(Reconnected) == Reconnected(rotated=True, unsure=False)
    assert vendor.links[1].audio == second_of(1) + second_of(2)


@virtual_time
async def test_new_instructions_reach_the_next_response_where_they_need_a_new_connection():
    vendor = Vendor()
    async with managed(vendor) as (session, log):
        session.update(replace(session.settings, instructions="Now billing."))
        session.create_response(ResponseRequest("r"))
        await log.next(Reconnected)
    assert [(link.settings.instructions, link.calls) for link in vendor.links] == [
        ("", [[]]),
        ("Now billing.", [[], "r"]),
    ]


@virtual_time
async def test_a_switch_waits_for_the_reply_and_brings_the_history_to_the_next_provider():
    first, second = Vendor("first"), Vendor("second", control="core")
    async with managed(first, history=[HELLO]) as (session, log):
        session.create_response(ResponseRequest("r"))
        asyncio.get_running_loop().call_later(2, first.emit, ResponseEnded("r", "completed"))
        await session.switch([second], SessionSettings("You take payments."))
        assert log == [ResponseEnded("r", "completed"), Reconnected(rotated=True, unsure=False)]
        second.emit(ConnectionLost(DOWN))
        await asyncio.sleep(1)
    assert (first.attempts, session.info.provider) == (1, "second")
    assert [(link.settings.instructions, link.calls[0]) for link in second.links] == [
        ("You take payments.", [HELLO])
    ] * 2


@virtual_time
async def test_a_switch_that_fails_leaves_the_call_as_it_was():
    first = Vendor("first")
    async with managed(first, instructions="Greet.") as (session, log):
        with pytest.raises(ProviderError, match="bad key"):
            await session.switch([Vendor("second", refusals=[BAD_KEY])], SessionSettings("You take payments."))
        session.add_message(HELLO)
        assert (log, session.settings.instructions, first.links[0].calls[-1]) == ([], "Greet.", HELLO)


@virtual_time
async def test_a_permanent_failure_is_told_once_however_many_responses_it_ends():
    vendor = Vendor()
    async with managed(vendor) as (session, log):
        session.create_response(ResponseRequest("a"))
        vendor.emit(ResponseEnded("a", "failed", BAD_KEY), ConnectionLost(BAD_KEY))
        session.create_response(ResponseRequest("b"))
        await asyncio.sleep(1)
        session.create_response(ResponseRequest("c"))
        await log.ended("c")
    assert [(end.response_id, end.status) for end in log.of(ResponseEnded)] == [(name, "failed") for name in "abc"]
    assert [event for event in log if event.error] == [ConnectionLost(BAD_KEY)]
