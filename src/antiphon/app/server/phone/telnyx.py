"""Telnyx's Call Control webhook and media socket."""

import logging

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from antiphon.app.server.phone.media import MediaSocket
from antiphon.app.server.phone.switchboard import Switchboard
from antiphon.app.server.state import Server
from antiphon.app.server.web import read_body
from antiphon.transports.phone import telnyx
from antiphon.transports.phone.numbers import Parties
from antiphon.transports.phone.settings import TelnyxSettings
from antiphon.transports.realtime.client_events import decode, validate

log = logging.getLogger(__name__)

_ORDINARY_ENDS = ("normal_clearing", "originator_cancel", "time_limit")


class _Leg(BaseModel):
    call_control_id: str = ""
    client_state: str | None = None
    direction: str | None = None
    from_number: str | None = Field(None, alias="from")
    to: str | None = None
    hangup_cause: str | None = None


class _Event(BaseModel):
    event_type: str
    payload: _Leg


class _Webhook(BaseModel):
    data: _Event


def routes(server: Server) -> list[BaseRoute]:
    settings = server.host.config.telephony.telnyx
    if settings is None:
        return []
    switchboard = Switchboard(server, "telnyx", settings)

    async def voice(request: Request) -> Response:
        body = await read_body(request)
        if not telnyx.is_signed(settings, request.headers, body):
            raise switchboard.forged("webhook", "this machine's clock, and public_key")
        event = validate(_Webhook, decode(body)).data
        if event.event_type in ("call.initiated", "call.answered"):
            server.admission.pass_on_if_draining()
        server.spawn(_react(switchboard, settings, event))  # Telnyx sends it again unless it is answered quickly
        return Response()

    async def media(socket: WebSocket) -> None:
        token = socket.path_params["token"]
        await MediaSocket(switchboard, socket, lambda link: telnyx.TelnyxStream(link, settings, token)).run()

    return [Route(telnyx.VOICE_PATH, voice, methods=["POST"]), WebSocketRoute(telnyx.MEDIA_PATH + "/{token}", media)]


async def _react(switchboard: Switchboard, settings: TelnyxSettings, event: _Event) -> None:
    leg, state = event.payload, telnyx.read_state(event.payload.client_state)
    if event.event_type == "call.initiated" and leg.direction == "incoming":
        await _connect(switchboard, settings, leg, {}, inbound=True)
    elif event.event_type == "call.answered" and "dialled" in state:
        await _connect(switchboard, settings, leg, state["dialled"], inbound=False)
    elif event.event_type == "streaming.failed" and "transferred" not in state:
        log.warning("Telnyx could not stream a call. Check that public_url in [telephony.telnyx] takes WebSockets.")
        await telnyx.hang_up(settings, leg.call_control_id)
    elif event.event_type == "call.hangup" and "transfer_of" in state:
        # If the person did not answer, the caller's own leg is left up, and silent.
        if state["token"] and leg.hangup_cause not in _ORDINARY_ENDS:
            await telnyx.restart_stream(settings, state["transfer_of"], state["token"])
        else:
            await telnyx.hang_up(settings, state["transfer_of"])


async def _connect(
    switchboard: Switchboard, settings: TelnyxSettings, leg: _Leg, details: dict[str, str], *, inbound: bool
) -> None:
    call_id, parties = leg.call_control_id, Parties.of(leg.from_number or "", leg.to or "", inbound=inbound)
    if token := await switchboard.offer(call_id, parties, details):
        await telnyx.start_stream(settings, call_id, token, answer=inbound)
    else:
        await (telnyx.reject if inbound else telnyx.hang_up)(settings, call_id)
