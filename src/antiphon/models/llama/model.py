"""A language model run by llama.cpp, one token at a time, so that more urgent work can go between any two."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from dataclasses import replace
from functools import partial

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.models import hub
from antiphon.models.lane import LANE, PATIENCE_S, Loaded, delaying_exit
from antiphon.models.llama.engine import Engine
from antiphon.models.llama.files import gguf_file
from antiphon.models.llama.prompt import SMALL_TALK, chat
from antiphon.models.llama.results import plain_words
from antiphon.models.llama.server import SLOTS, LlamaServer
from antiphon.models.llama.tool_choice import FILLING_EXAMPLES, Missing, ToolChooser, labelled_tools, labelling_examples
from antiphon.models.settings import LlamaSettings
from antiphon.ports.models import Prompt, ToolRequest
from antiphon.ports.provider import Usage

DEFAULT_MODELS = {"fast": "HuggingFaceTB/SmolLM2-360M-Instruct", "best": "HuggingFaceTB/SmolLM2-1.7B-Instruct"}

# How much later than a waited-for turn each kind of work falls due. A speculation is soon either wanted or withdrawn.
_SPECULATION_S, _PRIMING_S = 0.3, 10.0
_TOKEN_S = 0.1  # speech uses up a token in about twice this
_DROPPED_TOGETHER = 8  # old items go in blocks, since each drop costs a new reading of all the rest
_NEXT_TURN = "\ue000"


class LlamaModel:
    patience_s = PATIENCE_S

    def __init__(self, settings: LlamaSettings | None = None) -> None:
        self._settings = settings = settings or LlamaSettings()
        self._name = settings.model or DEFAULT_MODELS[settings.quality]
        self._engine = Loaded(f"the language model {self._name}", self._load)
        self._opening = SMALL_TALK if self._name == DEFAULT_MODELS["fast"] else ()
        self._priming: set[asyncio.Task[None]] = set()

    async def warm(self) -> None:
        await self._engine.get()

    async def close(self) -> None:
        for task in self._priming:
            task.cancel()
        if engine := self._engine.release():
            await LANE.run(engine.server.close)

    def prime(self, prompt: Prompt) -> None:
        if len(self._priming) < SLOTS:
            task = asyncio.create_task(self._prime(prompt))
            self._priming.add(task)
            task.add_done_callback(self._priming.discard)

    async def reply(self, prompt: Prompt) -> AsyncGenerator[str | ToolRequest | Usage, None]:
        due = time.monotonic() + _SPECULATION_S * prompt.speculative
        engine = await self._engine.get()
        choice = await ToolChooser(engine, prompt, due).choose() if prompt.tools else None
        if isinstance(choice, ToolRequest):
            yield choice
            return
        if isinstance(choice, Missing):
            if engine.server.small:  # left to itself, it would say that the thing is done
                yield choice.question
                return
            note = Message("user", f"(You can do this, but first ask me for: {choice.wanted}.)")
            prompt = replace(prompt, context=[*prompt.context, note])
        if engine.server.small and (words := plain_words(prompt.instructions, prompt.context)):
            yield words
            return
        tokens = await LANE.run(partial(self._fit, engine.server, prompt), due)
        written: list[int] = []
        said = ""
        async with engine.reading(tokens, due) as slot:
            write = partial(self._write, engine.server, tokens, slot, written)
            while len(written) < self._settings.max_tokens:
                text = await LANE.run(write, due + len(written) * _TOKEN_S)
                if text is None:
                    break
                if len(text) > len(said):
                    yield text[len(said) :]
                    said = text
                    await _let_reader_act()
        yield Usage(input_tokens=len(tokens), output_tokens=len(written))

    async def _prime(self, prompt: Prompt) -> None:
        due = time.monotonic() + _PRIMING_S
        with contextlib.suppress(ProviderError):  # the reply will meet the same error, and report it
            engine = await self._engine.get()
            # In the order in which a first request for a tool needs them.
            tools = labelled_tools(engine, prompt.tools)
            for examples in (labelling_examples(tools), FILLING_EXAMPLES) if tools else ():
                await engine.prime(await engine.tokens(examples, due), due)
            await engine.prime(await LANE.run(partial(self._fit, engine.server, prompt, unfinished=True), due), due)

    def _load(self) -> Engine:
        hub.require("xllamacpp", "gguf")
        file = gguf_file(self._name)
        with delaying_exit():
            return Engine(LlamaServer(file, self._settings))

    def _fit(self, server: LlamaServer, prompt: Prompt, *, unfinished: bool = False) -> list[int]:
        """The prompt's tokens, less as much of the oldest history as leaves room for an answer."""
        context = list(prompt.context)
        if unfinished:
            context.append(Message("user", _NEXT_TURN))
        while True:
            text = server.render(chat(prompt.instructions, [*self._opening, *context]))
            tokens = server.tokens(text.rpartition(_NEXT_TURN)[0] if unfinished else text, opening=True)
            if len(tokens) + self._settings.max_tokens < self._settings.context_tokens:
                return tokens
            turns = [i for i, item in enumerate(context) if i and isinstance(item, Message) and item.role == "user"]
            if not turns:
                raise hub.model_error("The instructions and the last turn do not fit the model. Raise context_tokens.")
            context = context[next((i for i in turns if i >= _DROPPED_TOGETHER), turns[-1]) :]

    def _write(self, server: LlamaServer, prompt: list[int], slot: int, written: list[int]) -> str | None:
        """Add a token, and return the whole answer so far, or None at its end."""
        step = server.complete(
            prompt + written,
            slot,
            1,
            temperature=self._settings.temperature,
            repeat_penalty=1.1,
            repeat_last_n=min(len(written), 64),
        )
        if step["stop_type"] == "eos":
            return None
        written += step["tokens"]
        return server.text(written).lstrip().rstrip("\ufffd")  # a token can end in the middle of a character


async def _let_reader_act() -> None:
    """If that token ended a clause, its synthesis must reach the lane before the next token does."""
    for _ in range(6):
        await asyncio.sleep(0)
