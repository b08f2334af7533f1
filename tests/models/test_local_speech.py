"""Piper speaks, and Whisper listens."""

import numpy as np
import pytest
from faster_whisper.feature_extractor import FeatureExtractor

from antiphon.audio.resampling import resample, to_pcm, to_samples
from antiphon.errors import ProviderError
from antiphon.models.piper import PiperSpeaker
from antiphon.models.piper import speaker as piper
from antiphon.models.piper import voice as piper_voice
from antiphon.models.settings import PiperSettings, WhisperSettings
from antiphon.models.whisper import WhisperRecogniser
from antiphon.models.whisper.files import whisper_folder
from antiphon.models.whisper.mel import log_mel
from antiphon.models.whisper.model import Decoding, WhisperModel
from antiphon.ports.models import Utterance

RATE = 22_050


async def spoken(speaker, text, language="en"):
    return b"".join([speech.pcm async for speech in speaker.speak(text, language)])


@pytest.mark.parametrize("rate", [8_000, 48_000])
async def test_a_sentence_is_understood_at_any_rate(speaker, recogniser, rate):
    pcm = resample(await spoken(speaker, "Please open the window in the morning."), RATE, rate)
    heard = await recogniser.transcribe(Utterance(pcm, rate))
    assert "open the window" in heard.text.lower()
    assert heard.language == "en"


async def test_one_word_is_written_once(speaker, recogniser):
    heard = await recogniser.transcribe(Utterance(bytes(8_000) + await spoken(speaker, "Tomorrow."), RATE))
    assert heard.text.lower().count("tomorrow") == 1


async def test_a_phrase_that_was_really_said_twice_is_kept(speaker, recogniser):
    phrase = await spoken(speaker, "Please open the window.")
    heard = await recogniser.transcribe(Utterance(phrase + bytes(20_000) + phrase, RATE))
    assert heard.text.lower().count("open the window") == 2


async def test_the_language_hint_gives_way_to_clear_speech(speaker, recogniser):
    pcm = await spoken(speaker, "I would like to know when the next train leaves for the city, and how much it costs.")
    heard = await recogniser.transcribe(Utterance(pcm, RATE, language="ru"))
    assert heard.language == "en"
    assert "train" in heard.text


async def test_speech_longer_than_a_window_keeps_its_start_and_its_end(speaker, recogniser):
    first, last = await spoken(speaker, "The garden is full of flowers."), await spoken(speaker, "Then we went home.")
    heard = await recogniser.transcribe(Utterance(first + bytes(2 * RATE * 30) + last, RATE))
    assert "flowers" in heard.text
    assert "home" in heard.text


async def test_vocabulary_settles_a_spelling(speaker, recogniser):
    pcm = await spoken(speaker, "I would like to speak to Catherine about the order.")
    assert "Kathryn" not in (await recogniser.transcribe(Utterance(pcm, RATE, vocabulary=["Catherine"]))).text
    assert "Kathryn" in (await recogniser.transcribe(Utterance(pcm, RATE, vocabulary=["Kathryn"]))).text


async def test_made_up_names_are_doubted_and_plain_words_are_not(speaker, recogniser):
    pcm = await spoken(speaker, "Please send the letter to Zorvath Quillibrex and Yevgrash Oomptenflug.")
    heard = await recogniser.transcribe(Utterance(pcm, RATE))
    assert heard.unsure
    assert "the" not in heard.unsure


_TIME = np.arange(32_000) / 16_000


@pytest.mark.parametrize(
    "samples",
    [np.zeros(0), np.zeros(32_000), np.random.default_rng(1).normal(0, 2000, 32_000), 5000 * np.sin(630 * _TIME)],
    ids=["nothing", "silence", "hiss", "hum"],
)
async def test_no_words_are_invented(recogniser, samples):
    assert (await recogniser.transcribe(Utterance(to_pcm(samples), 16_000))).text == ""


async def test_a_ready_made_whisper_loads_from_its_folder(speaker):
    recogniser = WhisperRecogniser(WhisperSettings(model=str(whisper_folder("base")), threads=1))
    heard = await recogniser.transcribe(Utterance(await spoken(speaker, "Good morning to you all."), RATE))
    assert "morning" in heard.text


def test_the_spectrogram_is_the_one_whisper_was_trained_on():
    samples = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
    expected = FeatureExtractor()(np.pad(samples, (0, 16_000)))[:, :200]
    np.testing.assert_allclose(log_mel(samples, 80, 200), expected, atol=1e-3)


async def test_it_can_speak_slowly(speaker):
    text = "Send four hundred and fifteen euros to the landlord on the third of March? " * 3
    usual, slow = [sum([len(s.pcm) async for s in way(text, "en")]) for way in (speaker.speak, speaker.speak_slowly)]
    assert slow > 1.03 * usual


