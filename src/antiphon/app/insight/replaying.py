"""Runs a stored call's journal through the core again. Nothing else runs: no provider, network or tool."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from antiphon.core.commands import Command
from antiphon.core.inputs import Input
from antiphon.core.replay import Difference, first_difference
from antiphon.store.journal import Foreign

Journal = Sequence[tuple[int, object]]


@dataclass(frozen=True, slots=True)
class Obstacle:
    """A record that this core cannot take. All before it was decided the same."""

    at_ms: int
    reason: str


@dataclass(frozen=True, slots=True)
class Replay:
    inputs: int
    decisions: int
    call_s: float
    replay_s: float
    release: str | None  # that made the journal
    difference: Difference | None
    obstacle: Obstacle | None

    @property
    def same(self) -> bool:
        return not (self.difference or self.obstacle)

    def explain(self) -> str:
        if difference := self.difference:
            found = (
                f"The first difference is at {difference.at_ms / 1000:.3f} s.\n"
                f"  given     {difference.cause or 'nothing'}\n"
                f"  the call  {difference.recorded or 'did nothing more'}\n"
                f"  replayed  {difference.replayed or 'does nothing more'}"
            )
        elif obstacle := self.obstacle:
            found = f"The decisions are the same until {obstacle.at_ms / 1000:.3f} s, where {obstacle.reason}."
        else:
            return (
                f"The same {self.decisions} decisions from {self.inputs} inputs: "
                f"{self.call_s:.1f} s of call in {self.replay_s * 1000:.1f} ms."
            )
        ran_on = f"release {self.release or 'unknown'}"
        return f"{found}\nEither the core has changed since the call ({ran_on}), or part of its journal was lost."

    def fields(self) -> dict[str, object]:
        found = self.difference
        parts = ("cause", "recorded", "replayed")
        difference = found and {"at_ms": found.at_ms} | {part: _named(getattr(found, part)) for part in parts}
        return {name: getattr(self, name) for name in self.__slots__} | {"same": self.same, "difference": difference}


def replay(journal: Journal, release: str | None = None) -> Replay:
    reached = journal[0]
    difference = obstacle = None

    def known_records() -> Iterator[tuple[int, object]]:
        nonlocal reached, obstacle
        for reached in journal:
            at_ms, record = reached
            if isinstance(record, Foreign):
                obstacle = Obstacle(at_ms, f"the journal has a {record.name} that this release cannot read")
                return
            yield reached

    began = time.perf_counter()
    try:
        difference = first_difference(known_records())
    except Exception as error:  # another core let the call reach a state that this one takes for impossible
        obstacle = Obstacle(reached[0], f"this core fails on {reached[1]} with {error!r}")
    replay_s = time.perf_counter() - began
    inputs, decisions = (sum(isinstance(record, kind) for _, record in journal) for kind in (Input, Command))
    return Replay(inputs, decisions, journal[-1][0] / 1000, replay_s, release, difference, obstacle)


def _named(record: object) -> dict[str, object] | None:
    return None if record is None else {"type": type(record).__name__, "fields": record}
