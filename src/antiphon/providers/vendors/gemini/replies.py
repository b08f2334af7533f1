"""Responses, derived from a wire that has no ids and no event for their start."""

import re
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace

import orjson

from antiphon.core.context import ContextItem, ToolExchange
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    AudioDelta,
    ConnectionExpiring,
    ResponseEnded,
    ResponseStarted,
    SessionInfo,
    TextDelta,
    ToolCall,
    Usage,
)
from antiphon.providers.network.failures import describe
from antiphon.providers.network.frames import Json, bounded, count_of, text_of
from antiphon.providers.vendors.gemini.user_turns import UserTurns
from antiphon.providers.vendors.shared.connection import (
    MAX_OUTPUTS,
    REMEMBERED,
    Opening,
    Response,
    Status,
    new_id,
    remember,
)

ReplyEvent = ResponseStarted | AudioDelta | TextDelta | ToolCall | ResponseEnded

_LAST_WORDS_S = 0.2  # a transcript can trail the audio
_TRAILING_S = 0.5  # or even the end of the turn
_TURN_END_S = 1.0  # for `turnComplete` to follow `interrupted`
_CONTINUE_LIMIT_S = 5.0  # how long requests wait behind a reply that should start by itself
_THINKING_S = 30.0  # between the chunks of one reply
_NORMAL_ENDS = ("", "TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT")


@dataclass(slots=True, eq=False)
class Reply(Response):
    instructed: bool = False  # by a note, which stays in the context
    started: bool = False
    spoke: bool = False
    calls: int = 0
    cuts_turn: bool = False  # sent while the server's last turn was open, so the next `interrupted` is about that one
    held: list[ReplyEvent] | None = None  # its events, while it is not known whether it is wanted

    @property
    def hidden(self) -> bool:
        """Withdrawn before the runtime learnt of it."""
        return self.cancelled and self.held is not None


@dataclass(slots=True)
class PendingCall:
    wire_id: str  # Vertex may give none
    open: bool = True
    answer: ToolExchange | None = None  # sent, and not yet known to have been taken