async def test_speech_starts_at_once_and_knows_where_its_words_end(speaker):
    text = "It costs 250 pounds. Is that all right?"
    pieces = [speech async for speech in speaker.speak(text, "en")]
    samples = to_samples(b"".join(piece.pcm for piece in pieces))
    ends = [end for piece in pieces for end in piece.word_ends]
    times = [0] + [ms for _, ms in ends]

    assert len(pieces) > 2
    assert np.abs(samples[: RATE // 100]).max() > 300
    assert [text[:chars].split()[-1] for chars, _ in ends] == text.split()
    assert times == sorted(times)
    assert np.diff(times).argmax() == text.split().index("250")
    assert 0 <= len(samples) * 1000 / RATE - times[-1] < 600


async def test_windows_of_sound_join_into_what_one_pass_would_make(speaker, monkeypatch):
    text = "The rain in the hills is heavy this year."
    windowed = to_samples(await spoken(speaker, text))
    monkeypatch.setattr(piper_voice, "_FIRST_WINDOW", 10_000)
    assert np.abs(windowed - to_samples(await spoken(speaker, text))).max() < 100


@pytest.mark.parametrize("text", ["", "  ", "...", "?!"])
async def test_text_with_nothing_to_say_makes_no_sound(speaker, text):
    assert await spoken(speaker, text) == b""


async def test_the_voice_follows_the_language_where_it_can(monkeypatch, caplog):
    monkeypatch.setitem(piper.LANGUAGE_VOICES, "ru", "/no/such/voice.onnx")
    speaker = PiperSpeaker(PiperSettings(voices={"NL": "en_US-john-medium"}, threads=1))
    await speaker.warm()

    async def pitch(language):
        samples = to_samples(await spoken(speaker, "Nine men were mowing the lawn.", language))
        power = np.abs(np.fft.rfft(samples)) ** 2
        hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
        return "low" if power[hertz < 140].sum() > 0.02 * power.sum() else "high"

    assert [await pitch(language) for language in ("en", "nl-BE", "ru", "xx")] == ["high", "low", "high", "high"]
    assert "The voice stays as it is for 'ru'" in caplog.text


async def test_a_name_that_is_no_voice_is_explained():
    with pytest.raises(ProviderError, match="'alloy' is no Piper voice"):
        await PiperSpeaker(PiperSettings(voice="alloy")).warm()


async def test_dictated_digits_are_not_taken_for_noise(speaker, recogniser):
    for _ in range(3):  # the voice differs each time
        digits = await spoken(speaker, "two seven double five... nine one seven three, um, seven nine one")
        assert (await recogniser.transcribe(Utterance(digits, RATE))).text


@pytest.mark.parametrize(
    ("text", "chance", "halts", "expected"),
    [
        ("It's up.", 0.06, {"Stop": 0.08, "No": 0.001}, "Stop."),
        ("Yeah.", 0.05, {"Stop": 0.03, "No": 0.007}, "Stop."),
        ("Start!", 0.44, {"Stop": 0.32, "No": 0.0}, "Start!"),
        ("Nye.", 0.18, {"Stop": 0.001, "No": 0.04}, "Nye."),
    ],
)
async def test_a_lone_word_in_doubt_is_a_stop_if_it_might_be(
    speaker, recogniser, monkeypatch, text, chance, halts, expected
):
    """The figures are Whisper's, for people on a telephone line. A synthetic voice is too clear to cause them."""
    decoding = Decoding(text, -0.5, 0.0, False, [(word, chance) for word in text.split()], halts)
    monkeypatch.setattr(WhisperModel, "decode", lambda *_: decoding)
    assert (await recogniser.transcribe(Utterance(await spoken(speaker, "Stop."), RATE))).text == expected


async def test_a_word_said_over_and_over_is_not_lost(speaker, recogniser):
    heard = await recogniser.transcribe(Utterance(await spoken(speaker, "No" + ", no" * 12 + "."), RATE))
    assert set(heard.text.lower().replace(",", "").strip(".").split()) == {"no"}


async def test_a_vocabulary_that_is_too_long_does_not_replace_the_speech(speaker, recogniser):
    pcm = await spoken(speaker, "Please open the window in the morning.")
    heard = await recogniser.transcribe(Utterance(pcm, RATE, vocabulary=[f"name{n}" for n in range(400)]))
    assert "open the window" in heard.text


async def test_a_sentence_with_no_end_is_planned_a_part_at_a_time(speaker, monkeypatch):
    lengths, plan = [], piper_voice.Voice._plan
    monkeypatch.setattr(
        piper_voice.Voice, "_plan", lambda v, part, pace: lengths.append(len(part)) or plan(v, part, pace)
    )
    text = "seven " * 90
    ends = [end async for speech in speaker.speak(text, "en") for end in speech.word_ends]
    assert len(ends) == 90
    assert max(lengths) <= 401
