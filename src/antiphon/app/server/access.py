"""Who may call, and as whom."""

import inspect
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from antiphon.agent.call import Call
from antiphon.app.host import Host
from antiphon.app.server.web import RefusedError, read_query
from antiphon.transports.realtime.configuration import Model, Name

# The application's own check of a request or a WebSocket. None refuses it.
Authenticate = Callable[[HTTPConnection], Awaitable[Call | None] | Call | None]

SECRET_PREFIX = "ek_"  # OpenAI's browser SDK accepts no other
_SECRET_KIND = "client_secret"
_SUBPROTOCOL_PREFIX = "openai-insecure-api-key."
_Name = Annotated[Name, Field(pattern=r"^\P{Cc}*$")]  # no control characters


class Identity(Model):
    """Whom the key's holder calls as."""

    principal: _Name | None = None
    profile: _Name | None = None

    def call(self) -> Call:
        """It vouches for a principal that it names. With none named, calls share no memory."""
        if self.principal:
            return Call(self.principal, verified=True, profile=self.profile)
        return Call(profile=self.profile)


@dataclass(frozen=True, slots=True)
class Grant:
    """What a credential allows: a call, and the Realtime settings that it starts with."""

    call: Call
    preset: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        call = {name: getattr(self.call, name) for name in ("principal", "verified", "profile", "caller_id")}
        return {
            "call": call | {"metadata": dict(self.call.metadata)},
            "preset": dict(self.preset),
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(Call(**stored["call"]), stored["preset"])

    def on(self, channel: str) -> Self:
        return replace(self, call=replace(self.call, channel=channel))


def credential_of(connection: HTTPConnection) -> str:
    """The bearer token. A browser cannot set a WebSocket's headers, so it offers a subprotocol instead."""
    for protocol in connection.scope.get("subprotocols", ()):
        if protocol.startswith(_SUBPROTOCOL_PREFIX):
            return str(protocol.removeprefix(_SUBPROTOCOL_PREFIX))
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class Access:
    """Each check returns, or raises `RefusedError`."""

    def __init__(self, host: Host, key: str | None, authenticate: Authenticate | None) -> None:
        self._host = host
        self._key = key
        self._authenticate = authenticate
        self.origins = [origin.lower().rstrip("/") for origin in host.config.server.allowed_origins]

    def has_key(self, connection: HTTPConnection) -> bool:
        return bool(self._key) and secrets.compare_digest(credential_of(connection).encode(), str(self._key).encode())

    def operator(self, connection: HTTPConnection) -> None:
        """For whatever shows or changes more than one's own call: only the server's key will do."""
        self.check_origin(connection)
        if not self.has_key(connection):
            raise _unauthorised()

    async def user(self, connection: HTTPConnection) -> Call:
        """The key, with `principal` and `profile` from the query, or else the application's own check."""
        self.check_origin(connection)
        if self.has_key(connection):
            return read_query(connection, Identity).call()
        if "cookie" in connection.headers:
            self.check_origin(connection, wildcard=False)  # or any site could call as whoever is logged in
        call = await run_in_threadpool(self._authenticate, connection) if self._authenticate else None
        if inspect.isawaitable(call):
            call = await call
        if not isinstance(call, Call):
            raise _unauthorised()
        return call

    async def caller(self, connection: HTTPConnection, channel: str) -> Grant:
        """For placing a call: a client secret, or whatever `user` accepts."""
        credential = credential_of(connection)
        if self.has_key(connection) or not credential.startswith(SECRET_PREFIX):
            return Grant(await self.user(connection)).on(channel)
        self.check_origin(connection)
        stored = await self._host.store.tokens.redeem(_SECRET_KIND, credential)
        if stored is None:
            raise RefusedError(401, "invalid_api_key", "The client secret is wrong or has expired. Ask for a new one.")
        return Grant.from_json(stored).on(channel)

    async def mint(self, grant: Grant, seconds: int) -> str:
        return await self._host.store.tokens.issue(_SECRET_KIND, grant.to_json(), ttl_s=seconds, prefix=SECRET_PREFIX)

    def check_origin(self, connection: HTTPConnection, *, wildcard: bool = True) -> None:
        """Only browsers name an origin, and they attach cookies whichever page asks."""
        origin = connection.headers.get("origin", "").lower()
        if not origin or (wildcard and "*" in self.origins) or origin in self.origins:
            return
        if origin.partition("://")[2] != connection.headers.get("host", "").lower():
            raise RefusedError(403, "origin_not_allowed", "This page's origin is not in [server] allowed_origins.")


def _unauthorised() -> RefusedError:
    return RefusedError(401, "invalid_api_key", "The key is missing or wrong. Send it as 'Authorization: Bearer KEY'.")
