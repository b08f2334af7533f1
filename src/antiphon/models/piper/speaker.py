"""Picks the voice for a language, and streams its speech from the lane."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator
from functools import partial
from typing import TYPE_CHECKING

from antiphon.errors import ProviderError
from antiphon.models import hub
from antiphon.models.lane import LANE, PATIENCE_S, Loaded, delaying_exit
from antiphon.models.piper.files import voice_folder
from antiphon.models.settings import PiperSettings
from antiphon.ports.models import SLOW_PACE, Speech

if TYPE_CHECKING:
    from antiphon.models.piper.voice import Voice

log = logging.getLogger(__name__)

DEFAULT_VOICES = {"fast": "en_US-ljspeech-medium", "best": "en_GB-cori-high"}
LANGUAGE_VOICES = {
    "de": "de_DE-thorsten-medium",
    "en": DEFAULT_VOICES["fast"],
    "es": "es_ES-davefx-medium",
    "fr": "fr_FR-siwis-medium",
    "ru": "ru_RU-dmitri-medium",
    "zh": "zh_CN-huayan-medium",
}
_OTHER_VOICE_WAIT_S = 2.0  # enough to load a cached voice; one that is still downloading speaks from a later turn


class PiperSpeaker:
    patience_s = PATIENCE_S

    def __init__(self, settings: PiperSettings | None = None) -> None:
        self._settings = settings = settings or PiperSettings()
        self._main = self._voice(settings.voice or DEFAULT_VOICES[settings.quality])
        self._others = {
            language.lower(): self._voice(name) for language, name in (LANGUAGE_VOICES | settings.voices).items()
        }
        self._awaited: set[str] = set()

    async def warm(self) -> None:
        await self._main.get()
        for language in self._settings.voices:
            await self._others[language.lower()].get()

    async def close(self) -> None:
        for voice in (self._main, *self._others.values()):
            voice.release()

    def speak_slowly(self, text: str, language: str | None) -> AsyncGenerator[Speech, None]:
        return self.speak(text, language, SLOW_PACE)

    async def speak(self, text: str, language: str | None, pace: float = 1) -> AsyncGenerator[Speech, None]:
        steps = (await self._voice_for(language)).render(text, pace)
        due = time.monotonic()
        while speech := await LANE.run(partial(next, steps, None), due):
            # The next window is wanted well before this one has been played.
            due += len(speech.pcm) / 2 / speech.rate / 2
            yield speech

    async def _voice_for(self, language: str | None) -> "Voice":
        main = await self._main.get()
        language = (language or main.language).split("-")[0].lower()
        if language == main.language or language not in self._others:
            return main
        wait_s = 0 if language in self._awaited else _OTHER_VOICE_WAIT_S
        self._awaited.add(language)
        try:
            async with asyncio.timeout(wait_s):
                return await self._others[language].get()
        except TimeoutError:
            return main
        except ProviderError as error:
            log.warning("The voice stays as it is for %r. %s", language, error)
            self._others.pop(language, None)
            return main

    def _voice(self, name: str) -> "Loaded[Voice]":
        def load() -> "Voice":
            hub.require("piper", "onnx")
            from antiphon.models.piper.voice import Voice

            folder = voice_folder(name)
            with delaying_exit():
                return Voice(folder, self._settings)

        return Loaded(f"the voice {name}", load)
