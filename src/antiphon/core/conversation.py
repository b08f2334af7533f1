"""The conversation: takes each input, and holds the rules that need both sides of the floor and the operations.

Each input only records a fact. `_advance` then draws every conclusion from the facts as they stand, so it matters
little in which order they came, or whether one came twice.
"""

from dataclasses import asdict, replace
from typing import assert_never

from antiphon.core import inputs
from antiphon.core.agent_side import AgentSide
from antiphon.core.commands import AnswerCall, Command, EndResponse, EndSession, Floor, ReportFloor, SettleRequest
from antiphon.core.gate import Gate
from antiphon.core.operations import UNDER_WAY, Operation, Operations
from antiphon.core.policy import Policy
from antiphon.core.responses import Response
from antiphon.core.step import Step
from antiphon.core.user_side import UserSide

TRANSCRIPT_LIMIT_MS = 8_000  # a write whose request has not been transcribed by then is refused


class Conversation:
    def __init__(self, policy: Policy) -> None:
        self.floor: Floor = "idle"
        self._step = Step(policy)
        self._operations = Operations(self._step)
        self._gate = Gate(self._step, self._operations)
        self._agent = AgentSide(self._step, self._operations, self._gate)
        self._user = UserSide(self._step, self._agent, self._operations, self._gate)
        self._listener_present = True
        self._connected_before = self._ended = False

    @property
    def policy(self) -> Policy:
        return self._step.policy

    @property
    def next_deadline_ms(self) -> int | None:
        return self._step.deadline_ms

    @property
    def idle(self) -> bool:
        """Nobody is speaking, and nothing is owed, queued or running."""
        return self.floor == "idle" and not (self._agent.responses.waiting or self._operations.open)

    @property
    def at_gate(self) -> bool:
        return self._gate.operation is not None

    def handle(self, event: inputs.Input, now_ms: int) -> list[Command]:
        self._step.begin(now_ms)
        if not self._ended:
            self._record(event)
        elif isinstance(event, inputs.ToolFinished):
            self._operations.finished(event)
        elif isinstance(event, inputs.SpeechRequested):
            self._step.emit(SettleRequest(event.request_id, "dropped"))
        elif isinstance(event, inputs.QuestionAsked | inputs.ToolRequested):
            self._step.emit(AnswerCall(event.call_id, "abandoned"))
        if not self._ended:
            self._advance()
        return self._step.commands

    def _record(self, event: inputs.Input) -> None:
        match event:
            case inputs.Connected():
                self._user.connected(event)
                if not self._connected_before:  # a silent call must end however often its connection is renewed
                    self._agent.user_is_there()
                self._connected_before = True
            case inputs.AgentChanged():
                self._step.policy = replace(self.policy, **asdict(event))
            case inputs.ProviderLost():
                self._agent.provider_lost()
            case inputs.ListenerChanged():
                self._listener_present = event.present
            case inputs.SpeechStarted():
                self._user.speech_started(event)
            case inputs.SpeechFound():
                self._user.speech_found()
            case inputs.SpeechStopped():
                self._user.speech_stopped(event)
            case inputs.WordsJudged():
                self._user.words_judged(event)
            case inputs.TurnTyped():
                self._user.typed(event)
            case inputs.TurnAbandoned():
                self._user.abandon()
            case inputs.KeyPressed():
                self._agent.user_is_there()
                self._gate.keep_waiting()
            case inputs.Decided():
                self._gate.decide(approved=event.approved, by="button", began_ms=self._step.now_ms)
            case inputs.SpeechRequested():
                self._agent.responses.queue(event.kind, event.request_id)
                if event.kind == "reply" and not self._operations.open:  # a fresh request, as a user's turn is
                    self._user.rounds_before_turn = self._operations.rounds_done
            case inputs.InterruptRequested():
                self._agent.reply_owed = False
                self._agent.end_answer("interrupted")
            case inputs.ResponseOffered():
                self._response_offered(event)
            case inputs.GenerationEnded():
                self._generation_ended(event)
            case inputs.PlaybackChanged():
                answer = self._agent.answer
                if answer and answer.id == event.response_id and answer.playback != "paused":
                    answer.playback = "audible" if event.audible else "silent"
            case inputs.PlaybackDrained():
                self._agent.drained(event)
            case inputs.ToolRequested():
                self._tool_requested(event)
            case inputs.QuestionAsked():
                self._operations.ask(event.call_id)
            case inputs.EntryChanged():
                self._entry_changed(event)
            case inputs.ToolScreened():
                self._operations.screened(event)
            case inputs.OperationRecorded():
                if self._operations.recorded(event) == "refused":
                    # Said in our own words, since a model might gloss over it.
                    self._agent.responses.queue("phrase", "not_recorded")
            case inputs.ToolFinished():
                self._operations.finished(event)
            case inputs.OperationRecalled():
                self._operations.recall(event)
                self._agent.reply_owed |= event.state == "untold"
            case inputs.EndRequested():
                self._end_requested(event)
            case inputs.DeadlineReached():
                pass
            case _:
                assert_never(event)

    def _advance(self) -> None:
        agent, user = self._agent, self._user
        if agent.ending and agent.ending.firm:
            user.abandon()
        user.advance()
        if agent.answer:
            agent.responses.set_paused(not self._listener_present or user.pauses(agent.answer))
        self._advance_operations()
        if self._listener_present and user.turn is None and agent.answer is None:
            agent.use_free_floor()
        if agent.ending and (agent.finished or not self._listener_present):
            self._end(agent.ending.reason)
        else:
            self._report_floor(self._current_floor())

    def _current_floor(self) -> Floor:
        agent = self._agent
        if agent.answer and agent.answer.playback == "audible":
            return "agent"
        if self._user.turn:
            return "user"
        if agent.answer or self._operations.find("waiting", "screening"):
            return "thinking"
        return "tool" if self._operations.find(*UNDER_WAY) else "idle"

    def _report_floor(self, floor: Floor) -> None:
        if floor != self.floor:
            self.floor = floor
            self._step.emit(ReportFloor(floor))

    # A response is either held with the user's turn or has the floor. Any other id is stale.

    def _find_response(self, response_id: str | None) -> Response | None:
        candidates = (self._agent.answer, self._user.held_reply)
        return next((response for response in candidates if response and response.id == response_id), None)

    def _response_offered(self, offer: inputs.ResponseOffered) -> None:
        if self._find_response(offer.response_id):
            return
        agent = self._agent
        if agent.answer and agent.answer.purpose in ("phrase", "apology") and self._user.turn is None:
            agent.end_answer("interrupted")  # it only filled the wait for this
        if agent.answer and self._user.link.turn_control == "provider":
            self._user.speech_found()  # it answers something that was said over this answer, perhaps only "mm-hm"
        turn = self._user.turn
        reply = Response(offer.response_id, "reply", None, self._step.now_ms, self._operations.rounds_done)
        if turn:
            self._user.withdraw_reply()
            turn.reply, turn.confirmed = reply, True
        elif agent.answer and agent.answer.purpose != "reply":
            self._step.emit(EndResponse(reply.id, whole=False))
        else:
            agent.end_answer("interrupted")
            agent.release(reply)

    def _generation_ended(self, event: inputs.GenerationEnded) -> None:
        response, turn = self._find_response(event.response_id), self._user.turn
        if response is None or (response.generation != "running" and event.status not in ("cancelled", "vetoed")):
            return
        if turn and response is turn.reply and event.status != "completed":
            self._user.withdraw_reply()
            # A vendor that cancels its own reply is about to make another.
            turn.reply_failed = not (event.status == "cancelled" and self._user.link.turn_control == "provider")
        elif event.status == "cancelled":
            if turn:
                turn.cut = response.purpose
            self._agent.end_answer("interrupted")
        elif event.status == "vetoed":
            self._agent.end_answer("failed")
            self._agent.responses.queue("phrase", "cannot_answer")
        else:
            response.generation = event.status

    # A tool starts only while the request behind it stands, and a write only while the user is silent.

    def _tool_requested(self, call: inputs.ToolRequested) -> None:
        operation = self._operations.add(call)
        if operation and call.response_id is not None and self._find_response(call.response_id) is None:
            self._operations.drop(operation, "abandoned")

    def _entry_changed(self, entry: inputs.EntryChanged) -> None:
        """The keys and the microphone cannot serve a secret and a read-back at once, so the read-back waits."""
        self._operations.set_entry_open(entry.open)
        self._agent.user_is_there()
        if entry.open:
            self._gate.disarm()
            if self._agent.answer and self._agent.answer.purpose == "read_back":
                self._agent.end_answer("interrupted")

    def _advance_operations(self) -> None:
        operations, answer = self._operations, self._agent.answer
        for operation in operations.find("waiting"):
            if operation.id in operations.open and self._may_start(operation):
                if operations.rounds_done - self._user.rounds_before_turn < self.policy.tool_rounds:
                    operations.start(operation)
                else:
                    operations.answer(operation, "too_many_rounds", quiet=True)
                    self._agent.responses.queue("phrase", "too_many_steps")
        if self._user.turn is None:
            for operation in operations.find("recorded"):
                operations.run(operation)
        if answer and answer.purpose == "read_back" and answer.subject not in operations.open:
            self._agent.end_answer("interrupted")
        if answer and answer.subject == "holding" and answer.playback == "silent" and not operations.find(*UNDER_WAY):
            self._agent.end_answer("dropped")  # the result came before the phrase could sound
        operations.close_rounds(answer.id if answer and answer.generation == "running" else None)

    def _may_start(self, operation: Operation) -> bool:
        response = self._find_response(operation.call.response_id)
        if response and response.playback in ("held", "paused"):
            return False
        if operation.call.effect in ("read", "refused"):
            return True
        if self._user.turn or (response and (operation.call.effect == "closing" or response.generation != "completed")):
            return False
        if not (operation.call.confirm or self._step.due(self._user.settled_ms)):
            return False
        if self._user.untranscribed and self._step.due(self._user.untranscribed[1] + TRANSCRIPT_LIMIT_MS):
            self._operations.answer(operation, "unheard_request")
        return self._user.untranscribed is None

    # The end

    def _end_requested(self, request: inputs.EndRequested) -> None:
        if not request.after_speech:
            self._end(request.reason)
        elif not (self._agent.ending and self._agent.ending.firm):
            self._agent.ending = request

    def _end(self, reason: str) -> None:
        self._ended = True
        self._agent.end_answer("interrupted")
        self._user.close()
        self._agent.responses.drop_waiting()
        self._operations.stop(compensate=False)
        self._step.deadline_ms = None
        self._report_floor("idle")
        self._step.emit(EndSession(reason))
