"""Metrics for the key's holder: of live calls for Prometheus, and of stored calls as JSON."""

import asyncio

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from antiphon.app.insight.stored import read_report, summarise
from antiphon.app.server.console.sessions import listed_sessions, sql_store, stored_session
from antiphon.app.server.state import Server
from antiphon.app.server.web import json_response


def routes(server: Server) -> list[BaseRoute]:
    # Only now, by when a parent of several workers has said where they share their counts.
    from antiphon.app.insight.prometheus import MEDIA_TYPE, Prometheus

    prometheus = Prometheus()
    server.host.telemetry.sinks.append(prometheus.note)

    async def scrape(request: Request) -> Response:
        server.access.operator(request)
        return Response(await asyncio.to_thread(prometheus.render), media_type=MEDIA_TYPE)

    async def of_one(request: Request) -> Response:
        store = sql_store(server, request)
        return json_response(await read_report(store, await stored_session(store, request)))

    async def of_many(request: Request) -> Response:
        store = sql_store(server, request)
        return json_response(await summarise(store, await listed_sessions(store, request)))

    return [Route("/metrics", scrape), Route("/api/metrics", of_many), Route("/api/sessions/{id}/metrics", of_one)]
