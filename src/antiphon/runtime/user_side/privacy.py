"""Decides who gets the user's audio: consent to process it, consent to record it, and the pause for a secret."""

import asyncio
from collections.abc import Callable

from antiphon.agent.consent import KINDS, ConsentKind
from antiphon.core import inputs
from antiphon.core.commands import Answer
from antiphon.errors import ToolError
from antiphon.runtime.line import Line
from antiphon.runtime.questions import Questions
from antiphon.runtime.user_side.microphone import Microphone
from antiphon.runtime.user_side.recorder import Recorder

MAX_WAITS, WAIT_S = 2, 5
_HUNG_UP = "the call ended before the value was entered."


class Privacy:
    def __init__(self, line: Line, microphone: Microphone, questions: Questions, leave: Callable[[str], None]) -> None:
        self.policy = line.agent.consent  # the first agent's holds for the whole call
        assumed = "processing" not in (*self.policy.required, *self.policy.ask)
        self.consents = {kind: kind in line.call.consents or (kind == "processing" and assumed) for kind in KINDS}
        self.entry: asyncio.Future[str] | None = None
        self.settled = asyncio.Event()  # the opening questions are over
        self._line = line
        self._microphone = microphone
        self._questions = questions
        self._leave = leave
        self._waits = 0
        self._asking: ConsentKind | None = None
        self._answer: asyncio.Future[Answer] | None = None

    def open(self, *, reopened: bool) -> None:
        for kind in () if reopened else self._line.call.consents:
            self._line.publish("consent.changed", kind=kind, given=True, by="application")
        self._apply()

    def ask(self, *, reopened: bool) -> None:
        # A reopened call asks again only for what it would be deaf without.
        wanted = ["processing", *self.policy.required, *(() if reopened else self.policy.ask)]
        self._ask([kind for kind in KINDS if kind in wanted])

    def set(self, kind: ConsentKind, *, given: bool, by: str) -> None:
        self.consents[kind] = given
        if kind == self._asking and self._answer and not self._answer.done():
            self._questions.withdraw(self._answer)
        self._line.publish("consent.changed", kind=kind, given=given, by=by)
        self._apply()
        self._line.checkpoint()
        if not given and by in ("user", "silence") and (kind == "processing" or kind in self.policy.required):
            self._line.submit(inputs.InterruptRequested())  # a greeting that waited for the answer, say
            self._leave("no_consent")

    async def enter_secret(self, name: str, prompt: str, timeout_s: float) -> str:
        if self._line.ended:
            raise ToolError(_HUNG_UP)
        if self.entry is not None:
            raise ToolError("another value is being entered.")
        self.entry = asyncio.Future()
        self._apply()
        self._line.submit(inputs.EntryChanged(open=True))
        self._line.publish("secure_entry.requested", name=name, prompt=prompt)
        try:
            return await asyncio.wait_for(self.entry, timeout_s)
        except TimeoutError:
            raise ToolError("the user did not enter the value in time.") from None
        finally:
            self.entry = None
            self._apply()
            self._line.submit(inputs.EntryChanged(open=False))
            self._line.publish("secure_entry.ended", name=name)

    def submit_secret(self, value: str) -> bool:
        if self.entry is None or self.entry.done():
            return False
        self.entry.set_result(value)
        return True

    def cancel_entry(self, why: str) -> None:
        if self.entry and not self.entry.done():
            self.entry.set_exception(ToolError(why))

    def close(self) -> None:
        self._record(wanted=False)
        self.settled.set()
        self.cancel_entry(_HUNG_UP)  # a write that waits for it would keep the session open

    def _ask(self, kinds: list[ConsentKind]) -> None:
        """One after the other, since only a caller who agreed to be heard can answer the next by voice."""
        kinds = [kind for kind in kinds if not self.consents[kind]]
        self._asking = kinds[0] if kinds else None
        self._apply()
        if kinds:
            self._answer = self._questions.ask(self._line.phrase(f"consent_{kinds[0]}"))
            self._answer.add_done_callback(lambda answer: self._answered(kinds, answer))
        else:
            self.settled.set()

    def _answered(self, kinds: list[ConsentKind], answer: asyncio.Future[Answer]) -> None:
        if self._line.ended:
            return
        outcome = None if answer.cancelled() else answer.result()
        if outcome == "stopped" and self._waits < MAX_WAITS:  # "hold on" is no refusal
            self._waits += 1
            self._line.spawn(self._ask_later(kinds))
            return
        if outcome:
            by = "user" if outcome in ("result", "declined") else "silence"
            self.set(kinds[0], given=outcome == "result", by=by)
        self._ask(kinds[1:] if self.consents["processing"] else [])

    async def _ask_later(self, kinds: list[ConsentKind]) -> None:
        await asyncio.sleep(WAIT_S)
        self._ask(kinds)

    def _apply(self) -> None:
        missing = {kind for kind in self.policy.required if not self.consents[kind]}
        self._line.lacks_consent = bool(missing)
        withheld = bool(missing - {self._asking}) or not self.consents["processing"] or self.entry is not None
        newly, self._microphone.withheld = withheld and not self._microphone.withheld, withheld
        if newly:
            self._line.submit(inputs.TurnAbandoned())
        self._record(wanted=self.consents["recording"] and self.entry is None and not self._line.ended)

    def _record(self, *, wanted: bool) -> None:
        line = self._line
        if wanted and line.recorder is None:
            line.recorder = Recorder(line)
        elif not wanted and line.recorder:
            line.recorder.flush()
            line.recorder = None
