"""A caller who types, and whose line drops and resumes as the Talk page's does."""

import asyncio
import contextlib
import json
import time
from urllib.parse import urlencode

from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from tests.cluster.machines import KEY
from tests.server.client import eventually

# As in web/talk/socket-connection.js.
RETRY_S, HANDSHAKE_S, FINAL_CLOSE_CODES = 0.4, 4, (1000, 1008)


class Browser:
    def __init__(self, address, key=KEY):
        self.said = []  # the agent's turns that were heard to their end
        self.resumed_at = []
        self.session_id = None
        self._address, self._key = address, key
        self._token = None
        self._sequence = 0
        self._events = []

    async def __aenter__(self):
        self._socket = await self._connect(self._key, open_timeout=60)
        self._line = asyncio.create_task(self._stay_on_the_line())
        await eventually(lambda: self._token)
        return self

    async def __aexit__(self, *exception):
        self._line.cancel()
        await asyncio.wait([self._line])
        await self._socket.close()

    def abandon_socket(self):
        self._socket.transport.abort()

    async def type(self, text):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        await self._send("conversation.item.create", item=item)
        await self._send("response.create")

    async def ask(self, text):
        count = len(self.said)
        await self.type(text)
        await eventually(lambda: len(self.said) > count)
        return self.said[count]

    async def pid(self):
        return int((await self.ask("who")).split()[1])

    async def approve(self, request):
        count = self._events.count("approval.armed")
        await self.type(request)
        await eventually(lambda: self._events.count("approval.armed") > count)
        await self.type("yes")

    async def hears(self, words):
        await eventually(lambda: any(words in each for each in self.said))

    def _connect(self, credential, *, open_timeout=HANDSHAKE_S, **query):
        url = f"ws://{self._address}/v1/realtime?{urlencode({'extensions': 'events,playback,resume', **query})}"
        protocols = ["realtime", f"openai-insecure-api-key.{credential}"]
        return connect(url, subprotocols=protocols, proxy=None, open_timeout=open_timeout, ping_interval=None)

    async def _send(self, kind, **fields):
        await self._socket.send(json.dumps({"type": kind, **fields}))

    async def _stay_on_the_line(self):
        while True:
            with contextlib.suppress(ConnectionClosed):
                async for text in self._socket:
                    await self._receive(json.loads(text))
            if self._socket.close_code in FINAL_CLOSE_CODES:
                return
            await asyncio.sleep(RETRY_S)
            with contextlib.suppress(OSError, WebSocketException):
                self._socket = await self._connect(self._token, after=self._sequence)

    async def _receive(self, event):
        self._sequence = event.get("sequence", self._sequence)
        match event["type"]:
            case "session.created":
                self.session_id = event["session"]["id"]
            case "antiphon.resume_token":
                self._token = event["token"]
            case "antiphon.resumed":
                self.resumed_at.append(time.monotonic())
            case "response.output_audio.delta":
                await self._send("antiphon.played", item_id=event["item_id"], audio_ms=event["end_ms"])
            case "antiphon.event":
                kind, payload = event["event"]["type"], event["event"]["payload"]
                self._events.append(kind)
                if kind == "assistant.turn.ended" and payload["heard_text"] and not payload["interrupted"]:
                    self.said.append(payload["heard_text"])
