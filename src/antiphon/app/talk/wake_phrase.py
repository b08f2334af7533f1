"""Listens in standby for a phrase, on this machine alone. The recogniser runs only when somebody speaks."""

import asyncio
import logging
import math
import re
from collections.abc import Callable
from difflib import SequenceMatcher

from antiphon.audio.resampling import to_samples
from antiphon.errors import ProviderError
from antiphon.ports.models import Recogniser, SpeechDetector, SpeechEdge, Utterance

log = logging.getLogger(__name__)

_PRE_ROLL_MS = 300
_PAUSE_MS = 300  # a shorter silence does not end a stretch of speech
_OPENING_MS = 2_500  # of a stretch; the phrase must lie within it
_KEPT_MS = 15_000
_MAX_WAITING = 3  # stretches; when the recogniser falls behind, the oldest is dropped
_OVER_BACKGROUND = 1.5
_BACKGROUND_RISE_PER_S = 2.0
_ALERT_MS = 1_000
_LIKENESS = 0.85
_LEAD_INS = {"hey", "hi", "ok", "okay", "oh", "um", "uh", "so"}


def opens_with(text: str, phrase: str) -> bool:
    """Letters are compared, not words, because a recogniser splits and spells an unusual name as it likes."""
    words = re.findall(r"\w+", text.casefold())
    wanted = "".join(re.findall(r"\w+", phrase.casefold()))
    for rest in [words, words[1:]] if words and words[0] in _LEAD_INS else [words]:
        openings = ["".join(rest[:count]) for count in range(1, len(phrase.split()) + 3)]
        if not wanted.isascii():
            openings.append("".join(rest)[: len(wanted)])  # some scripts have no spaces
        if any(SequenceMatcher(None, opening, wanted).ratio() >= _LIKENESS for opening in openings):
            return True
    return False


class WakeListener:
    """The phrase must open a stretch of speech. `on_wake` gets the audio from that point on, and none from before."""

    def __init__(
        self,
        phrase: str,
        recogniser: Recogniser,
        detector: SpeechDetector,
        rate: int,
        on_wake: Callable[[bytes], None],
        language: str | None = None,
    ) -> None:
        self._phrase, self._recogniser, self._language = phrase, recogniser, language
        self._rate, self._bytes_per_ms = rate, rate // 500
        self._on_wake = on_wake
        self._stream = detector.listen(rate, self._on_edge)
        self._recent = bytearray()
        self._heard = 0  # positions count the bytes heard so far
        self._start: int | None = None  # of the stretch that is going on
        self._silent_from: int | None = None
        self._checked = False
        self._background = math.inf
        self._judged, self._alert_until = 0, _ALERT_MS * self._bytes_per_ms
        self._waiting: list[tuple[int, int]] = []
        self._checking: asyncio.Task[None] | None = None

    def hear(self, pcm: bytes) -> None:
        if not pcm:
            return
        self._recent += pcm
        self._heard += len(pcm)
        del self._recent[: -_KEPT_MS * self._bytes_per_ms]
        self._detect(pcm)
        if self._start is None:
            return
        over = self._silent_from is not None and self._heard - self._silent_from >= _PAUSE_MS * self._bytes_per_ms
        if not self._checked and (over or self._heard - self._start >= _OPENING_MS * self._bytes_per_ms):
            self._checked = True
            self._waiting = [*self._waiting, (self._start, self._heard)][-_MAX_WAITING:]
            if not self.busy:
                self._checking = asyncio.create_task(self._check())
        if over:
            self._start = None

    @property
    def busy(self) -> bool:
        return self._checking is not None and not self._checking.done()

    def close(self) -> None:
        self._stream.close()
        if self._checking:
            self._checking.cancel()

    def _detect(self, pcm: bytes) -> None:
        """The detector rests while the room stays at its background level, and catches up when it is woken."""
        level = max(1.0, float(to_samples(pcm).std()))
        self._background = min(level, self._background * _BACKGROUND_RISE_PER_S ** (len(pcm) / 2 / self._rate))
        if level > _OVER_BACKGROUND * self._background or self._start is not None:
            self._alert_until = self._heard + _ALERT_MS * self._bytes_per_ms
        if self._heard <= self._alert_until:
            self._stream.push(
                self._since(max(self._judged, self._heard - len(pcm) - _PRE_ROLL_MS * self._bytes_per_ms))
            )
            self._judged = self._heard

    def _on_edge(self, edge: SpeechEdge) -> None:
        at = self._judged - edge.ago_ms * self._bytes_per_ms
        self._silent_from = None if edge.speaking else at
        if edge.speaking and self._start is None:
            self._start, self._checked = max(0, at - _PRE_ROLL_MS * self._bytes_per_ms), False

    async def _check(self) -> None:
        while self._waiting:
            start, end = self._waiting.pop(0)
            opening = Utterance(self._since(start)[: end - start], self._rate, self._language, [self._phrase])
            try:
                heard = await self._recogniser.transcribe(opening)
            except ProviderError as error:
                log.warning("The wake phrase could not be listened for: %s", error)
                continue
            if opens_with(heard.text, self._phrase):
                self._on_wake(self._since(start))
                return

    def _since(self, position: int) -> bytes:
        return bytes(self._recent[max(0, len(self._recent) - (self._heard - position)) :])
