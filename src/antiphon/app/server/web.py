"""Reading requests and writing answers, with errors in the shape that OpenAI's clients understand."""

from typing import Any

import orjson
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response

from antiphon.errors import AntiphonError
from antiphon.transports.realtime.client_events import Checked, decode, validate
from antiphon.transports.realtime.wire import ProtocolError

MAX_BODY_BYTES = 2**18


class RefusedError(AntiphonError):
    """Raise it in any route. A WebSocket that is not yet accepted gets the same HTTP answer."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def json_response(content: Any, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, {"Cache-Control": "no-store"}, "application/json")


async def read_body(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise RefusedError(413, "request_too_large", f"The request is over {limit} bytes. Send less.")
    except ClientDisconnect:
        raise RefusedError(400, "request_cut_short", "The request was cut short. Send it again.") from None
    return bytes(body)


async def read_json(request: Request, model: type[Checked]) -> Checked:
    return validate(model, decode(await read_body(request) or b"{}"))


def read_query(request: HTTPConnection, model: type[Checked]) -> Checked:
    return validate(model, dict(request.query_params))


async def answer_error(connection: HTTPConnection, error: Exception) -> Response:
    match error:
        case RefusedError():
            status, code = error.status, error.code
        case ProtocolError():
            status, code = 400, error.code
        case _:
            status, code = 503, "unavailable"
    kind = "server_error" if status >= 500 else "invalid_request_error"
    response = json_response({"error": {"type": kind, "code": code, "message": str(error)}}, status)
    if status in (429, 503):
        response.headers["Retry-After"] = "1"
    return response
