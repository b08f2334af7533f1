"""Turns the pieces of one reply into audio, in order, and says how far the words have got."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice

from antiphon.errors import ProviderError
from antiphon.ports.models import SlowSpeaker, Speaker, Speech
from antiphon.ports.provider import AudioDelta, Emit, ResponseRequest, TextAligned
from antiphon.providers.cascade.chain import Chain
from antiphon.words.language import detect_language
from antiphon.words.speaking.speakable import for_the_ear

# The piece being sent and the next. With fewer there is a gap between sentences; more only wastes work on a barge-in.
OVERLAP = 2

_WORD = re.compile(r"\S+")


@dataclass
class _Piece:
    written: str
    offset: int  # of its first character in the reply
    spoken: str = ""
    task: asyncio.Task[None] | None = None
    waiting: list[Speech] = field(default_factory=list)  # synthesised ahead of its turn
    done: bool = False
    error: ProviderError | None = None

    @property
    def end(self) -> int:
        return self.offset + len(self.written)

    def place(self, spoken_chars: int) -> int | None:
        """Where a word's end in the spoken form lies in the reply. Words that were rephrased have no place."""
        if self.spoken == self.written.strip():
            return self.end - len(self.written.lstrip()) + spoken_chars
        return self._places.get(spoken_chars)

    @cached_property
    def _places(self) -> dict[int, int]:
        spoken, written = list(_WORD.finditer(self.spoken)), list(_WORD.finditer(self.written))
        matcher = SequenceMatcher(None, [word[0] for word in spoken], [word[0] for word in written], autojunk=False)
        return {
            spoken[a + step].end(): self.offset + written[b + step].end()
            for a, b, size in matcher.get_matching_blocks()
            for step in range(size)
        }


class Voice:
    def __init__(
        self,
        request: ResponseRequest,
        speakers: Chain[Speaker],
        language: str | None,
        names: Mapping[str, str],
        emit: Emit,
    ) -> None:
        self.characters = 0  # sent for synthesis
        self._response_id = request.response_id
        self._slowly = request.slowly
        self._speakers = speakers
        self._language = language
        self._pronunciations = names
        self._emit = emit
        self._pieces: deque[_Piece] = deque()
        self._tasks: list[asyncio.Task[None]] = []
        self._drained = asyncio.Event()
        self._error: ProviderError | None = None
        self._written = 0
        self._audio_ms = 0.0
        self._piece_began_ms = 0.0
        self._aligned = (0, 0)

    def add(self, text: str) -> None:
        if not self._error:
            self._pieces.append(_Piece(text, self._written))
            self._written += len(text)
            self._start_next()

    async def drain(self) -> None:
        """Wait until every piece has been sent. Raises if the voice failed on the way."""
        if self._pieces:
            self._drained.clear()
            await self._drained.wait()
        if self._error:
            raise self._error

    def stop(self) -> None:
        self._pieces.clear()
        for task in self._tasks:
            task.cancel()

    async def close(self) -> None:
        self.stop()
        if running := [task for task in self._tasks if not task.done()]:
            await asyncio.wait(running)

    def _start_next(self) -> None:
        for piece in islice(self._pieces, OVERLAP):
            if not piece.task:
                piece.task = asyncio.create_task(self._synthesise(piece))
                self._tasks.append(piece.task)

    async def _synthesise(self, piece: _Piece) -> None:
        def attempt(speaker: Speaker) -> AsyncGenerator[Speech, None]:
            # A backup says the piece from its start, so that nothing is skipped.
            piece.waiting.clear()
            if self._is_current(piece):
                self._piece_began_ms = self._audio_ms
            self.characters += len(piece.spoken)
            if self._slowly and isinstance(speaker, SlowSpeaker):
                return speaker.speak_slowly(piece.spoken, language)
            return speaker.speak(piece.spoken, language)

        try:
            language = self._language = detect_language(piece.written, self._language)
            piece.spoken = for_the_ear(piece.written, language or "en", self._pronunciations).strip()
            if any(map(str.isalnum, piece.spoken)):
                async for speech in self._speakers.stream(attempt):
                    if self._is_current(piece):
                        self._send(piece, speech)
                    else:
                        piece.waiting.append(speech)
        except ProviderError as error:
            piece.error = error
        except Exception as error:  # Text that cannot be phrased must not leave the reply waiting for ever.
            message = f"The reply could not be phrased for speech ({type(error).__name__})."
            piece.error = ProviderError(message, retryable=False, code="synthesis")
        piece.done = True
        self._advance()

    def _is_current(self, piece: _Piece) -> bool:
        return bool(self._pieces) and self._pieces[0] is piece

    def _advance(self) -> None:
        while self._pieces and self._pieces[0].done:
            piece = self._pieces.popleft()
            if piece.error:
                self._error = piece.error
                self._align(self._aligned[0], self._audio_ms)  # whatever audio it gave holds no further whole word
                self.stop()
                break
            self._align(piece.end, self._audio_ms)
            self._piece_began_ms = self._audio_ms
            if self._pieces and not self._pieces[0].error:
                self._catch_up(self._pieces[0])
        self._start_next()
        if not self._pieces:
            self._drained.set()

    def _catch_up(self, piece: _Piece) -> None:
        """Send what was synthesised ahead, with its alignment first."""
        for speech in piece.waiting:
            self._align_words(piece, speech)
        if piece.done:
            self._align(piece.end, self._audio_ms + sum(map(_duration_ms, piece.waiting)))
        for speech in piece.waiting:
            self._send_audio(speech)
        piece.waiting.clear()

    def _send(self, piece: _Piece, speech: Speech) -> None:
        self._align_words(piece, speech)
        self._send_audio(speech)

    def _send_audio(self, speech: Speech) -> None:
        if speech.pcm:
            self._audio_ms += _duration_ms(speech)
            self._emit(AudioDelta(self._response_id, speech.pcm, speech.rate))

    def _align_words(self, piece: _Piece, speech: Speech) -> None:
        for chars, audio_ms in speech.word_ends:
            if (place := piece.place(chars)) is not None:
                self._align(place, self._piece_began_ms + audio_ms)

    def _align(self, chars: int, audio_ms: float) -> None:
        mark = (chars, max(int(audio_ms + 1e-6), self._aligned[1]))
        if mark > self._aligned:
            self._aligned = mark
            self._emit(TextAligned(self._response_id, *mark))


def _duration_ms(speech: Speech) -> float:
    return len(speech.pcm) * 500 / speech.rate
