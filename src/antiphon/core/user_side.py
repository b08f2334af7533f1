"""The user's side of the floor: what speech does to the agent's answer, and what a finished turn sets off.

Yield first, decide second. Any sound pauses the answer. Only words, or a vendor's word, then take the floor from it.
"""

from antiphon.core.agent_side import AgentSide
from antiphon.core.commands import CommitTurn, DiscardTurn, OpenTurn
from antiphon.core.gate import Gate
from antiphon.core.inputs import Connected, SpeechStarted, SpeechStopped, TurnTyped, WordsJudged
from antiphon.core.operations import APPROVED, Operations
from antiphon.core.responses import REPLY, Response
from antiphon.core.step import Step
from antiphon.core.turns import VENDOR_LIMIT_MS, Turn

# A reply takes about this long to make. Asking any earlier in a long silence only wastes requests.
SPECULATION_LEAD_MS = 600
RESUME_AFTER_MS = 200  # of silence after a backchannel, in case it was the first word of a sentence
APPROVAL_SILENCE_MS = 800  # a spoken yes must stand this long: "okay... hang on, don't" often has a pause in it
# After this many pauses for nothing in one answer, a sound must last before it pauses it again.
FALSE_PAUSES, SUSTAINED_MS = 2, 350
LONG_OVERLAP_MS = 1_700  # a vendor gives no words in mid-speech, so speech this long is taken to have some
STALE_OFFER_MS = 500  # speech this long after a vendor began its reply is more than a breath
LATE_WORDS_MS = 5_000
MAX_REPEAT_REQUESTS = 2  # in a row; beyond that it is music or noise, and asking does not help


