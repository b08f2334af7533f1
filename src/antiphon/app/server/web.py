"""Reading requests and writing answers, with errors in the shape that OpenAI's clients understand."""

from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from antiphon.errors import AntiphonError
from antiphon.transports.realtime.wire import ProtocolError

MAX_BODY_BYTES = 2**18
Model = TypeVar("Model", bound=BaseModel)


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
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise RefusedError(413, "request_too_large", f"The request is over {limit} bytes. Send less.")
    return bytes(body)


async def read_json(request: Request, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(await read_body(request) or b"{}")
    except ValidationError as error:
        raise ProtocolError.describing(error) from None


def read_query(request: Request, model: type[Model]) -> Model:
    try:
        return model.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise ProtocolError.describing(error) from None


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
