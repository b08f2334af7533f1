"""Holds the audio of the user's open turn, and has it transcribed."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from antiphon.core.alignment import WORD
from antiphon.errors import ProviderError
from antiphon.ports.models import Recogniser, Recognition, StreamingRecogniser, Utterance
from antiphon.ports.provider import Emit, SessionSettings, Usage, UserTranscript
from antiphon.providers.cascade.chain import Chain
from antiphon.providers.cascade.live_words import LiveWords
from antiphon.words.overlap import judge_overlap

# Past this, the oldest audio of a turn is dropped. Two minutes at 48 kHz stay well under the usual 25 MB upload limit.
MAX_TURN_S = 120
# Of the audio between turns, which arrives only for a streaming recogniser. Its backup needs the first word too.
PRE_ROLL_S = 0.5
# Speech this soon after a turn was ended may be its last word, which a recogniser often takes for noise when alone.
RESUMED_WITHIN_S = 1.0


class _Recording:
    def __init__(self, seconds: float, rate: int) -> None:
        self._frames: deque[bytes] = deque()
        self._room = int(seconds * rate) * 2

    def add(self, pcm: bytes) -> None:
        self._frames.append(pcm)
        self._room -= len(pcm)
        while self._room < 0:
            self._room += len(self._frames.popleft())

    def pcm(self) -> bytes:
        return b"".join(self._frames)


@dataclass(frozen=True, slots=True)
class _Said:
    pcm: bytes
    text: str


@dataclass(slots=True)
class _Turn:
    id: str
    audio: _Recording
    live: LiveWords | None
    before: _Said | None  # the turn that it may carry on
    said: _Said | None = None
    transcription: asyncio.Task[None] | None = None


class Hearing:
    def __init__(self, recognisers: Chain[Recogniser], settings: SessionSettings, emit: Emit) -> None:
        self.settings = settings
        self._recognisers = recognisers
        self._emit = emit
        self._open: _Turn | None = None
        self._audio = _Recording(PRE_ROLL_S, settings.input_rate)
        self._tasks: set[asyncio.Task[None]] = set()
        self._live: LiveWords | None = None
        self._just_said: dict[str, _Said] = {}
        self._listen(b"")

    def begin(self, turn_id: str) -> None:
        if self._open:
            self.discard(self._open.id)
        pre_roll, self._audio = self._audio.pcm(), _Recording(MAX_TURN_S, self.settings.input_rate)
        self._audio.add(pre_roll)
        self._listen(pre_roll)
        self._open = _Turn(turn_id, self._audio, self._live, next(reversed(self._just_said.values()), None))
        if self._live:
            self._live.begin(turn_id)

    def push(self, pcm: bytes) -> None:
        self._audio.add(pcm)
        if self._live:
            self._live.push(pcm)

    def preview(self, turn_id: str, revision: int) -> None:
        if not (turn := self._open) or turn.id != turn_id:
            asyncio.get_running_loop().call_soon(self._emit, UserTranscript(turn_id, "", False, revision))
            return
        if turn.transcription:
            turn.transcription.cancel()
        turn.transcription = self._start(self._transcribe(turn, turn.audio.pcm(), revision))

    def commit(self, turn_id: str) -> None:
        """The last preview's text stands as final, so only a turn that had none is transcribed now."""
        if turn := self._close(turn_id):
            task = turn.transcription or self._start(self._transcribe(turn, turn.audio.pcm(), None))
            if live := turn.live:
                task.add_done_callback(lambda _: live.end(turn_id))
            elif turn.said:
                self._just_said[turn_id] = turn.said
                asyncio.get_running_loop().call_later(RESUMED_WITHIN_S, self._just_said.pop, turn_id)

    def discard(self, turn_id: str) -> None:
        if turn := self._close(turn_id):
            if turn.transcription:
                turn.transcription.cancel()
            if turn.live:
                self._start(turn.live.discard(turn_id))

    async def close(self) -> None:
        if self._live:
            self._live.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _listen(self, pre_roll: bytes) -> None:
        """One stream serves the whole call. A new one is opened only after a failure."""
        part, live = self._recognisers.preferred, self._live
        if live and live.is_open and live.part is part:
            return
        if live:
            live.close()
            self._live = None
        if isinstance(part, StreamingRecogniser):
            self._live = LiveWords(part, self._utterance(pre_roll), self._start, self._emit)

    def _close(self, turn_id: str) -> _Turn | None:
        if not (turn := self._open) or turn.id != turn_id:
            return None
        self._open, self._audio = None, _Recording(PRE_ROLL_S, self.settings.input_rate)
        return turn

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _utterance(self, pcm: bytes) -> Utterance:
        return Utterance(pcm, self.settings.input_rate, self.settings.language, self.settings.vocabulary)

    async def _transcribe(self, turn: _Turn, pcm: bytes, revision: int | None) -> None:
        async def attempt(part: Recogniser) -> AsyncGenerator[Recognition, None]:
            if turn.live and turn.live.part is not part:
                turn.live.close()  # it stalled, and its late words must not pass for a new turn
            # If the stream has broken, the whole turn is still here to be sent afresh.
            heard = await turn.live.words_of(turn.id) if turn.live else None
            if heard is None:
                heard = await self._recognise(part, pcm)
                if turn.before and judge_overlap(heard.text) == "nothing":
                    together = await self._recognise(part, turn.before.pcm + pcm)
                    heard = replace(together, text=_added_words(turn.before.text, together.text))
            yield heard

        heard = Recognition("")
        with suppress(ProviderError):  # the chain has reported it
            if pcm:
                [heard] = [recognition async for recognition in self._recognisers.stream(attempt)]
        turn.said = _Said(pcm, heard.text)
        self._emit(UserTranscript(turn.id, heard.text, revision is None, revision, heard.language, heard.unsure))

    async def _recognise(self, part: Recogniser, pcm: bytes) -> Recognition:
        # Counted as it is sent, since a request that is withdrawn is billed too.
        self._emit(Usage(audio_seconds=len(pcm) / 2 / self.settings.input_rate))
        return await part.transcribe(self._utterance(pcm))


def _added_words(earlier: str, together: str) -> str:
    """What follows the earlier text's last word. If that word is heard differently now, nothing can be told."""
    old, new = ([word.strip(".,?!…").casefold() for word in WORD.findall(text)] for text in (earlier, together))
    match SequenceMatcher(None, old, new).get_opcodes():
        case [*_, ("insert", _, _, first_added, _)]:
            return together[list(WORD.finditer(together))[first_added].start() :]
    return ""
