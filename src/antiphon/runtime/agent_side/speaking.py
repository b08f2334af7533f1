"""The agent's responses: asks for them, holds them, plays them, and keeps what was heard."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from antiphon.audio.clips import apology
from antiphon.core import commands, inputs
from antiphon.core.alignment import Alignment
from antiphon.core.commands import Purpose, ResponseCommand
from antiphon.core.context import Entry, Message, ToolExchange
from antiphon.errors import ProviderError
from antiphon.ports import provider
from antiphon.ports.provider import Heard, ResponseRequest
from antiphon.runtime.agent_side.guards import Guards
from antiphon.runtime.agent_side.playout import Playout
from antiphon.runtime.agent_side.reports import Reports
from antiphon.runtime.agent_side.utterance import Utterance
from antiphon.runtime.line import Line
from antiphon.runtime.requests import Request
from antiphon.runtime.tool_calls import ToolCalls
from antiphon.runtime.user_side.listening import Backdrop, Listening
from antiphon.words.speaking.read_back import says_the_same

MAX_TEXT = 100_000
STALL_S = 11  # just after the providers' own watchdogs, which may have a backup to turn to
NEARLY_OVER_MS = 700  # a "yes" this close to the end of a question answers it
BARELY_BEGUN_MS = 500  # nobody reacts to an answer before they have heard this much of it
EMPTY_REPLY = "The model's answer was empty. If that recurs, raise its token limit or check its safety filter."

ResponseEvent = (
    provider.ResponseStarted
    | provider.AudioDelta
    | provider.TextDelta
    | provider.TextAligned
    | provider.ToolCall
    | provider.ResponseEnded
)


class Speaking:
    def __init__(
        self,
        line: Line,
        listening: Listening,
        tool_calls: ToolCalls,
        read_back: Callable[[str], str],
        correct: Callable[[str], object],
    ) -> None:
        self.requests: dict[str, Request] = {}
        self.text_only_replies = False
        self._line = line
        self._listening = listening
        self._tool_calls = tool_calls
        self._read_back = read_back
        self._reports = Reports(line, listening)
        self._guards = Guards(line, self._passed, correct)
        self._live: dict[str, Utterance] = {}  # anything under another id is stale
        self._past: deque[str] = deque(maxlen=64)
        self._last: tuple[Alignment, Entry] | None = None
        self._stalled_before = False

    @property
    def current(self) -> Utterance | None:
        return next((utterance for utterance in self._live.values() if utterance.released), None)

    def backdrop(self) -> Backdrop:
        said_before = self._last[1].item.text if self._last and isinstance(self._last[1].item, Message) else ""
        utterance = self.current
        if utterance is None:
            return Backdrop(said_before)
        if utterance.purpose == "read_back":
            return Backdrop(utterance.request.say or "", "read_back")
        playout = utterance.playout
        asked = utterance.alignment.text_at(playout.heard_ms + NEARLY_OVER_MS) if playout.heard_ms else ""
        answerable = asked.endswith(("?", "？")) and asked == utterance.alignment.text.strip()
        barely_begun = utterance.purpose == "reply" and playout.heard_ms < BARELY_BEGUN_MS and not answerable
        return Backdrop(asked or said_before, "no" if answerable else "answer", barely_begun)

    def played(self, response_id: str, audio_ms: int) -> None:
        if utterance := self._live.get(response_id):
            utterance.playout.played(audio_ms)
            if self._line.subscribers and response_id in self._live:
                self._reports.caption(utterance)

    def truncate(self, response_id: str, audio_ms: int) -> None:
        """A listener that does not acknowledge playback may say afterwards where it stopped."""
        if self._last and self._last[1].id == response_id:
            alignment, entry = self._last
            text = alignment.text_at(audio_ms)
            if isinstance(entry.item, Message) and len(text) < len(entry.item.text):
                entry = replace(entry, item=Message("assistant", text), interrupted=True, estimated=False)
                self._last = alignment, entry
                self._line.remember(entry)

    def on_provider(self, event: ResponseEvent) -> None:
        line, utterance = self._line, self._live.get(event.response_id)
        if utterance is None or utterance.status:
            if isinstance(event, provider.ToolCall):
                self._tool_calls.requested(event)
            elif isinstance(event, provider.ResponseStarted) and not utterance and event.response_id not in self._past:
                self._offered(event.response_id)
            return
        match event:
            case provider.AudioDelta():
                utterance.first_audio_ms = utterance.first_audio_ms or line.now_ms()
                utterance.playout.add(event.pcm)
            case provider.TextDelta() if len(utterance.alignment.text) < MAX_TEXT:
                utterance.first_text_ms = utterance.first_text_ms or line.now_ms()
                utterance.alignment.text += event.text
                if utterance.announced:
                    line.publish("assistant.text.delta", utterance.id, response_id=utterance.id, text=event.text)
            case provider.TextAligned():
                utterance.alignment.anchor(event.chars, event.audio_ms)
            case provider.ToolCall():
                utterance.called_tools = True
                utterance.held_calls.append(event)
                if not utterance.guards:
                    self._hand_over_calls(utterance)
            case provider.ResponseEnded():
                self._generation_ended(utterance, event)

    def perform(self, command: ResponseCommand) -> None:
        line = self._line
        match command:
            case commands.RequestResponse():
                self._request(command)
            case commands.ReleaseResponse():
                utterance = self._live[command.response_id]
                utterance.released = True
                if not utterance.request.keep_overlap:
                    self._listening.microphone.silenced_by.add("notice")
                protected = line.inbox.conversation.policy.protects(utterance.purpose)
                if protected and not utterance.status and line.link.info.turn_control == "provider":
                    utterance.delays_microphone = True
                    self._listening.microphone.delay()  # the vendor would cancel it on hearing speech
                if utterance.purpose == "reply" and not self._stalled_before:
                    utterance.watch = asyncio.get_running_loop().call_later(STALL_S, self._check_progress, utterance)
                # The same step may go on to pause it.
                line.inbox.post(partial(self._play, utterance))
            case commands.PauseResponse():
                utterance = self._live[command.response_id]
                utterance.paused_ms = line.now_ms()
                utterance.playout.pause()
                if utterance.started_ms is not None:
                    stop_ms = line.now_ms() - self._listening.onset_ms
                    line.publish("assistant.paused", utterance.id, response_id=utterance.id, stop_ms=stop_ms)
            case commands.ResumeResponse():
                utterance = self._live[command.response_id]
                utterance.paused_ms = None
                if utterance.started_ms is not None:
                    line.publish("assistant.resumed", utterance.id, response_id=utterance.id)
                line.inbox.post(partial(self._play, utterance))
            case commands.EndResponse():
                self._end(self._live.pop(command.response_id), whole=command.whole)
            case commands.SettleRequest(outcome="interrupted") if self.requests[command.request_id].attempts > 1:
                self.requests[command.request_id].attempts -= 1
                line.submit(inputs.SpeechRequested(command.request_id, "announcement"))
            case commands.SettleRequest():
                self.requests.pop(command.request_id).outcome.set_result(command.outcome)
                line.publish(
                    "request.settled", command.request_id, request_id=command.request_id, outcome=command.outcome
                )

    def _add(self, response_id: str, purpose: Purpose, request: Request) -> Utterance:
        line = self._line
        request.text_only |= line.transport.info.channel == "text"
        playout = Playout(response_id, line, partial(self._audible, response_id), partial(self._drained, response_id))
        utterance = self._live[response_id] = Utterance(response_id, purpose, request, playout, line.now_ms())
        return utterance

    def _offered(self, response_id: str) -> None:
        self._guards.before(self._add(response_id, "reply", Request()), lambda: None)
        self._line.submit(inputs.ResponseOffered(response_id))

    def _request(self, command: commands.RequestResponse) -> None:
        line = self._line
        if command.purpose == "apology":
            text, pcm = apology(line.transport.info.output_rate)
            utterance = self._add(command.response_id, "apology", Request(say=text))
            utterance.alignment.text = text
            utterance.playout.add(b"" if utterance.request.text_only else pcm)
            line.inbox.post(partial(self.on_provider, provider.ResponseEnded(utterance.id, "completed")))
            return
        if command.subject is None:
            turn = self._listening.last_turn
            request = Request(text_only=self.text_only_replies and turn is not None and turn.typed)
        elif command.purpose == "phrase":
            request = Request(say=line.phrase(command.subject))
        elif command.purpose == "read_back":
            request = Request(say=self._read_back(command.subject))
        else:
            request = self.requests[command.subject]
        utterance = self._add(command.response_id, command.purpose, request)
        wanted = ResponseRequest(
            utterance.id,
            context=() if request.say else line.context() if request.context is None else request.context,
            instructions=request.instructions,
            say=request.say,
            slowly=command.purpose == "read_back",
            private=request.private,
            allow_tools=request.allow_tools and not request.say,
            text_only=request.text_only,
            speculative=command.speculative,
            language=line.language,
        )
        self._guards.before(
            utterance, lambda: line.link.create_response(wanted) if wanted.response_id in self._live else None
        )

    def _check_progress(self, utterance: Utterance) -> None:
        """Break a long silence, once in a call: after that the model is known to be slow, and is left to work."""
        if utterance.is_empty and not utterance.status:
            self._stalled_before = True
            error = ProviderError(
                f"The model gave nothing for {STALL_S} s, and is asked again.", retryable=True, code="stall"
            )
            self._line.inbox.post(partial(self.on_provider, provider.ResponseEnded(utterance.id, "failed", error)))
            self._line.link.cancel_response(utterance.id)

    def _passed(self, utterance: Utterance) -> None:
        if utterance.id in self._live:
            self._hand_over_calls(utterance)
            self._play(utterance)
            if utterance.status:
                self._report_generated(utterance)

    def _hand_over_calls(self, utterance: Utterance) -> None:
        calls, utterance.held_calls = utterance.held_calls, []
        for call in calls:
            self._tool_calls.requested(call, allowed=utterance.request.allow_tools)

    def _generation_ended(self, utterance: Utterance, event: provider.ResponseEnded) -> None:
        line, error = self._line, event.error
        utterance.status = event.status
        if utterance.delays_microphone:
            self._listening.microphone.catch_up()
        if event.status == "completed" and utterance.is_empty and self._owes_words(utterance):
            utterance.status = "dropped"
            if utterance.released:
                line.publish("error", utterance.id, code="empty_reply", message=EMPTY_REPLY)
        elif event.status == "completed":
            utterance.alignment.anchor(len(utterance.alignment.text), utterance.playout.generated_ms)
        elif event.status == "cancelled" and not (utterance.alignment.text or self._listening.open_turn):
            utterance.status = "dropped"  # nobody is speaking, so no other reply will come in its place
        elif error:
            utterance.status = "voiceless" if error.code == "synthesis" else "dropped" if error.retryable else "failed"
            line.publish("error", utterance.id, code=error.code, message=str(error))
        if event.status != "cancelled":
            self._guards.after(utterance)
        if not utterance.guards or event.status == "cancelled":
            self._report_generated(utterance)

    def _owes_words(self, utterance: Utterance) -> bool:
        """After a tool's result a model may have nothing to add."""
        last = self._line.context()[-1:]
        return utterance.request.say is None and not any(isinstance(item, ToolExchange) for item in last)

    def _report_generated(self, utterance: Utterance) -> None:
        assert utterance.status is not None
        utterance.generated = True
        if utterance.announced:
            self._reports.generated(utterance)
        self._line.submit(inputs.GenerationEnded(utterance.id, utterance.status))
        utterance.playout.complete()

    def _play(self, utterance: Utterance) -> None:
        if utterance.id not in self._live or utterance.guards or utterance.paused or not utterance.released:
            return
        if not utterance.announced:
            self._reports.announce(utterance)
        # A subscriber may have interrupted it just now.
        if utterance.id in self._live and not utterance.paused:
            utterance.playout.play()

    def _audible(self, response_id: str, audible: bool) -> None:
        if audible and (utterance := self._live[response_id]).started_ms is None:
            utterance.started_ms = self._line.now_ms()
            self._reports.first_sound(utterance)
        self._line.submit(inputs.PlaybackChanged(response_id, audible))

    def _drained(self, response_id: str) -> None:
        line, utterance = self._line, self._live[response_id]
        playout, request = utterance.playout, utterance.request
        spoke = bool(utterance.alignment.text.strip() if request.text_only else playout.generated_ms)
        faithful = not (playout.estimated and playout.transport.info.acknowledges)
        if utterance.purpose == "read_back":
            faithful &= says_the_same(request.say or "", utterance.alignment.text, line.language or "en")
        line.submit(inputs.PlaybackDrained(response_id, spoke, faithful))

    def _end(self, utterance: Utterance, *, whole: bool) -> None:
        line, playout = self._line, utterance.playout
        self._past.append(utterance.id)
        playout.pause()
        if utterance.watch:
            utterance.watch.cancel()
        if utterance.delays_microphone:
            self._listening.microphone.catch_up()
        if not utterance.request.keep_overlap:
            self._listening.microphone.silenced_by.discard("notice")
        text, heard_ms = utterance.heard_text(whole=whole), playout.heard_ms
        if utterance.purpose != "apology":
            if not utterance.status:
                line.link.cancel_response(utterance.id)
            line.link.settle_response(Heard(utterance.id, heard_ms, text, whole))
        self._hand_over_calls(utterance)
        if not utterance.announced:
            return
        if text and not utterance.request.private:
            started_ms = utterance.requested_ms if utterance.started_ms is None else utterance.started_ms
            entry = Entry(
                utterance.id,
                Message("assistant", text),
                started_ms,
                utterance.paused_ms or line.now_ms(),
                not whole,
                utterance.estimated,
            )
            self._last = utterance.alignment, entry
            line.remember(entry)
        line.publish("assistant.turn.ended", utterance.id, **utterance.summary(text, line.origin, whole=whole))
