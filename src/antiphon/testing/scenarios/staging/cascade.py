"""The real cascade over parts that follow a scenario, and fail when it says so."""

import asyncio
import json
import re
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import numpy as np

from antiphon.core.context import ToolExchange
from antiphon.errors import ProviderError
from antiphon.ports.models import Prompt, Recognition, Speech, ToolRequest, Utterance
from antiphon.ports.provider import ConnectionExpiring, ConnectionLost, Emit, SessionSettings, Usage
from antiphon.providers.cascade import CascadeProvider
from antiphon.providers.cascade.session import CascadeSession
from antiphon.testing.scenarios.judging.conditions import finds
from antiphon.testing.scenarios.staging.faults import Faults
from antiphon.testing.scenarios.staging.model import RUNNING, Script
from antiphon.testing.scripted import VOICE_RATE, ScriptedPart
from antiphon.testing.tones import FAINT, WORD_S

OPENING_WORDS = 12  # come at once, so that the time of the first audio does not depend on how text is cut up
VOICE_SPEED = 10  # times real time
PIECE_S = 0.2


@dataclass
class _Part(ScriptedPart):
    script: Script
    faults: Faults

    @asynccontextmanager
    async def _cancellable(self, name: str) -> AsyncIterator[None]:
        try:
            yield
        except (asyncio.CancelledError, GeneratorExit):
            self.script.record.add("cancel", name)
            await asyncio.sleep(self.script.options.cancel_delay)
            raise


class Recogniser(_Part):
    async def transcribe(self, utterance: Utterance) -> Recognition:
        hearing = self.script.hear(utterance.pcm, utterance.rate)
        await asyncio.sleep(hearing.delay_s)
        if self.faults.deaf:
            raise ProviderError("The recogniser is failing.", retryable=True)
        self.script.record.add("transcript", hearing.text)
        return Recognition(hearing.text, unsure=hearing.unsure)


class StreamingRecogniser(Recogniser):
    def listen(
        self,
        opening: Utterance,
        on_words: Callable[[Recognition, bool], None],
        on_error: Callable[[ProviderError], None],
    ) -> "_Stream":
        return _Stream(self.script, opening, on_words)


class _Stream:
    """Gives final words when it is flushed, or once it has had a moment of silence after them."""

    def __init__(self, script: Script, opening: Utterance, on_words: Callable[[Recognition, bool], None]) -> None:
        self._script = script
        self._on_words = on_words
        self._rate = opening.rate
        self._audio = bytearray(opening.pcm)
        self._deliveries: list[asyncio.Task[None]] = []

    def push(self, pcm: bytes) -> None:
        self._audio += pcm
        moment = 2 * round(PIECE_S * self._rate)
        if len(self._audio) >= 2 * moment and np.frombuffer(self._audio[-moment:], "<i2").max() < FAINT:
            self._cut()

    async def flush(self) -> None:
        self._cut()
        if self._deliveries:
            await asyncio.wait(self._deliveries)

    def close(self) -> None:
        for delivery in self._deliveries:
            delivery.cancel()

    def _cut(self) -> None:
        hearing, self._audio = self._script.hear(bytes(self._audio), self._rate), bytearray()
        if hearing.partial:
            self._on_words(Recognition(hearing.partial), False)
        if hearing.text:
            waiting = [delivery for delivery in self._deliveries if not delivery.done()]
            self._deliveries = [*waiting, asyncio.create_task(self._deliver(hearing.text, hearing.delay_s))]

    async def _deliver(self, text: str, delay_s: float) -> None:
        await asyncio.sleep(delay_s)
        self._script.record.add("transcript", text)
        self._on_words(Recognition(text), True)


