import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from antiphon import Agent
from antiphon.core.context import Message, ToolExchange
from antiphon.errors import ProviderError
from antiphon.ports.models import Recognition, Speech
from antiphon.ports.provider import (
    AudioDelta,
    Degraded,
    Heard,
    ResponseRequest,
    SessionSettings,
    TextAligned,
    ToolCall,
    UserTranscript,
)
from antiphon.providers.cascade import CascadeProvider
from antiphon.providers.cascade.hearing import MAX_TURN_S
from antiphon.providers.cascade.prompting import shape
from antiphon.testing import SimulatedCall, virtual_time
from antiphon.testing.scripted import ScriptedModel, ScriptedSpeaker, Use
from antiphon.words.phrases import phrase
from tests.providers.event_log import EventLog

THREE = "The shop opens at nine. It closes around six. Parking is free."
LONG = " ".join(f"The {name} room has a window on the garden and a very good chair." for name in "abcdefghijkl")
QUESTION = [Message("user", "tell me")]


class Measurer:
    """A recogniser whose words are the size of the audio."""

    def __init__(self, error=None, delay_s=0.1):
        self.error, self.delay_s, self.calls = error, delay_s, 0

    async def transcribe(self, utterance):
        self.calls += 1
        await asyncio.sleep(self.delay_s)
        if self.error:
            raise self.error
        return Recognition(str(len(utterance.pcm)))


class Stalling(ScriptedSpeaker):
    async def speak(self, text, language):
        if self.spoken:
            await asyncio.Event().wait()
        async for speech in super().speak(text, language):
            yield speech


def saying(reply):
    return ScriptedModel(lambda prompt: reply)


@asynccontextmanager
async def cascade(stt=None, llm=None, tts=None, routes=None, **settings):
    provider = CascadeProvider(
        "c", stt or [Measurer()], llm or [saying(THREE)], tts or [ScriptedSpeaker()], routes=routes
    )
    log = EventLog()
    session = await provider.open(SessionSettings(**settings), log)
    yield session, log
    await session.close()
    assert len(asyncio.all_tasks()) == 1


@virtual_time
async def test_only_the_newest_preview_is_answered_and_the_commit_transcribes_nothing_more():
    stt = Measurer()
    async with cascade([stt]) as (session, log):
        session.begin_turn("t")
        for revision in (1, 2):
            session.send_audio(bytes(100))
            session.preview_turn("t", revision)
            await asyncio.sleep(0.05)
        session.commit_turn("t")
        await asyncio.sleep(1)
    assert log.of(UserTranscript) == [UserTranscript("t", "200", final=False, revision=2)]
    assert stt.calls == 2


@virtual_time
async def test_endless_speech_committed_with_no_preview_is_bounded_and_final():
    async with cascade() as (session, log):
        session.begin_turn("t")
        for _ in range(MAX_TURN_S * 2):
            session.send_audio(bytes(32_000))
        session.commit_turn("t")
        assert await log.next(UserTranscript) == UserTranscript("t", str(MAX_TURN_S * 32_000), final=True)


@pytest.mark.parametrize(("backups", "text"), [([], ""), ([Measurer()], "100")])
@pytest.mark.parametrize("fault", [{"error": ProviderError("down", retryable=True)}, {"delay_s": 999}])
@virtual_time
async def test_a_preview_is_answered_even_when_the_recogniser_fails(fault, backups, text):
    async with cascade([Measurer(**fault), *backups]) as (session, log):
        session.begin_turn("t")
        session.send_audio(bytes(100))
        session.preview_turn("t", 1)
        assert await log.next(UserTranscript) == UserTranscript("t", text, final=False, revision=1)
    assert log.of(Degraded)[0].error.code == "recognition"


