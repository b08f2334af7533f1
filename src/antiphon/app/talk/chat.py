"""One typed request and its answer, as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any

import orjson
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from antiphon.app.concurrency import first_of
from antiphon.runtime.events import Event
from antiphon.runtime.session import Session


class Chat(StreamingResponse):
    """It stays open across tool rounds, until the agent has finished or needs the user. Hanging up cancels it.

    If nothing can be heard `aloud`, it carries private speech too, which would otherwise reach nobody.
    """

    def __init__(self, session: Session, on_over: Callable[[], None], *, aloud: bool) -> None:
        super().__init__(self._stream(), media_type="text/event-stream", headers={"Cache-Control": "no-store"})
        self.over = False
        self._session, self._on_over, self._aloud = session, on_over, aloud
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()  # bounded by the length of one answer
        self._responses: set[str] = set()
        self._heard: list[str] = []
        self._interrupted = False
        self._error: Mapping[str, Any] | None = None
        self._unsubscribe = session.subscribe(self._on_event)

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
            case "assistant.turn.started" if not (payload["private"] and self._aloud):
                self._responses.add(payload["response_id"])
            case "assistant.text.delta" if payload["response_id"] in self._responses:
                self._put("delta", {"text": payload["text"]})
            case "assistant.turn.ended" if payload["response_id"] in self._responses:
                self._heard.append(payload["heard_text"])
                self._interrupted |= payload["interrupted"]
            case "user.turn.committed" if not payload["typed"]:  # what is answered next was asked aloud
                self._interrupted = True
                self._finish()
            case "approval.armed":
                self._finish(awaits="approval")
            case "secure_entry.requested":
                self._finish(awaits="secret", prompt=payload["prompt"])
            case "error":
                self._error = payload

    def _finish(self, **needs: str) -> None:
        if self.over:
            return
        self.over = True
        self._unsubscribe()
        self._on_over()
        if self._error and not needs:
            self._put("error", self._error)
        else:
            heard = " ".join(filter(None, self._heard))
            self._put("done", {"heard_text": heard, "interrupted": self._interrupted, **needs})
        self._lines.put_nowait(None)

    def _put(self, kind: str, data: Mapping[str, Any]) -> None:
        self._lines.put_nowait(b"event: %b\ndata: %b\n\n" % (kind.encode(), orjson.dumps({"type": kind, **data})))

    async def _stream(self) -> AsyncIterator[bytes]:
        while line := await self._lines.get():
            yield line
