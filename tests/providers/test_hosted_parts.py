"""Cascade parts against loopback servers."""

import asyncio
import io
import json
import wave
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from openai.types.chat import ChatCompletionChunk

from antiphon.core.context import Message, ToolExchange
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    AudioDelta,
    ResponseRequest,
    SessionSettings,
    ToolCall,
    ToolSpec,
    Usage,
    UserTranscript,
)
from antiphon.providers.registry import create_provider
from tests.providers.event_log import EventLog

KEY = "sk-very-secret"
PCM = bytes(range(200)) * 5
QUESTION = [Message("user", "hello")]


def chunk(delta=None, finish=None, **extra):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    event = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": choices, **extra}
    ChatCompletionChunk.model_validate(event)
    return f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n".encode()


class Server:
    def __init__(self):
        self.chat = chunk({"content": "Café time."}, "stop") + b"data: [DONE]\n\n"
        self.refusals = []
        self.requests = {}
        self.peers = set()
        self.hold = False
        self.abandoned = asyncio.Event()

    async def handle(self, request):
        route = request.match_info["route"]
        self.peers.add(request.transport.get_extra_info("peername"))
        if self.refusals:
            status, code = self.refusals.pop(0)
            return web.json_response({"error": {"code": code, "message": f"Key {KEY}"}}, status=status)
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        if route == "models":
            return web.Response(status=404)
        if route == "audio/transcriptions":
            form = await request.post()
            self.requests[route] = {**form, "file": form["file"].file.read()}
            return web.json_response({"text": " hello "})
        self.requests[route] = await request.json()
        response = web.StreamResponse()
        await response.prepare(request)
        body = self.chat if route == "chat/completions" else PCM
        if self.hold and route == "audio/speech":
            try:
                await response.write(body)
                await asyncio.Event().wait()
            finally:
                self.abandoned.set()
        for at in range(0, len(body), 37):  # splits samples, lines and characters
            await response.write(body[at : at + 37])
            await asyncio.sleep(0)
        return response


@pytest.fixture
async def server():
    fake, app = Server(), web.Application()
    app.router.add_route("*", "/v1/{route:.*}", fake.handle)
    async with TestServer(app) as listening:
        fake.url = str(listening.make_url("/v1"))
        yield fake


@asynccontextmanager
async def call(url, **settings):
    part = {"type": "openai", "base_url": url, "api_key": KEY, "model": "m", "timeout_s": 60}
    provider = create_provider("c", {"type": "cascade", "stt": part, "llm": part, "tts": part})
    try:
        await provider.warm(SessionSettings())
        log = EventLog()
        session = await provider.open(SessionSettings(**settings), log)
        yield session, log
        await session.close()
    finally:
        await provider.close()


async def test_whole_turns_run_on_the_connections_opened_beforehand(server):
    async with call(server.url, input_rate=8_000, language="en", vocabulary=["Okafor"]) as (session, log):
        warmed = set(server.peers)
        for turn in "ab":
            session.begin_turn(turn)
            session.send_audio(PCM)
            session.preview_turn(turn, 1)
            assert (await log.next(UserTranscript)).text == "hello"
            session.commit_turn(turn)
            session.create_response(ResponseRequest(turn, QUESTION))
            assert (await log.ended(turn)).status == "completed"
    assert (log.text(), log.audio()) == ("Café time." * 2, PCM * 2)
    assert all(len(delta.pcm) % 2 == 0 for delta in log.of(AudioDelta))
    assert server.peers == warmed
    upload = server.requests["audio/transcriptions"]
    with wave.open(io.BytesIO(upload.pop("file"))) as recording:
        assert (recording.getframerate(), recording.readframes(9999)) == (8_000, PCM)
    assert upload == {"model": "m", "prompt": "Okafor"}


