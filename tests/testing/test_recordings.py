from pathlib import Path

import numpy as np

from antiphon.audio.files import read_audio
from antiphon.audio.g711 import ulaw_decode, ulaw_encode
from antiphon.audio.resampling import resample, to_pcm, to_samples
from antiphon.testing.scenarios.staging.recordings import Recording

YES = read_audio(Path(__file__).parents[2] / "evals/audio/yes.ogg", 16_000)
BACKWARDS, PAUSE = to_pcm(to_samples(YES)[::-1]), bytes(32_000)
LINE = YES + PAUSE + BACKWARDS
RECORDING = Recording("yes sey", LINE, 16_000)


def test_a_part_of_a_recording_has_only_its_own_words():
    assert RECORDING.words_in(PAUSE + YES + PAUSE[:8_000], 16_000) == ["yes"]
    assert RECORDING.words_in(PAUSE[:8_000] + BACKWARDS, 16_000) == ["sey"]
    assert RECORDING.words_in(PAUSE, 16_000) == RECORDING.words_in(b"", 16_000) == []


def test_its_words_are_found_on_a_noisy_phone_line_and_not_in_the_noise_alone():
    phone = to_samples(ulaw_decode(ulaw_encode(resample(PAUSE + LINE, 16_000, 8_000))))
    noise = np.random.default_rng(0).normal(0, 2_000, len(phone)).astype(np.float32)
    assert RECORDING.words_in(to_pcm(phone + noise), 8_000) == ["yes", "sey"]
    assert RECORDING.words_in(to_pcm(noise), 8_000) == []
