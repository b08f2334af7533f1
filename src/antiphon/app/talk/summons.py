"""Notifications in standby: when to wake the device for them, and what to do if its provider could not say them."""

import asyncio
import math
import uuid
from contextlib import suppress

from antiphon.app.host import Host
from antiphon.app.talk import OWNER
from antiphon.app.talk.synthesis import synthesise
from antiphon.audio.clips import apology
from antiphon.errors import ProviderError, StoreError
from antiphon.runtime.notifier import POLL_S
from antiphon.store.notifications import Pending, Severity
from antiphon.transports.device.hardware import RATE
from antiphon.transports.device.sound_card import SoundCard

_FIRST_RETRY_S, _LONGEST_RETRY_S = 60, 900


class Summons:
    """Each notification wakes the device once. One that somebody cuts off waits for their next session."""

    def __init__(self, host: Host, card: SoundCard) -> None:
        self._host, self._card = host, card
        self._answered: set[tuple[str, Severity]] = set()
        self._nobody_came = False
        self._failures = 0  # in a row, with nobody there
        self._retry_at = math.inf

    def session_over(self, *, attended: bool) -> None:
        self._nobody_came = not attended
        if attended:
            self._failures = 0

    async def wait(self) -> None:
        """Returns when the device should wake."""
        loop = asyncio.get_running_loop()
        while True:
            with suppress(StoreError):
                if self._nobody_came:
                    await self._make_up_for_failure()
                    self._nobody_came = False
            await asyncio.sleep(POLL_S)
            if self._card.devices is None:
                continue
            if loop.time() >= self._retry_at:
                self._answered, self._retry_at = set(), math.inf
            with suppress(StoreError):
                waiting = set(map(_identity, await self._host.notifications.pending(OWNER)))
                new, self._answered = waiting - self._answered, waiting
                if new:
                    return

    async def _make_up_for_failure(self) -> None:
        """With the microphone shut nobody can have cut in, so whatever is still waiting could not be said."""
        waiting = await self._host.notifications.pending(OWNER)
        unsaid = [each for each in waiting if _identity(each) in self._answered and not await self._say(each)]
        if not unsaid:
            self._failures = 0
            return
        self._retry_at = asyncio.get_running_loop().time() + min(_FIRST_RETRY_S * 2**self._failures, _LONGEST_RETRY_S)
        self._failures += 1
        if self._failures == 1:
            await self._card.play(apology(RATE)[1])

    async def _say(self, pending: Pending) -> bool:
        """In the voice of `[voice_model] speaker`. What a task has to say may need the model, or an answer."""
        host, queue, holder = self._host, self._host.notifications, uuid.uuid4().hex
        if host.speaker is None or pending.task:
            return False
        try:
            pcm = await synthesise(host.speaker, pending.text, host.agent.language, RATE)
        except ProviderError:
            return False
        if not (pcm and await self._card.play(pcm)):
            return False
        if await queue.hold(pending, holder):
            await queue.release(pending, holder, heard=True)
        return True


def _identity(pending: Pending) -> tuple[str, Severity]:
    return pending.key, pending.severity
