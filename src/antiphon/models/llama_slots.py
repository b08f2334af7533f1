"""Decides which of the engine's cached prompts a request builds on."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

_IN_USE_S = 60  # after this long, a conversation has probably ended


@dataclass(eq=False)
class Slot:
    id: int
    tokens: list[int] = field(default_factory=list)  # of its last prompt
    used_at: float = float("-inf")
    answering: bool = False

    def shared(self, prompt: list[int]) -> int:
        return len(os.path.commonprefix([self.tokens, prompt]))  # noqa: RUF071 (these are not paths)

    def hold(self, prompt: list[int]) -> None:
        self.tokens, self.used_at = prompt, time.monotonic()


def cheapest(slots: Sequence[Slot], prompt: list[int]) -> Slot | None:
    """The cost is what must be read now, plus what another conversation would have to read again."""

    def cost(slot: Slot) -> tuple[int, float]:
        shared = slot.shared(prompt)
        lost = len(slot.tokens) - shared if time.monotonic() - slot.used_at < _IN_USE_S else 0
        return len(prompt) - shared + lost, slot.used_at

    return min((slot for slot in slots if not slot.answering), key=cost, default=None)
