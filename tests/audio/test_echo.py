import numpy as np

from antiphon.audio.clips import apology
from antiphon.audio.echo import EchoControl
from antiphon.audio.resampling import resample, to_pcm, to_samples
from tests.audio.signals import level_db

RATE = 16_000
VOICE = apology(RATE)[1]
PLAYED = to_samples(VOICE * 3)


def cleaned(microphone):
    hiss = np.random.default_rng(0).normal(0, 10, len(PLAYED))
    return to_samples(EchoControl(RATE).clean(to_pcm(microphone + hiss), to_pcm(PLAYED)))


def test_on_a_headset_a_person_who_cuts_in_early_is_not_held_down():
    person, microphone = to_samples(resample(VOICE, RATE, 12_000))[::-1][4_000:20_000], np.zeros_like(PLAYED)
    microphone[RATE : 2 * RATE] = person
    assert level_db(to_pcm(cleaned(microphone)[RATE : 2 * RATE])) > level_db(to_pcm(person)) - 3


def test_the_echo_is_taken_out_again_when_the_headset_is_pulled_from_its_socket():
    microphone = 0.3 * np.roll(PLAYED, 1_600)
    microphone[: 3 * RATE] = 0
    after = slice(4 * RATE, None)
    assert level_db(to_pcm(cleaned(microphone)[after])) < level_db(to_pcm(microphone[after])) - 20
