"""The device's HTTP interface: a button's wake-up, and typed requests that are answered aloud."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Any

import orjson
from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from antiphon.app.background.routes import notification_routes
from antiphon.app.concurrency import first_of
from antiphon.app.server.access import Access
from antiphon.app.server.web import RefusedError, answer_error, json_response, read_json
from antiphon.app.talk import OWNER
from antiphon.app.talk.daemon import Daemon
from antiphon.errors import AntiphonError
from antiphon.runtime.events import Event
from antiphon.runtime.session import MAX_TEXT_CHARS, Session


class _ChatRequest(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    message: str = Field(min_length=1, max_length=MAX_TEXT_CHARS, validation_alias=AliasChoices("message", "text"))


class _Chat(StreamingResponse):
    """One typed request, as server-sent events. It stays open across tool rounds, and hanging up cancels it."""

    def __init__(self, session: Session, message: str) -> None:
        super().__init__(self._stream(), media_type="text/event-stream", headers={"Cache-Control": "no-store"})
        self.over = False
        self._session = session
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()  # bounded by the length of one answer
        self._responses: set[str] = set()
        self._heard: list[str] = []
        self._interrupted = False
        self._error: Mapping[str, Any] | None = None
        self._unsubscribe = session.subscribe(self._on_event)
        session.send_text(message)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        settled = asyncio.create_task(self._session.wait_idle())
        settled.add_done_callback(lambda _: self._finish())

        async def hung_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        try:
            await first_of(self.stream_response(send), hung_up())
        finally:
            self.cancel()
            settled.cancel()

    def cancel(self) -> None:
        if not self.over:
            self._interrupted = True
            self._session.interrupt()
            self._finish()

    def _on_event(self, event: Event) -> None:
        payload = event.payload
        match event.type:
            case "assistant.turn.started" if not payload["private"]:
                self._responses.add(payload["response_id"])
            case "assistant.text.delta" if payload["response_id"] in self._responses:
                self._put("delta", {"text": payload["text"]})
            case "assistant.turn.ended" if payload["response_id"] in self._responses:
                self._heard.append(payload["heard_text"])
                self._interrupted |= payload["interrupted"]
            case "user.turn.committed" if not payload["typed"]:  # what is answered next was asked aloud
                self._interrupted = True
                self._finish()
            case "error":
                self._error = payload

    def _finish(self) -> None:
        if self.over:
            return
        self.over = True
        self._unsubscribe()
        if self._error:
            self._put("error", self._error)
        else:
            self._put("done", {"heard_text": " ".join(filter(None, self._heard)), "interrupted": self._interrupted})
        self._lines.put_nowait(None)

    def _put(self, kind: str, data: Mapping[str, Any]) -> None:
        self._lines.put_nowait(b"event: %b\ndata: %b\n\n" % (kind.encode(), orjson.dumps({"type": kind, **data})))

    async def _stream(self) -> AsyncIterator[bytes]:
        while line := await self._lines.get():
            yield line


class Bridge:
    def __init__(self, daemon: Daemon, key: str) -> None:
        self._daemon = daemon
        self._access = Access(daemon.host, key, None)
        self._chat: _Chat | None = None
        self._waking = self._saying_goodbye = False
        daemon.subscribe(self._on_event)
        routes = [
            Route("/healthz", self._health),
            Route("/api/wake", self._wake, methods=["POST"]),
            Route("/api/chat", self._start_chat, methods=["POST"]),
            Route("/api/chat", self._cancel_chat, methods=["DELETE"]),
            *notification_routes(daemon.host, self._access, OWNER),
        ]
        self.application = Starlette(routes=routes, exception_handlers={AntiphonError: answer_error})

    async def _health(self, request: Request) -> Response:
        ready = self._daemon.card.devices is not None
        return json_response({"ready": ready}, 200 if ready else 503)

    async def _wake(self, request: Request) -> Response:
        self._access.operator(request)
        return json_response({"session_id": (await self._daemon.awake("http")).id})

    async def _start_chat(self, request: Request) -> Response:
        self._access.operator(request)
        body = await read_json(request, _ChatRequest)
        if self._waking or (self._chat and not self._chat.over):
            raise RefusedError(409, "busy", "Another request is being answered. Wait for it, or cancel it.")
        was_talking = self._daemon.session is not None and not self._daemon.session.idle
        if was_talking and not self._saying_goodbye:
            raise RefusedError(409, "busy", "Somebody is speaking. Try again in a moment.")
        if self._daemon.card.devices is None:
            raise RefusedError(503, "no_device", "The speaker or the microphone has gone. Connect it and try again.")
        self._waking = True
        try:
            self._chat = _Chat(await self._daemon.awake("chat"), body.message)
        finally:
            self._waking = False
        return self._chat

    async def _cancel_chat(self, request: Request) -> Response:
        self._access.operator(request)
        cancelled = self._chat is not None and not self._chat.over
        if self._chat:
            self._chat.cancel()
        return json_response({"cancelled": cancelled})

    def _on_event(self, event: Event) -> None:
        if event.type == "tool.requested":
            self._saying_goodbye = event.payload["name"] == "end_conversation"
        elif event.type in ("user.turn.committed", "session.ended"):
            self._saying_goodbye = False
