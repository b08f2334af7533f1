"""The three parts of a cascade, with known delays and scripted replies. The cascade round them is the real one."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from antiphon.core.context import Message, ToolExchange
from antiphon.ports.models import Prompt, Recognition, Speech, ToolRequest, Utterance
from antiphon.ports.provider import Usage
from antiphon.testing.tones import ToneSpeech, tone

SECONDS_PER_CHARACTER = 0.06
VOICE_HZ, VOICE_RATE = 200, 24_000


@dataclass(frozen=True, slots=True)
class Use:
    """A tool call in a scripted reply."""

    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


Reply = str | Use | Sequence[str | Use]
Script = Callable[[Prompt], Reply]


def by_last_line(replies: Mapping[str, Reply], otherwise: Reply = "All right.") -> Script:
    """Answer with the first reply whose pattern is found in the user's last words. A tool's result is read out."""

    def answer(prompt: Prompt) -> Reply:
        last = prompt.context[-1] if prompt.context else Message("user", "")
        if isinstance(last, ToolExchange):
            return last.output
        found = (reply for pattern, reply in replies.items() if re.search(pattern, last.text, re.IGNORECASE))
        return next(found, otherwise)

    return answer


class ScriptedPart:
    async def warm(self) -> None:
        pass

    async def close(self) -> None:
        pass


@dataclass
class ScriptedRecogniser(ScriptedPart):
    speech: ToneSpeech
    delay_s: float = 0.09

    async def transcribe(self, utterance: Utterance) -> Recognition:
        await asyncio.sleep(self.delay_s)
        return Recognition(self.speech.decode(utterance.pcm, utterance.rate))


@dataclass
class ScriptedModel(ScriptedPart):
    script: Script
    delay_s: float = 0.22
    word_s: float = 0.02
    prompts: list[Prompt] = field(default_factory=list)

    async def reply(self, prompt: Prompt) -> AsyncGenerator[str | ToolRequest | Usage, None]:
        self.prompts.append(prompt)
        reply = self.script(prompt)
        await asyncio.sleep(self.delay_s)
        words = 0
        for index, piece in enumerate([reply] if isinstance(reply, str | Use) else reply):
            if isinstance(piece, Use):
                yield ToolRequest(f"call_{index}", piece.name, json.dumps(piece.arguments))
                continue
            for word in re.findall(r"\s*\S+", piece):
                words += 1
                yield word
                await asyncio.sleep(self.word_s)
        yield Usage(input_tokens=len(prompt.context), output_tokens=words)

    def prime(self, prompt: Prompt) -> None:
        pass


@dataclass
class ScriptedSpeaker(ScriptedPart):
    delay_s: float = 0.09
    speed: float = 5  # times real time
    spoken: list[str] = field(default_factory=list)

    async def speak(self, text: str, language: str | None) -> AsyncGenerator[Speech, None]:
        self.spoken.append(text)
        await asyncio.sleep(self.delay_s)
        pcm, size = tone(VOICE_HZ, len(text) * SECONDS_PER_CHARACTER, VOICE_RATE), VOICE_RATE // 5
        for at in range(0, len(pcm), size):
            yield Speech(pcm[at : at + size], VOICE_RATE)
            await asyncio.sleep(size / 2 / VOICE_RATE / self.speed)
