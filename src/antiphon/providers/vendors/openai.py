"""OpenAI Realtime, in its current protocol and in the legacy one that some gateways still speak."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field
from yarl import URL

from antiphon.ports.provider import Features, ResponseRequest, TurnControl, Usage
from antiphon.providers.descriptor import Descriptor
from antiphon.providers.network.client import Target
from antiphon.providers.network.frames import Json, count_of, given, text_of
from antiphon.providers.recognition_hints import openai_transcription, primary_language
from antiphon.providers.vendors.items.responses import ItemSession
from antiphon.providers.vendors.shared.connection import Opening, remember
from antiphon.providers.vendors.shared.provider import (
    Endpoint,
    Name,
    VendorProvider,
    VendorSettings,
    declare,
    describe_session,
)
from antiphon.providers.vendors.shared.wording import instructions_for

TURN_CONTROLS: Sequence[TurnControl] = ("advised", "core", "provider")
FEATURES = Features(truncate=True, delete_item=True, out_of_band=True, speech_boundaries=True)
RATE = 24_000  # the only rate for PCM
# The core decides when a turn is over, so the vendor should close each item early. Much less would cut inside words.
ADVISED_SILENCE_MS = 200


class OpenAISettings(VendorSettings):
    key_variables = ("OPENAI_API_KEY",)

    model: Name = "gpt-realtime-2.1"
    voice: Name | None = Field(default=None, description="Defaults to marin")
    endpoint: Endpoint = "wss://api.openai.com/v1/realtime"
    realtime_protocol: Literal["ga", "legacy", "beta"] = Field(default="ga", description="legacy and beta are the same")
    transcription_model: Name = "gpt-transcribe"
    turn_detection: Literal["server_vad", "semantic_vad"] = "server_vad"
    turn_detection_threshold: float | None = Field(default=None, ge=0, le=1)
    turn_detection_silence_ms: int | None = Field(default=None, ge=0, le=10_000)


class OpenAISession(ItemSession):
    lifetime_s = 3_600.0
    cancels_by_id = True
    output_prefix = "response.output_"

    def __init__(self, opening: Opening, config: OpenAISettings) -> None:
        super().__init__(opening, describe_session(opening, RATE, TURN_CONTROLS, FEATURES))
        self._config = config
        self._handlers |= {
            "conversation.item.input_audio_transcription.delta": self._on_transcript_delta,
            "response.function_call_arguments.done": self._hold_call,
            **self._output_handlers(self.output_prefix),
        }

    def _on_open(self) -> None:
        self._tell("session.update", session={**self._agent_fields(), **self._audio_fields()})

    def _agent_fields(self) -> Json:
        tools = [{"type": "function", **declare(tool)} for tool in self._settings.tools]
        return {"type": "realtime", "instructions": self._settings.instructions, "tools": tools}

    def _audio_fields(self) -> Json:
        pcm, voice = {"type": "audio/pcm", "rate": RATE}, self._config.voice or "marin"
        return {
            "output_modalities": ["audio"],
            "audio": {
                "input": {"format": pcm, "transcription": self._transcription(), "turn_detection": self._detection()},
                "output": {"format": pcm, "voice": {"id": voice} if voice.startswith("voice_") else voice},
            },
        }

    def _transcription(self) -> Json:
        language, vocabulary = self._settings.language, self._settings.vocabulary
        return openai_transcription(self._config.transcription_model, [language] if language else [], vocabulary)

    def _detection(self) -> Json | None:
        config, automatic = self._config, self.info.turn_control == "provider"
        if self.info.turn_control == "core":
            return None
        detection = {"type": config.turn_detection, "create_response": automatic, "interrupt_response": automatic}
        if config.turn_detection == "semantic_vad":
            return detection
        silence_ms = config.turn_detection_silence_ms
        if silence_ms is None and not automatic:
            silence_ms = ADVISED_SILENCE_MS
        return detection | given(threshold=config.turn_detection_threshold, silence_duration_ms=silence_ms)

    def _text_only(self) -> Json:
        return {"output_modalities": ["text"]}

    def _ask(self, request: ResponseRequest) -> str:
        verbatim = request.say is not None
        response = given(
            metadata={"request": request.response_id},
            instructions=instructions_for(request, self._settings.instructions) or None,
            conversation="none" if verbatim or request.private else None,
            input=[] if verbatim else None,
            tool_choice="none" if verbatim or not request.allow_tools else None,
        )
        return self._tell("response.create", response=response | (self._text_only() if request.text_only else {}))

    def _hold_call(self, frame: Json) -> None:
        """This fires for a call cut short too, so it counts only if the response completes."""
        if response := self._response_of(frame):
            remember(response.held_calls, text_of(frame, "call_id"), frame)

    def _on_transcript_delta(self, frame: Json) -> None:
        item = self._user_item(frame)
        self._transcribe(item, item.text + text_of(frame, "delta"), final=False)

    def _on_transcribed(self, frame: Json) -> None:
        usage = frame.get("usage") or {}
        if usage and not self._user_item(frame).final:
            seconds = float(usage.get("seconds") or 0)
            self._emit(Usage(count_of(usage, "input_tokens"), count_of(usage, "output_tokens"), audio_seconds=seconds))
        super()._on_transcribed(frame)


class LegacySession(OpenAISession):
    assistant_text = "text"
    lifetime_s = 1_800.0
    output_prefix = "response."

    def _agent_fields(self) -> Json:
        return {name: value for name, value in super()._agent_fields().items() if name != "type"}

    def _audio_fields(self) -> Json:
        language = primary_language(self._settings.language) if self._settings.language else None
        return {
            "modalities": ["text", "audio"],
            "input_audio_format": "pcm16",
            "output_audio_format": "pcm16",
            "input_audio_transcription": given(model=self._config.transcription_model, language=language),
            "turn_detection": self._detection(),
            **given(voice=self._config.voice),
        }

    def _text_only(self) -> Json:
        return {"modalities": ["text"]}


class OpenAIProvider(VendorProvider[OpenAISettings]):
    async def _connect(self, opening: Opening, key: str) -> OpenAISession:
        legacy = self._config.realtime_protocol != "ga"
        session = (LegacySession if legacy else OpenAISession)(opening, self._config)
        headers = {"Authorization": f"Bearer {key}", **({"OpenAI-Beta": "realtime=v1"} if legacy else {})}
        await session.open(self.network, Target(URL(self._config.endpoint).update_query(model=opening.model), headers))
        return session


DESCRIPTOR = Descriptor(
    type="openai",
    summary="OpenAI Realtime",
    settings=OpenAISettings,
    create=OpenAIProvider,
    turn_controls=TURN_CONTROLS,
    features=FEATURES,
    voices=("marin", "cedar", "alloy", "ash", "ballad", "coral", "echo", "sage", "shimmer", "verse"),
)
