"""Runs a stored call's journal through the core again. Nothing else runs: no provider, network or tool."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from antiphon.core.commands import Command
from antiphon.core.inputs import Input
from antiphon.core.replay import Difference, first_difference

Journal = Sequence[tuple[int, object]]


@dataclass(frozen=True, slots=True)
class Replay:
    inputs: int
    decisions: int
    call_s: float
    replay_s: float
    difference: Difference | None

    def explain(self) -> str:
        if (difference := self.difference) is None:
            return (
                f"The same {self.decisions} decisions from {self.inputs} inputs: "
                f"{self.call_s:.1f} s of call in {self.replay_s * 1000:.1f} ms."
            )
        return (
            f"The first difference is at {difference.at_ms / 1000:.3f} s.\n"
            f"  given     {difference.cause or 'nothing'}\n"
            f"  the call  {difference.recorded or 'did nothing more'}\n"
            f"  replayed  {difference.replayed or 'does nothing more'}"
        )

    def fields(self) -> dict[str, object]:
        found = self.difference
        parts = ("cause", "recorded", "replayed")
        difference = found and {"at_ms": found.at_ms} | {part: _named(getattr(found, part)) for part in parts}
        return {name: getattr(self, name) for name in self.__slots__} | {"difference": difference}


def replay(journal: Journal) -> Replay:
    began = time.perf_counter()
    difference = first_difference(journal)
    replay_s = time.perf_counter() - began
    inputs, decisions = (sum(isinstance(record, kind) for _, record in journal) for kind in (Input, Command))
    return Replay(inputs, decisions, journal[-1][0] / 1000, replay_s, difference)


def _named(record: object) -> dict[str, object] | None:
    return None if record is None else {"type": type(record).__name__, "fields": record}
