"""The real default models, loaded once. The first run downloads them into the usual cache."""

import asyncio

import pytest

from antiphon.models.llama import LlamaModel
from antiphon.models.piper import PiperSpeaker
from antiphon.models.settings import LlamaSettings, PiperSettings, WhisperSettings
from antiphon.models.whisper import WhisperRecogniser


def _shared(part):
    asyncio.run(part.warm())
    yield part
    asyncio.run(part.close())


# One thread each, which is the quicker choice on a machine that is busy with other tests.
@pytest.fixture(scope="package")
def speaker():
    for speaker in _shared(PiperSpeaker(PiperSettings(threads=1))):
        # Without its two sources of noise, the voice says a sentence the same way in every run.
        voice = asyncio.run(speaker._main.get())
        voice._scales[[0, 2]] = 0
        voice._gain = 1.0
        yield speaker


@pytest.fixture(scope="package")
def recogniser():
    yield from _shared(WhisperRecogniser(WhisperSettings(threads=1)))


@pytest.fixture(scope="package")
def model():
    yield from _shared(LlamaModel(LlamaSettings(threads=1, temperature=0, max_tokens=40, context_tokens=2048)))
