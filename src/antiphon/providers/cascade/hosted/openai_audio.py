"""Transcription and speech on any server with OpenAI's audio routes."""

import io
import wave
from collections.abc import AsyncGenerator

import aiohttp
import orjson

from antiphon.errors import ProviderError
from antiphon.ports.models import SLOW_PACE, Recognition, Speech, Utterance
from antiphon.providers.cascade.hosted.http import HttpPart, Pool, json_body, read_body
from antiphon.providers.cascade.hosted.settings import OpenAIRecognition, OpenAISpeech

# No piece of a reply takes this long to say. A server that sends more is cut off.
MAX_SPEECH_S = 180
# Anything else in place of PCM would be played as loud noise.
_NOT_PCM = ("application/json", "audio/mpeg", "audio/mp3", "audio/ogg", "audio/opus", "text/html")


class OpenAIRecogniser(HttpPart):
    def __init__(self, settings: OpenAIRecognition, pool: Pool) -> None:
        super().__init__(pool, settings, "audio/transcriptions")
        self._settings = settings

    async def transcribe(self, utterance: Utterance) -> Recognition:
        recording = _wav(utterance)
        # The session's language is not sent: these servers take it as an order, and the user may switch.
        fields = {
            "model": self._settings.model,
            "language": self._settings.language,
            "prompt": ", ".join(utterance.vocabulary),
        }

        def form() -> aiohttp.Payload:
            data = aiohttp.FormData({name: value for name, value in fields.items() if value})
            data.add_field("file", recording, filename="turn.wav", content_type="audio/wav")
            return data()

        async with self._post(form) as response:
            return Recognition(orjson.loads(await read_body(response))["text"].strip())


class OpenAISpeaker(HttpPart):
    def __init__(self, settings: OpenAISpeech, pool: Pool) -> None:
        super().__init__(pool, settings, "audio/speech")
        self._settings = settings

    def speak_slowly(self, text: str, language: str | None) -> AsyncGenerator[Speech, None]:
        return self.speak(text, language, SLOW_PACE)

    async def speak(self, text: str, language: str | None, pace: float = 1) -> AsyncGenerator[Speech, None]:
        settings = self._settings
        voice = settings.voices.get(language or "", settings.voice)
        request = {**settings.options, "model": settings.model, "voice": voice, "input": text, "response_format": "pcm"}
        if pace != 1:
            request["speed"] = max(0.25, round(request.get("speed", 1) * pace, 2))
        async with self._post(json_body(request)) as response:
            if response.content_type in _NOT_PCM:
                message = f"{settings.server} sent {response.content_type}, not PCM. Use a server that offers PCM."
                raise ProviderError(message, retryable=False, code="protocol")
            size, odd_byte = 0, b""
            async for chunk in response.content.iter_any():
                data = odd_byte + chunk
                whole = len(data) & ~1
                odd_byte = data[whole:]
                size += whole
                if size > MAX_SPEECH_S * settings.rate * 2:
                    raise ProviderError(f"{settings.server} sent endless audio.", retryable=True, code="protocol")
                yield Speech(data[:whole], settings.rate)
            if not size:
                raise ProviderError(f"{settings.server} sent no audio.", retryable=True, code="protocol")


def _wav(utterance: Utterance) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, utterance.rate, 0, "NONE", ""))
        writer.writeframes(utterance.pcm)
    return file.getvalue()