class Model(_Part):
    async def reply(self, prompt: Prompt) -> AsyncGenerator[str | ToolRequest | Usage, None]:
        script = self.script
        running = (i.name for i in prompt.context if isinstance(i, ToolExchange) and RUNNING in i.output)
        rule = script.answer(
            prompt.instructions,
            prompt.context,
            tools=" ".join(tool.name for tool in prompt.tools),
            pending=" ".join(running),
            connection=len(script.record.of("connection")),
        )
        words = re.findall(r"\s*\S+", rule.say)
        async with self._cancellable("model"):
            await asyncio.sleep(max(0.0, script.first_audio_s(rule) - script.options.voice))
            await self.faults.stall()
            if rule.fails:
                raise ProviderError("The model is overloaded.", retryable=True)
            for place, word in enumerate(words):
                if place >= OPENING_WORDS:
                    await asyncio.sleep(WORD_S / rule.speed)
                yield word
            for call in rule.call:
                await asyncio.sleep(script.until(call.at, call.after))
                yield ToolRequest(call.id or f"call_{uuid.uuid4().hex[:16]}", call.tool, json.dumps(call.arguments))
        yield Usage(input_tokens=len(prompt.context), output_tokens=len(words))

    def prime(self, prompt: Prompt) -> None:
        pass


class Voice(_Part):
    async def speak(self, text: str, language: str | None) -> AsyncGenerator[Speech, None]:
        async with self._cancellable("voice"):
            if self.faults.voice_stalls_on is not None and finds(self.faults.voice_stalls_on, text):
                self.faults.voice_stalls_on = ""
                await asyncio.Future()
            await asyncio.sleep(self.script.options.voice)
            pcm = self.script.speech.encode(text, WORD_S * len(text.split()), VOICE_RATE)
            size = 2 * round(PIECE_S * VOICE_RATE)
            for at in range(0, len(pcm), size):
                if at:
                    await asyncio.sleep(PIECE_S / VOICE_SPEED)
                yield Speech(pcm[at : at + size], VOICE_RATE)


class Cascade(CascadeProvider):
    """As if its parts were all at the end of one connection, which can be refused, dropped or ended."""

    def __init__(self, script: Script, faults: Faults, name: str = "cascade") -> None:
        recogniser = (StreamingRecogniser if script.options.streaming else Recogniser)(script, faults)
        backups = [Voice(script, Faults(script.record))] if script.options.backup_voice else []
        super().__init__(name, [recogniser], [Model(script, faults)], [Voice(script, faults), *backups])
        self._script = script
        self._faults = faults
        self._open: list[_Connection] = []

    async def open(self, settings: SessionSettings, emit: Emit) -> CascadeSession:
        if self._script.options.refuses:
            raise ProviderError("The key was refused.", retryable=False, code="auth")
        if not await self._faults.admit():
            raise ProviderError("The provider is unavailable.", retryable=True)
        connection = _Connection(self, self._script, settings, emit)
        self._open.append(connection)
        if (limit_s := self._script.options.limit) is not None:
            connection.expire_in(limit_s)
        return connection

    def drop(self) -> None:
        for connection in self._open:
            connection.drop()

    def warn(self, in_s: float) -> None:
        self._open[-1].expire_in(in_s)

    def conclude(self) -> None:
        pass


class _Connection(CascadeSession):
    def __init__(self, provider: CascadeProvider, script: Script, settings: SessionSettings, emit: Emit) -> None:
        super().__init__(provider.name, "scripted", provider.parts, settings, emit)
        self._report = emit
        self._record = script.record
        self._fact = script.record.add("connection", "open", voice=provider.name, unanswered=0)
        self._expiry: asyncio.TimerHandle | None = None

    def expire_in(self, seconds: float) -> None:
        self._report(ConnectionExpiring(seconds))
        self._expiry = asyncio.get_running_loop().call_later(seconds, self.drop)

    def drop(self) -> None:
        if self._end("dropped"):
            self._report(ConnectionLost(ProviderError("The connection dropped.", retryable=True)))

    async def close(self) -> None:
        self._end("closed")
        await super().close()

    def _end(self, how: str) -> bool:
        if self._expiry:
            self._expiry.cancel()
        if was_open := self._fact.text == "open":
            self._fact.text, self._fact.ends = how, self._record.time()
        return was_open
