"""Cascade parts against loopback servers."""

import asyncio
import io
import json
import wave
from contextlib import asynccontextmanager, nullcontext

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from openai.types.chat import ChatCompletionChunk
from yarl import URL

from antiphon.core.context import Message, ToolExchange
from antiphon.errors import ConfigError, ProviderError
from antiphon.ports.provider import (
    AudioDelta,
    ResponseRequest,
    SessionSettings,
    ToolCall,
    ToolSpec,
    Usage,
    UserTranscript,
)
from antiphon.providers.cascade import create_speaker
from antiphon.providers.network.addresses import proxy_for
from antiphon.providers.registry import create_provider
from tests.providers.event_log import EventLog

KEY = "sk-very-secret"
PCM = bytes(range(200)) * 5
TOKENS = [{"token": t, "logprob": p} for t, p in [("Pay", 0), (",", -3), (" 4", 0), ("0", -1), (" euros", -0.1)]]
QUESTION = [Message("user", "hello")]


def chunk(delta=None, finish=None, **extra):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    event = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": choices, **extra}
    ChatCompletionChunk.model_validate(event)
    return f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n".encode()


class Server:
    def __init__(self):
        self.chat = chunk({"content": "Café time."}, "stop") + b"data: [DONE]\n\n"
        self.speech = PCM
        self.refusals = []
        self.requests = {}
        self.peers = set()
        self.endless = {}
        self.hold = False
        self.abandoned = asyncio.Event()

    async def handle(self, request):
        route = request.match_info["route"]
        self.peers.add(request.transport.get_extra_info("peername"))
        if self.refusals:
            status, code, *words = self.refusals.pop(0)
            error = {"code": code, "message": " ".join(words) or f"Key {KEY}"}
            return web.json_response({"error": error}, status=status, headers={"Location": request.path})
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        if route == "models":
            return web.Response(status=404)
        if route == "audio/transcriptions":
            form = await request.post()
            self.requests[route] = {**form, "file": form["file"].file.read()}
            return web.json_response({"text": " hello ", "languages": [{"code": "de"}], "logprobs": TOKENS})
        self.requests[route] = await request.json()
        response = web.StreamResponse()
        await response.prepare(request)
        body = self.chat if route == "chat/completions" else self.speech
        if self.hold and route == "audio/speech":
            try:
                await response.write(body)
                await asyncio.Event().wait()
            finally:
                self.abandoned.set()
        while flood := self.endless.get(route):
            await response.write(flood)
            await asyncio.sleep(0)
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
async def call(url, model="m", **settings):
    part = {"type": "openai", "base_url": url, "api_key": KEY, "model": model, "timeout_s": 60}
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
        assert "address" in str((await log.ended("r")).error)


async def test_a_wrong_key_is_found_before_the_first_call(server):
    server.refusals = [(401, "invalid_api_key")] * 3
    with pytest.raises(ProviderError, match="Check its api_key"):
        async with call(server.url):
            pass


async def answered(server, context=QUESTION, **options):
    async with call(server.url, **options) as (session, log):
        session.create_response(ResponseRequest("r", context))
        return await log.ended("r"), log


async def test_openais_recogniser_takes_lists_of_clean_hints_and_tells_its_language_and_doubts(server):
    async with call(server.url, "gpt-transcribe", vocabulary=["<Okafor>\r\nLtd"]) as (session, log):
        session.begin_turn("a")
        session.send_audio(PCM)
        session.commit_turn("a")
        heard = await log.next(UserTranscript)
    assert (heard.language, heard.unsure) == ("de", ["40"])
    assert server.requests["audio/transcriptions"].keys() == {"model", "keywords[]", "include[]", "file"}
    assert server.requests["audio/transcriptions"]["keywords[]"] == "Okafor Ltd"


@pytest.mark.parametrize(("model", "effort"), [("gpt-6-luna", "none"), ("gpt-6.1-sol", None), ("qwen3", None)])
async def test_a_model_that_takes_tools_only_without_reasoning_is_told_not_to_reason(server, model, effort):
    await answered(server, model=model)
    assert server.requests["chat/completions"].get("reasoning_effort") == effort


async def test_a_garbled_call_or_half_a_character_in_the_history_does_not_spoil_later_requests(server):
    ended, _ = await answered(server, [*QUESTION, ToolExchange("z", "book", '{"day": ', "caf\udce9")])
    *_, asked, result = server.requests["chat/completions"]["messages"]
    assert (ended.status, asked["tool_calls"][0]["function"]["arguments"], result["content"]) == (
        "completed",
        "{}",
        "caf?",
    )


