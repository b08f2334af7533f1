"""The ledger over HTTP, for the key's holder: list operations, approve them, and settle unknown outcomes."""

from typing import Literal

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, json_response, read_json, read_query
from antiphon.errors import AntiphonError, StoreError
from antiphon.ports.ledger import UNSETTLED
from antiphon.runtime.actions import decide_operation, resolve_operation


class _Listing(BaseModel):
    session: str | None = None
    principal: str | None = None
    unsettled: bool = False
    limit: int = Field(100, ge=1, le=1000)


class _Decision(BaseModel):
    decision: Literal["approve", "deny", "done", "failed"]
    by: str = Field("operator", min_length=1, max_length=100)
    note: str = Field("", max_length=1000)


def routes(server: Server) -> list[BaseRoute]:
    async def listing(request: Request) -> Response:
        server.access.operator(request)
        query = read_query(request, _Listing)
        found = await server.host.store.ledger.find(
            session_id=query.session,
            principal=query.principal,
            states=UNSETTLED if query.unsettled else None,
            limit=query.limit,
        )
        return json_response({"operations": found})

    async def decide(request: Request) -> Response:
        server.access.operator(request)
        body, ledger, operation_id = (
            await read_json(request, _Decision),
            server.host.store.ledger,
            request.path_params["id"],
        )
        try:
            if body.decision in ("approve", "deny"):
                decided = await decide_operation(ledger, operation_id, approved=body.decision == "approve", by=body.by)
            else:
                done = body.decision == "done"
                decided = await resolve_operation(ledger, operation_id, done=done, by=body.by, note=body.note)
        except StoreError:
            raise
        except AntiphonError as error:
            raise RefusedError(409, "wrong_state", str(error)) from None
        return json_response(decided)

    return [Route("/api/operations", listing), Route("/api/operations/{id}", decide, methods=["POST"])]
