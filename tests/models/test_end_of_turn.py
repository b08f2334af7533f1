from dataclasses import replace

import numpy as np
import pytest

from antiphon.audio.resampling import to_pcm
from antiphon.models.end_of_turn import HybridTurnDetector, SilenceTimer
from antiphon.ports.models import TurnCues

LIMIT_MS = 1300
NUMBER = "Thanks. What number can we call you back on?"


@pytest.fixture(scope="module")
def wait():
    detector = HybridTurnDetector()
    return lambda text, **cues: detector.wait_ms(replace(TurnCues(b"", 8000, text, "", "en", 2500, ()), **cues))


def vowel(rate, *, falling):
    """A buzz that either holds its pitch and level to the end, or drops in both."""
    time = np.arange(2 * rate) / rate
    ending = np.clip((time - 1.7) / 0.3, 0, 1) * falling
    phase = 2 * np.pi * np.cumsum(140 * (1 - 0.3 * ending)) / rate
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    return to_pcm(np.pad(4000 * buzz * (1 - 0.9 * ending), (0, rate // 10)))


def test_the_plain_timer_ignores_everything():
    assert SilenceTimer(700).wait_ms(TurnCues(b"", 8000, "I want to", NUMBER, "en", 900, ())) == 700


@pytest.mark.parametrize(
    ("finished", "unfinished", "language"),
    [
        ("what is the capital of france", "what is the capital of", "en"),
        ("i have lost my card", "i have lost my", "en"),
        ("can you book me a table for tonight", "can you book me a table for um", "en"),
        ("Is the shop open today?", "Is the shop open today...", "en"),
        ("Я хочу записаться к врачу.", "Я хочу записаться к", "ru"),
        ("你们今天开门吗", "我想订一张票然后", "zh"),
        ("你们今天开门吗", "我想订一张票然后", "en"),
    ],
)
def test_unfinished_words_earn_a_longer_wait_within_the_limit(wait, finished, unfinished, language):
    assert wait(finished, language=language) + 200 < wait(unfinished, language=language) <= LIMIT_MS


@pytest.mark.parametrize("rate", [8000, 16_000, 24_000])
def test_a_voice_that_falls_and_fades_is_answered_sooner_than_one_held_level(wait, rate):
    text = "my boiler is leaking"
    assert wait(text, pcm=vowel(rate, falling=True), rate=rate) + 300 < wait(
        text, pcm=vowel(rate, falling=False), rate=rate
    )


@pytest.mark.parametrize(
    ("asked", "parts"),
    [
        (NUMBER, ["four one five", "four one five five five five", "four one five five five five oh one three two"]),
        (NUMBER, ["415.", "415-555.", "415-555-0132."]),
        (
            "Could I have your phone number, please?",
            ["sure it's eight hundred", "it's eight hundred double five five twelve thirty four"],
        ),
        ("Please read me the six-digit code.", ["12", "12 34", "12 34 56"]),
        ("What are the last four digits of your card?", ["nine one", "nine one twenty five"]),
        ("What is your card number?", ["4111 1111 1111", "4111 1111 1111 1111"]),
        ("What is your email address?", ["anna at", "anna at example dot", "anna at example dot com"]),
        ("How can I help?", ["my phone number is 415", "my phone number is 415 555 0132"]),
        (
            "Назовите ваш номер телефона.",
            ["девятьсот шестнадцать", "девятьсот шестнадцать сто двадцать три сорок пять ноль семь"],
        ),
        ("请问您的手机号码是多少？", ["幺三八", "幺三八零零幺三", "幺三八零零幺三八零零零"]),
    ],
)
def test_a_dictated_value_is_waited_for_and_answered_once_whole(wait, asked, parts):
    assert all(LIMIT_MS <= wait(part, asked=asked) <= 2500 for part in parts[:-1])
    assert wait(parts[-1], asked=asked) <= 500


def test_a_date_of_birth_is_whole_once_it_has_a_year(wait):
    asked = "What is your date of birth?"
    assert wait("the fourth of May", asked=asked) == LIMIT_MS
    assert wait("the fourth of May nineteen eighty", asked=asked) <= 500


def test_a_pause_in_dictation_is_respected_before_the_words_are_known(wait):
    assert wait(None, asked=NUMBER) > 1300 > wait(None)


def test_declining_to_give_a_number_is_an_ordinary_turn(wait):
    text = "I would rather not give you that."
    assert wait(text, asked=NUMBER) == wait(text) < LIMIT_MS


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("Send 50 euros to Anna?", "Yes."),
        ("Text the code to 555 0132?", "Yeah."),
        ("Shall I book it?", "yes please"),
        ("Is 415 555 0132 your phone number?", "No."),
        ("Отправить перевод, верно?", "Да."),
        ("需要预订吗？", "好的"),
    ],
)
def test_a_yes_or_a_no_is_answered_quickly(wait, asked, answer):
    assert wait(answer, asked=asked, speech_ms=200) <= 500


@pytest.mark.parametrize("text", ["yes but", "Yes,", "no I", "i am"])
def test_an_answer_that_is_going_on_is_not_taken_for_a_plain_yes(wait, text):
    assert wait(text, asked="Shall I book it?", speech_ms=500) > 800


def test_a_speaker_who_pauses_for_long_is_given_longer(wait):
    slow, usual, brisk = (wait(None, speech_ms=2800, pauses_ms=pauses) for pauses in ([900] * 4, [], [250] * 4))
    assert slow > usual > brisk


def test_an_unknown_language_is_timed_without_its_words(wait):
    assert wait("ich gehe in the", language="de") == wait("das ist alles", language="de") == wait(None)


@pytest.mark.parametrize(
    "text", [None, "", "...", "²", "word " * 50_000, "9" * 50_000], ids=lambda text: repr(text)[:9]
)
@pytest.mark.parametrize("pcm", [b"", b"\0\0", bytes(64_000), b"\xff\x7f\x00\x80" * 16_000], ids=len)
def test_odd_input_still_gets_a_bounded_wait(wait, text, pcm):
    assert 200 <= wait(text, pcm=pcm, speech_ms=0, asked="9" * 9000 + " digits?") <= 2500
