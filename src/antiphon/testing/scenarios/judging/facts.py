"""All that can be seen of a call from outside, as one list of timed facts."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

FLAGS = re.IGNORECASE | re.DOTALL | re.MULTILINE  # of every pattern
TIMES = {"starts": float, "ends": float, "lasts": float}

# Each kind of fact, with the fields that it has beside its text and its times. An event has those of its payload.
KINDS: Mapping[str, Mapping[str, type]] = {
    # At the listener's end.
    "line": {},
    "sound": {},
    "speech": {"of": str, "seconds": float, "words": float, "gap": float, "repeated": float, "skipped": float},
    "clear": {},
    "closed": {},
    "wait": {"kind": str, "seconds": float, "reported": float, "error": float, "unexplained": float},
    "stop": {"seconds": float, "reported": float, "error": float},
    "mismatch": {},
    # At the provider.
    "request": {"context": str, "items": float, "instructions": str, "tools": str, "pending": str, "connection": float},
    "transcript": {},
    "cancel": {},
    "truncation": {"seconds": float},
    "result": {"times": float},
    "connection": {"voice": str, "unanswered": float},
    "refusal": {},
    "violation": {},
    # At the tools' backend.
    "tool": {"arguments": str, "key": str, "outcome": str},
    "commit": {"arguments": str, "key": str},
    "lookup": {},
    # In the application.
    "event": {},
    "outcome": {"of": str},
    "log": {"level": str},
    "trace": {},
    "leftover": {},
    "resources": dict.fromkeys(
        ("calls", "tasks", "threads", "sockets", "growth", "late_growth", "cpu_ms", "memory_kb"), float
    ),
    # In the store.
    "entry": {"role": str, "words": float, "interrupted": bool, "estimated": bool},
    "history": {"reason": str},
    "recording": {"seconds": float},
    "stored": {},
    "replay": {"speed": float},
    "difference": {},
    "operation": {"arguments": str, "state": str, "read_back": str, "approval": str, "output": str, "settled_by": str},
}
AT_THE_BACKEND = frozenset({"tool", "commit", "lookup", "operation"})  # whose text is a tool's name
AS_THEY_HAPPEN = ("event", "request", "transcript", "tool", "commit", "lookup", "outcome", "log")
AT_THE_PROVIDER = frozenset({"request", "transcript", "cancel", "truncation", "result", "connection", "refusal"})


@dataclass(slots=True)
class Fact:
    kind: str
    text: str
    starts: float  # on the event loop's clock
    ends: float
    fields: dict[str, Any] = field(default_factory=dict)


class Record:
    """The facts of one run, and its clock, which reads 0 at the moment that the scenario chose."""

    def __init__(self) -> None:
        self.facts: list[Fact] = []
        self.named: dict[str, Fact] = {}
        self.tools: set[str] = set()  # the names of those that the agent has had
        self.grown = asyncio.Event()
        self.time = asyncio.get_running_loop().time
        self.zero = self.time()

    def add(self, kind: str, text: str = "", span: tuple[float, float] | None = None, /, **fields: Any) -> Fact:
        fact = Fact(kind, text, *(span or (self.time(), self.time())), fields)
        self.facts.append(fact)
        self.grown.set()
        return fact

    def of(self, kind: str, text: str | None = None) -> list[Fact]:
        facts = (fact for fact in self.facts if fact.kind == kind and text in (None, fact.text))
        return sorted(facts, key=lambda fact: fact.starts)

    def value(self, fact: Fact, name: str) -> Any:
        """None if the fact has no such field."""
        times = {"starts": fact.starts - self.zero, "ends": fact.ends - self.zero, "lasts": fact.ends - fact.starts}
        return {"text": fact.text, **times, **fact.fields}.get(name)

    def describe(self, fact: Fact, pattern: str = "") -> str:
        """A long text is shown from just before the place that the pattern finds."""
        found = re.search(pattern, fact.text, FLAGS)
        text = " | ".join(fact.text[max(0, found.start() - 100) if found else 0 :][:400].splitlines())
        return f"{fact.kind} {text[:300]!r} at {fact.starts - self.zero:.2f}"
