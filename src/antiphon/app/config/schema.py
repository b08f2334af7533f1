"""Every table and key of the configuration file."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from antiphon.app.insight.settings import TelemetrySettings
from antiphon.app.server.settings import ServerSettings
from antiphon.models.settings import Quality
from antiphon.ports.provider import TurnControl
from antiphon.providers.validation import nearest
from antiphon.runtime.options import Flags
from antiphon.transports.phone.settings import TelephonySettings
from antiphon.transports.webrtc.settings import WebRtcSettings

RECORDS = "voice_model_providers"


def _no_switch(days: Any) -> Any:
    """`false` would count as 0 days, and `true` as 1."""
    if isinstance(days, bool):
        raise ValueError("must be a number of days. Leave it out to keep them until they are erased")
    return days


Days = Annotated[float, Field(ge=0), BeforeValidator(_no_switch)]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class VoiceModel(Table):
    provider: str = "local"
    fallbacks: list[str] = []
    allowed_vendors: list[str] | None = None
    instructions: str = ""
    language: str | None = None
    turn_control: TurnControl | None = None
    speaker: dict[str, Any] | None = Field(default=None, repr=False)
    input_audio_format: Literal["pcm"] = "pcm"
    output_audio_format: Literal["pcm"] = "pcm"

    # Passed down to every record that has such a field and does not set it.
    quality: Quality | None = None
    turn_detection: Literal["server_vad", "smart_turn"] | None = None
    turn_detection_threshold: float | None = Field(default=None, ge=-1, le=1)
    turn_detection_silence_ms: int | None = Field(default=None, ge=0, le=10_000)
    enable_speech_emotion: bool | None = None


class Audio(Table):
    """A device is named by any part of its name. A list is an order of preference; the system's default comes last."""

    input_device: str | list[str] = []
    output_device: str | list[str] = []
    sample_rate: Literal[8_000, 16_000, 24_000, 32_000, 48_000] = 16_000
    channels: Literal[1] = 1
    bit_width: Literal[16] = 16
    noise_suppression: bool = True
    volume: int = Field(default=100, ge=0, le=100)


class Device(Table):
    standby: bool = False
    wake_phrase: str | None = Field(default=None, pattern=r"\w")
    wake_model: str = "base"
    follow_up_s: float = Field(default=8, gt=0)
    context_turns: int = Field(default=10, ge=0, le=100)
    context_hours: float = Field(default=12, ge=0)
    builtin_tools: bool = True

    @property
    def starts_in_standby(self) -> bool:
        return self.standby or self.wake_phrase is not None


class VoiceNotifications(Table):
    enabled: bool = True  # background tasks report either way
    max_pending: int = Field(default=8, ge=1, le=1000)

    @property
    def limit(self) -> int:
        return self.max_pending if self.enabled else 0


class StoreSettings(Table):
    url: str | None = Field(default=None, min_length=1, repr=False)
    keep_audio_days: Days | None = None
    keep_transcripts_days: Days | None = None
    keep_operations_days: Days | None = None


class Prices(Table):
    """For one unit of each kind of usage, in any one currency."""

    input_tokens: Price = 0
    output_tokens: Price = 0
    input_audio_tokens: Price = 0
    output_audio_tokens: Price = 0
    audio_seconds: Price = 0
    characters: Price = 0


class Config(Table):
    input_mode: Literal["realtime"] = "realtime"
    voice_model: VoiceModel = VoiceModel()
    # Kept as written: a record is expanded and checked only when it is used.
    voice_model_providers: dict[str, dict[str, Any]] = Field(default={}, repr=False)
    audio: Audio = Audio()
    device: Device = Device()
    voice_notifications: VoiceNotifications = VoiceNotifications()
    server: ServerSettings = ServerSettings.model_validate({})
    telephony: TelephonySettings = TelephonySettings()
    webrtc: WebRtcSettings = WebRtcSettings()
    store: StoreSettings = StoreSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    flags: Flags = Flags()
    prices: Prices = Prices()

    _path: Path | None = None

    @property
    def path(self) -> Path | None:
        """The file that it was read from, or would have been."""
        return self._path

    def kept_at(self, path: Path) -> Self:
        """Also takes the store's file from the folder of this one."""
        self._path = path.absolute()
        if self.store.url is None:
            return self
        from antiphon.store.location import anchored

        store = self.store.model_copy(update={"url": anchored(self.store.url, path.parent)})
        return self.model_copy(update={"store": store})

    @field_validator("flags", mode="before")
    @classmethod
    def _known_flags(cls, flags: Any) -> Any:
        known = [field.name for field in dataclasses.fields(Flags)]
        if isinstance(flags, dict) and (unknown := sorted(flags.keys() - known)):
            raise ValueError(f'has no "{unknown[0]}". {nearest(unknown[0], known)}')
        return flags
