import asyncio

import pytest

from antiphon import Agent
from antiphon.ports.models import Recognition
from antiphon.runtime.options import Flags
from antiphon.testing import SimulatedCall, virtual_time

AGENT = Agent("Be brief.")
LONG = (
    "Our shop opens at nine each weekday and closes around six. Weekends are shorter, from ten until four. "
    "Parking is free behind the building."
)
REPLIES = {"hours": LONG, "monday": "Monday is free.", "other": "The other one it is."}


@virtual_time
async def test_a_question_is_answered_as_soon_as_the_silence_ends_the_turn():
    async with SimulatedCall(AGENT, REPLIES) as call:
        await call.caller.say("a slot on monday")
        ended = call.caller.now_s
        began = await call.caller.next_sound()
        await call.session.wait_idle()
    assert 0.5 <= began - ended <= 0.6
    assert call.transcript == [("user", "a slot on monday"), ("assistant", "Monday is free.")]
    assert [p["floor"] for p in call.payloads("floor.changed")] == ["user", "thinking", "agent", "idle"]
    (started,) = call.payloads("assistant.audio.started")
    assert started["wait_ms"] == sum(started["stages"].values()) == pytest.approx((began - ended) * 1000, abs=25)


@virtual_time
async def test_without_speculation_the_stages_come_after_the_silence():
    async with SimulatedCall(AGENT, REPLIES, flags=Flags(speculation=False)) as call:
        await call.caller.say("a slot on monday")
        ended = call.caller.now_s
        assert await call.caller.next_sound() - ended > 0.8


@virtual_time
async def test_a_reply_prepared_in_a_pause_leaves_no_trace():
    async with SimulatedCall(AGENT, {"other": "The other one it is.", "monday": "Monday is free."}) as call:
        await call.caller.say("on monday")
        await asyncio.sleep(0.4)
        await call.ask("at the other clinic")
    assert len(call.provider.model.prompts) == 2
    assert call.transcript == [("user", "on monday at the other clinic"), ("assistant", "The other one it is.")]
    assert len(call.payloads("assistant.turn.started")) == 1


@pytest.mark.parametrize("line", [{}, {"lag_s": 0.6}, {"acknowledges": False, "clears": False}])
@virtual_time
async def test_an_interruption_silences_the_answer_and_history_keeps_what_was_heard(line):
    async with SimulatedCall(AGENT, REPLIES, **line) as call:
        await call.caller.say("your hours")
        await call.caller.next_sound()
        await asyncio.sleep(2)
        onset = call.caller.now_s
        await call.ask("no the other clinic")
    ended = call.payloads("assistant.turn.ended")[0]
    assert call.caller.heard_s(onset + 0.25, response_id=ended["response_id"]) == 0
    assert ended["interrupted"] and ended["estimated"] == (not line.get("acknowledges", True))
    assert ended["heard_text"] in ("Our shop opens at nine each", "Our shop opens at nine each weekday")
    assert call.transcript[1:3] == [("assistant", ended["heard_text"]), ("user", "no the other clinic")]


@pytest.mark.parametrize("sound", ["mm-hm", "okay", ""])
@virtual_time
async def test_a_backchannel_or_a_cough_only_pauses_the_answer(sound):
    async with SimulatedCall(AGENT, REPLIES) as call:
        await call.caller.say("your hours")
        await call.caller.next_sound()
        await asyncio.sleep(2)
        await call.caller.say(sound, 0.3)
        await call.session.wait_idle()
    assert call.transcript == [("user", "your hours"), ("assistant", LONG)]
    assert len(call.provider.model.prompts) == len(call.payloads("assistant.resumed")) == 1
    generated_s = call.payloads("assistant.turn.ended")[0]["generated_ms"] / 1000
    assert generated_s <= call.caller.heard_s() + 0.001 <= generated_s + 0.11


@virtual_time
async def test_stop_gets_no_reply():
    async with SimulatedCall(AGENT, REPLIES) as call:
        await call.caller.say("your hours")
        await call.caller.next_sound()
        await asyncio.sleep(1)
        onset = call.caller.now_s
        await call.ask("stop")
        await asyncio.sleep(10)
        assert call.caller.heard_s(onset + 0.1) == 0
        assert call.transcript[-1] == ("user", "stop")


@virtual_time
async def test_a_yes_on_the_last_word_of_a_question_answers_it():
    async with SimulatedCall(AGENT, {"book": "Shall I book it for Monday?", "yes": "Booked."}) as call:
        await call.caller.say("book it")
        await call.caller.next_sound()
        await asyncio.sleep(1.3)
        await call.ask("yes")
    assert call.transcript[-2:] == [("user", "yes"), ("assistant", "Booked.")]


@virtual_time
async def test_repeated_noises_stop_pausing_the_answer():
    async with SimulatedCall(AGENT, REPLIES) as call:
        await call.caller.say("your hours")
        await call.caller.next_sound()
        for _ in range(6):
            await call.caller.say("", 0.15)
            await asyncio.sleep(0.8)
        await call.session.wait_idle()
    assert len(call.payloads("assistant.paused")) == 2
    assert call.transcript[-1] == ("assistant", LONG)


@virtual_time
async def test_the_answer_goes_on_through_a_long_noise():
    async with SimulatedCall(AGENT, REPLIES) as call:
        await call.caller.say("your hours")
        await call.caller.next_sound()
        await call.caller.say("", 20)
        assert call.transcript[-1] == ("assistant", LONG)


