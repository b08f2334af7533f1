"""Chooses which provider to try next, and when."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from antiphon.errors import ProviderError
from antiphon.ports.provider import Provider, SessionSettings, TurnControl
from antiphon.providers.managed.connection import Connection

# The pause before each round of attempts. A caller hangs up long before these run out.
BACK_OFF_S = (0.0, 0.25, 0.5, 1.0, 1.0, 2.0, 2.0, 4.0, 4.0, 4.0, 4.0)
GIVE_UP_S = 30  # no round starts later than this, which is as much speech as the tape keeps
FIRST_ROUNDS = 3  # at the start of a call, when somebody is waiting to learn what is wrong


class Dialler:
    def __init__(self, providers: Sequence[Provider], settings: SessionSettings, resuming: Callable[[], bool]) -> None:
        self.settings = settings
        self._chosen = providers[0]
        self._providers = list(providers)  # the one in use comes first, and a permanent failure removes one
        self._resuming = resuming
        self._round = 0
        self._turn_control: TurnControl | None = None
        self.last_error = ProviderError("No provider can be reached.", retryable=True, code="connection")

    @property
    def has_any(self) -> bool:
        return bool(self._providers)

    @property
    def has_fallback(self) -> bool:
        return len(self._providers) > 1

    def proved(self) -> None:
        """The connection works. Until then the back-off stands, or one that opens and dies would spin."""
        self._round = 0

    def failed(self, provider: Provider, error: ProviderError) -> None:
        self.last_error = error
        if not error.retryable:
            self._providers.remove(provider)
        elif self._round or error.code == "stalled":
            self.demote(provider)

    def demote(self, provider: Provider) -> None:
        self._providers.sort(key=lambda other: other is provider)

    async def connect_first(self) -> tuple[Connection, ProviderError | None]:
        """Also returns why the chosen provider was passed over, if it was."""
        errors: dict[str, ProviderError] = {}
        connection = await self._dial(FIRST_ROUNDS, errors)
        if not connection:
            raise errors[self._chosen.name]
        self.proved()
        return connection, None if connection.provider is self._chosen else errors[self._chosen.name]

    async def reconnect(self) -> Connection | None:
        return await self._dial(len(BACK_OFF_S), {})

    async def open(self, provider: Provider) -> Connection:
        settings = self.settings
        # Keeping the call's turn control lets speech that is under way carry over.
        wanted = replace(settings, turn_control=self._turn_control or settings.turn_control, resuming=self._resuming())
        connection = await Connection.open(provider, wanted)
        connection.settings = settings
        if settings.tools and not ((connection.tools and connection.text) or connection.info.features.stateless):
            await connection.close()
            message = f'"{provider.name}" cannot call tools, and this agent has some. Choose another provider.'
            raise ProviderError(message, retryable=False, code="unsupported")
        return connection

    async def _dial(self, rounds: int, errors: dict[str, ProviderError]) -> Connection | None:
        loop = asyncio.get_running_loop()
        give_up_at = loop.time() + GIVE_UP_S
        while self._providers and self._round < rounds and loop.time() < give_up_at:
            if pause_s := BACK_OFF_S[self._round]:
                await asyncio.sleep(pause_s)
            self._round += 1
            for provider in list(self._providers):
                try:
                    connection = await self.open(provider)
                except ProviderError as error:
                    self.last_error = errors[provider.name] = error
                    if not error.retryable:
                        self._providers.remove(provider)
                else:
                    self._providers.sort(key=lambda other: other is not provider)
                    self._turn_control = connection.info.turn_control
                    return connection
        return None
