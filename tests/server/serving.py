"""The real server on a loopback port, over a scripted model."""

import asyncio
import contextlib
from dataclasses import replace
from urllib.parse import urlencode

import httpx
import pytest
from fastapi import FastAPI
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from antiphon.agent.agent import Agent
from antiphon.agent.tools import tool
from antiphon.app.config import Config
from antiphon.app.host import Host
from antiphon.app.server.application import Application
from antiphon.app.server.process import bind, listening
from antiphon.app.server.settings import ServerSettings
from antiphon.app.server.state import Server
from antiphon.core.context import ToolExchange
from antiphon.models.end_of_turn import SilenceTimer
from antiphon.providers.cascade import CascadeProvider
from antiphon.testing import LoudnessDetector, MemoryStore, Use
from antiphon.testing.scripted import ScriptedModel, ScriptedRecogniser, ScriptedSpeaker, by_last_line
from tests.server.client import SPEECH, Client, eventually

KEY = "the-servers-key"
STORY = "A fox set out at dawn. It crossed the river, climbed the hill, and was home by dark."
WEATHER_TOOL = {
    "type": "function",
    "name": "weather",
    "description": "Tell the weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
REPLIES = {
    "hello": "Hello.",
    "story": STORY,
    "weather": Use("weather", {"city": "Oslo"}),
    "pay": Use("pay", {"euros": 40}),
}


def scripted_model(replies=REPLIES):
    def script(prompt):
        last = prompt.context[-1] if prompt.context else None
        return f"Result: {last.output}." if isinstance(last, ToolExchange) else by_last_line(replies)(prompt)

    return ScriptedModel(script, delay_s=0.02, word_s=0)


def scripted_host(
    agent=None,
    *,
    model=None,
    recogniser=None,
    detector=None,
    store=None,
    provider=None,
    silence_ms=200,
    telephony=None,
    **settings,
):
    parts = recogniser or ScriptedRecogniser(SPEECH, 0.01), model or scripted_model(), ScriptedSpeaker(0.01, speed=50)
    config = Config(
        server=ServerSettings(**{"port": 0, "max_lag_ms": 60_000, "max_load": 100} | settings),
        telephony=telephony or {},
    )
    return Host(
        agent or Agent("Be helpful."),
        # On a loaded machine they would come between the answers that the tests expect.
        config.model_copy(update={"flags": replace(config.flags, holding_phrases=False)}),
        providers=[provider or CascadeProvider("scripted", *([part] for part in parts))],
        speech_detector=detector or LoudnessDetector(),
        turn_detector=SilenceTimer(silence_ms),
        store=store or MemoryStore(),
    )


def bank():
    paid = []

    @tool(confirm="Pay {euros}?")
    async def pay(euros: int) -> str:
        """Pay the bill."""
        paid.append(euros)
        return "paid"

    return Agent("Be helpful.", [pay]), paid


class Site:
    def __init__(self, server, model, url):
        self.server, self.prompts, self.url = server, model.prompts, url
        self.socket_url = url.replace("http", "ws") + "/v1/realtime"
        self.sessions, self.event_types = [], []
        server.host.observe(self.sessions.append)
        server.host.observe(lambda session: session.subscribe(lambda event: self.event_types.append(event.type)))

    @property
    def session(self):
        return self.sessions[-1]

    @contextlib.asynccontextmanager
    async def connect(self, credential=KEY, *, origin=None, wait=True, **query):
        headers = {"Authorization": f"Bearer {credential}"} if credential else {}
        url = f"{self.socket_url}?{urlencode(query)}"
        async with connect(url, additional_headers=headers, origin=origin, proxy=None, max_queue=None) as socket:
            client = Client(socket, extended="extensions" in query)
            if wait:
                await client.until("session.created")
                await eventually(lambda: self.session.id in self.server.host.sessions)
            yield client

    async def refusal(self, credential=KEY, **options):
        with pytest.raises(InvalidStatus) as refused:
            async with self.connect(credential, wait=False, **options):
                pass
        return refused.value.response.status_code

    async def post(self, path, credential=KEY, **body):
        async with httpx.AsyncClient(trust_env=False, verify=False) as http:
            return await http.post(self.url + path, headers={"Authorization": f"Bearer {credential}"}, **body)

    async def secret(self, **fields):
        return (await self.post("/v1/realtime/client_secrets", json=fields)).json()["value"]


@contextlib.asynccontextmanager
async def serving(agent=None, *, replies=REPLIES, authenticate=None, mount="", **options):
    model = scripted_model(replies)
    server = Server(scripted_host(agent, model=model, **options), KEY, authenticate)
    application = Application(server)
    root = FastAPI() if mount else application
    if mount:
        root.mount(mount, application)
    with bind(server.settings) as listener:
        site = Site(server, model, f"http://127.0.0.1:{listener.getsockname()[1]}{mount}")
        async with application.lifespan(), listening(root, listener, server.settings):
            try:
                yield site
            finally:
                await asyncio.wait_for(server.end_calls(), 30)
