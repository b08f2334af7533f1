"""Telnyx's Call Control webhook and media socket."""

import logging

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from antiphon.app.server.phone.calls import MediaSocket, forged, issue_token
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, read_body
from antiphon.errors import StoreError
from antiphon.transports.phone import telnyx
from antiphon.transports.phone.rest import CarrierError
from antiphon.transports.phone.settings import TelnyxSettings
from antiphon.transports.realtime.wire import ProtocolError

log = logging.getLogger(__name__)


class _Leg(BaseModel):
    call_control_id: str = ""
    client_state: str | None = None
    direction: str | None = None
    from_number: str | None = Field(None, alias="from")
    to: str | None = None


class _Event(BaseModel):
    event_type: str
    payload: _Leg


class _Webhook(BaseModel):
    data: _Event


def routes(server: Server) -> list[BaseRoute]:
    settings = server.host.config.telephony.telnyx
    if settings is None:
        return []

    async def voice(request: Request) -> Response:
        body = await read_body(request)
        if not telnyx.is_signed(settings, request.headers, body):
            raise forged("telnyx", "this machine's clock, and public_key")
        try:
            event = _Webhook.model_validate_json(body).data
        except ValidationError as error:
            raise ProtocolError.describing(error) from None
        if event.event_type in ("call.initiated", "call.answered"):
            server.admission.pass_on_if_draining()
        server.spawn(_react(server, settings, event))  # Telnyx sends it again unless it is answered quickly
        return Response()

    async def media(socket: WebSocket) -> None:
        token = socket.path_params["token"]
        await MediaSocket(server, "telnyx", socket, lambda link: telnyx.TelnyxStream(link, settings, token)).run()

    return [Route(telnyx.VOICE_PATH, voice, methods=["POST"]), WebSocketRoute(telnyx.MEDIA_PATH + "/{token}", media)]


async def _react(server: Server, settings: TelnyxSettings, event: _Event) -> None:
    leg, state = event.payload, telnyx.read_state(event.payload.client_state)
    if event.event_type == "call.initiated" and leg.direction == "incoming":
        await _connect(server, settings, leg, {}, inbound=True)
    elif event.event_type == "call.answered" and "dialled" in state:
        await _connect(server, settings, leg, state["dialled"], inbound=False)
    elif event.event_type == "streaming.failed":
        log.warning("Telnyx could not stream a call. Check that public_url in [telephony.telnyx] takes WebSockets.")
        await telnyx.hang_up(settings, leg.call_control_id)
    elif event.event_type == "call.hangup" and "transfer_of" in state:
        # If the person did not answer, the caller would be left on a silent line.
        await telnyx.hang_up(settings, state["transfer_of"])


async def _connect(
    server: Server, settings: TelnyxSettings, leg: _Leg, details: dict[str, str], *, inbound: bool
) -> None:
    call_id = leg.call_control_id
    try:
        try:
            token = await issue_token(
                server,
                "telnyx",
                settings,
                call_id,
                details,
                inbound=inbound,
                from_number=leg.from_number or "",
                to_number=leg.to or "",
            )
        except (RefusedError, StoreError):
            busy = telnyx.command(settings, call_id, "reject", cause="USER_BUSY") if inbound else None
            await (busy or telnyx.hang_up(settings, call_id))
        else:
            await telnyx.start_stream(settings, call_id, token, answer=inbound)
    except CarrierError as error:
        log.error("A phone call could not be answered: %s", error)
        await telnyx.hang_up(settings, call_id)
