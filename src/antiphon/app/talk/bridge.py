"""The device's HTTP interface: a button's wake-up, typed requests that are answered aloud, and a keypad's secrets."""

from functools import partial

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from antiphon.app.background.routes import notification_routes
from antiphon.app.server.access import Access
from antiphon.app.server.web import RefusedError, answer_error, json_response, read_json
from antiphon.app.talk import OWNER
from antiphon.app.talk.chat import Chat
from antiphon.app.talk.context import CLEARED, clear_context
from antiphon.app.talk.daemon import Daemon
from antiphon.errors import AntiphonError
from antiphon.runtime.events import Event
from antiphon.runtime.session import MAX_TEXT_CHARS, Session


class _ChatRequest(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    message: str = Field(min_length=1, max_length=MAX_TEXT_CHARS, validation_alias=AliasChoices("message", "text"))


class _Secret(BaseModel):
    value: str = Field(min_length=1, max_length=MAX_TEXT_CHARS)


class Bridge:
    def __init__(self, daemon: Daemon, key: str) -> None:
        self._daemon = daemon
        self._access = Access(daemon.host, key, None)
        self._chat: Chat | None = None
        self._waking = self._saying_goodbye = self._at_gate = self._wants_secret = False
        daemon.subscribe(self._on_event)
        routes = [
            Route("/healthz", self._health),
            Route("/api/wake", self._wake, methods=["POST"]),
            Route("/api/chat", self._start_chat, methods=["POST"]),
            Route("/api/chat", self._cancel_chat, methods=["DELETE"]),
            Route("/api/secret", self._give_secret, methods=["POST"]),
            Route("/api/context", self._clear_context, methods=["DELETE"]),
            *notification_routes(daemon.host, self._access, OWNER),
        ]
        self.application = Starlette(routes=routes, exception_handlers={AntiphonError: answer_error})

    @property
    def _has_device(self) -> bool:
        return self._daemon.card.devices is not None

    async def _health(self, request: Request) -> Response:
        return json_response({"ready": self._has_device}, 200 if self._has_device else 503)

    async def _wake(self, request: Request) -> Response:
        self._access.operator(request)
        return json_response({"session_id": (await self._daemon.awake("http")).id})

    async def _start_chat(self, request: Request) -> Response:
        self._access.operator(request)
        body = await read_json(request, _ChatRequest)
        self._refuse_if_busy()
        self._waking = True
        try:
            session = await self._daemon.awake("chat")
        finally:
            self._waking = False
        chat = self._follow(session)
        session.send_text(body.message, text_only=not self._has_device)
        return chat

    async def _cancel_chat(self, request: Request) -> Response:
        self._access.operator(request)
        cancelled = self._chat is not None and not self._chat.over
        if self._chat:
            self._chat.cancel()
        return json_response({"cancelled": cancelled})

    async def _give_secret(self, request: Request) -> Response:
        self._access.operator(request)
        body = await read_json(request, _Secret)
        session = self._daemon.session
        if session is None or not session.submit_secret(body.value):
            raise RefusedError(409, "not_asked", "No tool is waiting for a secret. Make the request again.")
        return self._follow(session)

    async def _clear_context(self, request: Request) -> Response:
        self._access.operator(request)
        if session := self._daemon.session:
            await session.end(CLEARED)
        await clear_context(self._daemon.host)
        return json_response({"cleared": True})

    def _refuse_if_busy(self) -> None:
        if self._waking or (self._chat and not self._chat.over):
            raise RefusedError(409, "busy", "Another request is being answered. Wait for it, or cancel it.")
        if self._wants_secret:  # an ordinary message would be taken for it
            raise RefusedError(409, "secret_wanted", "A tool is waiting for a secret. Send it to /api/secret.")
        session = self._daemon.session
        if session is None or session.idle or self._saying_goodbye or not self._has_device:
            return
        if not (self._at_gate and session.floor != "user"):
            raise RefusedError(409, "busy", "Somebody is speaking, or a tool is running. Try again in a moment.")

    def _follow(self, session: Session) -> Chat:
        presence = self._daemon.presence
        presence.set_reader(True)
        self._chat = Chat(session, partial(presence.set_reader, False), aloud=self._has_device)
        return self._chat

    def _on_event(self, event: Event) -> None:
        match event.type:
            case "tool.requested":
                self._saying_goodbye = event.payload["name"] == "end_conversation"
            case "user.turn.committed":
                self._saying_goodbye = False
            case "approval.armed" | "approval.resolved":
                self._at_gate = event.type == "approval.armed"
            case "secure_entry.requested" | "secure_entry.ended":
                self._wants_secret = event.type == "secure_entry.requested"
            case "session.ended":
                self._saying_goodbye = self._at_gate = self._wants_secret = False
