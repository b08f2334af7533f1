"""Twilio's voice webhook and media socket."""

from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from antiphon.app.server.phone.calls import MediaSocket, forged, issue_token
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, read_body
from antiphon.errors import StoreError
from antiphon.transports.phone import twilio

_MAX_FORM_BYTES = 2**15


def routes(server: Server) -> list[BaseRoute]:
    settings = server.host.config.telephony.twilio
    if settings is None:
        return []

    async def voice(request: Request) -> Response:
        body = await read_body(request, _MAX_FORM_BYTES)
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        query = request.scope["query_string"].decode(errors="replace")
        # The configured address, since whoever sends the request chooses its Host header.
        url = settings.public_url + twilio.VOICE_PATH + (f"?{query}" if query else "")
        if not twilio.is_signed(settings, request.headers, url, fields):
            raise forged("twilio", "public_url, auth_token and shared_keys")
        server.admission.pass_on_if_draining()
        form = dict(fields)
        if not form.get("CallSid"):
            raise RefusedError(400, "invalid_request", "The form has no CallSid. Use this URL as a voice webhook.")
        try:
            token = await issue_token(
                server,
                "twilio",
                settings,
                form["CallSid"],
                request.query_params,
                inbound=not form.get("Direction", "").startswith("outbound"),
                from_number=form.get("From", ""),
                to_number=form.get("To", ""),
            )
        except (RefusedError, StoreError):
            return Response(twilio.busy_twiml(settings), media_type="text/xml")
        return Response(twilio.connect_twiml(settings, token), media_type="text/xml")

    async def media(socket: WebSocket) -> None:
        url = settings.socket_url + twilio.MEDIA_PATH
        if not any(twilio.is_signed(settings, socket.headers, url + ending) for ending in ("", "/")):
            raise forged("twilio", "public_url, auth_token and shared_keys")
        await MediaSocket(server, "twilio", socket, lambda link: twilio.TwilioStream(link, settings)).run()

    return [Route(twilio.VOICE_PATH, voice, methods=["POST"]), WebSocketRoute(twilio.MEDIA_PATH, media)]
