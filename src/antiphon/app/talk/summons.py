"""Tells a device in standby when it has something to say."""

import asyncio
from contextlib import suppress

from antiphon.app.host import Host
from antiphon.app.talk import OWNER
from antiphon.errors import StoreError
from antiphon.runtime.notifier import POLL_S
from antiphon.store.notifications import Severity

_RETRY_S = 60  # after a wake-up that failed


class Summons:
    """Each notification wakes the device once. One that then goes unheard waits for the next session."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._answered: set[tuple[str, Severity]] = set()
        self._not_before = 0.0

    async def wait(self) -> None:
        while True:
            await asyncio.sleep(max(POLL_S, self._not_before - asyncio.get_running_loop().time()))
            with suppress(StoreError):
                waiting = {(each.key, each.severity) for each in await self._host.notifications.pending(OWNER)}
                new, self._answered = waiting - self._answered, waiting
                if new:
                    return

    def try_again_later(self) -> None:
        self._answered, self._not_before = set(), asyncio.get_running_loop().time() + _RETRY_S