@virtual_time
async def test_endless_speech_is_answered_and_wordless_speech_is_asked_about_twice():
    async with SimulatedCall(AGENT, REPLIES) as call:
        await call.caller.say("monday " * 100, 70)
        assert call.transcript[-1] == ("assistant", "Monday is free.")
        for _ in range(4):
            await asyncio.sleep(6)
            await call.caller.say("", 2)
        await asyncio.sleep(6)
    assert sum("say it again" in text for _, text in call.transcript) == 2


@virtual_time
async def test_with_push_to_talk_only_the_button_starts_and_ends_a_turn():
    async with SimulatedCall(AGENT, REPLIES) as call:
        call.session.set_push_to_talk(True)
        await call.caller.say("not for you")
        call.session.press()
        await call.caller.say("a slot")
        await asyncio.sleep(3)
        await call.caller.say("on monday")
        await asyncio.sleep(0.02)
        call.session.release()
        await call.session.wait_idle()
    assert call.transcript == [("user", "a slot on monday"), ("assistant", "Monday is free.")]


@virtual_time
async def test_a_typed_turn_interrupts_and_a_muted_microphone_does_not():
    async with SimulatedCall(AGENT, REPLIES) as call:
        call.session.send_text("your hours")
        await call.caller.next_sound()
        call.session.mute()
        await call.caller.say("talking to somebody else")
        assert not call.payloads("assistant.paused")
        call.session.send_text("and monday?")
        await call.session.wait_idle()
    assert [role for role, _ in call.transcript] == ["user", "assistant", "user", "assistant"]
    assert call.session.history[1].interrupted


@virtual_time
async def test_a_listener_that_returns_hears_the_rest():
    async with SimulatedCall(AGENT, REPLIES) as call:
        await call.caller.say("your hours")
        await call.caller.next_sound()
        await asyncio.sleep(2.05)
        call.session.detach()
        await call.caller.close()
        await asyncio.sleep(5)
        second = type(call.caller)(call.provider.speech)
        await call.session.attach(second)
        await call.session.wait_idle()
    assert second.sounds[0].end_ms == pytest.approx(2100, abs=2)
    assert call.transcript[-1] == ("assistant", LONG)


async def go_on_after_being_cut_off(call, first, rest):
    await call.caller.say(first)
    await call.caller.next_sound()
    await call.caller.say(rest, 0.4)
    await call.session.wait_idle()


@virtual_time
async def test_a_yes_that_comes_before_the_answer_can_have_been_heard_is_no_backchannel():
    async with SimulatedCall(AGENT, {"think yes": "Booked.", "think": LONG}) as call:
        await go_on_after_being_cut_off(call, "let me think", "yes")
    assert call.transcript[-2:] == [("user", "yes"), ("assistant", "Booked.")]


@virtual_time
async def test_a_last_word_that_is_noise_on_its_own_is_recognised_with_the_words_before_it():
    async with SimulatedCall(AGENT, {"hours on monday": "Monday is free.", "hours": LONG}) as call:
        transcribe = call.provider.recogniser.transcribe

        async def deaf_to_lone_words(utterance):
            heard = await transcribe(utterance)
            return heard if " " in heard.text else Recognition("")

        call.provider.recogniser.transcribe = deaf_to_lone_words
        await go_on_after_being_cut_off(call, "your hours on", "monday")
    assert call.transcript[-2:] == [("user", "monday"), ("assistant", "Monday is free.")]


@virtual_time
async def test_a_cough_just_after_the_turn_adds_no_words_to_it():
    async with SimulatedCall(AGENT, REPLIES) as call:
        await go_on_after_being_cut_off(call, "your hours", "")
    assert call.transcript == [("user", "your hours"), ("assistant", LONG)]


@virtual_time
async def test_an_agent_that_cannot_be_interrupted_answers_the_overlap_afterwards():
    async with SimulatedCall(Agent(interruptible=False), REPLIES) as call:
        await call.caller.say("your hours")
        await call.caller.next_sound()
        await asyncio.sleep(2)
        await call.ask("and on monday")
    assert [text for role, text in call.transcript if role == "assistant"] == [LONG, "Monday is free."]
    assert not call.payloads("assistant.paused")


@pytest.mark.parametrize(("replies", "heard"), [(["", "", "Yes."], "Yes."), ([""] * 9, "went wrong on my side")])
@virtual_time
async def test_an_empty_reply_is_asked_for_again_and_then_owned_up_to(replies, heard):
    script = iter(replies)
    async with SimulatedCall(AGENT, lambda prompt: next(script)) as call:
        await call.ask("are you open")
    assert heard in call.transcript[-1][1]
    assert {error["code"] for error in call.payloads("error")} == {"empty_reply"}


@virtual_time
async def test_a_model_can_choose_silence_with_an_ellipsis():
    async with SimulatedCall(AGENT, {".": "..."}) as call:
        await call.ask("no i was talking to the dog")
    assert call.caller.heard_s() == 0 and len(call.provider.model.prompts) == 1


@virtual_time
async def test_without_automatic_replies_the_model_is_asked_only_by_the_application():
    async with SimulatedCall(AGENT, REPLIES) as call:
        call.session.set_automatic_replies(False)
        await call.ask("a slot on monday")
        assert not call.provider.model.prompts
        await call.session.reply()
    assert call.transcript == [("user", "a slot on monday"), ("assistant", "Monday is free.")]


@virtual_time
async def test_a_link_is_offered_as_text_on_the_phone_too():
    async with SimulatedCall(AGENT, {"form": "It is at https://example.com/forms/17?lang=en for you."}) as call:
        await call.ask("where is the form")
    assert [p["text"] for p in call.payloads("assistant.text.fallback")] == ["https://example.com/forms/17?lang=en"]