@virtual_time
async def test_the_first_sentence_sounds_while_the_model_still_writes_and_every_piece_is_aligned():
    async with cascade(llm=[ScriptedModel(lambda prompt: THREE, word_s=0.1)]) as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        await log.next(AudioDelta)
        assert "Parking" not in log.text()
        assert (await log.ended("r")).status == "completed"
    marks = log.of(TextAligned)
    assert log.text() == THREE
    assert [THREE[: mark.chars].split()[-1] for mark in marks] == ["nine.", "six.", "free."]
    assert marks[-1].audio_ms == pytest.approx(len(log.audio()) / 48, abs=1)


@virtual_time
async def test_word_ends_point_into_the_written_text_and_come_before_their_audio():
    class Timed(ScriptedSpeaker):
        async def speak(self, text, language):
            words = text.split()
            ends = [(len(" ".join(words[:count])), 100 * count) for count in range(1, len(words) + 1)]
            yield Speech(bytes(4800 * len(words)), 24_000, ends)

    said = "Send $5 to Ann today"
    async with cascade(tts=[Timed()]) as (session, log):
        session.create_response(ResponseRequest("r", say=said))
        await log.ended("r")
    early = [event for event in log[: log.index(log.of(AudioDelta)[0])] if isinstance(event, TextAligned)]
    assert [(said[: mark.chars], mark.audio_ms) for mark in early[:2]] == [("Send", 100), ("Send $5 to", 400)]


@virtual_time
async def test_a_backup_voice_carries_on_from_the_sentence_that_stalled():
    backup = ScriptedSpeaker()
    async with cascade(tts=[Stalling(), backup]) as (session, log):
        session.create_response(ResponseRequest("r", say=THREE))
        await asyncio.wait_for(log.next(Degraded), 2)
        assert (await log.ended("r")).status == "completed"
    assert " ".join(backup.spoken) == "It closes around six. Parking is free."
    assert len(log.of(Degraded)) == 1


@virtual_time
async def test_with_no_backup_voice_the_caller_gets_the_text_and_history_only_what_was_heard():
    call = SimulatedCall(Agent(), {"hours": THREE})
    call.provider.parts.tts[0] = Stalling()
    async with call:
        await call.ask("your hours")
    assert "Parking is free." in call.payloads("assistant.text.fallback")[0]["text"]
    assert call.transcript[1] == ("assistant", "The shop opens at nine.")


@virtual_time
async def test_a_slow_local_voice_is_not_taken_for_stalled():
    slow = ScriptedSpeaker(delay_s=20)
    slow.patience_s = 120
    async with cascade(tts=[slow]) as (session, log):
        session.create_response(ResponseRequest("r", say=THREE))
        assert (await log.ended("r")).status == "completed"
    assert not log.of(Degraded)


@virtual_time
async def test_a_backup_model_goes_on_from_where_the_first_broke_off():
    class Breaking(ScriptedModel):
        async def reply(self, prompt):
            yield "We open at"
            raise ProviderError("gone", retryable=True)

    backup = saying(" nine.")
    async with cascade(llm=[Breaking(None), backup]) as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        await log.ended("r")
    assert log.text() == "We open at nine."
    assert Message("assistant", "We open at") in backup.prompts[0].context


@pytest.mark.parametrize("after_s", [None, 0.1, 0.6])
@virtual_time
async def test_a_cancelled_response_ends_once_and_then_is_silent(after_s):
    async with cascade() as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        if after_s:
            await asyncio.sleep(after_s)
        audio = log.audio()
        session.cancel_response("r")
        ended = await log.ended("r")
        session.cancel_response("r")
        await asyncio.sleep(5)
    assert ended.status == "cancelled"
    assert log[-1] is ended
    assert log.audio() == audio


@virtual_time
async def test_a_text_reply_on_the_deep_route_calls_a_tool_and_is_never_cut_or_voiced():
    async with cascade(routes={"deep": [saying([LONG, Use("book", {"day": 1})])]}, route="deep") as (session, log):
        session.create_response(ResponseRequest("r", QUESTION, text_only=True))
        await log.ended("r")
    assert (log.text(), log.audio()) == (LONG, b"")
    assert [(call.name, call.arguments) for call in log.of(ToolCall)] == [("book", '{"day": 1}')]