@pytest.mark.parametrize(
    "fault",
    [
        b'error: {"code":500,"message":"Context size has been exceeded.","type":"server_error"}\n\n',
        b'event: error\ndata: {"error":{"code":"tool_use_failed","failed_generation":"my secret"}}\n\n',
        chunk({}, x_groq={"error": "over_capacity"}),
        chunk({}, "stop").replace(b"stop", b"abort"),
    ],
    ids=["llama.cpp", "Groq's event", "Groq's field", "vLLM"],
)
async def test_a_fault_in_mid_stream_is_not_taken_for_the_end_of_the_reply(server, fault):
    server.chat = chunk({"content": "Half"}) + fault + b"data: [DONE]\n\n"
    ended, log = await answered(server)
    assert (ended.status, ended.error.retryable) == ("failed", True)
    assert "my secret" not in repr(log)


async def test_groqs_usage_is_counted(server):
    server.chat = chunk({"content": "Hi."}, "stop", x_groq={"usage": {"prompt_tokens": 7, "completion_tokens": 3}})
    assert Usage(7, 3) in (await answered(server))[1]


@pytest.mark.parametrize(
    ("refusal", "retryable", "told"),
    [
        ((400, "", "llama2 does not support tools"), False, "does not support tools"),
        ((400, "", "1 validation error: [{'input': 'my secret'}]"), False, "1 validation error"),
        ((400, "", "Cannot read 4242 4242 4242 4242"), False, "Cannot read"),
        ((400, "tool_use_failed", "Failed to call a function."), True, "tool_use_failed"),
        ((307, ""), False, "307"),
    ],
)
async def test_a_refusal_gives_the_servers_reason_without_the_request(server, refusal, retryable, told):
    async with call(server.url) as (session, log):
        server.refusals = [refusal]
        session.create_response(ResponseRequest("r", QUESTION))
        error = (await log.ended("r")).error
    assert error.retryable == retryable and told in str(error)
    assert "my secret" not in repr(log) and "4242 4242" not in repr(log)


@pytest.mark.parametrize("size", [len(PCM), 0, 0xFFFF_FFFF])
async def test_a_voice_that_sends_wav_is_played_at_its_own_rate_without_the_header(server, size):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 22_050, 0, "NONE", ""))
    sized = size.to_bytes(4, "little")
    tags = b"LIST\0\0\0\0" if size == len(PCM) else b""
    server.speech = b"RIFF" + sized + file.getvalue()[8:40] + sized + PCM + tags
    _, log = await answered(server)
    assert (log.audio(), {delta.rate for delta in log.of(AudioDelta)}) == (PCM, {22_050})


@pytest.mark.parametrize("speech", [b"OggS" + PCM, b"RIFF" + PCM, b""])
async def test_other_audio_is_not_played_as_noise(server, speech):
    server.speech = speech
    ended, log = await answered(server)
    assert (ended.error.code, log.audio()) == ("synthesis", b"")


@pytest.mark.parametrize(
    "endless",
    [
        {"audio/speech": bytes(100_000)},
        {"chat/completions": chunk({"reasoning": "hmm " * 10_000})},
        {"chat/completions": chunk({"tool_calls": [{"index": 0, "function": {"arguments": "1" * 40_000}}]})},
        {"chat/completions": b"data: " * 10_000},
        {"chat/completions": b"\n" * 10_000},
    ],
    ids=["audio", "thought", "arguments", "line", "blanks"],
)
async def test_an_endless_stream_fails_its_response(server, endless):
    server.endless = endless
    assert "oversized" in str((await answered(server))[0].error)


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "10.1.2.3", "ollama", "host.docker.internal", "vllm.models.svc.cluster.local."),
        *("100.101.102.103", "gpu.tail1234.ts.net", "gpu.home", "gpu.localdomain", "models.example.com"),
    ],
)
def test_a_key_goes_unencrypted_only_to_an_internal_address(host):
    record = {"type": "local", "llm": {"type": "openai", "base_url": f"http://{host}/v1", "api_key": KEY}}
    with pytest.raises(ConfigError, match="unencrypted") if "example" in host else nullcontext():
        create_provider("c", record)


async def test_openais_retired_voice_is_found_out_before_the_first_call():
    with pytest.raises(ProviderError, match="base_url"):
        await create_speaker({"type": "openai", "api_key": KEY}).warm()


def test_a_proxy_in_the_environment_is_for_encrypted_traffic_that_leaves_this_machine(monkeypatch):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "near.example")
    urls = ("wss://far.example", "https://near.example", "https://127.0.0.1", "http://ollama")
    assert [proxy_for(URL(url)) for url in urls] == ["http://127.0.0.1:3128", None, None, None]


def test_a_proxy_may_be_written_without_its_scheme_and_an_exception_with_its_port(monkeypatch):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", "near.example:8443")
    assert proxy_for(URL("https://near.example")) == "http://127.0.0.1:3128"
    assert proxy_for(URL("https://near.example:8443")) is None
