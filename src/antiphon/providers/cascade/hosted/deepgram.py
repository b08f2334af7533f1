"""Deepgram's live transcription."""

from typing import Any

from yarl import URL

from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade.hosted.http import Pool, route
from antiphon.providers.cascade.hosted.refusals import refusal
from antiphon.providers.cascade.hosted.settings import Deepgram
from antiphon.providers.cascade.hosted.socket import OnError, OnWords, SocketRecogniser, SocketStream

UNSURE_BELOW = 0.5
# The answer to Finalize may stop a little short of the audio sent. One that stops shorter answers an earlier request.
FINALIZE_SLACK_S = 0.2


class DeepgramRecogniser(SocketRecogniser):
    def __init__(self, settings: Deepgram, pool: Pool) -> None:
        super().__init__(settings, pool)
        self._settings = settings

    def _prepare(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> tuple[SocketStream, URL, str]:
        settings = self._settings
        hints = "keyterm" if settings.model.startswith("nova-3") else "keywords"
        url = route(settings, "listen").update_query(
            {
                "model": settings.model,
                "language": settings.language,
                "encoding": "linear16",
                "sample_rate": opening.rate,
                "interim_results": "true",
                # smart_format would hold final words back while it waits for the rest of a number.
                "punctuate": "true",
                hints: list(opening.vocabulary),
            }
        )
        return _Stream(settings, opening.rate, on_words, on_error), url, f"Token {settings.key}"


class _Stream(SocketStream):
    def __init__(self, settings: Deepgram, rate: int, on_words: OnWords, on_error: OnError) -> None:
        super().__init__(settings, on_words, on_error)
        self.keep_alive = {"type": "KeepAlive"}
        self._rate = rate
        self._sent_s = 0.0
        self._final_s = 0.0
        self._finalized_s = float("-inf")

    def push(self, pcm: bytes) -> None:
        if pcm:  # an empty message would close the stream
            self._sent_s += len(pcm) / 2 / self._rate
            self._send(pcm)

    async def flush(self) -> None:
        # Finalize is not answered when nothing is left to transcribe, so ordinary final results count as well.
        sent_s = self._sent_s - 0.005
        if self._final_s < sent_s:
            earlier_s = self._finalized_s
            self._send({"type": "Finalize"})
            due_s = sent_s - FINALIZE_SLACK_S
            await self._until(lambda: self._final_s >= sent_s or self._finalized_s > max(earlier_s, due_s))

    def _receive(self, event: dict[str, Any]) -> None:
        if event.get("type") == "Error":
            self._fail(refusal(self._settings, 500, b""))
        if event.get("type") != "Results":
            return
        best, final = event["channel"]["alternatives"][0], bool(event.get("is_final"))
        unsure = [word["word"] for word in best.get("words") or () if word["confidence"] < UNSURE_BELOW]
        language = next((tag.partition("-")[0] for tag in best.get("languages") or ()), None)
        if final:
            self._final_s = max(self._final_s, event["start"] + event["duration"])
        if event.get("from_finalize"):
            self._finalized_s = self._final_s
        self._on_words(Recognition(best["transcript"].strip(), language, unsure), final)