class Replies(UserTurns[Reply]):
    _response_type = Reply
    thinks = False

    def __init__(self, opening: Opening, info: SessionInfo) -> None:
        super().__init__(opening, info)
        self._reply: Reply | None = None  # asked for, or being generated
        self._generated: Reply | None = None  # has all its audio, though some of its text may be to come
        self._turn_open = False  # the server closes its turn only when it thinks that playback is over
        self._prompted = False  # the context ends with text that the model has not answered
        self._calls: dict[str, PendingCall] = {}
        self._unsent: deque[ContextItem] = deque(maxlen=REMEMBERED)

    @abstractmethod
    def _on_unasked(self, reply: Reply) -> None: ...

    def _await_continuation(self) -> None:
        self._after("continuation", _CONTINUE_LIMIT_S, self._advance)

    def _under_way(self) -> list[Reply]:
        return [self._reply] if self._reply else []

    def _report(self, reply: Reply, event: ReplyEvent) -> None:
        if reply.held is None:
            self._emit(event)
        else:
            reply.held.append(event)

    def _release(self, reply: Reply) -> None:
        events, reply.held = reply.held or [], None
        for event in events:
            self._emit(replace(event, response_id=reply.id))

    def _finish(self, reply: Reply, status: Status, error: ProviderError | None = None) -> None:
        if reply.status:
            return
        reply.status = "cancelled" if reply.cancelled and not error else status
        self._forget_timer(reply)
        if reply is self._reply:
            self._reply = None
        if not reply.started:
            self._expect_no_words(reply)
        elif reply.hidden and self.info.turn_control == "provider":
            self._await_continuation()  # the reply that replaces it
        self._report(reply, ResponseEnded(reply.id, reply.status, error))
        self._advance()

    def _expect_no_words(self, reply: Reply) -> None:
        """A cough gets no transcript, only a reply. That is soon taken as the verdict, but only to resume an answer.

        At any other time a late "stop" could be holding back a write.
        """

        def conclude() -> None:
            unsettled = (other for other in self._responses.values() if other is not reply and other.held is None)
            if not reply.request and any(other.spoke for other in unsettled):
                self._conclude_wordless()

        if not (reply.request or reply.cancelled):
            self._after("wordless", _LAST_WORDS_S, conclude)

    def _receive(self, frame: Json) -> None:
        """One frame can hold several things: content is handled first, and the turn's end last."""
        if report := frame.get("error") or ("message" in frame and frame):
            self._lose(self._failures.reported("reported an error", describe(report)))
            return
        content = frame.get("serverContent") or {}
        if "setupComplete" in frame:
            self._mark_ready()
        if cancellation := frame.get("toolCallCancellation"):
            self._on_calls_cancelled(cancellation.get("ids", ()))
        interrupted = content.get("interrupted")
        if interrupted:
            self._expect_new_user_turn()
        if words := content.get("inputTranscription"):
            self._on_user_words(words, replying=self._turn_open and not interrupted)
        self._on_output(content)
        if calls := frame.get("toolCall"):
            self._on_calls(calls["functionCalls"])
        if usage := frame.get("usageMetadata"):
            self._emit(_usage(usage))
        if interrupted:
            self._on_interrupted()
        if content.get("generationComplete") and not self.thinks:
            self._on_generated()
        if content.get("turnComplete") or (
            self.thinks and content.get("interactionStatus") not in (None, "IN_PROGRESS")
        ):
            self._on_turn_complete(content)
        if "goAway" in frame:
            self._emit(ConnectionExpiring(float(text_of(frame["goAway"], "timeLeft").removesuffix("s") or 0)))
        if cancellation or interrupted:
            self._advance()

    def _current(self) -> Reply | None:
        """The reply that output belongs to, begun if need be. None between an interruption and its turn's end."""
        if "interrupted" in self._timers:
            return None
        reply = self._reply
        if reply is None:
            reply = self._reply = self._new_response()
            if "continuation" not in self._timers and self.info.turn_control == "provider":
                self._end_user_turn()
            self._on_unasked(reply)
        if not reply.started:
            reply.started, reply.cuts_turn = True, False
            self._turn_open, self._generated, self._prompted = True, None, False
            self._forget_timer("continuation")
            self._forget_timer("trailing")
            if not reply.cancelled:
                self._forget_timer(reply)
            self._expect_no_words(reply)
            self._report(reply, ResponseStarted(reply.id))
        return reply

    def _on_output(self, content: Json) -> None:
        # Text parts are thoughts, not speech.
        blobs = [
            part["inlineData"] for part in (content.get("modelTurn") or {}).get("parts", ()) if "inlineData" in part
        ]
        for blob in blobs:
            kind = text_of(blob, "mimeType") or "audio/pcm"
            if kind.startswith("audio/") and blob.get("data") and (reply := self._current()):
                reply.spoke = True
                pcm = reply.decode(blob["data"])
                if pcm and reply.audible:
                    self._report(reply, AudioDelta(reply.id, pcm, _rate(kind)))
        if text := text_of(content.get("outputTranscription") or {}, "text"):
            trailing = self._generated if self._reply is None and "continuation" not in self._timers else None
            if reply := trailing or self._current():
                reply.spoke = True
                reply.text = bounded(reply.text + text)
                if not reply.cancelled:
                    self._report(reply, TextDelta(reply.id, text))

    def _on_calls(self, calls: list[Json]) -> None:
        calls = [call for call in calls if text_of(call, "id") not in self._calls]
        if not calls or (reply := self._current()) is None:
            return
        reply.calls += len(calls)
        if reply.calls > MAX_OUTPUTS:
            raise ValueError("endless calls")
        for call in calls:
            call_id = text_of(call, "id") or new_id("call")
            if call_id not in self._calls:
                remember(self._calls, call_id, PendingCall(text_of(call, "id"), open=not reply.hidden))
                arguments = orjson.dumps(call.get("args") or {}).decode()
                # Reported even for a cancelled reply: a call cannot be deleted here, so it needs its refusal.
                self._report(reply, ToolCall(reply.id, call_id, text_of(call, "name"), arguments))
        if not self.thinks:
            self._accept_trailing_text(reply)
            self._finish(reply, "completed")  # a blocking call leaves the server's turn open until it is answered

    def _on_calls_cancelled(self, call_ids: Iterable[str]) -> None:
        for call in filter(None, map(self._calls.get, call_ids)):
            if call.answer:
                self._unsent.append(call.answer)  # the two crossed, so it goes again, as text
            call.open, call.answer = False, None

    def _drop_blocking_calls(self) -> None:
        """New input cancels them, with or without a notice. Their results will go as text."""
        if not self.thinks:
            for call in self._calls.values():
                call.open = False

    def _on_interrupted(self) -> None:
        reply = self._reply
        self._drop_blocking_calls()
        unprompted = not (reply.request or reply.cancelled) if reply else self._awaits_reply and not self._turn_open
        if unprompted and self.info.turn_control == "provider" and "noted" in self._timers:
            # It was our note that cut off the reply to the user's turn, as that was just beginning.
            self._forget_timer("noted")
            self._forget_timer("informing")
            if reply:
                self._await_continuation()
            self._send({"clientContent": {"turnComplete": True}})
        self._turn_open, self._generated = True, None
        if reply and reply.cuts_turn:
            reply.cuts_turn = False
        elif reply:
            if reply.started:
                self._after("interrupted", _TURN_END_S, lambda: None)
            self._finish(reply, "cancelled")

    def _on_generated(self) -> None:
        if (reply := self._reply) and reply.started:
            self._generated = reply
            self._after(reply, _LAST_WORDS_S, lambda: self._finish(reply, "completed"))

    def _accept_trailing_text(self, reply: Reply | None) -> None:
        """Taken for the start of a new reply, it would begin one that never ends."""

        def refuse() -> None:
            self._generated = None

        self._generated = reply
        self._after("trailing", _TRAILING_S, refuse)

    def _on_turn_complete(self, content: Json) -> None:
        reply = self._reply
        if reply and content.get("interactionStatus") == "IN_PROGRESS":
            self._after(reply, _THINKING_S, lambda: self._finish(reply, "completed"))
            return
        closes_earlier_turn, self._turn_open = self._turn_open, False
        self._accept_trailing_text(reply if reply and reply.started else self._generated)
        self._forget_timer("interrupted")
        self._expect_new_user_turn()
        if reply is None:
            if not closes_earlier_turn:
                self._forget_timer("continuation")  # the model chose to say nothing
                self._advance()
        elif closes_earlier_turn and not reply.started:
            reply.cuts_turn = False
        elif (reason := text_of(content, "turnCompleteReason")) in _NORMAL_ENDS:
            self._finish(reply, "completed")
        else:
            self._finish(reply, "failed", self._failures.error("failed to respond", reason))


def _rate(mime_type: str) -> int:
    stated = re.search(r"rate=(\d+)", mime_type)
    rate = int(stated[1]) if stated else 24_000
    if not 8_000 <= rate <= 96_000:
        raise ValueError("rate")
    return rate


def _usage(usage: Json) -> Usage:
    def audio(key: str) -> int:
        return sum(count_of(part, "tokenCount") for part in usage.get(key) or () if part.get("modality") == "AUDIO")

    reply = "candidates" if "candidatesTokenCount" in usage else "response"  # Vertex has its own name for it
    return Usage(
        count_of(usage, "promptTokenCount") + count_of(usage, "toolUsePromptTokenCount"),
        count_of(usage, f"{reply}TokenCount") + count_of(usage, "thoughtsTokenCount"),
        audio("promptTokensDetails"),
        audio(f"{reply}TokensDetails"),
    )
