"""Twilio's webhooks and media socket."""

from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from antiphon.app.server.phone.media import MediaSocket
from antiphon.app.server.phone.switchboard import Switchboard
from antiphon.app.server.state import Server
from antiphon.app.server.web import RefusedError, read_body
from antiphon.transports.phone import twilio
from antiphon.transports.phone.numbers import Parties

_MAX_FORM_BYTES = 2**15
_SIGNING_SETTINGS = "public_url, auth_token and shared_keys"
_NOT_TAKEN = ("busy", "no-answer", "failed")


def routes(server: Server) -> list[BaseRoute]:
    settings = server.host.config.telephony.twilio
    if settings is None:
        return []
    switchboard = Switchboard(server, "twilio", settings)

    async def signed_form(request: Request, path: str) -> dict[str, str]:
        body = await read_body(request, _MAX_FORM_BYTES)
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        query = request.scope["query_string"].decode(errors="replace")
        # The configured address, since whoever sends the request chooses its Host header.
        url = settings.public_url + path + (f"?{query}" if query else "")
        if not twilio.is_signed(settings, request.headers, url, fields):
            raise switchboard.forged("webhook", _SIGNING_SETTINGS)
        return dict(fields)

    async def voice(request: Request) -> Response:
        form = await signed_form(request, twilio.VOICE_PATH)
        server.admission.pass_on_if_draining()
        if not form.get("CallSid"):
            raise RefusedError(400, "invalid_request", "The form has no CallSid. Use this URL as a voice webhook.")
        inbound = not form.get("Direction", "").startswith("outbound")
        parties = Parties.of(form.get("From", ""), form.get("To", ""), inbound=inbound)
        if token := await switchboard.offer(form["CallSid"], parties, request.query_params):
            return _answer(twilio.connect_twiml(settings, token))
        return _answer(twilio.busy_twiml(settings) if inbound else twilio.HANG_UP_TWIML)

    async def after_transfer(request: Request) -> Response:
        token = request.path_params["token"]
        form = await signed_form(request, f"{twilio.RETURN_PATH}/{token}")
        not_taken = form.get("DialCallStatus") in _NOT_TAKEN
        return _answer(twilio.connect_twiml(settings, token) if not_taken else twilio.HANG_UP_TWIML)

    async def media(socket: WebSocket) -> None:
        url = f"{settings.socket_url}{twilio.MEDIA_PATH}/{socket.path_params['key']}"
        if not any(twilio.is_signed(settings, socket.headers, url + ending) for ending in ("", "/")):
            raise switchboard.forged("media socket", _SIGNING_SETTINGS)
        await MediaSocket(switchboard, socket, lambda link: twilio.TwilioStream(link, settings, url)).run()

    return [
        Route(twilio.VOICE_PATH, voice, methods=["POST"]),
        Route(twilio.RETURN_PATH + "/{token}", after_transfer, methods=["POST"]),
        WebSocketRoute(twilio.MEDIA_PATH + "/{key}", media),
    ]


def _answer(twiml: str) -> Response:
    return Response(twiml, media_type="text/xml")