class UserSide:
    def __init__(self, step: Step, agent: AgentSide, operations: Operations, gate: Gate) -> None:
        self.link = Connected("core", previews=True, withdraws=True)
        self.turn: Turn | None = None
        self.untranscribed: tuple[str, int] | None = None  # the last turn and its commit time, until its words come
        self.rounds_before_turn = 0
        self.settled_ms = 0  # when the last turn ended by our own measure, which a vendor may not have waited for
        self._step = step
        self._agent = agent
        self._operations = operations
        self._gate = gate
        self._repeat_requests = 0
        self._last_sound = (0, -LATE_WORDS_MS)  # when the turn of the last sound detected here began, and fell silent

    @property
    def held_reply(self) -> Response | None:
        return self.turn.reply if self.turn else None

    @property
    def _protected_answer(self) -> Response | None:
        answer = self._agent.answer
        return answer if answer and self._step.policy.protects(answer.purpose) else None

    def connected(self, link: Connected) -> None:
        self.link = link
        if self.turn:
            self.turn.stop(SpeechStopped("provider", self._step.now_ms, wait_ms=VENDOR_LIMIT_MS))
            self.turn.vendor_sign_ms = self._step.now_ms

    def speech_started(self, speech: SpeechStarted) -> None:
        (self.turn or self._open(speech.at_ms)).start(speech)
        # A vendor that ends turns itself will not reply again if this sound turns out to be a breath.
        if self.link.turn_control != "provider" or speech.source == "provider":
            self.withdraw_reply()
        if speech.source == "button" and not self._protected_answer:
            self._take_floor()

    def speech_found(self) -> None:
        """The sound has passed, so there is nothing to pause for: only its words can take the floor."""
        if self.turn is None:
            turn = self._open(self._step.now_ms)
            turn.stopped_ms, turn.confirmed, turn.noise = turn.started_ms, True, self._agent.answer is not None

    def speech_stopped(self, silence: SpeechStopped) -> None:
        if turn := self.turn:
            turn.stop(silence)
            if silence.source != "provider":
                self._last_sound = turn.started_ms, silence.at_ms
            if silence.source != "provider" and turn.reply and silence.at_ms - turn.reply.created_ms > STALE_OFFER_MS:
                self.withdraw_reply()

    def words_judged(self, words: WordsJudged) -> None:
        if self.turn and self.turn.id == words.turn_id:
            self.turn.judge(words)
            if not words.final:
                self.turn.vendor_sign_ms = self._step.now_ms
            if words.meaning in ("speech", "stop"):
                self._take_floor()
        elif words.final and self.untranscribed and self.untranscribed[0] == words.turn_id:
            self.untranscribed = None
            self._operations.repeats.user_spoke(only_yes=words.approval == "yes")

    def typed(self, typed: TurnTyped) -> None:
        cut_answer = self._agent.answer is not None
        self.withdraw_reply()
        self._step.emit(CommitTurn(typed.words.turn_id, self._step.now_ms))
        if typed.respond:
            self._take_floor()
        wants_reply = self._apply(typed.words, self._step.now_ms, cut_answer=cut_answer)
        self._agent.reply_owed |= wants_reply and typed.respond

    def withdraw_reply(self) -> None:
        if self.turn and (reply := self.turn.reply):
            self.turn.reply = None
            self._agent.responses.end(reply, "dropped")
            self._operations.abandon(reply.id)

    def discard(self) -> None:
        if self.turn:
            self.withdraw_reply()
            self._step.emit(DiscardTurn(self.turn.id))
            self.turn, self._agent.quiet_since_ms = None, self._step.now_ms

    def abandon(self) -> None:
        """The turn is lost unheard. It may have been a "stop", so a write that it was holding back must not run."""
        if self.turn:
            self._operations.withhold("stopped")
        self.discard()

    def close(self) -> None:
        """The call is over. Words that are known are kept, and nothing comes of them."""
        said = self.turn and (self.turn.words or self.turn.earlier_words)
        if self.turn and said and said.meaning in ("speech", "stop"):
            self.withdraw_reply()
            self._step.emit(CommitTurn(self.turn.id, self._step.now_ms))
            self.turn = None
        self.discard()

    def pauses(self, answer: Response) -> bool:
        turn = self.turn
        if turn is None or turn.noise or self._protected_answer or (turn.nodded and self._step.policy.backchannels):
            return False
        if answer.playback == "paused" or answer.false_pauses < FALSE_PAUSES:
            return True
        return bool(turn.speaking) and self._step.due(turn.resumed_ms + SUSTAINED_MS)

    def advance(self) -> None:
        step, link, turn, answer = self._step, self.link, self.turn, self._agent.answer
        if turn is None:
            return
        turn.bound_speech(step)
        turn.ask_for_words(step, link, overlapping=answer is not None)
        if protected := self._protected_answer:
            turn.spoke_over = protected.id
            return
        if turn.speaking:
            if answer and turn.confirmed and not link.previews and step.due(turn.started_ms + LONG_OVERLAP_MS):
                self._take_floor()
            return
        # An approved write is held back while the user speaks, so the words decide its fate too.
        gated = self._gate.operation is not None or bool(self._operations.find(*APPROVED))
        words = turn.verdict(step, link, overlapping=answer is not None, gated=gated)
        if words is None:
            return
        nod = words.meaning == "backchannel" and self._step.policy.backchannels and not turn.cut
        if words.meaning == "nothing" or nod:
            if self._has_vendors_reply(turn) and step.due(turn.stopped_ms + RESUME_AFTER_MS):
                self._pass_over(turn, words)
            return
        self._take_floor()
        if self._is_over(turn, approves=gated and words.approval == "yes"):
            self._commit(turn, words)
        elif turn.respond and not gated and words.meaning != "stop":
            self._speculate(turn)

    def _open(self, at_ms: int) -> Turn:
        self.turn = Turn(self._step.new_id("turn"), at_ms, confirmed=self.link.turn_control == "core")
        self._step.emit(OpenTurn(self.turn.id, at_ms))
        return self.turn

    def _take_floor(self) -> None:
        """The user really is speaking: what the agent was saying, or about to do, no longer stands."""
        agent, operations, turn = self._agent, self._operations, self.turn
        if turn:
            turn.held_line |= bool(agent.ending) or any(o.call.effect == "closing" for o in operations.find("waiting"))
        if agent.ending and not agent.ending.firm:
            agent.ending = None
        if protected := self._protected_answer:
            operations.abandon(protected.id)
            return
        if turn and turn.spoke_over:
            operations.abandon(turn.spoke_over)
        if turn and agent.answer:
            turn.cut = agent.answer.purpose
            if turn.reply and self.link.withdraws:
                # The vendor made this reply believing that all of the last one had been heard.
                self.withdraw_reply()
                turn.reply_failed = True
        agent.end_answer("interrupted")
        agent.responses.forget_phrases()
        held = self.held_reply
        for operation in operations.find("waiting", "screening"):
            if operation.call.response_id not in (None, held and held.id):
                operations.drop(operation, "abandoned")

    def _has_vendors_reply(self, turn: Turn) -> bool:
        """Where the vendor ends turns, its reply to this one must be in hand, to be played or withdrawn."""
        expected = self.link.turn_control == "provider" and turn.confirmed and not (turn.reply or turn.reply_failed)
        return not expected or self._step.due(max(turn.stopped_ms, turn.vendor_sign_ms) + VENDOR_LIMIT_MS)

    def _is_over(self, turn: Turn, *, approves: bool) -> bool:
        if approves and turn.wait_ms and not self._step.due(turn.stopped_ms + APPROVAL_SILENCE_MS):
            return False
        # A vendor's reply to half a sentence is held like one of our own, and withdrawn if the user goes on.
        return self._step.due(turn.ends_ms) and self._has_vendors_reply(turn)

    def _speculate(self, turn: Turn) -> None:
        self._withdraw_uninformed_reply()
        possible = self._step.policy.speculation and self.link.withdraws and self.link.turn_control != "provider"
        if possible and not (turn.reply or turn.reply_failed) and self._step.due(turn.ends_ms - SPECULATION_LEAD_MS):
            turn.reply = self._agent.responses.request(REPLY, self._operations.rounds_done, speculative=True)

    def _withdraw_uninformed_reply(self) -> None:
        if self.held_reply and self.held_reply.results_seen < self._operations.rounds_done:
            self.withdraw_reply()

    def _commit(self, turn: Turn, words: WordsJudged) -> None:
        self._step.emit(CommitTurn(turn.id, turn.stopped_ms))
        self.settled_ms = turn.ends_ms
        self.untranscribed = None if words.final else (turn.id, self._step.now_ms)
        wants_reply = self._apply(
            words, self._earliest_onset_ms(turn), cut_answer=bool(turn.cut) and not turn.held_line
        )
        # The gate takes a brief turn for its own, but the question that the cut reply was to answer still stands.
        wants_reply |= turn.cut == "reply" and self._gate.operation is not None
        wants_reply &= turn.respond
        self._operations.close_rounds(None)
        if wants_reply:
            self._withdraw_uninformed_reply()
        else:
            self.withdraw_reply()
        self.turn = None
        if turn.reply:
            self._agent.release(turn.reply)
        else:
            self._agent.reply_owed |= wants_reply

    def _earliest_onset_ms(self, turn: Turn) -> int:
        """A turn known only from a vendor may be its late word of speech that we heard a while ago."""
        onset_ms, silent_ms = self._last_sound
        recent = not turn.detected and turn.started_ms - silent_ms < LATE_WORDS_MS
        return onset_ms if recent else turn.started_ms

    def _apply(self, words: WordsJudged, began_ms: int, *, cut_answer: bool) -> bool:
        """Act on a committed turn, and say whether the model should answer it."""
        operations = self._operations
        self._agent.user_is_there()
        self._repeat_requests, self.rounds_before_turn = 0, operations.rounds_done
        if words.final:
            operations.repeats.user_spoke(only_yes=words.approval == "yes")
        if words.meaning == "stop" and (cut_answer or operations.open):
            self._agent.reply_owed = False
            operations.stop(compensate=True)
            return False
        if words.approval == "no" and self._gate.operation is None:
            operations.withhold("declined")
        elif not words.final:
            operations.withhold("unheard_request")  # the words that never came may have been "stop"
        return not self._gate.hear(words, began_ms)

    def _pass_over(self, turn: Turn, words: WordsJudged) -> None:
        if turn.words is None:  # its words never came, and may have been a "no"
            self._gate.disarm()
        if words.meaning == "nothing":
            if answer := self._agent.answer:
                answer.false_pauses += 1
            elif (turn.cut or not turn.brief) and turn.confirmed and self._repeat_requests < MAX_REPEAT_REQUESTS:
                self._repeat_requests += 1
                self._agent.responses.queue("phrase", "please_repeat")
        self.discard()
