"""A language model run by llama.cpp, one token at a time, so that more urgent work can go between any two."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from functools import partial

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.models import hub
from antiphon.models.lane import LANE, PATIENCE_S, Loaded
from antiphon.models.llama_files import gguf_file
from antiphon.models.llama_prompt import chat
from antiphon.models.llama_server import SLOTS, LlamaServer
from antiphon.models.llama_slots import Slot, cheapest
from antiphon.models.settings import LlamaSettings
from antiphon.ports.models import Prompt, ToolRequest
from antiphon.ports.provider import Usage

DEFAULT_MODELS = {"fast": "HuggingFaceTB/SmolLM2-360M-Instruct", "best": "HuggingFaceTB/SmolLM2-1.7B-Instruct"}

# How much later than a waited-for turn each kind of work falls due. A speculation is soon either wanted or withdrawn.
_SPECULATION_S, _PRIMING_S = 0.3, 10.0
_TOKEN_S = 0.1  # speech uses up a token in about twice this
_READ_TOKENS, _PRIME_TOKENS = 48, 16  # a step cannot be interrupted, so each reads only so much of a prompt
_DROPPED_TOGETHER = 8  # old items go in blocks, since each drop costs a new reading of all the rest
_NEXT_TURN = "\ue000"


class LlamaModel:
    patience_s = PATIENCE_S

    def __init__(self, settings: LlamaSettings | None = None) -> None:
        self._settings = settings = settings or LlamaSettings()
        self._name = settings.model or DEFAULT_MODELS[settings.quality]
        self._server = Loaded(f"the language model {self._name}", self._load)
        self._slots = [Slot(index) for index in range(SLOTS)]
        self._priming: set[asyncio.Task[None]] = set()

    async def warm(self) -> None:
        await self._server.get()

    async def close(self) -> None:
        for task in self._priming:
            task.cancel()
        if server := self._server.release():
            await LANE.run(server.close)
        self._slots = [Slot(index) for index in range(SLOTS)]

    def prime(self, prompt: Prompt) -> None:
        if len(self._priming) < SLOTS:
            task = asyncio.create_task(self._prime(prompt))
            self._priming.add(task)
            task.add_done_callback(self._priming.discard)

    async def reply(self, prompt: Prompt) -> AsyncGenerator[str | ToolRequest | Usage, None]:
        due = time.monotonic() + _SPECULATION_S * prompt.speculative
        server = await self._server.get()
        tokens = await LANE.run(partial(self._fit, server, prompt), due)
        while not (slot := cheapest(self._slots, tokens)):  # noqa: ASYNC110 (rare, and it ties the model to no loop)
            await asyncio.sleep(0.02)
        slot.answering = True
        try:
            for end in range(slot.shared(tokens) + _READ_TOKENS, len(tokens), _READ_TOKENS):
                await LANE.run(partial(_read, server, slot, tokens[:end]), due)
            slot.hold(tokens)
            written: list[int] = []
            said = ""
            while len(written) < self._settings.max_tokens:
                text = await LANE.run(partial(self._write, server, slot, written), due + len(written) * _TOKEN_S)
                if text is None:
                    break
                if text.strip() and text != said:
                    yield text[len(said) :]
                    said = text
                    await _let_reader_act()
            yield Usage(input_tokens=len(tokens), output_tokens=len(written))
        finally:
            slot.answering = False

    async def _prime(self, prompt: Prompt) -> None:
        due = time.monotonic() + _PRIMING_S
        with contextlib.suppress(ProviderError):  # the reply will meet the same error, and report it
            server = await self._server.get()
            tokens = await LANE.run(partial(self._fit, server, prompt, unfinished=True), due)
            slot = cheapest(self._slots, tokens)
            while slot and not slot.answering and (known := slot.shared(tokens)) < len(tokens):
                part = tokens[: known + _PRIME_TOKENS]
                await LANE.run(partial(_prime_step, server, slot, slot.tokens, part), due)
                if slot.tokens is not part:
                    return

    def _load(self) -> LlamaServer:
        hub.require("xllamacpp", "gguf")
        return LlamaServer(gguf_file(self._name), self._settings)

    def _fit(self, server: LlamaServer, prompt: Prompt, *, unfinished: bool = False) -> list[int]:
        """The prompt's tokens, less as much of the oldest history as leaves room for an answer."""
        context = list(prompt.context)
        if unfinished:
            context.append(Message("user", _NEXT_TURN))
        while True:
            text = server.render(chat(prompt, context))
            tokens = server.tokens(text.rpartition(_NEXT_TURN)[0] if unfinished else text, opening=True)
            if len(tokens) + self._settings.max_tokens < self._settings.context_tokens:
                return tokens
            turns = [i for i, item in enumerate(context) if i and isinstance(item, Message) and item.role == "user"]
            if not turns:
                raise hub.model_error(
                    "The instructions, tools and last turn do not fit the model. Raise context_tokens."
                )
            context = context[next((i for i in turns if i >= _DROPPED_TOGETHER), turns[-1]) :]

    def _write(self, server: LlamaServer, slot: Slot, written: list[int]) -> str | None:
        """Add a token, and return the whole answer so far, or None at its end."""
        step = server.complete(
            slot.tokens + written,
            slot.id,
            1,
            temperature=self._settings.temperature,
            repeat_penalty=1.1,
            repeat_last_n=min(len(written), 64),
        )
        if step["stop_type"] == "eos":
            return None
        written += step["tokens"]
        return server.text(written).lstrip().rstrip("\ufffd")  # a token can end in the middle of a character


def _read(server: LlamaServer, slot: Slot, tokens: list[int]) -> None:
    server.complete(tokens, slot.id, 0)
    slot.hold(tokens)


def _prime_step(server: LlamaServer, slot: Slot, expected: list[int], tokens: list[int]) -> None:
    if slot.tokens is expected and not slot.answering:  # or somebody took the slot while this step waited
        _read(server, slot, tokens)


async def _let_reader_act() -> None:
    """If that token ended a clause, its synthesis must reach the lane before the next token does."""
    for _ in range(6):
        await asyncio.sleep(0)
