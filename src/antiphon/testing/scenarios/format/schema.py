"""What a scenario file may hold. All times are in seconds."""
# ruff: noqa: RUF012 - these are pydantic models, which copy their defaults

import inspect
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from antiphon.runtime.session import Session
from antiphon.testing.scenarios.format.settings import (
    AgentOptions,
    File,
    Length,
    Line,
    ProviderOptions,
    Seconds,
    Text,
    ToolOptions,
    YesOrNo,
)
from antiphon.testing.scenarios.judging.checks import Amount, Check, Name, Part, Pattern
from antiphon.testing.scenarios.judging.conditions import names_in
from antiphon.testing.scenarios.judging.facts import AS_THEY_HAPPEN
from antiphon.testing.scenarios.judging.misspellings import suggestion
from antiphon.testing.vendors import KINDS as VENDORS

MAX_CALLS = 100_000
MAX_STEPS = 100_000  # in a run, with its repeats
PROVIDERS = ("cascade", *VENDORS)
GROUPS = {"all": PROVIDERS, "speech-to-speech": VENDORS}
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


def expand_providers(names: list[str]) -> list[str]:
    for name in names:
        if name not in (*PROVIDERS, *GROUPS):
            raise ValueError(f"there is no provider {name!r}{suggestion(name, [*PROVIDERS, *GROUPS])}")
    return list(dict.fromkeys(each for name in names for each in GROUPS.get(name, [name])))


class ModelCall(Part):
    tool: str
    arguments: dict[str, Any] = Field({}, alias="with")
    id: str = ""
    after: Seconds = 0
    at: Amount | None = None


class Rule(Part):
    """The scripted model answers with the first rule that fits."""

    to: Pattern = ""  # the user's last words
    result: Pattern | None = None  # what tools have returned since
    seen: Pattern = ""  # anywhere in the context or the instructions
    say: Text = ""
    call: Annotated[list[ModelCall], Listed] = []
    delay: Seconds | None = None
    at: Amount | None = None  # when its first audio is ready
    speed: Annotated[float, Field(ge=0.1, le=1000)] = 6  # times real time
    fails: bool = False


Fault = Literal[
    "drop",
    "refuse",
    "warn",
    "stall",
    "voice_stalls",
    "recogniser_fails",
    "store_down",
    "offline",
    "unplug",
    "crash",
    "restart",
]
PROVIDER_FAULTS = ("drop", "refuse", "warn", "stall", "voice_stalls", "recogniser_fails")
_LASTING = ("warn", "stall", "recogniser_fails", "store_down", "offline", "unplug")
_SPEECH = ("audio", "lasts", "soft", "partial", "unsure", "transcript_after")
_ACTIONS: dict[str, tuple[str, ...]] = {  # each with its own options
    "say": _SPEECH,
    "ask": _SPEECH,
    "noise": ("audio", "soft"),
    "keys": ("gap",),
    "mute": (),
    "hang_up": (),
    "wait": (),
    "until": (),
    "app": ("arguments", "options"),
    "notify": ("options",),
    "fault": ("duration", "times", "on"),
    "repeat": ("steps",),
}


class Step(Part):
    at: Amount | None = None
    after: Seconds = 0  # the end of the step before
    name: Name | None = Field(None, alias="as")
    zero: Literal["starts", "ends"] | None = None

    say: Text | None = None
    ask: Text | None = None  # say, then wait until the agent has finished
    noise: Length | None = None
    audio: File | None = None
    lasts: Length | None = None
    soft: bool = False
    partial: Text | None = None  # what the recogniser takes it for at first
    unsure: list[str] = []  # the words that it doubts
    transcript_after: Seconds | None = None

    keys: Annotated[str, Field(pattern=r"^[0-9*#]{1,64}$")] | None = None
    gap: Seconds = 0.3
    mute: bool | None = None
    hang_up: Annotated[Literal[True] | None, YesOrNo] = None
    wait: Literal["idle", "speech", "end"] | Seconds | None = None
    until: Check | None = None

    app: str | None = None  # a method of `Session`
    arguments: Annotated[list[Any], Listed] = Field([], alias="text")
    options: dict[str, Any] = Field({}, alias="with")
    notify: Text | None = None  # as background work does, with the `options` of a notification

    fault: Fault | None = None
    duration: Seconds = Field(0, alias="for")
    times: Annotated[int, Field(ge=0, le=1000)] = 0  # attempts to connect that are refused
    on: Pattern = ""  # the words at which the voice stalls, or the device that is unplugged

    repeat: Annotated[int, Field(ge=1, le=10_000)] | None = None
    steps: list["Step"] = []

    @property
    def words(self) -> str | None:
        return self.ask if self.say is None else self.say

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        actions = [name for name in _ACTIONS if getattr(self, name) is not None]
        if len(actions) != 1:
            raise ValueError(f"a step needs exactly one of {', '.join(_ACTIONS)}")
        for option in sorted(self.model_fields_set - {*_ACTIONS, *_ACTIONS[actions[0]], "at", "after", "name", "zero"}):
            raise ValueError(f"{actions[0]} takes no `{type(self).model_fields[option].alias or option}`")
        if self.fault in _LASTING and not self.duration:
            raise ValueError(f"{self.fault} needs `for:`, with how many seconds")
        if self.until and self.until.kind not in AS_THEY_HAPPEN:
            raise ValueError(f"until waits for one of {', '.join(AS_THEY_HAPPEN)}; for a sound, use `wait: speech`")
        if bool(self.steps) != bool(self.repeat) or any(step.repeat for step in self.steps):
            raise ValueError("repeat needs steps, none of which repeats")
        if self.app is not None:
            methods = [name for name, _ in inspect.getmembers(Session, inspect.isfunction) if name[0] != "_"]
            if self.app not in methods:
                raise ValueError(f"a session has no method {self.app!r}{suggestion(self.app, methods)}")
            try:
                inspect.signature(getattr(Session, self.app)).bind(None, *self.arguments, **self.options)
            except TypeError as error:
                raise ValueError(f"session.{self.app}: {error}") from None
        return self


