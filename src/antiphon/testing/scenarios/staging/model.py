"""The scripted model and recogniser, which are the same behind every provider."""

import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from antiphon.core.context import ContextItem, Message, ToolExchange
from antiphon.testing.scenarios.format.schema import Rule, Run, Step
from antiphon.testing.scenarios.judging.checks import Amount
from antiphon.testing.scenarios.judging.conditions import Unknown, evaluate, finds
from antiphon.testing.scenarios.judging.facts import Fact, Record
from antiphon.testing.scenarios.staging.recordings import Recording
from antiphon.testing.tones import ToneSpeech

# How a note is passed to a model that has no role for one.
_NOTE = re.compile(r"\[(?:System note|Note), not said by the user[.:] (.*?)\](?=\s*(?:\n|$))", re.DOTALL)
RUNNING = "no result yet"
_WITHDRAWN = "the user went on speaking"  # a model would think nothing of such a result
_NOTED_RESULT = re.compile(r'You called the tool (\S+) with (.*?)\. It returned: "(.*)"', re.DOTALL)


def render(context: Sequence[ContextItem]) -> str:
    """One line for each item: `user: ...`, `assistant: ...`, `system: ...` or `tool NAME: OUTPUT`."""
    lines = (f"{i.role}: {i.text}" if isinstance(i, Message) else f"tool {i.name}: {i.output}" for i in context)
    return "\n".join(" ".join(line.split()) for line in lines)


@dataclass(frozen=True, slots=True)
class Hearing:
    text: str
    delay_s: float
    partial: str | None = None
    unsure: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Spoken:
    step: Step
    fact: Fact
    recording: Recording | None

    def words_of(self, text: str) -> list[str]:
        return [word for word in self.fact.text.split() if word in text.split()]


class Script:
    def __init__(self, run: Run, record: Record) -> None:
        self.speech = ToneSpeech()
        self.options = run.provider
        self.record = record
        self.lines: deque[Spoken] = deque(maxlen=20)  # what the caller has said lately
        self._rules = run.model

    def hear(self, pcm: bytes, rate: int) -> Hearing:
        since = self.record.time() - len(pcm) / 2 / rate
        lines = [line for line in self.lines if line.fact.ends > since]
        text = self.speech.decode(pcm, rate)
        if any(line.recording for line in lines):
            found = (line.recording.words_in(pcm, rate) if line.recording else line.words_of(text) for line in lines)
            text = " ".join(chain.from_iterable(found))
        line = next((line for line in reversed(lines) if line.fact.text and text.endswith(line.fact.text)), None)
        if line is None:
            return Hearing(text, self.options.recognition)
        step, delay_s = line.step, self.options.recognition
        if step.transcript_after is not None:
            delay_s = max(0.0, line.fact.ends + step.transcript_after - self.record.time())
        return Hearing(text, delay_s, step.partial, step.unsure)

    def answer(self, instructions: str, context: Sequence[ContextItem], **seen: object) -> Rule:
        items = [each for item in context for each in _without_notes(item)]
        words, results = _last_input(items)
        shown, outputs = render(items), " ".join(result.output for result in results)
        self.record.add("request", words, context=shown, items=len(items), instructions=instructions, **seen)
        for rule in self._rules:
            if finds(rule.to, words) and finds(rule.seen, f"{instructions}\n{shown}") and _fits(rule, results):
                return rule.model_copy(update={"say": rule.say.replace("{result}", outputs)})
        return Rule(say=outputs or "All right.")

    def until(self, moment: Amount | None, otherwise_s: float) -> float:
        """The seconds from now to a moment of the scenario, if there is one and it is known yet."""
        if moment is not None:
            with suppress(Unknown):
                return max(0.0, self.record.zero + evaluate(moment, self.record) - self.record.time())
        return otherwise_s

    def first_audio_s(self, rule: Rule) -> float:
        return self.until(rule.at, (self.options.model if rule.delay is None else rule.delay) + self.options.voice)


def _fits(rule: Rule, results: Sequence[ToolExchange]) -> bool:
    """Words are answered once: a result takes their place, unless it only says that some other call did not run."""
    if rule.result is not None:
        return bool(results) and finds(rule.result, " ".join(result.output for result in results))
    if rule.seen and not rule.to:
        return True
    own = [(call.tool, [str(value) for value in call.arguments.values()]) for call in rule.call]
    return all(
        result.output.startswith("Not done")
        and not any(result.name == tool and all(v in result.arguments for v in values) for tool, values in own)
        for result in results
    )


def _without_notes(item: ContextItem) -> list[ContextItem]:
    if not isinstance(item, Message):
        return [item]
    notes = _NOTE.findall(item.text) or ([item.text] if item.role == "system" else [])
    rest = "" if item.role == "system" else _NOTE.sub("", item.text).strip()
    items: list[ContextItem] = [
        ToolExchange("", *found.groups()) if (found := _NOTED_RESULT.fullmatch(note)) else Message("system", note)
        for note in notes
    ]
    return items + ([Message(item.role, rest)] if rest else [])


def _last_input(items: Sequence[ContextItem]) -> tuple[str, list[ToolExchange]]:
    """The user's last words, which may be in several pieces, and the results that have come since."""
    words: list[str] = []
    results: list[ToolExchange] = []
    for item in reversed(items):
        if isinstance(item, ToolExchange):
            if words:
                break
            outdated = RUNNING in item.output and any(result.name == item.name for result in results)
            if not (outdated or _WITHDRAWN in item.output):
                results.insert(0, item)
        elif item.role == "user":
            words.insert(0, item.text)
        elif item.role == "assistant" and words:
            break
    return " ".join(words), results
