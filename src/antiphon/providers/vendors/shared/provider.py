"""The settings and the provider object that every vendor has."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, Field, SecretStr, StringConstraints, field_validator
from yarl import URL

from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    Emit,
    Features,
    ProviderSession,
    Route,
    SessionInfo,
    SessionSettings,
    ToolSpec,
    TurnControl,
)
from antiphon.providers.descriptor import ProviderSettings
from antiphon.providers.network.addresses import is_private_channel
from antiphon.providers.network.client import Network, fits_a_header
from antiphon.providers.network.failures import Failures
from antiphon.providers.vendors.shared.connection import Opening


def secure_url(secure: str, plain: str) -> AfterValidator:
    def check(url: str) -> str:
        if not is_private_channel(URL(url), secure, plain):
            raise ValueError(f"must be a {secure}:// address with no user name ({plain}:// only to this machine)")
        return url

    return AfterValidator(check)


Endpoint = Annotated[str, secure_url("wss", "ws")]
Label = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9-]*$")]  # safe as part of a host name
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class VendorSettings(ProviderSettings):
    key_variables: ClassVar[Sequence[str]]

    api_key: SecretStr = Field(default=SecretStr(""), description="Defaults to the vendor's usual environment variable")
    model: Name
    fast_model: Name | None = Field(default=None, description="For calls on the fast route")
    deep_model: Name | None = Field(default=None, description="For calls on the deep route")
    voice: Name | None = None

    @field_validator("api_key")
    @classmethod
    def _trim(cls, key: SecretStr) -> SecretStr:
        return SecretStr(key.get_secret_value().strip())

    def model_for(self, route: Route) -> str:
        return {"fast": self.fast_model, "deep": self.deep_model}.get(route) or self.model


Settings = TypeVar("Settings", bound=VendorSettings)


class VendorProvider(ABC, Generic[Settings]):
    """Holds no connection of its own, so there is nothing to warm or to close."""

    def __init__(self, name: str, settings: Settings) -> None:
        from antiphon.providers.network.internet import Internet  # slow to import, and a listing has no use for it

        self.name = name
        self._config = settings
        self.network: Network = Internet()

    @abstractmethod
    async def _connect(self, opening: Opening, key: str) -> ProviderSession: ...

    async def warm(self, settings: SessionSettings) -> None:
        """A missing key is found at start-up, not by the first caller."""
        await self._key()

    async def open(self, settings: SessionSettings, emit: Emit) -> ProviderSession:
        key = await self._key()
        model = self._config.model_for(settings.route)
        return await self._connect(
            Opening(self.name, model, settings, emit, Failures(f"Provider {self.name!r}", [key])), key
        )

    async def close(self) -> None:
        return

    async def _key(self) -> str:
        variables = self._config.key_variables
        keys = (self._config.api_key.get_secret_value(), *(os.environ.get(name, "").strip() for name in variables))
        key = next(filter(None, keys), "")
        if key and fits_a_header(key):
            return key
        problem = "a key with characters that no key has" if key else "no key"
        message = f"Provider {self.name!r} has {problem}. Set its api_key, or {variables[0]} in the environment."
        raise ProviderError(message, retryable=False, code="auth")


def describe_session(opening: Opening, input_rate: int, offered: Sequence[TurnControl], most: Features) -> SessionInfo:
    """Its turn control is the one asked for if the wire has it, or else the default."""
    wanted = opening.settings.turn_control
    control = wanted if wanted and wanted in offered else offered[0]
    features = replace(most, speech_boundaries=most.speech_boundaries and control != "core")
    return SessionInfo(opening.provider, opening.model, input_rate, control, features)


def declare(tool: ToolSpec) -> dict[str, object]:
    return {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
