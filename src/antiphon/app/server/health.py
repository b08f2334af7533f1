"""Whether a load balancer should send calls here."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from antiphon.app.server.state import Server
from antiphon.app.server.web import json_response


def routes(server: Server) -> list[BaseRoute]:
    async def health(request: Request) -> Response:
        if server.admission.draining:
            return json_response({"status": "draining"}, 503)
        if server.admission.calls >= server.settings.max_calls:
            return json_response({"status": "full"}, 503)
        return json_response({"status": "ready"})

    return [Route("/healthz", health)]