class Run(Part):
    name: str = ""
    providers: Annotated[list[str], Listed, AfterValidator(expand_providers)] = list(PROVIDERS)
    language: str = "en"  # of the caller
    calls: Annotated[int, Field(ge=1, le=MAX_CALLS)] = 1  # under `load`
    replays: Annotated[int, Field(ge=1, le=1_000)] = 1  # of its journal
    compare_with: str | None = None  # the name of an earlier run
    store: Literal["memory", "sqlite"] = "memory"
    agent: AgentOptions = AgentOptions()
    line: Line = Line()
    provider: ProviderOptions = ProviderOptions()
    tools: dict[str, Annotated[ToolOptions, BeforeValidator(lambda options: options or {})]] = {}
    model: list[Rule] = []
    steps: Annotated[list[Step], Field(min_length=1)]
    expect: Annotated[list[Check], Field(min_length=1)]

    @property
    def every_step(self) -> list[Step]:
        return [each for step in self.steps for each in (step, *step.steps)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for step in self.every_step:
            if step.fault == "unplug" and (self.line.channel != "device" or step.on not in self.line.devices):
                raise ValueError("unplug needs `line: {channel: device}`, and `on:` with one of its devices")
            if step.notify is not None and self.line.channel != "device":
                raise ValueError("notify needs `line: {channel: device}`; on a call, use `app: announce`")
            if step.fault in ("offline", "crash", "restart") and self.line.channel == "device":
                raise ValueError(f"a device's session is never resumed, so {step.fault} needs another channel")
            if step.fault == "voice_stalls" and self.providers != ["cascade"]:
                raise ValueError("only a cascade has a voice that can stall: add `providers: cascade`")
        if sum(len(step.steps) * (step.repeat or 0) + 1 for step in self.steps) > MAX_STEPS:
            raise ValueError(f"a run takes up to {MAX_STEPS:,} steps, with its repeats")
        faults = [step.fault for step in self.every_step if step.fault in ("crash", "restart")]
        if "restart" in faults[::2] or "crash" in faults[1::2]:
            raise ValueError("a restart follows a crash, and comes before the next")
        if self.store != "sqlite" and any(check.kind == "stored" for check in self.expect):
            raise ValueError("`stored` is the bytes of a real database: add `store: sqlite`")
        return self

    def unknown_name(self) -> tuple[str, int, str] | None:
        """The list, the place in it and the name, where one is used before it is given."""
        known: set[str | None] = set()
        for place, outer in enumerate(self.steps):
            for step in (outer, *outer.steps):
                used = [
                    *(names_in(step.at) if step.at is not None else ()),
                    *(step.until.names() if step.until else ()),
                ]
                if unknown := set(used) - known:
                    return "steps", place, unknown.pop()
                known.add(step.name)
        for place, rule in enumerate(self.model):
            moments = [each.at for each in (rule, *rule.call) if each.at is not None]  # type: ignore[attr-defined]
            if unknown := {name for moment in moments for name in names_in(moment)} - known:
                return "model", place, unknown.pop()
        for place, check in enumerate(self.expect):
            if unknown := set(check.names()) - known:
                return "expect", place, unknown.pop()
            known.add(check.name)
        return None


class Load(Part):
    at_once: Annotated[int, Field(ge=1, le=1_000)]
    expect: list[Check] = []


class Scenario(Part):
    id: Annotated[str, Field(pattern=r"^[^,\s][^,]{0,99}$")]
    title: str = ""
    path: Path | None = None
    load: Load | None = None
    runs: Annotated[list[Run], Field(min_length=1, max_length=100)]

    @model_validator(mode="after")
    def _fits_its_load(self) -> Self:
        if sum(run.calls for run in self.runs) > MAX_CALLS:
            raise ValueError(f"a load has up to {MAX_CALLS:,} calls in all")
        if self.load is None and any(run.calls > 1 for run in self.runs):
            raise ValueError("`calls` is for a load: add `load: {at_once: 10}`")
        if any(check.kind == "resources" for run in self.runs for check in run.expect):
            raise ValueError("`resources` is about a whole load: put it under `load: {expect: ...}`")
        return self

    @field_validator("runs")
    @classmethod
    def _comparable(cls, runs: list[Run]) -> list[Run]:
        for place, run in enumerate(runs):
            earlier = (each for each in runs[:place] if {*run.providers} <= {*each.providers})
            if run.compare_with is not None and all(each.name != run.compare_with for each in earlier):
                raise ValueError(f"no earlier run on the same providers is named {run.compare_with!r}")
        return runs
