"""A recogniser on any server with OpenAI's route for transcribing a file."""

import io
import math
import wave

import aiohttp
import orjson

from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade.hosted.http import HttpPart, Pool
from antiphon.providers.cascade.hosted.settings import UNSURE_BELOW, OpenAIRecognition
from antiphon.providers.network.frames import Json, bounded
from antiphon.providers.network.internet import read_body
from antiphon.providers.recognition_hints import openai_transcription


class OpenAIRecogniser(HttpPart):
    def __init__(self, settings: OpenAIRecognition, pool: Pool) -> None:
        super().__init__(pool, settings, "audio/transcriptions")
        self._settings = settings

    async def transcribe(self, utterance: Utterance) -> Recognition:
        recording, forced = _wav(utterance), self._settings.language
        # The session's language is not sent: these servers take it as an order, and the user may switch.
        fields = openai_transcription(self._settings.model, [forced] if forced else [], utterance.vocabulary)
        if self._settings.model.startswith("gpt-transcribe"):
            fields["include"] = ["logprobs"]

        def form() -> aiohttp.Payload:
            data = aiohttp.FormData()
            for name, value in fields.items():
                data.add_fields(*([(name, value)] if isinstance(value, str) else [(f"{name}[]", one) for one in value]))
            data.add_field("file", recording, filename="turn.wav", content_type="audio/wav")
            return data()

        async with self._post(form) as response:
            answer = orjson.loads(await read_body(response))
            language = next((detected["code"] for detected in answer.get("languages") or ()), None)
            return Recognition(bounded(answer["text"]).strip(), language, _unsure(answer.get("logprobs") or []))


def _unsure(tokens: list[Json]) -> list[str]:
    """The words that have a doubtful token. Doubt about punctuation does not count."""
    words: list[tuple[str, bool]] = []
    for token in tokens:
        text = token.get("token") or ""
        word, doubted = words.pop() if words and not text[:1].isspace() else ("", False)
        doubted |= any(map(str.isalnum, text)) and (token.get("logprob") or 0) < math.log(UNSURE_BELOW)
        words.append((word + text.strip(), doubted))
    return [word for word, doubted in words if doubted]


def _wav(utterance: Utterance) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, utterance.rate, 0, "NONE", ""))
        writer.writeframes(utterance.pcm)
    return file.getvalue()
