"""Feeds prompts to llama.cpp in short steps on the lane, building on whichever cached prompt saves most."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from antiphon.models.hub import model_error
from antiphon.models.lane import LANE
from antiphon.models.llama.server import SLOTS, LlamaServer

_READ_TOKENS, _PRIME_TOKENS = 48, 12  # a step cannot be interrupted, so each reads only so much of a prompt
_IN_USE_S = 120  # after this long, a conversation has probably ended


@dataclass(eq=False)
class Slot:
    id: int
    tokens: list[int] = field(default_factory=list)  # of its last prompt
    used_at: float = float("-inf")
    taken: bool = False
    wanted: int = 0  # the length of the prompt for which it is taken

    def shared(self, prompt: list[int]) -> int:
        return len(os.path.commonprefix([self.tokens, prompt]))  # noqa: RUF071 (these are not paths)

    def hold(self, prompt: list[int]) -> None:
        self.tokens, self.used_at = prompt, time.monotonic()

    def cost(self, prompt: list[int]) -> tuple[int, float]:
        """What must be read now, plus what another conversation would have to read again."""
        shared = self.shared(prompt)
        lost = len(self.tokens) - shared if time.monotonic() - self.used_at < _IN_USE_S else 0
        return len(prompt) - shared + lost, self.used_at


class Engine:
    def __init__(self, server: LlamaServer) -> None:
        self.server = server
        self._slots = [Slot(index) for index in range(SLOTS)]

    async def tokens(self, text: str, due: float) -> list[int]:
        return await LANE.run(partial(self.server.tokens, text, opening=True), due)

    @asynccontextmanager
    async def reading(self, prompt: list[int], due: float) -> AsyncIterator[int]:
        """Keeps a slot that has read all but the end of the prompt. The caller's first completion reads the rest."""
        self._check_fits(prompt)
        while not (slot := self._cheapest(prompt)):  # noqa: ASYNC110 (rare, and it ties the model to no one loop)
            await asyncio.sleep(0.02)
        slot.taken, slot.wanted = True, len(prompt)
        try:
            await LANE.run(partial(self._make_room, slot, len(prompt)), due)
            for end in range(slot.shared(prompt) + _READ_TOKENS, len(prompt), _READ_TOKENS):
                await LANE.run(partial(self._read, slot, prompt[:end]), due)
            slot.hold(prompt)
            yield slot.id
        finally:
            slot.taken = False

    async def prime(self, prompt: list[int], due: float) -> None:
        """Gives up as soon as anything else uses its slot."""
        self._check_fits(prompt)
        slot = self._cheapest(prompt)
        while slot and (known := slot.shared(prompt)) < len(prompt):
            part = prompt[: known + _PRIME_TOKENS]
            await LANE.run(partial(self._read_if_untouched, slot, slot.tokens, part), due)
            if slot.tokens is not part:
                return

    def _check_fits(self, prompt: list[int]) -> None:
        if self._overflows([len(prompt)]):
            raise model_error("The tools do not fit the model. Give it fewer, or raise context_tokens.")

    def _cheapest(self, prompt: list[int]) -> Slot | None:
        """None while the answers under way leave no slot or no memory for this one."""
        lengths = [slot.wanted for slot in self._slots if slot.taken]
        if lengths and self._overflows([*lengths, len(prompt)]):
            return None
        return min((slot for slot in self._slots if not slot.taken), key=lambda slot: slot.cost(prompt), default=None)

    def _overflows(self, lengths: list[int]) -> bool:
        return sum(length + self.server.answer_tokens for length in lengths if length) > self.server.capacity

    def _make_room(self, slot: Slot, length: int) -> None:
        """Forgets the oldest prompts. Left to choose, the engine might drop one that is in mid-answer."""
        others = sorted((other for other in self._slots if other is not slot), key=lambda other: other.used_at)
        for old in others:
            held = [other.wanted if other.taken else len(other.tokens) for other in others]
            if old.tokens and not old.taken and self._overflows([*held, length]):
                self.server.complete(old.tokens[:1], old.id, 0)
                old.tokens = []

    def _read(self, slot: Slot, prompt: list[int]) -> None:
        self.server.complete(prompt, slot.id, 0)
        slot.hold(prompt)

    def _read_if_untouched(self, slot: Slot, expected: list[int], prompt: list[int]) -> None:
        if slot.tokens is expected and not slot.taken:
            self._make_room(slot, len(prompt))
            self._read(slot, prompt)
