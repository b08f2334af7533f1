"""The vendor's end of one connection: what is the same on every wire."""

import asyncio
import base64
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from antiphon.core.context import ContextItem, Message, Role, ToolExchange
from antiphon.providers.network.client import Closed
from antiphon.providers.network.frames import Json
from antiphon.providers.vendors.shared.wording import read_aloud
from antiphon.testing.vendors.script import WORD_S, Prompt, Reply, Said, Script, Utterance

CHUNK_S = 0.1
_PRE_ROLL_S = 0.3
_READ_ALOUD = read_aloud("").removesuffix('""')


@dataclass(slots=True)
class Observed:
    """What a vendor saw, over all its connections."""

    violations: list[str] = field(default_factory=list)  # the rules that the client broke
    utterances: list[Utterance] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)  # the exact words that were asked for
    truncations: list[int] = field(default_factory=list)  # in milliseconds
    cancels: list[float] = field(default_factory=list)  # on the loop's clock
    results: list[tuple[str, str]] = field(default_factory=list)  # call id and output, of those sent as results


@dataclass(slots=True, eq=False)
class Item:
    id: str
    role: Role | None = None  # None for a call or its result
    text: str = ""  # a call's arguments, or a result's output
    call_id: str = ""
    name: str = ""  # only a call has one
    audio_ms: int = 0


class Peer(ABC):
    input_rate = 24_000
    output_rate = 24_000

    def __init__(self, script: Script, observed: Observed) -> None:
        self.script, self.observed = script, observed
        self.received: list[Json] = []
        self.sent: list[Json] = []
        self.items: list[Item] = []
        self.instructions = ""
        self.tools: list[str] = []
        self.voice: object = None
        self.closure: Closed | None = None
        self.mute = False  # set to have it send nothing more, as a stalled server does
        self._loop = asyncio.get_running_loop()
        self._outbox: asyncio.Queue[tuple[float, str | bytes | Closed]] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()
        self._audio = bytearray()
        self._speaking = False
        self._quiet_ms = 0.0
        self._silence_ms = script.silence_ms
        if script.limit_s is not None:
            self.later(script.limit_s, self.expire)

    @abstractmethod
    def expire(self) -> None:
        """Close as the vendor does when a connection's time is up."""

    @abstractmethod
    def _handle(self, frame: Json) -> None: ...

    @abstractmethod
    def _speech_started(self) -> None: ...

    @abstractmethod
    def _speech_stopped(self) -> None: ...

    @property
    def context(self) -> list[ContextItem]:
        calls = {item.call_id: item for item in self.items if item.name}
        context: list[ContextItem] = []
        for item in self.items:
            if item.role:
                context.append(Message(item.role, item.text))
            elif not item.name and (call := calls.get(item.call_id)):
                context.append(ToolExchange(call.call_id, call.name, call.text, item.text))
        return context

    @property
    def unanswered(self) -> list[Item]:
        answered = {item.call_id for item in self.items if not item.name}
        return [item for item in self.items if item.name and item.call_id not in answered]

    def forget(self) -> None:
        """Let go of the frames and the audio, once nobody will look at them."""
        for kept in (self.received, self.sent, self._audio):
            kept.clear()

    def go_away(self, in_s: float) -> None:
        self.later(in_s, self.expire)

    def receive(self, data: str | bytes) -> None:
        if self.closure:
            return
        try:
            frame = orjson.loads(data)
            self.received.append(frame)
            self._handle(frame)
        except (KeyError, TypeError, ValueError) as error:
            self.observed.violations.append(f"malformed frame: {error!r}")
            self.close(1007, "Invalid message.")

    def send(self, frame: Json) -> None:
        self.sent.append(frame)
        self.send_raw(orjson.dumps(frame).decode())

    def send_raw(self, data: str | bytes) -> None:
        if not (self.closure or self.mute):
            self._outbox.put_nowait((self._loop.time() + self.script.latency_s, data))

    async def next_frame(self) -> str | bytes:
        due, data = await self._outbox.get()
        if due > self._loop.time():
            await asyncio.sleep(due - self._loop.time())
        if isinstance(data, Closed):
            raise data
        return data

    def close(self, code: int = 1006, reason: str = "") -> None:
        """Code 1006 drops the connection with no close frame."""
        if not self.closure:
            self.closure = Closed(code, reason)
            self._outbox.put_nowait((0.0, self.closure))
            for task in self._tasks:
                task.cancel()

    def later(self, delay_s: float, action: Callable[[], object]) -> asyncio.Task[None]:
        async def wait() -> None:
            await asyncio.sleep(delay_s)
            action()

        return self._spawn(wait())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if self.closure:
            task.cancel()
        return task

    def _listen(self, data: str, *, detect: bool) -> None:
        pcm = base64.b64decode(data, validate=True)
        self._audio += pcm
        if not detect:
            return
        if np.abs(np.frombuffer(pcm, "<i2").astype(np.int32)).mean() >= self.script.speech_level:
            self._quiet_ms = 0
            if not self._speaking:
                self._speaking = True
                self._speech_started()
        elif not self._speaking:
            del self._audio[: -2 * round(_PRE_ROLL_S * self.input_rate)]
        else:
            self._quiet_ms += len(pcm) * 500 / self.input_rate
            if self._quiet_ms >= self._silence_ms:
                self._speaking = False
                self._speech_stopped()

    def _take_utterance(self) -> Said:
        utterance = Utterance(len(self.observed.utterances), bytes(self._audio), self.input_rate)
        self._audio.clear()
        self.observed.utterances.append(utterance)
        return self.script.hear(utterance)

    def _compose(self, instructions: str, *, tools: bool = True) -> Reply:
        if _READ_ALOUD in instructions:
            quoted = instructions.partition(_READ_ALOUD)[2]
            return self._read(orjson.loads(quoted[: quoted.rindex('"') + 1]))
        pending = [call.name for call in self.unanswered]
        prompt = Prompt(len(self.observed.prompts), instructions, self.context, self.tools if tools else [], pending)
        self.observed.prompts.append(prompt)
        return self.script.answer(prompt)

    def _read(self, text: str) -> Reply:
        self.observed.readings.append(text)
        return self.script.read(text)

    def _chunks(self, reply: Reply) -> Iterator[tuple[str, bytes]]:
        """The reply in pieces of CHUNK_S, each with the words that begin in it."""
        if not reply.text:
            return
        first, *rest = reply.text.split(" ")
        words = [first, *(f" {word}" for word in rest)]
        pcm = self.script.voice(reply.text, reply.audio_s or WORD_S * len(words), self.output_rate)
        size, told = 2 * round(CHUNK_S * self.output_rate), 0
        for start in range(0, len(pcm), size):
            begun = min(len(words), -(-(start + size) * len(words) // len(pcm)))
            yield "".join(words[told:begun]), pcm[start : start + size]
            told = begun
