"""Whether a load balancer should send calls here."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from antiphon.app.server.state import Server
from antiphon.app.server.web import json_response


def routes(server: Server) -> list[BaseRoute]:
    async def health(request: Request) -> Response:
        status = server.admission.status
        return json_response({"status": status}, 200 if status == "ready" else 503)

    return [Route("/healthz", health)]
