"""Qwen-Audio Realtime on DashScope. It resembles OpenAI's legacy protocol, but is its own."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator
from yarl import URL

from antiphon.core.context import Message
from antiphon.ports.provider import Features, ResponseRequest, TurnControl
from antiphon.providers.descriptor import Descriptor
from antiphon.providers.network.client import Target
from antiphon.providers.network.frames import Json, given, text_of
from antiphon.providers.vendors.items.responses import ItemSession
from antiphon.providers.vendors.shared.connection import Opening
from antiphon.providers.vendors.shared.provider import (
    Endpoint,
    Label,
    Name,
    VendorProvider,
    VendorSettings,
    declare,
    describe_session,
)
from antiphon.providers.vendors.shared.wording import NO_TOOLS, YOUR_TURN, instructions_for, read_aloud

TURN_CONTROLS: Sequence[TurnControl] = ("provider", "core")
FEATURES = Features(delete_item=True, speech_boundaries=True)
_SHARED_HOSTS = {
    "cn-beijing": "dashscope.aliyuncs.com",
    "cn-hongkong": "cn-hongkong.dashscope.aliyuncs.com",
    "ap-southeast-1": "dashscope-intl.aliyuncs.com",
}
_MAX_HISTORY_TURNS = 50  # the most allowed; older turns are dropped without notice


class QwenSettings(VendorSettings):
    key_variables = ("DASHSCOPE_API_KEY",)

    model: Name = "qwen-audio-3.0-realtime-plus"
    endpoint: Endpoint | None = None
    workspace_id: Label | None = None
    region: Literal["cn-beijing", "cn-hongkong", "ap-southeast-1", "ap-northeast-1", "eu-central-1", "us-east-1"] = (
        "cn-beijing"
    )
    turn_detection: Name = Field(default="server_vad", description="server_vad, smart_turn, or a newer type")
    turn_detection_threshold: float | None = Field(default=None, ge=-1, le=1)
    turn_detection_silence_ms: int | None = Field(default=None, ge=200, le=6_000)
    enable_speech_emotion: bool = True

    @field_validator("model", "fast_model", "deep_model")
    @classmethod
    def _check_model(cls, model: str | None) -> str | None:
        """These would open, and then transcribe nothing, so that no write could be approved."""
        if model and ("omni" in model or "livetranslate" in model):
            raise ValueError("names a model with another kind of session. Use a qwen-audio realtime model")
        return model

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        """Alibaba's own SDK sends such calls to Singapore instead."""
        if not (self.workspace_id or self.endpoint or self.region in _SHARED_HOSTS):
            raise ValueError(f"the region {self.region} is reached only through a workspace. Set workspace_id")
        return self

    @property
    def url(self) -> URL:
        if self.endpoint:
            return URL(self.endpoint)
        workspace = self.workspace_id
        host = f"{workspace}.{self.region}.maas.aliyuncs.com" if workspace else _SHARED_HOSTS[self.region]
        return URL(f"wss://{host}/api-ws/v1/realtime")


class QwenSession(ItemSession):
    cancels_on_speech = True
    usage_details = "tokens_details"

    def __init__(self, opening: Opening, config: QwenSettings) -> None:
        super().__init__(opening, describe_session(opening, 16_000, TURN_CONTROLS, FEATURES))
        self._config = config
        self._user_has_written = False
        self._handlers |= {
            "conversation.item.input_audio_transcription.delta": self._on_transcript_so_far,
            "response.function_call_arguments.done": self._on_call_arguments,
            **self._output_handlers("response."),
        }

    def _on_open(self) -> None:
        session = {
            **self._agent_fields(),
            **given(voice=self._config.voice),
            "modalities": ["text", "audio"],
            "input_audio_format": "pcm",
            "output_audio_format": "pcm",
            "max_history_turns": _MAX_HISTORY_TURNS,
            "enable_speech_emotion": self._config.enable_speech_emotion,
            "turn_detection": self._detection(),
        }
        self._tell("session.update", session=session)

    def _detection(self) -> Json | None:
        config = self._config
        if self.info.turn_control == "core":
            return None
        knobs = given(threshold=config.turn_detection_threshold, silence_duration_ms=config.turn_detection_silence_ms)
        return {"type": config.turn_detection, **(knobs if config.turn_detection == "server_vad" else {})}

    def _agent_fields(self) -> Json:
        tools = [{"type": "function", "function": declare(tool)} for tool in self._settings.tools]
        return {"instructions": self._settings.instructions, "tools": tools}

    def _ask(self, request: ResponseRequest) -> str:
        verbatim = request.say is not None
        response = given(
            instructions=instructions_for(request, self._settings.instructions) or None,
            conversation="none" if verbatim or request.private else None,
            tool_choice="none" if verbatim or not request.allow_tools else None,
            modalities=["text"] if request.text_only else None,
        )
        return self._tell("response.create", response=response)

    def _cue_for(self, request: ResponseRequest) -> str:
        """Qwen refuses to respond before the user's first message.

        It is also reported to ignore `tool_choice`, and to follow the conversation over a response's instructions.
        """
        if request.say is not None:
            return f"{NO_TOOLS} {read_aloud(request.say)}"
        spoken = (*self._committing, *(item for item in self._heard.values() if item.stored))
        begun = self._user_has_written or any(not item.discarded for item in spoken)
        return instructions_for(request, "") or ("" if begun else YOUR_TURN)

    def _add_text(self, message: Message, **place: str) -> None:
        self._user_has_written |= message.role == "user" and bool(message.text)
        super()._add_text(message, **place)

    def _on_speech_stopped(self, frame: Json) -> None:
        self._end_speech(self._user_item(frame), withdrawn=frame.get("reason") == "turn_invalid")

    def _on_transcript_so_far(self, frame: Json) -> None:
        self._transcribe(self._user_item(frame), text_of(frame, "text") + text_of(frame, "stash"), final=False)


class QwenProvider(VendorProvider[QwenSettings]):
    async def _connect(self, opening: Opening, key: str) -> QwenSession:
        headers = {"Authorization": f"Bearer {key}"}
        if self._config.workspace_id:
            headers["X-DashScope-WorkSpace"] = self._config.workspace_id
        session = QwenSession(opening, self._config)
        await session.open(self.network, Target(self._config.url.update_query(model=opening.model), headers))
        return session


DESCRIPTOR = Descriptor(
    type="qwen",
    summary="Qwen-Audio Realtime on Alibaba's DashScope",
    settings=QwenSettings,
    create=QwenProvider,
    turn_controls=TURN_CONTROLS,
    features=FEATURES,
    voices=("longanqian", "longanlingxin", "longanlingxi", "longanxiaoxin", "longanlufeng"),
)
