"""xAI's Grok voice agent. Its event names follow OpenAI's; its session, transcripts, usage and errors do not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field
from yarl import URL

from antiphon.core.context import Message, ToolExchange
from antiphon.ports.provider import Features, ResponseRequest, TurnControl, Usage
from antiphon.providers.descriptor import Descriptor
from antiphon.providers.network.client import Target
from antiphon.providers.network.frames import Json, count_of, given, text_of
from antiphon.providers.recognition_hints import key_terms
from antiphon.providers.vendors.items.responses import ItemSession
from antiphon.providers.vendors.items.user_turns import UserItem
from antiphon.providers.vendors.shared.connection import Opening, new_id, remember
from antiphon.providers.vendors.shared.provider import (
    Endpoint,
    Name,
    VendorProvider,
    VendorSettings,
    declare,
    describe_session,
)
from antiphon.providers.vendors.shared.wording import instructions_for, tool_note

TURN_CONTROLS: Sequence[TurnControl] = ("provider", "core")
FEATURES = Features(truncate=True, delete_item=True, verbatim=True, speech_boundaries=True)
_RATES = (8_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
# No event marks a transcript as the last, so it is final once it has stood this long after the speech.
# Text still called partial waits longer than the core does, so a "yes" that is only a beginning approves nothing.
_COMPLETED_STANDS_S, _EARLY_STANDS_S, _PARTIAL_STANDS_S = 0.3, 2.0, 5.0


class XaiSettings(VendorSettings):
    key_variables = ("XAI_API_KEY",)

    model: Name = "grok-voice-latest"
    endpoint: Endpoint = "wss://api.x.ai/v1/realtime"
    reasoning_effort: Literal["none", "high"] | None = Field(
        default=None, description="none gives the first word sooner"
    )
    turn_detection: Literal["server_vad"] = "server_vad"
    turn_detection_threshold: float | None = Field(default=None, ge=0.1, le=0.9)
    turn_detection_silence_ms: int | None = Field(default=None, ge=0, le=10_000)


class XaiSession(ItemSession):
    lifetime_s = 7_200.0

    def __init__(self, opening: Opening, config: XaiSettings) -> None:
        settings = opening.settings
        input_rate, self.output_rate = (
            rate if rate in _RATES else 24_000 for rate in (settings.input_rate, settings.output_rate)
        )
        super().__init__(opening, describe_session(opening, input_rate, TURN_CONTROLS, FEATURES))
        self._config = config
        self._billed_s = 0.0
        self._stands_s: dict[str, float] = {}  # for each item's latest text
        self._resumed: dict[str, UserItem] = {}  # by the id of the item that goes on from each
        self._handlers |= {
            "conversation.item.input_audio_transcription.updated": self._on_transcribed,
            "response.function_call_arguments.done": self._on_call_arguments,
            "response.cancelled": self._on_done,
            **self._output_handlers("response.output_"),
            **self._output_handlers("response."),
        }

    def discard_turn(self, item_id: str) -> None:
        # A resumed item holds earlier words too, which must stay.
        if item_id not in self._resumed:
            super().discard_turn(item_id)

    def _on_open(self) -> None:
        config, settings = self._config, self._settings
        keyterms = key_terms(settings.vocabulary)
        transcription = given(model="grok-transcribe", language_hint=settings.language, keyterms=keyterms or None)
        detection = given(
            type="server_vad",
            threshold=config.turn_detection_threshold,
            silence_duration_ms=config.turn_detection_silence_ms,
        )
        session = {
            **self._agent_fields(),
            "turn_detection": None if self.info.turn_control == "core" else detection,
            "audio": {
                "input": {
                    "format": {"type": "audio/pcm", "rate": self.info.input_rate},
                    "transcription": transcription,
                },
                "output": {"format": {"type": "audio/pcm", "rate": self.output_rate}},
            },
            **given(
                voice=config.voice,
                replace=dict(settings.pronunciations) or None,
                reasoning={"effort": config.reasoning_effort} if config.reasoning_effort else None,
            ),
        }
        self._tell("session.update", session=session)

    def _agent_fields(self) -> Json:
        tools = [{"type": "function", **declare(tool)} for tool in self._settings.tools]
        return {"instructions": self._settings.instructions, "tools": tools}

    def _ask(self, request: ResponseRequest) -> str:
        if request.say is not None:
            content = [{"type": "output_text", "text": request.say}]
            item = {"type": "force_message", "role": "assistant", "interruptible": True, "content": content}
            return self._tell("conversation.item.create", item=item)
        instructions = instructions_for(request, self._settings.instructions)
        return self._tell("response.create", **({"response": {"instructions": instructions}} if instructions else {}))

    def _cue_for(self, request: ResponseRequest) -> str:
        """Once the conversation has a turn, a request with only instructions is reported to get no answer at all."""
        return instructions_for(request, "") if request.say is None else ""

    def _add_exchange(self, exchange: ToolExchange) -> None:
        """The vendor is not known to accept a call that it did not make."""
        remember(self._results, exchange.call_id, exchange.output)
        self._add_text(Message("user", tool_note(exchange)))

    def _on_speech_started(self, frame: Json) -> None:
        self._finalise_completed()
        earlier = self._user_item(frame)
        if earlier.stopped and self.info.turn_control != "core":
            # Speech that resumes after a pause can reuse its id. The runtime is told of a second item.
            self._transcribe(earlier, earlier.text, final=True)
            item = self._heard[earlier.wire_id] = UserItem(new_id("item"), earlier.wire_id)
            before = self._resumed.get(earlier.id)
            remember(self._resumed, item.id, replace(earlier, text=f"{before.text if before else ''} {earlier.text}"))
        super()._on_speech_started(frame)

    def _on_transcribed(self, frame: Json) -> None:
        item, text = self._user_item(frame), text_of(frame, "transcript")
        if earlier := self._resumed.get(item.id):
            text = text.strip().removeprefix(earlier.text.strip()).lstrip(" ,.")
        if item.final:
            if text.strip() not in ("", item.text.strip()):
                item.final = False  # a correction: it is reported as final again
                self._transcribe(item, text, final=True)
            return
        completed = frame["type"].endswith(".completed") and frame.get("status") != "in_progress"
        if completed and not item.started and self.info.turn_control == "provider":
            item.stopped = True  # word of the speech was lost, so its end will not be reported either
        completed_s = _COMPLETED_STANDS_S if item.stopped else _EARLY_STANDS_S
        remember(self._stands_s, item.id, completed_s if completed else _PARTIAL_STANDS_S)
        self._transcribe(item, text, final=False)
        self._await_last_words(item)

    def _stop_item(self, item: UserItem) -> None:
        super()._stop_item(item)
        if item.id in self._stands_s:
            self._await_last_words(item)

    def _await_last_words(self, item: UserItem) -> None:
        if item.stopped and not item.final:
            stands_s = self._stands_s.get(item.id, _PARTIAL_STANDS_S)
            self._after(item.id, stands_s, lambda: self._transcribe(item, item.text, final=True))

    def _finalise_completed(self) -> None:
        for item in self._heard.values():
            if self._stands_s.get(item.id) == _COMPLETED_STANDS_S:
                self._transcribe(item, item.text, final=True)

    def _on_output_item(self, frame: Json) -> None:
        self._finalise_completed()
        super()._on_output_item(frame)

    def _usage(self, done: Json) -> Usage:
        usage = done.get("usage") or (done.get("response") or {}).get("usage") or {}
        # Tokens are counted per response, but seconds are a running total.
        before_s, self._billed_s = self._billed_s, max(self._billed_s, float(usage.get("billable_audio_seconds") or 0))
        tokens = count_of(usage, "input_tokens"), count_of(usage, "output_tokens")
        return Usage(*tokens, audio_seconds=self._billed_s - before_s)


class XaiProvider(VendorProvider[XaiSettings]):
    async def _connect(self, opening: Opening, key: str) -> XaiSession:
        url = URL(self._config.endpoint).update_query(model=opening.model)
        session = XaiSession(opening, self._config)
        await session.open(self.network, Target(url, {"Authorization": f"Bearer {key}"}))
        return session


DESCRIPTOR = Descriptor(
    type="xai",
    summary="xAI's Grok voice agent",
    settings=XaiSettings,
    create=XaiProvider,
    turn_controls=TURN_CONTROLS,
    features=FEATURES,
    voices=("eve", "ara", "leo", "rex", "sal"),
)
