"""A scenario's settings for the agent, the line, the provider and the tools. All times are in seconds."""
# ruff: noqa: RUF012 - these are pydantic models, which copy their defaults

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
)

from antiphon.agent.consent import Consent, ConsentKind
from antiphon.agent.profiles import Budget
from antiphon.ports.provider import TurnControl
from antiphon.testing.scenarios.judging.checks import Part

MAX_CALL_S = 4 * 3600
MAX_WORDS = 300  # in a line; stand-in speech has under 800 chords, and an answer's must last until it has been heard

Seconds = Annotated[float, Field(ge=0, le=MAX_CALL_S)]
Length = Annotated[float, Field(gt=0, le=300)]
Rate = Literal[8_000, 16_000, 24_000, 48_000]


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
