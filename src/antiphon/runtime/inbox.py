"""One call's way into the core: inputs in order, one at a time, with one timer for the core's deadline."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial

from antiphon.core.commands import Command
from antiphon.core.conversation import Conversation
from antiphon.core.inputs import DeadlineReached, Input
from antiphon.core.policy import Policy
from antiphon.ports.store import SessionLog


class Inbox:
    """Never awaits. What comes in while commands are being carried out waits only until they are done."""

    def __init__(
        self,
        policy: Policy,
        log: SessionLog,
        now_ms: Callable[[], int],
        perform: Callable[[Command], None],
        on_decided: Callable[[], None],
        on_fault: Callable[[Exception], None],
    ) -> None:
        self.conversation = Conversation(policy)
        self._log = log
        self._now_ms = now_ms
        self._perform = perform
        self._on_decided = on_decided
        self._on_fault = on_fault
        self._waiting: deque[Callable[[], None]] = deque()
        self._deciding = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_ms: int | None = None
        log.journal(now_ms(), policy)

    def submit(self, event: Input) -> None:
        if self._deciding:
            self._waiting.append(partial(self.submit, event))
            return
        self._deciding = True
        try:
            now_ms = self._now_ms()
            self._log.journal(now_ms, event)
            for command in self.conversation.handle(event, now_ms):
                self._log.journal(now_ms, command)
                self._perform(command)
            self._set_timer(now_ms)
        except Exception as fault:
            self._on_fault(fault)
        finally:
            self._deciding = False
        while self._waiting:
            self.post(self._waiting.popleft())
        self._on_decided()

    def post(self, work: Callable[[], None]) -> None:
        """Run work that must see the effect of each input that it submits."""
        if self._deciding:
            self._waiting.append(work)
            return
        try:
            work()
        except Exception as fault:
            self._on_fault(fault)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._timer_ms = None

    def _set_timer(self, now_ms: int) -> None:
        deadline_ms = self.conversation.next_deadline_ms
        if deadline_ms != self._timer_ms:
            self.close()
            if deadline_ms is not None:
                self._timer_ms = deadline_ms
                self._timer = asyncio.get_running_loop().call_later((deadline_ms - now_ms) / 1000, self._wake)

    def _wake(self) -> None:
        self._timer = self._timer_ms = None
        self.submit(DeadlineReached())
