"""The conversation: the rules that join the user's turn, the agent's response and the operations.

Each input only records a fact. `_advance` then draws every conclusion from the facts as they stand, so it matters
little in which order they came, or whether one came twice.
"""

from typing import assert_never

from antiphon.core import inputs
from antiphon.core.commands import (
    Command,
    CommitTurn,
    ContinueFromResults,
    DiscardTurn,
    EndResponse,
    EndSession,
    Floor,
    OpenTurn,
    ReportFloor,
    RequestOutcome,
    SettleRequest,
)
from antiphon.core.gate import Gate
from antiphon.core.inputs import Connected, EndRequested, WordsJudged
from antiphon.core.operations import UNDER_WAY, Operation, Operations
from antiphon.core.policy import Policy
from antiphon.core.responses import LULL_MS, Response, Responses, Wish
from antiphon.core.step import Step
from antiphon.core.turns import BRIEF_MS, VENDOR_LIMIT_MS, Turn

# A reply takes about this long to make. Asking any earlier in a long silence only wastes requests.
SPECULATION_LEAD_MS = 600
RESUME_AFTER_MS = 200  # of silence after a backchannel, in case it was the first word of a sentence
# After this many pauses for nothing in one answer, a sound must last before it pauses it again.
FALSE_PAUSES, SUSTAINED_MS = 2, 350
STALE_OFFER_MS = 500  # speech this long after a vendor began its reply is more than a breath
TRANSCRIPT_LIMIT_MS = 8_000
MAX_REPEAT_REQUESTS = 2  # in a row; beyond that it is music or noise, and asking does not help

_REPLY = Wish("reply", None)


