"""What a scenario file may hold. All times are in seconds."""
# ruff: noqa: RUF012 - these are pydantic models, which copy their defaults

import inspect
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from antiphon.agent.consent import Consent, ConsentKind
from antiphon.agent.profiles import Budget
from antiphon.ports.provider import TurnControl
from antiphon.runtime.session import Session
from antiphon.testing.scenarios.checks import Amount, Check, Name, Part, Pattern
from antiphon.testing.scenarios.conditions import names_in
from antiphon.testing.scenarios.facts import AS_THEY_HAPPEN
from antiphon.testing.scenarios.misspellings import suggestion
from antiphon.testing.vendors import KINDS as VENDORS

MAX_CALL_S = 4 * 3600
MAX_CALLS = 100_000
MAX_STEPS = 100_000  # in a run, with its repeats
MAX_WORDS = 300  # in a line; stand-in speech has under 800 chords, and an answer's must last until it has been heard
PROVIDERS = ("cascade", *VENDORS)
GROUPS = {"all": PROVIDERS, "speech-to-speech": VENDORS}

Seconds = Annotated[float, Field(ge=0, le=MAX_CALL_S)]
Length = Annotated[float, Field(gt=0, le=300)]
Rate = Literal[8_000, 16_000, 24_000, 48_000]
Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


def expand_providers(names: list[str]) -> list[str]:
    for name in names:
        if name not in (*PROVIDERS, *GROUPS):
            raise ValueError(f"there is no provider {name!r}{suggestion(name, [*PROVIDERS, *GROUPS])}")
    return list(dict.fromkeys(each for name in names for each in GROUPS.get(name, [name])))


def _beside_the_scenario(path: Path, info: ValidationInfo) -> Path:
    path = Path((info.context or {}).get("folder", ""), path)
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _short_enough(text: str) -> str:
    if len(text.split()) > MAX_WORDS:
        raise ValueError(f"this has over {MAX_WORDS} words; shorten it")
    return text


def _consent(written: object) -> Consent:
    return Consent(**TypeAdapter(dict[Literal["required", "ask"], list[ConsentKind]]).validate_python(written))


Text = Annotated[str, Field(max_length=4_000), AfterValidator(_short_enough)]
# The file's reader leaves these as words, since a caller says them.
YesOrNo = BeforeValidator(lambda value: {"yes": True, "no": False}.get(str(value).lower(), value))
File = Annotated[Path, AfterValidator(_beside_the_scenario)]


class AgentOptions(Part):
    """They replace those of the agent under test."""

    instructions: str = "You answer the phone."
    greeting: Text | None = None
    language: str | None = None
    can_end_call: bool = False
    transfer_to: str | None = None
    idle_prompt_s: Seconds | None = None
    idle_end_s: Seconds | None = None
    budget: Budget = Budget()
    consent: Annotated[Any, AfterValidator(_consent)] = Consent()


class Line(Part):
    """The way between the caller and the agent."""

    channel: Literal["phone", "websocket", "webrtc", "device"] = "phone"
    devices: Annotated[dict[str, Rate], Field(min_length=1)] = {"Built-in": 48_000}  # the preferred one first
    rate: Rate = 16_000
    codec: Literal["pcm", "mulaw"] = "pcm"
    lag: Seconds = 0  # of playback, behind what was sent
    acknowledges: bool = True
    clears: bool = True
    frame: Annotated[float, Field(ge=0.01, le=0.2)] = 0.02
    noise_db: Annotated[float, Field(ge=-90, le=20)] | None = None  # against the caller's voice
    noise: File | None = None  # white noise, if there is none
    echo_db: Annotated[float, Field(ge=-90, le=10)] | None = None
    echo_delay: Annotated[float, Field(ge=0.02, le=2)] = 0.12
    loss: Annotated[float, Field(ge=0, le=1)] = 0
    jitter: Annotated[float, Field(ge=0, le=2)] = 0
    verified: bool = False

    @property
    def noise_label(self) -> str:
        return (
            "quiet" if self.noise_db is None else f"{self.noise.stem if self.noise else 'white'}, {self.noise_db:g} dB"
        )

    @property
    def channel_label(self) -> str:
        if self.channel == "device":
            return "device" if self.echo_db is None else "device, with echo"
        return f"{self.channel}, {self.rate // 1000} kHz{' mu-law' if self.codec == 'mulaw' else ''}"


class ProviderOptions(Part):
    recognition: Seconds = 0.09
    model: Seconds = 0.22
    voice: Seconds = 0.09
    silence: Length = 0.5  # after which a vendor takes speech to have stopped, unless its adapter sets another
    cancel_delay: Seconds = 0
    limit: Seconds | None = None  # of each connection, known from its start
    refuses: bool = False  # the call itself, with a wrong key
    streaming: bool = False  # the cascade's recogniser
    backup_voice: bool = False
    fallback: bool = False  # a second provider, which has no faults
    speaker: bool = False  # a synthesiser for exact words, beside a speech-to-speech provider
    turn_control: TurnControl | None = None
    turn_detector: Literal["hybrid"] | Seconds = "hybrid"  # or a plain silence


class ToolOptions(Part):
    """A tool's backend. For a tool of the agent under test, the policy is that agent's unless it is given here."""

    returns: Text = "Done."
    takes: Seconds = 0.1
    commits: Seconds | None = None  # when a write takes effect; by default, as it returns
    fails: Text | None = None
    reply_lost: bool = False  # of the first attempt
    lookup: Seconds | None = None  # how long `reconcile` takes; None if the backend has no such thing
    asks: Text | None = None  # for a secret by keypad, with this prompt
    real: bool = False  # run the agent's own function
    read_only: bool = False
    confirm: Annotated[bool | str, YesOrNo] = True
    idempotent: bool = False
    timeout: Length = 30
    verified_only: bool = False
    sensitive: list[str] = []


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
