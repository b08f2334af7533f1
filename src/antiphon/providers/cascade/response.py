"""One reply, streamed from its words to its audio."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from antiphon.errors import ProviderError
from antiphon.ports.models import Speaker, ToolRequest
from antiphon.ports.provider import (
    Emit,
    ResponseEnded,
    ResponseRequest,
    ResponseStarted,
    SessionSettings,
    TextDelta,
    ToolCall,
    Usage,
)
from antiphon.providers.cascade.chain import Chain
from antiphon.providers.cascade.long_answers import (
    LIMIT_S,
    WORTH_OFFERING_S,
    Remainders,
    ends_sentence,
    speaking_time_s,
)
from antiphon.providers.cascade.voice import Voice
from antiphon.words.phrases import phrase
from antiphon.words.speaking.chunking import Chunker

log = logging.getLogger(__name__)

Words = AsyncGenerator[str | ToolRequest | Usage, None]

# A model that writes on past this is looping, and is cut off.
MAX_REPLY_CHARS = 16_000


async def fixed_words(text: str) -> Words:
    yield text


class Responses:
    """The running replies of one call."""

    def __init__(self, speakers: Chain[Speaker], emit: Emit) -> None:
        self.remainders = Remainders()
        self._speakers = speakers
        self._emit = emit
        self._running: dict[str, tuple[asyncio.Task[None], Voice]] = {}

    def start(self, request: ResponseRequest, settings: SessionSettings, words: Callable[[], Words]) -> None:
        language = request.language or settings.language
        voice = Voice(request, self._speakers, language, settings.pronunciations, self._emit)
        reply = _Reply(request, phrase("offer_more", language, settings.phrases), voice, self.remainders, self._emit)
        task = asyncio.create_task(reply.run(words))
        self._running[request.response_id] = task, voice
        # A callback, because a task that is cancelled before its first step runs none of its own code.
        task.add_done_callback(lambda _: self._end(request.response_id))

    def cancel(self, response_id: str) -> None:
        if response_id in self._running:
            task, voice = self._running[response_id]
            voice.stop()
            task.cancel()

    async def close(self) -> None:
        for response_id in self._running:
            self.cancel(response_id)
        await asyncio.gather(*(task for task, _ in self._running.values()), return_exceptions=True)

    def _end(self, response_id: str) -> None:
        task, voice = self._running.pop(response_id)
        if voice.characters:
            self._emit(Usage(characters=voice.characters))
        if task.cancelled():
            self._emit(ResponseEnded(response_id, "cancelled"))
            return
        error = task.exception()
        if not isinstance(error, ProviderError | None):
            log.error("A reply broke", exc_info=error)
            error = ProviderError(f"The reply broke with {type(error).__name__}. See the log.", retryable=True)
        self._emit(ResponseEnded(response_id, "failed" if error else "completed", error))


class _Reply:
    def __init__(self, request: ResponseRequest, offer: str, voice: Voice, rests: Remainders, emit: Emit) -> None:
        self._request = request
        self._offer = offer
        self._voice = voice
        self._remainders = rests
        self._emit = emit
        self._chunker = Chunker()
        self._may_cut = request.say is None and not request.text_only
        self._text = ""
        self._speech_s = 0.0
        self._shown = 0  # characters reported as text
        self._voiced = 0  # characters handed to the voice
        self._held: list[str] | None = None  # the pieces after the cut

    async def run(self, words: Callable[[], Words]) -> None:
        self._emit(ResponseStarted(self._request.response_id))
        try:
            await self._read(words())
            await self._voice.drain()
        finally:
            await self._voice.close()

    async def _read(self, words: Words) -> None:
        calls: list[ToolRequest] = []
        async with aclosing(words):
            async for item in words:
                if isinstance(item, str):
                    self._write(item)
                    if len(self._text) > MAX_REPLY_CHARS:
                        break
                elif isinstance(item, ToolRequest):
                    calls.append(item)
                else:
                    self._emit(item)
        self._finish(may_offer=not calls)
        if self._request.allow_tools:
            for call in calls:
                self._emit(ToolCall(self._request.response_id, call.call_id, call.name, call.arguments))

    def _write(self, delta: str) -> None:
        if not (delta := delta if self._text or self._request.say else delta.lstrip()):
            return
        self._text += delta
        self._speech_s += speaking_time_s(delta)
        # Past the limit, text is shown only as it is voiced, so that none of it runs beyond the cut.
        if not self._may_cut or self._speech_s <= LIMIT_S:
            self._show(len(self._text))
        if not self._request.text_only:
            for piece in self._chunker.push(delta):
                self._take(piece)

    def _take(self, piece: str) -> None:
        if self._held is not None:
            self._held.append(piece)
            return
        self._speak(piece)
        can_cut_here = self._may_cut and self._voiced == self._shown and ends_sentence(piece)
        if can_cut_here and speaking_time_s(self._text[: self._voiced]) > LIMIT_S:
            self._held = []

    def _finish(self, *, may_offer: bool) -> None:
        for piece in self._chunker.flush():
            self._take(piece)
        pieces = self._held or []
        rest = "".join(pieces)
        if may_offer and speaking_time_s(rest) > WORTH_OFFERING_S:
            spoken = self._text[: self._voiced]
            self._remainders.keep(spoken, rest)
            pieces = [("" if spoken[-1].isspace() else " ") + self._offer]
            self._text = spoken + pieces[0]
        for piece in pieces:
            self._speak(piece)

    def _speak(self, piece: str) -> None:
        self._voiced += len(piece)
        self._show(self._voiced)
        self._voice.add(piece)

    def _show(self, chars: int) -> None:
        if chars > self._shown:
            self._emit(TextDelta(self._request.response_id, self._text[self._shown : chars]))
            self._shown = chars
