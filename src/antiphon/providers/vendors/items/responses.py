"""Responses on a wire of items: one at a time, each requested, streamed, ended and settled.

OpenAI, xAI and Qwen share this life cycle. Each has its own session shape, event names, transcripts and usage.
"""

import re
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import orjson

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    AudioDelta,
    Degraded,
    Heard,
    ResponseEnded,
    ResponseRequest,
    ResponseStarted,
    SessionInfo,
    SessionSettings,
    TextDelta,
    ToolCall,
    Usage,
)
from antiphon.providers.network.failures import describe
from antiphon.providers.network.frames import Json, bounded, count_of, text_of
from antiphon.providers.vendors.items.context import ContextItems, ItemResponse
from antiphon.providers.vendors.shared.connection import (
    CANCEL_LIMIT_S,
    MAX_OUTPUTS,
    Opening,
    Status,
    remember,
)

Handlers = dict[str, Callable[[Json], None]]

START_LIMIT_S = 10.0  # for a request to be acknowledged
_OWN_REPLY_S = 2.0  # how long a vendor that ends turns itself is given to begin its reply
_BUSY_RETRY_S, _BUSY_RETRIES = 0.5, 20
_BUSY = re.compile(r"already.{0,12}active.response|response.{0,24}in progress|user is speaking", re.IGNORECASE)
_HARMLESS = re.compile(
    r"cancel_not_active|no active response|already shorter|truncat|commit_empty|item.{0,60}not.(found|exist)",
    re.IGNORECASE,
)
_BEST_EFFORT = ("truncate_", "delete_", "cancel_")


