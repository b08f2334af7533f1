"""The ASGI application, to run by itself or to mount in another."""

import contextlib
import os
from collections.abc import AsyncIterator

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from antiphon.agent.agent import Agent
from antiphon.app.background import routes as notifications
from antiphon.app.given_config import GivenConfig
from antiphon.app.host import Host
from antiphon.app.server import health, metrics, pages
from antiphon.app.server.access import Authenticate
from antiphon.app.server.console import configuration, operations, sessions
from antiphon.app.server.phone import telnyx, twilio
from antiphon.app.server.realtime import webrtc, websocket
from antiphon.app.server.settings import KEY_VARIABLE, ServerSettings
from antiphon.app.server.state import Server
from antiphon.app.server.web import answer_error
from antiphon.errors import AntiphonError, ConfigError

# Each has `routes(server) -> list[BaseRoute]`.
ROUTE_MODULES = (
    health,
    websocket,
    webrtc,
    twilio,
    telnyx,
    sessions,
    operations,
    configuration,
    metrics,
    notifications,
    pages,
)


class Application:
    def __init__(self, server: Server) -> None:
        self.server = server
        cors = Middleware(
            CORSMiddleware,
            allow_origins=server.access.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Location"],
        )
        self._routes = Starlette(
            routes=[route for module in ROUTE_MODULES for route in module.routes(server)],
            middleware=[cors] if server.access.origins else [],
            exception_handlers={AntiphonError: answer_error},
            lifespan=self.lifespan,
        )

    @contextlib.asynccontextmanager
    async def lifespan(self, parent: object = None) -> AsyncIterator[None]:
        """A mounted application is told of no start or stop, so its parent must enter this."""
        async with self.server.running():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self.server.ready or scope["type"] == "lifespan":
            await self._routes(scope, receive, send)
        else:
            error = AntiphonError("Antiphon is not running. Give its `lifespan` to the application that mounts it.")
            response = await answer_error(HTTPConnection(scope), error)
            await response(scope, receive, send)


def configured_key(settings: ServerSettings) -> str | None:
    key = os.environ.get(KEY_VARIABLE) or (settings.api_key.get_secret_value() if settings.api_key else "")
    return key.strip() or None


def create_app(
    agent: Agent | Host, config: GivenConfig = None, *, authenticate: Authenticate | None = None
) -> Application:
    """`authenticate` turns a request into the `Call` that it may place, or into None. The key works beside it."""
    host = agent if isinstance(agent, Host) else Host(agent, config)
    key = configured_key(host.config.server)
    if not key and not authenticate:
        raise ConfigError(f"Nobody could call: set {KEY_VARIABLE} or [server] api_key, or pass `authenticate`.")
    return Application(Server(host, key, authenticate))
