"""Deepgram's live transcription."""

import asyncio
from contextlib import suppress

from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade.hosted.http import route
from antiphon.providers.cascade.hosted.settings import UNSURE_BELOW, Deepgram
from antiphon.providers.cascade.hosted.streaming import OnError, OnWords, SocketRecogniser, Stream
from antiphon.providers.network.client import Target
from antiphon.providers.network.failures import describe
from antiphon.providers.network.frames import Json, bounded
from antiphon.providers.recognition_hints import key_terms, primary_language

KEEP_ALIVE_S = 4  # Deepgram hangs up after 10 s with nothing sent, as while the user is muted
# The answer to Finalize may stop a little short of the audio sent. One that stops shorter answers an earlier request.
FINALIZE_SLACK_S = 0.2
FINALIZE_AGAIN_S = 0.5  # it is not answered when little audio is waiting
_MULTI = ("de", "en", "es", "fr", "hi", "it", "ja", "nl", "pt", "ru")  # speech in any other comes out as one of these


class DeepgramRecogniser(SocketRecogniser):
    def __init__(self, settings: Deepgram) -> None:
        super().__init__(settings)
        self._settings = settings

    def _stream(self, opening: Utterance, on_words: OnWords, on_error: OnError) -> Stream:
        return _Stream(self._settings, opening, on_words, on_error)


class _Stream(Stream):
    def __init__(self, settings: Deepgram, opening: Utterance, on_words: OnWords, on_error: OnError) -> None:
        super().__init__(settings, on_words, on_error)
        spoken = opening.language or "en"
        query = {
            "model": settings.model,
            "language": settings.language or ("multi" if primary_language(spoken) in _MULTI else spoken),
            "encoding": "linear16",
            "sample_rate": str(opening.rate),
            "interim_results": "true",
            "punctuate": "true",  # smart_format would hold final words back while it waits for the rest of a number
            "mip_opt_out": "false" if settings.allow_training else "true",
            "keyterm" if settings.model.startswith("nova-3") else "keywords": key_terms(opening.vocabulary),
        }
        self.target = Target(route(settings, "listen").update_query(query), {"Authorization": f"Token {settings.key}"})
        self._rate = opening.rate
        self._sent_s = 0.0
        self._final_s = 0.0
        self._finalized_s = float("-inf")

    def push(self, pcm: bytes) -> None:
        if pcm:  # an empty message would close the stream
            self._sent_s += len(pcm) / 2 / self._rate
            self._send_encoded(pcm, binary=True)

    async def flush(self) -> None:
        sent_s, earlier_s = self._sent_s - 0.005, self._finalized_s
        due_s = sent_s - FINALIZE_SLACK_S

        def is_flushed() -> bool:
            return self._final_s >= sent_s or self._finalized_s > max(earlier_s, due_s)

        while not is_flushed():
            self._send({"type": "Finalize"})
            with suppress(TimeoutError):
                async with asyncio.timeout(FINALIZE_AGAIN_S):
                    await self._until(is_flushed)
            if self._is_ready and self._final_s > max(0, due_s):
                return

    def _on_open(self) -> None:
        self._mark_ready()
        self._keep_alive(sent_before_s=-1)

    def _keep_alive(self, sent_before_s: float) -> None:
        if (sent_s := self._sent_s) == sent_before_s:
            self._send({"type": "KeepAlive"})
        self._after("keep alive", KEEP_ALIVE_S, lambda: self._keep_alive(sent_s))

    def _receive(self, frame: Json) -> None:
        if frame.get("type") == "Error":
            self._lose(self._failures.reported("reported an error", describe(frame.get("description"))))
        if frame.get("type") != "Results":
            return
        best, final = frame["channel"]["alternatives"][0], bool(frame.get("is_final"))
        unsure = [word["word"] for word in best.get("words") or () if word["confidence"] < UNSURE_BELOW]
        language = next(map(primary_language, best.get("languages") or ()), None)
        if final:
            self._final_s = max(self._final_s, frame["start"] + frame["duration"])
        if frame.get("from_finalize"):
            self._finalized_s = self._final_s
        self._on_words(Recognition(bounded(best["transcript"]).strip(), language, unsure), final)
