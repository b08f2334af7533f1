"""Yes-or-no questions of the application's own. They pass through the approval gate, and are as hard to get wrong."""

import asyncio

from antiphon.core import commands
from antiphon.core.inputs import Decided, QuestionAsked
from antiphon.runtime.line import Line


class Questions:
    def __init__(self, line: Line) -> None:
        self.open: dict[str, tuple[str, asyncio.Future[commands.Answer]]] = {}
        self._line = line
        self._asked = 0

    def ask(self, text: str) -> asyncio.Future[commands.Answer]:
        """A yes is answered with "result", and a no with "declined"."""
        self._asked += 1
        question_id, answer = f"question-{self._asked}", asyncio.Future[commands.Answer]()
        self.open[question_id] = text, answer
        self._line.submit(QuestionAsked(question_id))
        return answer

    def withdraw(self, answer: asyncio.Future[commands.Answer]) -> None:
        """Stop asking, since the answer has come another way."""
        answer.cancel()
        gate = self._line.gate
        if gate and gate.call_id in self.open and self.open[gate.call_id][1] is answer:
            self._line.submit(Decided(approved=False))

    def perform(self, command: commands.ReportGate | commands.AnswerCall) -> None:
        text, answer = self.open[command.call_id]
        if isinstance(command, commands.ReportGate):
            self._line.publish_gate(command, None, text)
            if answer.cancelled() and command.state == "reading":
                self.withdraw(answer)
            return
        del self.open[command.call_id]
        if not answer.done():
            answer.set_result(command.answer)