@virtual_time
async def test_a_long_answer_stops_at_a_sentence_and_yes_really_continues_it():
    async with SimulatedCall(Agent(), {"rooms": LONG}) as call:
        await call.ask("about the rooms")
        await call.ask("yes")
    first, rest = (text for role, text in call.transcript if role == "assistant")
    offer = phrase("offer_more", "en", {})
    assert first.endswith(f"chair. {offer}")
    assert first.removesuffix(offer) + rest.removesuffix(f" {offer}") in LONG
    assert len(rest) > 200


@virtual_time
async def test_the_model_is_shown_the_rest_when_the_answer_to_the_offer_is_not_a_plain_yes():
    async with SimulatedCall(Agent(), {r"rooms$": LONG}) as call:
        await call.ask("about the rooms")
        await call.ask("only the last one")
    last = call.provider.model.prompts[-1].context[-1].text
    assert "The l room" in last
    assert last.endswith("only the last one")


@virtual_time
async def test_exact_words_are_never_cut():
    async with cascade() as (session, log):
        session.create_response(ResponseRequest("r", say=LONG))
        await log.ended("r")
    assert log.text() == LONG


@virtual_time
async def test_the_model_is_primed_with_what_was_heard():
    model, primed = saying(THREE), []
    model.prime = primed.append
    async with cascade(llm=[model]) as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        await log.ended("r")
        session.settle_response(Heard("r", 500, "The shop", whole=False))
        session.begin_turn("t")
    assert primed[0].context == [*QUESTION, Message("assistant", "The shop")]


class Streaming(Measurer):
    """Its words are whatever the test hands to `on_words`, and its streams never settle."""

    def listen(self, opening, on_words, on_error):
        self.on_words = on_words
        return SimpleNamespace(push=lambda pcm: None, flush=asyncio.Event().wait, close=lambda: None)

    async def warm(self):
        pass

    async def close(self):
        pass


@virtual_time
async def test_a_soft_yes_that_only_the_streaming_recogniser_hears_is_a_whole_turn():
    call = SimulatedCall(Agent(), {"yes": "Booked."})
    stt = call.provider.parts.stt[0] = Streaming()
    async with call:
        await asyncio.sleep(1)
        stt.on_words(Recognition("yes"), True)
        await asyncio.sleep(0.5)
        assert len(call.provider.model.prompts) == 1
        await call.session.wait_idle()
    assert call.transcript == [("user", "yes"), ("assistant", "Booked.")]


@virtual_time
async def test_the_backup_of_a_stalled_stream_gets_the_turn_with_the_audio_just_before_it():
    async with cascade([Streaming(), Measurer()]) as (session, log):
        for _ in range(100):
            session.send_audio(bytes(640))
        session.begin_turn("t")
        session.send_audio(bytes(1_000))
        session.preview_turn("t", 1)
        assert (await log.next(UserTranscript)).text == "17000"


def test_any_history_is_shaped_for_a_strict_chat_template():
    instructions, shaped = shape(
        "Be brief.",
        [
            Message("system", "Earlier: a booking."),
            Message("assistant", "Hello."),
            Message("assistant", "Still there?"),
            Message("user", "on Monday"),
            Message("user", "after three"),
            Message("system", "A lookup is running."),
        ],
    )
    assert instructions == "Be brief.\n\nEarlier: a booking."
    assert [message.role for message in shaped] == ["user", "assistant", "user"]
    assert "A lookup is running." in shaped[-1].text
    assert shaped[-1].text.endswith("on Monday after three")

    _, shaped = shape("", [*QUESTION, ToolExchange("1", "look", "{}", "free"), Message("system", "Hurry.")])
    assert "Hurry." in shaped[-1].output
