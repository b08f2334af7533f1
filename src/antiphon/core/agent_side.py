"""The agent's side of the floor: what it says next when the floor is free, and what follows when it stops."""

from antiphon.core.commands import RequestOutcome
from antiphon.core.gate import Gate
from antiphon.core.inputs import EndRequested, PlaybackDrained
from antiphon.core.operations import Operations
from antiphon.core.responses import REPLY, Response, Responses, Wish
from antiphon.core.step import Step

LULL_MS = 700  # before an announcement, so that it does not land where the user was about to speak
LONG_SILENCE_MS = 5_000  # a provider that took this long to fail is not trusted to say sorry


class AgentSide:
    def __init__(self, step: Step, operations: Operations, gate: Gate) -> None:
        self.responses = Responses(step)
        self.reply_owed = False
        self.rounds_told = 0  # of tool results, that a reply has been given
        self.quiet_since_ms = 0
        self.ending: EndRequested | None = None
        self.finished = False  # it was ending, and has nothing more to say
        self._step = step
        self._operations = operations
        self._gate = gate
        self._failures = 0
        self._active_ms = 0
        self._idle_prompted = False

    @property
    def answer(self) -> Response | None:
        return self.responses.current

    def user_is_there(self) -> None:
        self.quiet_since_ms = self._active_ms = self._step.now_ms
        self._failures, self._idle_prompted = 0, False

    def release(self, response: Response) -> None:
        self._gate.disarm()
        self.responses.release(response)
        if response.purpose == "reply" and response.subject is None:
            self.reply_owed, self.rounds_told = False, response.results_seen

    def end_answer(self, outcome: RequestOutcome, *, faithful: bool = False) -> None:
        answer = self.answer
        if answer is None:
            return
        self.responses.end(answer, outcome)
        self.quiet_since_ms = self._step.now_ms
        if answer.purpose not in ("phrase", "apology"):
            self._active_ms = self._step.now_ms
        if answer.purpose == "read_back":
            self._gate.read_back_ended(answer.subject, heard=faithful)
        if outcome != "heard":
            self._operations.abandon(answer.id)

    def drained(self, event: PlaybackDrained) -> None:
        answer = self.answer
        if answer is None or answer.id != event.response_id or answer.generation == "running":
            return
        if answer.generation != "completed":
            self.end_answer("failed")
            self._recover(answer, spoke=event.spoke)
            return
        self.end_answer("heard", faithful=event.faithful and event.spoke)
        if answer.purpose == "reply" and event.spoke:
            self._operations.repeats.reply_heard(answer.results_seen)

    def provider_lost(self) -> None:
        if self.answer and self.answer.generation == "running" and self.answer.purpose != "apology":
            self.end_answer("failed")
        self.responses.drop_waiting()
        if not (self.answer and self.answer.purpose == "apology"):
            self.responses.queue("apology")
        self.ending = EndRequested("provider_failed", after_speech=True, firm=True)

    def use_free_floor(self) -> None:
        if wish := self._next_wish():
            self.release(self.responses.request(wish, self._operations.rounds_done))

    def _recover(self, failed: Response, *, spoke: bool) -> None:
        """Never leave the user in silence: try once more, else say so, else play the stored apology."""
        self._failures += 1
        if failed.purpose == "apology":
            return
        retry = failed.generation == "dropped" and not spoke and self._failures == 1
        slow = not spoke and self._step.now_ms - failed.created_ms > LONG_SILENCE_MS
        if failed.generation == "voiceless" or failed.purpose != "reply" or slow:
            self.responses.queue("apology")
        elif failed.subject is None and not retry:
            self.responses.queue("phrase", "trouble")
        self.reply_owed |= retry and failed.purpose == "reply" and failed.subject is None

    def _next_wish(self) -> Wish | None:
        """Most pressing first."""
        responses, operations = self.responses, self._operations
        if wish := responses.take("apology", "notice"):
            return wish
        self.finished = self.ending is not None and self.ending.firm
        if self.finished or self._gate.waits_for_answer():
            return None
        if wish := responses.take("phrase"):
            return wish
        if not self.reply_owed and (operation := self._gate.next_read_back()):
            return Wish("read_back", operation.id)
        operations.close_rounds(None)
        if self.reply_owed or operations.rounds_done > self.rounds_told:
            return REPLY
        if wish := responses.take("say", "reply"):
            return wish
        if operations.open or operations.entry_open:
            return Wish("phrase", "holding") if self._step.policy.holding_phrases and operations.holding_due() else None
        if self.ending:
            self.finished = True
            return None
        if responses.waiting:
            return responses.take("announcement") if self._step.due(self.quiet_since_ms + LULL_MS) else None
        return self._idle_wish()

    def _idle_wish(self) -> Wish | None:
        prompt_ms, end_ms = self._step.policy.idle_prompt_ms, self._step.policy.idle_end_ms
        if end_ms is not None and self._step.due(self._active_ms + end_ms):
            self.ending = EndRequested("idle", after_speech=True)
            return Wish("phrase", "idle_goodbye")
        if prompt_ms is not None and not self._idle_prompted and self._step.due(self.quiet_since_ms + prompt_ms):
            self._idle_prompted = True
            return Wish("phrase", "still_there")
        return None
