"""A voice on any server with OpenAI's route for speech."""

import io
import wave
from collections.abc import AsyncGenerator

import aiohttp

from antiphon.errors import ProviderError
from antiphon.ports.models import SLOW_PACE, Speech
from antiphon.providers.cascade.hosted.http import HttpPart, Pool, json_body
from antiphon.providers.cascade.hosted.settings import OpenAISpeech
from antiphon.providers.network.frames import WholeSamples

# No piece of a reply takes this long to say. A server that sends more is cut off.
MAX_SPEECH_S = 180
_WAV_HEADER_BYTES = 512  # with room for tags
# Some servers ignore the format that was asked for. Taken for PCM, these would be played as loud noise.
_OTHER_TYPES = ("application/json", "audio/aac", "audio/mpeg", "audio/mp3", "audio/opus", "text/html")
_OTHER_OPENINGS = (b"OggS", b"fLaC", b"ID3")


class OpenAISpeaker(HttpPart):
    def __init__(self, settings: OpenAISpeech, pool: Pool) -> None:
        super().__init__(pool, settings, "audio/speech")
        self._settings = settings

    async def warm(self) -> None:
        if not self._settings.model_fields_set & {"base_url", "model"}:
            message = "OpenAI's own speech models end on 6 January 2027. Give the voice a base_url, or use type piper."
            raise ProviderError(message, retryable=False, code="model")
        await super().warm()

    def speak_slowly(self, text: str, language: str | None) -> AsyncGenerator[Speech, None]:
        return self.speak(text, language, SLOW_PACE)

    async def speak(self, text: str, language: str | None, pace: float = 1) -> AsyncGenerator[Speech, None]:
        settings = self._settings
        voice = settings.voices.get(language or "", settings.voice)
        request = {**settings.options, "model": settings.model, "voice": voice, "input": text}
        request["response_format"] = settings.format
        if pace != 1:
            request["speed"] = max(0.25, round(request.get("speed", 1) * pace, 2))
        async with self._post(json_body(request)) as response:
            chunk, rate, size = await response.content.readany(), settings.rate, None
            if chunk.startswith(b"RIFF") or settings.format == "wav":
                chunk, rate, size = await self._open_wav(chunk, response.content)
            elif response.content_type in _OTHER_TYPES or chunk.startswith(_OTHER_OPENINGS):
                raise self._failures.error("sent neither PCM nor WAV", code="invalid")
            samples = WholeSamples()
            while chunk:
                yield Speech(samples.push(chunk[: size - samples.size] if size else chunk), rate)
                if response.content.total_bytes > MAX_SPEECH_S * rate * 2:
                    raise self._failures.malformed()
                chunk = await response.content.readany()
            if not samples.size:
                raise self._failures.error("sent no audio")

    async def _open_wav(self, head: bytes, content: aiohttp.StreamReader) -> tuple[bytes, int, int]:
        """Returns the first samples, their rate, and the size of them all, which a stream gives as nought or huge."""
        while len(head) < _WAV_HEADER_BYTES and (more := await content.readany()):
            head += more
        file = io.BytesIO(head[:4] + b"\xff" * 4 + head[8:])  # a stream's total size may be nought too
        try:
            with wave.open(file) as wav:
                if (wav.getnchannels(), wav.getsampwidth()) == (1, 2) and 8_000 <= wav.getframerate() <= 96_000:
                    return file.read(), wav.getframerate(), 2 * wav.getnframes()
        except (wave.Error, EOFError):
            pass
        raise self._failures.error("sent no mono 16-bit WAV", code="invalid")
