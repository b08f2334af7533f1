"""Notifications over HTTP, for the key's holder. The server and the device have the same routes."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from antiphon.app.host import Host
from antiphon.app.server.access import Access
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, json_response, read_json
from antiphon.store.notifications import Notification, QueueFullError


def routes(server: Server) -> list[BaseRoute]:
    return notification_routes(server.host, server.access, None)


def notification_routes(host: Host, access: Access, owner: str | None) -> list[BaseRoute]:
    """A device has one user, its `owner`. A server must be told whom it is for."""

    def principal(request: Request, in_body: str | None = None) -> str:
        named = in_body or request.query_params.get("principal") or owner
        if not named:
            raise RefusedError(400, "missing_principal", "Say whom it is for, with `principal`.")
        return named

    async def post(request: Request) -> Response:
        access.operator(request)
        body = await read_json(request, Notification)
        fields = body.model_dump(exclude_unset=True)
        fields["principal"] = principal(request, fields.get("principal"))
        try:
            key = await host.notify(**fields)
        except QueueFullError as error:
            raise RefusedError(429, "queue_full", str(error)) from None
        return json_response({"key": key}, 202)

    async def listing(request: Request) -> Response:
        access.operator(request)
        pending = await host.notifications.pending(principal(request))
        return json_response({"notifications": [each.public() for each in pending]})

    async def resolve(request: Request) -> Response:
        access.operator(request)
        resolved = await host.notifications.resolve(principal(request), request.path_params["key"])
        return json_response({"resolved": resolved})

    return [
        Route("/api/notifications", post, methods=["POST"]),
        Route("/api/notifications", listing),
        Route("/api/notifications/{key:path}", resolve, methods=["DELETE"]),
    ]