class ItemSession(ContextItems):
    usage_details: ClassVar[str] = "token_details"
    cancels_by_id: ClassVar[bool] = False
    cancels_on_speech: ClassVar[bool] = False  # by itself, so that a cancel of ours could only hit the next response

    def __init__(self, opening: Opening, info: SessionInfo) -> None:
        super().__init__(opening, info)
        self._by_wire_id: dict[str, ItemResponse] = {}
        self._asked: ItemResponse | None = None
        self._running: ItemResponse | None = None
        self._own_reply_due = False
        self._handlers: Handlers = {
            "error": self._on_error,
            "session.updated": lambda _: self._mark_ready(),
            "input_audio_buffer.speech_started": self._on_speech_started,
            "input_audio_buffer.speech_stopped": self._on_speech_stopped,
            "input_audio_buffer.committed": self._on_committed,
            "conversation.item.input_audio_transcription.completed": self._on_transcribed,
            "conversation.item.input_audio_transcription.failed": self._on_transcription_failed,
            "conversation.item.added": self._on_item_announced,
            "conversation.item.created": self._on_item_announced,
            "response.created": self._on_created,
            "response.output_item.added": self._on_output_item,
            "response.output_item.done": self._on_output_item,
            "response.done": self._on_done,
        }

    @abstractmethod
    def _agent_fields(self) -> Json:
        """The session's instructions and tools."""

    @abstractmethod
    def _ask(self, request: ResponseRequest) -> str:
        """Send the request, and return its event id."""

    def _usage(self, done: Json) -> Usage:
        usage = done["response"].get("usage") or {}
        totals = (count_of(usage, f"{way}_tokens") for way in ("input", "output"))
        audio = (
            count_of(usage.get(f"{way}_{self.usage_details}") or {}, "audio_tokens") for way in ("input", "output")
        )
        return Usage(*totals, *audio)

    def update(self, settings: SessionSettings) -> None:
        self._settings = settings
        self._tell("session.update", session=self._agent_fields())

    def cancel_response(self, response_id: str) -> None:
        if (response := self._responses.get(response_id)) and not response.status:
            response.cancelled = True
            if response in self._waiting:
                self._finish(response, "cancelled")
            self._advance()

    def settle_response(self, heard: Heard) -> None:
        response = self._responses.get(heard.response_id)
        if response is None or response.heard:
            return
        response.heard = heard
        if response.status:
            self._keep_only(heard, response)
        if response.aside and not response.private:
            self._add_text(Message("assistant", heard.text))

    def _advance(self) -> None:
        vendor_has_floor = self._user_speaking and self.info.turn_control == "provider"
        if running := self._running:
            if running.cancelled and not running.cancel_sent and not (vendor_has_floor and self.cancels_on_speech):
                running.cancel_sent = True
                self._tell("response.cancel", **({"response_id": running.wire_id} if self.cancels_by_id else {}))
                self._after(running, CANCEL_LIMIT_S, lambda: self._finish(running, "cancelled"))
        elif self._waiting and not (self._asked or vendor_has_floor or self._own_reply_due or "busy" in self._timers):
            self._asked = asked = self._waiting.popleft()
            assert asked.request
            # Requests are matched to responses by order, so one that is ignored puts the whole connection in doubt.
            stall = self._failures.error("did not begin a response", code="stalled")
            self._after(asked, START_LIMIT_S, lambda: self._lose(stall))
            self._add_cue(asked)
            asked.event_id = self._ask(asked.request)

    def _floor_changed(self, *, turn_ended: bool) -> None:
        self._own_reply_due = turn_ended and self.info.turn_control == "provider"
        if self._own_reply_due:
            self._after("own reply", _OWN_REPLY_S, lambda: self._floor_changed(turn_ended=False))
        self._advance()

    def _finish(self, response: ItemResponse, status: Status, error: ProviderError | None = None) -> None:
        if response.status:
            return
        response.status = status
        self._forget_timer(response)
        self._withdraw_cue(response)
        if response in self._waiting:
            self._waiting.remove(response)
        if response is self._asked:
            self._asked = None
        if response is self._running:
            self._running = None
        if response.heard:
            self._keep_only(response.heard, response)
        self._emit(ResponseEnded(response.id, status, error))
        self._advance()

    def _under_way(self) -> list[ItemResponse]:
        return [response for response in (self._running, self._asked) if response]

    def _receive(self, frame: Json) -> None:
        if handler := self._handlers.get(text_of(frame, "type")):
            handler(frame)

    def _output_handlers(self, prefix: str) -> Handlers:
        """The prefix is "response.output_" in OpenAI's current names, and "response." in the older ones."""
        return {
            f"{prefix}audio.delta": self._on_audio,
            f"{prefix}audio_transcript.delta": self._on_text,
            f"{prefix}audio_transcript.done": self._on_text_done,
            f"{prefix}text.delta": self._on_text,
            f"{prefix}text.done": self._on_text_done,
        }

    def _on_created(self, frame: Json) -> None:
        if text_of(frame["response"], "id") not in self._by_wire_id:
            self._begin(frame["response"])

    def _begin(self, created: Json) -> ItemResponse:
        asked, superseded = self._asked, self._running
        tag = (created.get("metadata") or {}).get("request")
        if asked and (tag == asked.id or not (tag or self._own_reply_due)):
            response, self._asked = asked, None
            self._forget_timer(asked)
        else:
            response = self._new_response()
            self._own_reply_due = self._user_speaking = False
        response.wire_id = text_of(created, "id")
        remember(self._by_wire_id, response.wire_id, response)
        self._running = response
        if superseded:
            self._finish(superseded, "cancelled")  # its end may never come
        self._emit(ResponseStarted(response.id))
        self._advance()
        return response

    def _response_of(self, frame: Json) -> ItemResponse | None:
        """Output may overtake `response.created`, and some events name no response."""
        if wire_id := text_of(frame, "response_id"):
            return self._by_wire_id.get(wire_id) or self._begin({"id": wire_id})
        return self._running

    def _on_audio(self, frame: Json) -> None:
        if (response := self._response_of(frame)) and not response.status:
            pcm = response.decode(frame["delta"])
            if item_id := text_of(frame, "item_id"):
                response.item(item_id).audio_bytes += len(pcm)
            if pcm and response.audible:
                self._emit(AudioDelta(response.id, pcm, self.output_rate))

    def _on_text(self, frame: Json) -> None:
        if (response := self._response_of(frame)) and (text := text_of(frame, "delta")):
            response.text_source = response.text_source or frame["type"]
            if response.text_source == frame["type"] and not (response.status or response.cancelled):
                response.text = bounded(response.text + text)
                self._emit(TextDelta(response.id, text))

    def _on_text_done(self, frame: Json) -> None:
        """The whole text stands in for deltas that never came."""
        if (response := self._response_of(frame)) and not response.text:
            self._on_text({**frame, "delta": frame.get("transcript") or frame.get("text")})

    def _on_item_announced(self, frame: Json) -> None:
        remember(self._announced, text_of(frame["item"], "id"), None)

    def _on_output_item(self, frame: Json) -> None:
        if response := self._response_of(frame):
            self._note_item(response, frame["item"], finished=frame["type"].endswith(".done"))

    def _on_call_arguments(self, frame: Json) -> None:
        """For vendors that report calls this way. It may fire for a call cut short, whose arguments do not parse."""
        if response := self._response_of(frame) or next(reversed(self._by_wire_id.values()), None):
            try:
                orjson.loads(text_of(frame, "arguments"))
            except orjson.JSONDecodeError:
                return
            self._report_call(response, frame)

    def _note_item(self, response: ItemResponse, item: Json, *, finished: bool) -> None:
        if item_id := text_of(item, "id"):
            response.item(item_id).call_id = text_of(item, "call_id")
        if finished and item.get("type") == "function_call" and item.get("status") == "completed":
            self._report_call(response, item)

    def _report_call(self, response: ItemResponse, call: Json) -> None:
        call_id, name = text_of(call, "call_id"), text_of(call, "name")
        if call_id and name and call_id not in self._calls and not response.cancelled:
            response.calls_reported += 1
            if response.calls_reported > MAX_OUTPUTS:
                raise ValueError("endless calls")
            announced = any(key in self._announced and item.call_id == call_id for key, item in response.items.items())
            remember(self._calls, call_id, announced or not response.aside)
            self._emit(ToolCall(response.id, call_id, name, text_of(call, "arguments") or "{}"))

    def _on_done(self, frame: Json) -> None:
        done = frame.get("response") or {}
        response = self._response_of({"response_id": done.get("id") or frame.get("response_id")})
        if response is None or response.status:
            return
        status = text_of(done, "status") or ("completed" if frame["type"] == "response.done" else "cancelled")
        for item in done.get("output") or ():
            self._note_item(response, {"status": status, **item}, finished=status == "completed")
        for call in response.held_calls.values() if status == "completed" else ():
            self._report_call(response, call)
        if (usage := self._usage(frame)) != Usage():
            self._emit(usage)
        if status != "failed":
            self._finish(response, "cancelled" if status == "cancelled" or response.cancelled else "completed")
            return
        error = self._failures.reported("failed to respond", describe((done.get("status_details") or {}).get("error")))
        if error.retryable:
            self._finish(response, "failed", error)
        else:
            self._lose(error)

    def _on_error(self, frame: Json) -> None:
        report = frame.get("error") or frame
        report = report if isinstance(report, dict) else {"message": report}
        detail, event_id, asked = describe(report), text_of(report, "event_id"), self._asked
        error = self._failures.reported("reported an error", detail, "provider" if self._is_ready else "invalid")
        if not self._is_ready or not error.retryable or error.code == "idle" or report.get("code") == "session_expired":
            self._lose(error)
        elif asked and _BUSY.search(detail) and not _HARMLESS.search(detail):
            self._retry(asked, error)
        elif asked and (event_id == asked.event_id or report.get("param") == "response.create"):
            self._finish(asked, "failed", error)
        elif not (_HARMLESS.search(detail) or event_id.startswith(_BEST_EFFORT)):
            self._emit(Degraded(error))

    def _retry(self, asked: ItemResponse, error: ProviderError) -> None:
        """The request crossed a response or a turn that the vendor began at the same moment."""
        asked.refusals += 1
        if asked.cancelled:
            self._finish(asked, "cancelled")
        elif asked.refusals > _BUSY_RETRIES:
            self._finish(asked, "failed", error)
        else:
            self._forget_timer(asked)
            self._withdraw_cue(asked)
            self._asked = None
            self._waiting.appendleft(asked)
            self._after("busy", _BUSY_RETRY_S, self._advance)
