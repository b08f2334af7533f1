"""The Configuration page's API. A saved change takes effect when the server next starts."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from antiphon.app.config.editing import ConfigFile, Edit, StaleEditError
from antiphon.app.config.records import provider_record
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, json_response, read_json
from antiphon.errors import AntiphonError, ConfigError
from antiphon.ports.provider import SessionSettings
from antiphon.providers import registry
from antiphon.runtime.aside import ask_aside

T = TypeVar("T")
TEST_LIMIT_S = 60


class _Change(BaseModel):
    version: str = ""
    name: str
    record: dict[str, Any] | None = None
    use: bool = False

    @property
    def edit(self) -> Edit:
        return Edit(self.name, self.record, self.use)


def routes(server: Server) -> list[BaseRoute]:
    async def on_file(work: Callable[[ConfigFile], T]) -> T:
        if (path := server.host.config.path) is None:
            raise RefusedError(501, "no_file", "This server's configuration is given in code. Change it there.")
        try:
            return await asyncio.to_thread(lambda: work(ConfigFile(path)))
        except ConfigError as error:
            raise RefusedError(409 if isinstance(error, StaleEditError) else 400, "invalid_edit", str(error)) from None

    async def show(request: Request) -> Response:
        server.access.operator(request)
        return json_response(await on_file(lambda file: file.describe() | {"types": registry.describe_all()}))

    async def save(request: Request) -> Response:
        server.access.operator(request)
        change = await read_json(request, _Change)

        def write(file: ConfigFile) -> dict[str, Any]:
            file.apply(change.edit)
            file.save(change.version)
            return ConfigFile(file.path).describe()

        return json_response(await on_file(write))

    async def test(request: Request) -> Response:
        server.access.operator(request)
        change = await read_json(request, _Change)
        provider = await on_file(
            lambda file: registry.create_provider(change.name, provider_record(file.apply(change.edit), change.name))
        )
        try:
            async with asyncio.timeout(TEST_LIMIT_S):
                await provider.warm(SessionSettings())
                answer = await ask_aside(provider, "Answer in one word.", "Say hello.")
        except TimeoutError:
            return json_response(
                {"ok": False, "message": f"No answer in {TEST_LIMIT_S} s. Try `antiphon doctor --live`."}
            )
        except AntiphonError as error:
            return json_response({"ok": False, "message": str(error)})
        finally:
            await provider.close()
        return json_response({"ok": True, "message": f"The model answered: {answer[:200]}"})

    return [
        Route("/api/configuration", show),
        Route("/api/configuration", save, methods=["POST"]),
        Route("/api/configuration/test", test, methods=["POST"]),
    ]