@pytest.mark.parametrize(("finish", "expected"), [("tool_calls", [("a", '{"day":1}'), ("b", "{}")]), ("length", [])])
async def test_tool_calls_are_reported_only_whole(server, finish, expected):
    fragments = [
        {"index": 0, "id": "a", "function": {"name": "book", "arguments": '{"da'}},
        {"index": 1, "id": "b", "function": {"name": "book"}},
        {"index": 0, "function": {"arguments": 'y":1}'}},
    ]
    server.chat = b": ping\n\n" + b"".join(chunk({"tool_calls": [fragment]}) for fragment in fragments)
    server.chat += chunk({}, finish) + chunk(usage={"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10})
    context = [*QUESTION, Message("assistant", "Looking."), ToolExchange("z", "book", "{}", "full")]
    async with call(server.url, instructions="Hi", tools=[ToolSpec("book", "", {"type": "object"})]) as (session, log):
        session.create_response(ResponseRequest("r", context))
        await log.ended("r")
    assert [(tool.call_id, tool.arguments) for tool in log.of(ToolCall)] == expected
    assert log.of(Usage) == [Usage(7, 3)]
    messages = server.requests["chat/completions"]["messages"]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool"]
    assert messages[2]["tool_calls"][0]["id"] == messages[3]["tool_call_id"]


async def test_calls_that_all_have_the_index_zero_stay_apart(server):
    calls = [{"index": 0, "id": day, "function": {"name": "book", "arguments": f'{{"day":{day}}}'}} for day in "12"]
    server.chat = b"".join(chunk({"tool_calls": [fragment]}) for fragment in calls) + chunk({}, "tool_calls")
    async with call(server.url, tools=[ToolSpec("book", "", {"type": "object"})]) as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        await log.ended("r")
    assert [(tool.call_id, tool.arguments) for tool in log.of(ToolCall)] == [("1", '{"day":1}'), ("2", '{"day":2}')]


async def test_a_model_s_thinking_is_not_spoken(server):
    tokens = ["<think>", "They greet me.", "</think>", "\n\n", "Hello."]
    server.chat = b"".join(chunk({"content": token}) for token in tokens) + chunk({}, "stop")
    async with call(server.url) as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        await log.ended("r")
    assert log.text() == "Hello."


async def test_a_cancelled_response_hangs_up_on_the_server(server):
    server.hold = True
    async with call(server.url) as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        await log.next(AudioDelta)
        session.cancel_response("r")
        await asyncio.wait_for(server.abandoned.wait(), 60)


@pytest.mark.parametrize(
    ("status", "code", "remedy"),
    [(401, "invalid_api_key", "api_key"), (429, "insufficient_quota", "credit"), (404, "model_not_found", "model")],
)
async def test_a_permanent_refusal_names_the_remedy_and_not_the_key(server, status, code, remedy):
    async with call(server.url) as (session, log):
        server.refusals = [(status, code)]
        session.create_response(ResponseRequest("r", QUESTION))
        error = (await log.ended("r")).error
    assert remedy in str(error)
    assert not error.retryable
    assert KEY not in repr(log)


async def test_one_hiccup_of_the_server_goes_unnoticed(server):
    async with call(server.url) as (session, log):
        server.refusals = [(502, "")]
        session.create_response(ResponseRequest("r", QUESTION))
        assert (await log.ended("r")).status == "completed"


@pytest.mark.parametrize("body", [b"<html>", b"data: {]\n\n", b"data: [1]\n\n", chunk({"content": "Half"})])
async def test_a_garbled_or_unfinished_stream_fails_that_response(server, body):
    server.chat = body
    async with call(server.url) as (session, log):
        session.create_response(ResponseRequest("r", QUESTION))
        assert "base_url" in str((await log.ended("r")).error)


async def test_a_wrong_key_is_found_before_the_first_call(server):
    server.refusals = [(401, "invalid_api_key")] * 3
    with pytest.raises(ProviderError, match="refused the key"):
        async with call(server.url):
            pass
