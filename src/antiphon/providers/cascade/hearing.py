"""Holds the audio of the user's open turn, and has it transcribed."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from antiphon.errors import ProviderError
from antiphon.ports.models import Recogniser, Recognition, RecognitionStream, StreamingRecogniser, Utterance
from antiphon.ports.provider import Emit, SessionSettings, Usage, UserTranscript
from antiphon.providers.cascade.chain import Chain

# Past this, the oldest audio of a turn is dropped. Two minutes at 48 kHz stay well under the usual 25 MB upload limit.
MAX_TURN_S = 120


@dataclass(slots=True)
class _Turn:
    id: str
    frames: deque[bytes] = field(default_factory=deque)
    size: int = 0
    stream: RecognitionStream | None = None
    streamed_by: Recogniser | None = None
    transcription: asyncio.Task[None] | None = None

    def close_stream(self, _: object = None) -> None:
        if self.stream:
            self.stream.close()
            self.stream = self.streamed_by = None


class Hearing:
    def __init__(self, recognisers: Chain[Recogniser], settings: SessionSettings, emit: Emit) -> None:
        self.settings = settings
        self._recognisers = recognisers
        self._emit = emit
        self._max_size = MAX_TURN_S * settings.input_rate * 2
        self._open: _Turn | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def begin(self, turn_id: str) -> None:
        if self._open:
            self.discard(self._open.id)
        turn = self._open = _Turn(turn_id)
        part = self._recognisers.preferred
        if isinstance(part, StreamingRecogniser):
            turn.stream = part.listen(self._utterance(b""), partial(self._caption, turn))
            turn.streamed_by = part

    def push(self, pcm: bytes) -> None:
        if not (turn := self._open):
            return
        turn.frames.append(pcm)
        turn.size += len(pcm)
        while turn.size > self._max_size:
            turn.size -= len(turn.frames.popleft())
        if turn.stream:
            turn.stream.push(pcm)

    def preview(self, turn_id: str, revision: int) -> None:
        if not (turn := self._open) or turn.id != turn_id:
            asyncio.get_running_loop().call_soon(self._emit, UserTranscript(turn_id, "", False, revision))
            return
        if turn.transcription:
            turn.transcription.cancel()
        turn.transcription = self._start(self._transcribe(turn, revision))

    def commit(self, turn_id: str) -> None:
        """The last preview's text stands as final, so only a turn that had none is transcribed now."""
        if (turn := self._open) and turn.id == turn_id:
            self._open = None
            task = turn.transcription or self._start(self._transcribe(turn, None))
            task.add_done_callback(turn.close_stream)

    def discard(self, turn_id: str) -> None:
        if (turn := self._open) and turn.id == turn_id:
            self._open = None
            turn.close_stream()
            if turn.transcription:
                turn.transcription.cancel()

    async def close(self) -> None:
        if self._open:
            self.discard(self._open.id)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _utterance(self, pcm: bytes) -> Utterance:
        return Utterance(pcm, self.settings.input_rate, self.settings.language, self.settings.vocabulary)

    def _caption(self, turn: _Turn, text: str) -> None:
        if turn is self._open:
            self._emit(UserTranscript(turn.id, text, final=False))

    async def _transcribe(self, turn: _Turn, revision: int | None) -> None:
        utterance = self._utterance(b"".join(turn.frames))

        async def attempt(part: Recogniser) -> AsyncGenerator[Recognition, None]:
            if turn.stream and part is turn.streamed_by:
                try:
                    yield await turn.stream.so_far()
                    return
                except ProviderError:
                    turn.close_stream()  # The whole turn is still here, so the same part gets it afresh.
            yield await part.transcribe(utterance)

        heard = Recognition("")
        try:
            if utterance.pcm:
                [heard] = [recognition async for recognition in self._recognisers.stream(attempt)]
        except ProviderError:
            utterance = self._utterance(b"")  # The chain has reported it, and nothing is billed.
        self._emit(UserTranscript(turn.id, heard.text, revision is None, revision, heard.language, heard.unsure))
        if utterance.pcm:
            self._emit(Usage(audio_seconds=len(utterance.pcm) / 2 / utterance.rate))