class Conversation:
    def __init__(self, policy: Policy) -> None:
        self.floor: Floor = "idle"
        self._policy = policy
        self._step = Step(policy.first_serial)
        self._responses = Responses(self._step)
        self._operations = Operations(self._step)
        self._gate = Gate(self._step, self._operations)
        self._link = Connected("core", previews=True, withdraws=True, continues=False)
        self._listener_present = True
        self._turn: Turn | None = None
        self._untranscribed: tuple[str, int] | None = None  # the last turn and its commit time, until its words come
        self._reply_owed = False
        self._rounds_told = 0
        self._rounds_before_turn = 0
        self._offer_expected_ms: int | None = None
        self._failures = 0
        self._repeat_requests = 0
        self._quiet_since_ms = 0
        self._user_active_ms = 0
        self._idle_prompted = False
        self._ending: EndRequested | None = None
        self._ended = False

    @property
    def next_deadline_ms(self) -> int | None:
        return self._step.deadline_ms

    @property
    def idle(self) -> bool:
        """Nobody is speaking, and nothing is owed, queued or running."""
        return self.floor == "idle" and not (self._responses.waiting or self._operations.open)

    def handle(self, event: inputs.Input, now_ms: int) -> list[Command]:
        self._step.begin(now_ms)
        if not self._ended:
            self._record(event)
        elif isinstance(event, inputs.ToolFinished):
            self._operations.finished(event)
        elif isinstance(event, inputs.SpeechRequested):
            self._step.emit(SettleRequest(event.request_id, "dropped"))
        if not self._ended:
            self._advance()
        return self._step.commands

    def _record(self, event: inputs.Input) -> None:
        match event:
            case inputs.Connected():
                self._connected(event)
            case inputs.ProviderLost():
                self._provider_lost()
            case inputs.ListenerChanged():
                self._listener_present = event.present
            case inputs.SpeechStarted():
                self._speech_started(event)
            case inputs.SpeechStopped():
                self._speech_stopped(event)
            case inputs.WordsJudged():
                self._words_judged(event)
            case inputs.TurnTyped():
                self._turn_typed(event)
            case inputs.TurnAbandoned():
                self._discard_turn()
            case inputs.Decided():
                self._gate.decide(approved=event.approved, by="button", began_ms=self._step.now_ms)
            case inputs.SpeechRequested():
                self._responses.queue(event.kind, event.request_id)
            case inputs.InterruptRequested():
                self._reply_owed = False
                self._end_answer("interrupted")
            case inputs.ResponseOffered():
                self._response_offered(event)
            case inputs.GenerationEnded():
                self._generation_ended(event)
            case inputs.PlaybackChanged():
                answer = self._responses.current
                if answer and answer.id == event.response_id and answer.playback != "paused":
                    answer.playback = "audible" if event.audible else "silent"
            case inputs.PlaybackDrained():
                self._playback_drained(event)
            case inputs.ToolRequested():
                self._tool_requested(event)
            case inputs.ToolScreened():
                self._operations.screened(event)
            case inputs.OperationRecorded():
                if self._operations.recorded(event) == "refused":
                    # Said in our own words, since a model might gloss over it.
                    self._responses.queue("phrase", "not_recorded")
            case inputs.ToolFinished():
                self._operations.finished(event)
            case inputs.OperationRecalled():
                self._operations.recall(event)
                self._reply_owed |= event.state == "untold"
            case inputs.EndRequested():
                self._end_requested(event)
            case inputs.DeadlineReached():
                pass
            case _:
                assert_never(event)

    # The user

    def _connected(self, link: Connected) -> None:
        self._link = link
        self._operations.defer_answers = link.continues
        self._quiet_since_ms = self._user_active_ms = self._step.now_ms
        if self._turn and "provider" in self._turn.speaking:
            self._turn.stop(inputs.SpeechStopped("provider", self._step.now_ms, wait_ms=VENDOR_LIMIT_MS))

    def _speech_started(self, speech: inputs.SpeechStarted) -> None:
        if self._turn is None:
            self._turn = Turn(self._step.new_id("turn"), speech.at_ms, confirmed=self._link.turn_control == "core")
            self._step.emit(OpenTurn(self._turn.id, speech.at_ms))
        self._turn.start(speech)
        # A vendor that ends turns itself will not reply again if this sound turns out to be a breath.
        if self._link.turn_control != "provider" or speech.source == "provider":
            self._withdraw_reply()
        if speech.source == "button":
            self._take_floor()

    def _speech_stopped(self, silence: inputs.SpeechStopped) -> None:
        if turn := self._turn:
            turn.stop(silence)
            if silence.source != "provider" and turn.reply and silence.at_ms - turn.reply.created_ms > STALE_OFFER_MS:
                self._withdraw_reply()

    def _words_judged(self, words: WordsJudged) -> None:
        if self._turn and self._turn.id == words.turn_id:
            self._turn.judge(words)
            if words.meaning in ("speech", "stop"):
                self._take_floor()
        elif words.final and self._untranscribed and self._untranscribed[0] == words.turn_id:
            self._untranscribed = None
            self._operations.repeats.user_spoke(only_yes=words.approval == "yes")

    def _turn_typed(self, typed: inputs.TurnTyped) -> None:
        self._withdraw_reply()
        self._step.emit(CommitTurn(typed.words.turn_id, self._step.now_ms))
        if typed.respond:
            self._take_floor()
        self._reply_owed |= self._apply_turn(typed.words, self._step.now_ms, cut_answer=False) and typed.respond

    def _take_floor(self) -> None:
        """The user really is speaking: what the agent was saying, or about to do, no longer stands."""
        answer = self._responses.current
        if answer and answer.purpose == "notice":
            return
        if answer and self._turn:
            self._turn.cut_answer = True
        self._end_answer("interrupted")
        self._responses.forget_phrases()
        for operation in self._operations.find("waiting", "screening"):
            if not (self._turn and self._turn.reply and self._turn.reply.id == operation.call.response_id):
                self._operations.drop(operation, "abandoned")
        if self._ending and not self._ending.firm:
            self._ending = None

    def _advance_turn(self, turn: Turn) -> None:
        step, link = self._step, self._link
        turn.bound_speech(step)
        turn.ask_for_words(step, link, overlapping=self._responses.current is not None)
        answer = self._responses.current
        if answer and answer.purpose == "notice":
            return
        if turn.speaking:
            if answer and turn.confirmed and not link.previews and step.due(turn.started_ms + BRIEF_MS + 500):
                self._take_floor()
            return
        gated = self._gate.operation is not None
        # An approved write is held back while the user speaks, so the words decide its fate too.
        decisive = gated or bool(self._operations.find("recording", "recorded"))
        words = turn.verdict(step, link, overlapping=answer is not None, gated=decisive)
        if words is None:
            return
        passing = words.meaning == "nothing" or (
            words.meaning == "backchannel" and self._policy.backchannels and not turn.cut_answer
        )
        if not passing:
            self._take_floor()
        if link.turn_control == "provider" and turn.confirmed:
            # Its reply to this turn must be in hand, to be played or withdrawn.
            if turn.reply is None and not step.due(turn.stopped_ms + VENDOR_LIMIT_MS):
                return
        elif not passing and not step.due(turn.ends_ms):
            self._speculate(turn, words, gated=gated)
            return
        if not passing:
            self._commit_turn(turn, words)
        elif step.due(turn.stopped_ms + RESUME_AFTER_MS):
            self._pass_over(turn, words)

    def _speculate(self, turn: Turn, words: WordsJudged, *, gated: bool) -> None:
        if turn.reply and turn.reply.results_seen < self._operations.rounds_done:
            self._withdraw_reply()
        allowed = self._policy.speculation and self._link.withdraws and not gated and words.meaning != "stop"
        if allowed and not (turn.reply or turn.reply_failed) and self._step.due(turn.ends_ms - SPECULATION_LEAD_MS):
            turn.reply = self._responses.request(_REPLY, self._operations.rounds_done, speculative=True)

    def _commit_turn(self, turn: Turn, words: WordsJudged) -> None:
        self._step.emit(CommitTurn(turn.id, turn.stopped_ms))
        self._untranscribed = None if words.final else (turn.id, self._step.now_ms)
        wants_reply = self._apply_turn(words, turn.started_ms, cut_answer=turn.cut_answer) and turn.respond
        self._operations.close_rounds(None)
        reply = turn.reply
        if not wants_reply or (reply and reply.results_seen < self._operations.rounds_done):
            self._withdraw_reply()
        self._turn = None
        if turn.reply:
            self._release(turn.reply)
        else:
            self._reply_owed |= wants_reply

    def _apply_turn(self, words: WordsJudged, began_ms: int, *, cut_answer: bool) -> bool:
        """Act on a committed turn, and say whether the model should answer it."""
        operations = self._operations
        self._user_active_ms, self._idle_prompted = self._step.now_ms, False
        self._failures = self._repeat_requests = 0
        self._rounds_before_turn = operations.rounds_done
        if words.final:
            operations.repeats.user_spoke(only_yes=words.approval == "yes")
        if words.meaning == "stop" and (cut_answer or operations.open):
            self._reply_owed = False
            operations.stop(compensate=True)
            return False
        if words.approval == "no" and self._gate.operation is None:
            for operation in operations.find("recording", "recorded"):
                operations.drop(operation, "declined", quiet=False)
        return not self._gate.hear(words, began_ms)

    def _pass_over(self, turn: Turn, words: WordsJudged) -> None:
        if words.meaning == "nothing":
            if answer := self._responses.current:
                answer.false_pauses += 1
            elif (turn.cut_answer or not turn.brief) and turn.confirmed and self._repeat_requests < MAX_REPEAT_REQUESTS:
                self._repeat_requests += 1
                self._responses.queue("phrase", "please_repeat")
        self._discard_turn()

    def _discard_turn(self) -> None:
        if self._turn:
            self._withdraw_reply()
            self._step.emit(DiscardTurn(self._turn.id))
            self._turn = None

    def _withdraw_reply(self) -> None:
        if self._turn and (reply := self._turn.reply):
            self._turn.reply = None
            self._responses.end(reply, "dropped")
            self._operations.abandon(reply.id)

    # The agent

    def _find_response(self, response_id: str) -> Response | None:
        candidates = (self._responses.current, self._turn.reply if self._turn else None)
        return next((response for response in candidates if response and response.id == response_id), None)

    def _response_offered(self, offer: inputs.ResponseOffered) -> None:
        if self._find_response(offer.response_id):
            return
        continuing, self._offer_expected_ms = self._offer_expected_ms is not None, None
        results_seen = self._rounds_told if self._link.continues else self._operations.rounds_done
        reply = Response(offer.response_id, "reply", None, self._step.now_ms, results_seen)
        answer = self._responses.current
        if self._turn:
            self._withdraw_reply()
            self._turn.reply = reply
            self._turn.confirmed |= not continuing
        elif answer and answer.purpose != "reply":
            self._step.emit(EndResponse(reply.id, whole=False))
            self._reply_owed |= continuing
        else:
            self._end_answer("interrupted")
            self._release(reply)

    def _release(self, response: Response) -> None:
        self._gate.disarm()
        self._responses.release(response)
        if response.purpose == "reply" and response.subject is None:
            self._reply_owed = False
            if not self._link.continues:
                self._rounds_told = response.results_seen

    def _generation_ended(self, event: inputs.GenerationEnded) -> None:
        response = self._find_response(event.response_id)
        if response is None or response.generation != "running":
            return
        if response.playback == "held" and event.status != "completed":
            self._withdraw_reply()
            if self._turn:
                self._turn.reply_failed = True
        elif event.status == "cancelled":
            if self._turn:
                self._turn.cut_answer = True
            self._end_answer("interrupted")
        elif event.status == "vetoed":
            self._end_answer("failed")
            self._failures += 1
            self._responses.queue("phrase", "cannot_answer")
        else:
            response.generation = event.status

    def _playback_drained(self, event: inputs.PlaybackDrained) -> None:
        answer = self._responses.current
        if answer is None or answer.id != event.response_id or answer.generation == "running":
            return
        if answer.generation != "completed":
            self._end_answer("failed")
            self._recover(answer, spoke=event.spoke)
            return
        self._end_answer("heard", faithful=event.faithful and event.spoke)
        if answer.purpose == "reply" and event.spoke:
            self._operations.repeats.reply_heard(answer.results_seen)

    def _recover(self, failed: Response, *, spoke: bool) -> None:
        """Never leave the user in silence: try once more, else say so, else play the stored apology."""
        self._failures += 1
        if failed.purpose == "apology":
            return
        if failed.generation == "voiceless" or failed.purpose != "reply":
            self._responses.queue("apology")
        elif failed.subject is None:
            if failed.generation == "dropped" and not spoke and self._failures == 1:
                self._reply_owed = True
            else:
                self._responses.queue("phrase", "trouble")

    def _end_answer(self, outcome: RequestOutcome, *, faithful: bool = False) -> None:
        answer = self._responses.current
        if answer is None:
            return
        self._responses.end(answer, outcome)
        self._quiet_since_ms = self._step.now_ms
        if answer.purpose not in ("phrase", "apology"):
            self._user_active_ms = self._step.now_ms
        if answer.purpose == "read_back":
            self._gate.read_back_ended(answer.subject, heard=faithful)
        if outcome != "heard":
            self._operations.abandon(answer.id)

    def _should_pause(self, answer: Response) -> bool:
        turn = self._turn
        if not self._listener_present:
            return True
        if turn is None or turn.noise or answer.purpose == "notice":
            return False
        if answer.playback == "paused" or answer.false_pauses < FALSE_PAUSES:
            return True
        return bool(turn.speaking) and self._step.due(turn.resumed_ms + SUSTAINED_MS)

    # Tools

    def _tool_requested(self, call: inputs.ToolRequested) -> None:
        operation = self._operations.add(call)
        if operation and self._find_response(call.response_id) is None:
            self._operations.drop(operation, "abandoned")

    def _advance_operations(self) -> None:
        operations, answer = self._operations, self._responses.current
        for operation in operations.find("waiting"):
            if operation.id in operations.open and self._may_start(operation):
                if operations.rounds_done - self._rounds_before_turn < self._policy.tool_rounds:
                    operations.start(operation)
                else:
                    operations.answer(operation, "too_many_rounds", quiet=True)
                    self._responses.queue("phrase", "too_many_steps")
        if self._turn is None:
            for operation in operations.find("recorded"):
                operations.run(operation)
        if answer and answer.purpose == "read_back" and answer.subject not in operations.open:
            self._end_answer("interrupted")
        operations.close_rounds(answer.id if answer and answer.generation == "running" else None)

    def _may_start(self, operation: Operation) -> bool:
        response = self._find_response(operation.call.response_id)
        if response and response.playback in ("held", "paused"):
            return False
        if operation.call.effect in ("read", "refused"):
            return True
        if self._turn or (response and (operation.call.effect == "closing" or response.generation != "completed")):
            return False
        if self._untranscribed and self._step.due(self._untranscribed[1] + TRANSCRIPT_LIMIT_MS):
            self._operations.answer(operation, "unheard_request")
        return self._untranscribed is None

    # The floor

    def _advance(self) -> None:
        if self._turn:
            self._advance_turn(self._turn)
        if answer := self._responses.current:
            self._responses.set_paused(self._should_pause(answer))
        self._advance_operations()
        if self._ending and self._ending.firm and self._turn:
            self._discard_turn()
        if self._turn is None and self._responses.current is None:
            self._use_free_floor()
        if not self._ended:
            self._report_floor(self._current_floor())

    def _report_floor(self, floor: Floor) -> None:
        if floor != self.floor:
            self.floor = floor
            self._step.emit(ReportFloor(floor))

    def _use_free_floor(self) -> None:
        if self.floor == "user":
            self._quiet_since_ms = self._step.now_ms
        if not self._listener_present:
            if self._ending:
                self._end(self._ending.reason)
            return
        if self._offer_expected_ms is not None:
            if not self._step.due(self._offer_expected_ms + 2 * VENDOR_LIMIT_MS):
                return
            self._offer_expected_ms, self._reply_owed = None, True
        if wish := self._next_wish():
            self._release(self._responses.request(wish, self._operations.rounds_done))

    def _next_wish(self) -> Wish | None:
        """What to say on a free floor, most pressing first."""
        responses, operations = self._responses, self._operations
        if wish := responses.take("apology", "notice"):
            return wish
        if self._ending and self._ending.firm:
            self._end(self._ending.reason)
            return None
        if self._gate.waits_for_answer():
            return None
        if wish := responses.take("phrase"):
            return wish
        if not self._reply_owed and (operation := self._gate.next_read_back()):
            return Wish("read_back", operation.id)
        operations.close_rounds(None)
        if operations.rounds_done > self._rounds_told and self._link.continues:
            self._rounds_told, self._reply_owed = operations.rounds_done, False
            self._offer_expected_ms = self._step.now_ms
            self._step.emit(ContinueFromResults())
            self._step.due(self._offer_expected_ms + 2 * VENDOR_LIMIT_MS)
            return None
        if self._reply_owed or operations.rounds_done > self._rounds_told:
            return _REPLY
        if wish := responses.take("say", "reply"):
            return wish
        if operations.open:
            return Wish("phrase", "holding") if self._policy.holding_phrases and operations.holding_due() else None
        if self._ending:
            self._end(self._ending.reason)
            return None
        if responses.waiting:
            return responses.take("announcement") if self._step.due(self._quiet_since_ms + LULL_MS) else None
        return self._idle_wish()

    def _idle_wish(self) -> Wish | None:
        prompt_ms, end_ms = self._policy.idle_prompt_ms, self._policy.idle_end_ms
        if end_ms is not None and self._step.due(self._user_active_ms + end_ms):
            self._ending = EndRequested("idle", after_speech=True)
            return Wish("phrase", "idle_goodbye")
        if prompt_ms is not None and not self._idle_prompted and self._step.due(self._quiet_since_ms + prompt_ms):
            self._idle_prompted = True
            return Wish("phrase", "still_there")
        return None

    def _current_floor(self) -> Floor:
        answer = self._responses.current
        if answer and answer.playback == "audible":
            return "agent"
        if self._turn:
            return "user"
        if answer or self._offer_expected_ms is not None or self._operations.find("waiting", "screening"):
            return "thinking"
        return "tool" if self._operations.find(*UNDER_WAY) else "idle"

    # The end

    def _provider_lost(self) -> None:
        answer = self._responses.current
        if answer and answer.generation == "running":
            self._end_answer("failed")
        self._responses.drop_waiting()
        self._responses.queue("apology")
        self._ending = EndRequested("provider_failed", after_speech=True, firm=True)

    def _end_requested(self, request: EndRequested) -> None:
        if not request.after_speech:
            self._end(request.reason)
        elif not (self._ending and self._ending.firm):
            self._ending = request

    def _end(self, reason: str) -> None:
        self._ended = True
        self._withdraw_reply()
        self._end_answer("interrupted")
        if turn := self._turn:
            said = turn.words or turn.earlier_words
            worth_keeping = said is not None and said.meaning in ("speech", "stop")
            self._step.emit(CommitTurn(turn.id, self._step.now_ms) if worth_keeping else DiscardTurn(turn.id))
        self._responses.drop_waiting()
        self._operations.stop(compensate=False)
        self._step.deadline_ms = None
        self._report_floor("idle")
        self._step.emit(EndSession(reason))
