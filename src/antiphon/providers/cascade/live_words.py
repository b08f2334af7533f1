"""Shares out a streaming recogniser's words among the turns, and reports those that belong to none."""

import asyncio
import uuid
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

from antiphon.errors import ProviderError
from antiphon.ports.models import Recognition, StreamingRecogniser, Utterance
from antiphon.ports.provider import Degraded, Emit, Usage, UserTranscript

# Words outside a turn that have not changed for this long are settled: the speech detector has missed them.
STRAY_S = 0.3
FLUSH_LIMIT_S = 2.0  # where nobody waits for the words
MAX_SEGMENTS = 512  # of one turn


def joined(segments: Sequence[Recognition]) -> Recognition:
    spoken = [segment for segment in segments if segment.text]
    language = spoken[-1].language if spoken else None
    return Recognition(" ".join(s.text for s in spoken), language, [word for s in spoken for word in s.unsure])


class LiveWords:
    def __init__(
        self,
        part: StreamingRecogniser,
        opening: Utterance,
        start: Callable[[Coroutine[Any, Any, None]], object],
        emit: Emit,
    ) -> None:
        self.part = part
        self.is_open = True
        self._start = start
        self._emit = emit
        self._rate = opening.rate
        self._unbilled = len(opening.pcm)
        # The oldest takes the words, since a turn stays here until all of its audio is accounted for.
        self._turns: dict[str, list[Recognition]] = {}
        self._captioned: str | None = None
        self._stray_timer: asyncio.TimerHandle | None = None
        self._stream = part.listen(opening, self._on_words, self._on_error)

    def push(self, pcm: bytes) -> None:
        if self.is_open:
            self._unbilled += len(pcm)
            self._stream.push(pcm)

    def begin(self, turn_id: str) -> None:
        self._turns[turn_id], self._captioned = [], turn_id
        self._expect_stray(False)

    def end(self, turn_id: str) -> None:
        self._turns.pop(turn_id, None)
        self._bill()

    async def discard(self, turn_id: str) -> None:
        if self._captioned == turn_id:
            self._captioned = None
        await self._settle()
        self.end(turn_id)

    async def words_of(self, turn_id: str) -> Recognition | None:
        """None if the stream broke before it had all of them."""
        if self.is_open:
            with suppress(ProviderError):
                await self._stream.flush()
                return joined(self._turns.get(turn_id, ()))
        return None

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._expect_stray(False)
            self._stream.close()
            self._bill()

    def _on_words(self, words: Recognition, final: bool) -> None:
        turn_id = next(iter(self._turns), None)
        if turn_id is None:
            self._expect_stray(bool(words.text) and not final)
            if final and words.text:
                item_id = f"stray-{uuid.uuid4().hex[:12]}"
                self._emit(UserTranscript(item_id, words.text, True, None, words.language, words.unsure))
        elif words.text:
            segments = self._turns[turn_id]
            caption = joined([*segments, words]).text
            if final and len(segments) < MAX_SEGMENTS:
                segments.append(words)
            if turn_id == self._captioned:
                self._emit(UserTranscript(turn_id, caption, final=False))

    def _on_error(self, error: ProviderError) -> None:
        self.close()
        self._emit(Degraded(error))

    def _expect_stray(self, expected: bool) -> None:
        if self._stray_timer:
            self._stray_timer.cancel()
        loop = asyncio.get_running_loop()
        self._stray_timer = loop.call_later(STRAY_S, lambda: self._start(self._settle())) if expected else None

    async def _settle(self) -> None:
        if self.is_open:
            with suppress(ProviderError, TimeoutError):
                await asyncio.wait_for(self._stream.flush(), FLUSH_LIMIT_S)

    def _bill(self) -> None:
        size, self._unbilled = self._unbilled, 0
        if size:
            self._emit(Usage(audio_seconds=size / 2 / self._rate))
