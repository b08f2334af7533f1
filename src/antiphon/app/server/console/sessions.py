"""Stored sessions over HTTP, for the key's holder. `?principal=` limits any request to that caller's own."""

import asyncio
from dataclasses import asdict

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from antiphon.app.insight.report import report_call
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, json_response, read_query
from antiphon.errors import AntiphonError, StoreError
from antiphon.store import SqlStore, archive, erasure
from antiphon.store.export import MEDIA_TYPES, entry_fields, export

_FAULTS = ("error", "provider.reconnecting")


class _Listing(BaseModel):
    principal: str | None = None
    search: str | None = Field(None, max_length=200)
    before: float | None = Field(None, allow_inf_nan=False)
    limit: int = Field(50, ge=1, le=1000)


def sql_store(server: Server, request: Request) -> SqlStore:
    """For the key's holder alone."""
    server.access.operator(request)
    if not isinstance(server.host.store, SqlStore):
        raise RefusedError(501, "no_archive", "This server's store cannot be browsed. Configure [store] url.")
    return server.host.store


async def stored_session(store: SqlStore, request: Request) -> archive.Summary:
    try:
        return await archive.get_session(store, request.path_params["id"], request.query_params.get("principal"))
    except archive.UnknownSessionError as error:
        raise RefusedError(404, "session_not_found", str(error)) from None


async def listed_sessions(store: SqlStore, request: Request) -> list[archive.Summary]:
    query = read_query(request, _Listing)
    return await archive.find_sessions(
        store, principal=query.principal, containing=query.search, before=query.before, limit=query.limit
    )


def routes(server: Server) -> list[BaseRoute]:
    async def listing(request: Request) -> Response:
        return json_response({"sessions": await listed_sessions(sql_store(server, request), request)})

    async def show(request: Request) -> Response:
        store = sql_store(server, request)
        session = await stored_session(store, request)
        entries = [entry_fields(entry) for entry in await archive.read_transcript(store, session)]
        return json_response(asdict(session) | {"entries": entries})

    async def timeline(request: Request) -> Response:
        store = sql_store(server, request)
        session = await stored_session(store, request)
        events = await store.read_events(session.id)
        report = await asyncio.to_thread(report_call, events)
        faults = [{"at_ms": at_ms, "message": told.get("message")} for at_ms, kind, told in events if kind in _FAULTS]
        live = server.host.sessions.get(session.id)
        return json_response({"report": report, "faults": faults, "floor": live.floor if live else None})

    async def download(request: Request) -> Response:
        store, form = sql_store(server, request), request.query_params.get("format", "jsonl").lower()
        if form not in MEDIA_TYPES:
            raise RefusedError(400, "invalid_value", f"The format must be one of {', '.join(MEDIA_TYPES)}.")
        session = await stored_session(store, request)
        try:
            data = await export(store, session, form)
        except StoreError:
            raise
        except AntiphonError as error:
            raise RefusedError(404, "no_recording", str(error)) from None
        headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
        return StreamingResponse(data, headers=headers, media_type=MEDIA_TYPES[form])

    async def erase_one(request: Request) -> Response:
        store = sql_store(server, request)
        session = await stored_session(store, request)
        if live := server.host.sessions.get(session.id):
            await live.end("erased")
        return json_response(await erasure.erase_session(store, session.id))

    async def erase_all(request: Request) -> Response:
        store, principal = sql_store(server, request), request.query_params.get("principal")
        if not principal:
            raise RefusedError(400, "missing_principal", "Name whose sessions to erase, with ?principal=.")
        live = [session for session in server.host.sessions.values() if session.call.principal == principal]
        await asyncio.gather(*(session.end("erased") for session in live))
        return json_response(await erasure.erase_principal(store, principal))

    return [
        Route("/api/sessions", listing),
        Route("/api/sessions", erase_all, methods=["DELETE"]),
        Route("/api/sessions/{id}", show),
        Route("/api/sessions/{id}", erase_one, methods=["DELETE"]),
        Route("/api/sessions/{id}/timeline", timeline),
        Route("/api/sessions/{id}/export", download),
    ]
