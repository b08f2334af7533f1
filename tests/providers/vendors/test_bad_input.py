"""Bad keys, bad settings and bad frames. None costs more than one connection, and none leaks a secret."""

import asyncio
import logging
import traceback

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from antiphon.errors import ConfigError, ProviderError
from antiphon.ports.provider import ConnectionLost, SessionSettings, ToolCall
from antiphon.providers.network.internet import MAX_FRAME_BYTES
from antiphon.providers.registry import create_provider
from antiphon.testing import virtual_time
from antiphon.testing.vendors import KINDS, Reply, Script, stand_in
from tests.providers.vendors.harness import GEMINI_WIRE, ITEM_WIRE, connected, replies


async def failure_to_open(provider):
    with pytest.raises(ProviderError) as failure:
        await provider.open(SessionSettings(), [].append)
    await provider.close()
    return failure.value


@pytest.mark.parametrize("kind", KINDS)
async def test_a_bad_key_fails_at_once_with_the_remedy_and_is_never_quoted(kind, caplog):
    caplog.set_level(logging.DEBUG)
    vendor, key = stand_in(kind), "wrong/key+9d41"
    async with vendor.listening() as record:
        error = await failure_to_open(create_provider("main", record | {"api_key": key}))
    assert (error.retryable, error.code) == (False, "auth")
    assert "api_key" in str(error) and "\n" not in str(error)
    assert len(vendor.targets) + len(vendor.posts) == 1
    assert "9d41" not in "".join(traceback.format_exception(error)) + caplog.text


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (429, "insufficient_quota", "quota"),
        (404, "", "model"),
        (429, "slow down", "unavailable"),
        (503, "", "unavailable"),
    ],
)
@virtual_time
async def test_a_refusal_is_retryable_only_if_it_may_pass(kind, status, body, code):
    vendor = stand_in(kind)
    vendor.refuse(3, status, body)
    error = await failure_to_open(vendor.provider())
    assert (error.code, error.retryable) == (code, code == "unavailable")


@pytest.mark.parametrize("kind", KINDS)
@virtual_time
async def test_a_vendor_that_never_answers_is_given_up(kind):
    error = await failure_to_open(stand_in(kind, Script(connect_s=3_600)).provider())
    assert (error.code, error.retryable) == ("stalled", True)


@pytest.mark.parametrize(
    ("kind", "close", "code"),
    [
        ("gemini", (1008, "models/nope is not found for API version v1beta"), "model"),
        ("gemini", (1007, "API key not valid. Please pass a valid API key."), "auth"),
        ("gemini", (1007, "Invalid JSON payload received."), "invalid"),
        ("gemini", (1011, "You exceeded your current quota"), "quota"),
        ("gemini", (1011, "Internal error"), "connection"),
        ("openai", (4004, "invalid_request_error.model_not_found"), "model"),
        ("qwen", (1007, "Arrearage"), "quota"),
    ],
)
@virtual_time
async def test_a_close_during_the_handshake_is_sorted_by_its_reason(kind, close, code):
    vendor = stand_in(kind)
    accept = vendor.accept

    async def accept_and_close(target):
        peer = await accept(target)
        peer.close(*close)
        return peer

    vendor.accept = accept_and_close
    error = await failure_to_open(vendor.provider())
    assert (error.code, error.retryable) == (code, code == "connection")


@pytest.mark.parametrize("kind", ITEM_WIRE)
@virtual_time
async def test_a_quota_that_runs_out_inside_a_response_is_permanent(kind):
    async with connected(kind, replies(Reply(error="overloaded"), Reply(error="insufficient_quota"))) as wire:
        passing, lasting = await wire.ask("r1"), await wire.ask("r2")
    assert (passing.status, passing.error.retryable) == ("failed", True)
    assert (lasting.error.code, lasting.error.retryable) == ("quota", False)
    assert wire.events[-1] == ConnectionLost(lasting.error)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_close_reason_is_kept_without_its_secrets(kind):
    async with connected(kind, sockets=True) as wire:
        secrets = [wire.vendor.key, *wire.vendor.tokens]
        wire.vendor.drop(1007, f"no response was generated for 180 seconds {' '.join(secrets)}")
        error = (await wire.next(ConnectionLost)).error
    assert error.code == "idle" and "180 seconds" in str(error)
    assert not any(secret in repr(wire.events) for secret in secrets)


@pytest.mark.parametrize("kind", ["openai", "xai", "qwen", "gemini"])
@pytest.mark.parametrize("flaw", ["not JSON", "not an object", "not audio", "not text", "oversized"])
async def test_a_malformed_frame_costs_only_its_connection(kind, flaw):
    gemini, prefix = kind in GEMINI_WIRE, "response." if kind == "qwen" else "response.output_"
    frame = {
        "not JSON": "{oops",
        "not an object": "[1, 2]",
        "not audio": '{"serverContent":{"modelTurn":{"parts":[{"inlineData":{"data":"@@"}}]}}}'
        if gemini
        else f'{{"type":"{prefix}audio.delta","response_id":"x","delta":"@@"}}',
        "not text": '{"serverContent":{"outputTranscription":{"text":7}}}'
        if gemini
        else f'{{"type":"{prefix}text.delta","response_id":"x","delta":7}}',
        "oversized": f'{{"type":"{"x" * MAX_FRAME_BYTES}"}}',
    }[flaw]
    async with connected(kind, sockets=True) as hit, connected(kind, replies("Fine."), sockets=True) as other:
        hit.vendor.peer.send_raw(frame)
        assert (await hit.next(ConnectionLost)).error.retryable
        assert (await hit.ask("r1")).status == "failed"
        assert (await other.ask("r1")).status == "completed"


@pytest.mark.parametrize("kind", KINDS)
@virtual_time
async def test_unknown_events_and_fields_are_skipped(kind):
    async with connected(kind, replies("Fine."), strict=False) as wire:
        await wire.feed({"type": "ping", "timestamp": 1}, {"serverContent": {}}, {"novelty": [1]}, {})
        assert (await wire.ask("r1")).status == "completed"


@virtual_time
async def test_audio_for_a_vendor_that_has_stopped_reading_is_bounded():
    async with connected("openai") as wire:
        for _ in range(300):  # with no pause in which to send it
            wire.session.send_audio(bytes(48_000))
    assert wire.all(ConnectionLost)[0].error.code == "stalled"


async def test_a_redirect_is_not_followed_with_the_key():
    elsewhere = stand_in("gemini")
    async with elsewhere.listening() as record:

        async def redirect(request):
            raise web.HTTPTemporaryRedirect(record["endpoint"].replace("ws:", "http:"))

        app = web.Application()
        app.router.add_get("/", redirect)
        async with TestServer(app) as server:
            endpoint = str(server.make_url("/").with_scheme("ws"))
            error = await failure_to_open(create_provider("main", record | {"endpoint": endpoint}))
    assert "307" in str(error) and not elsewhere.targets


@pytest.mark.parametrize(
    ("record", "remedy"),
    [
        ({"type": "openai", "endpoint": "ws://gateway.example/v1"}, "wss://"),
        ({"type": "xai", "endpoint": "wss://name:hunter2@gateway.example/v1"}, "no user name"),
        ({"type": "qwen", "workspace_id": "other.example/"}, "workspace_id"),
        ({"type": "qwen", "turn_detection_silence_ms": 50}, "200"),
        ({"type": "qwen", "model": "qwen3.8-omni-flash-realtime"}, "qwen-audio"),
        ({"type": "gemini", "auth_mode": "vertex"}, "project_id"),
        ({"type": "speko", "upstream_provider": "openai", "model": "m"}, "WebRTC"),
        ({"type": "speko", "upstream_provider": "xai", "model": " "}, "model"),
        ({"type": "speko", "upstream_provider": "xai", "model": "m", "base_url": "http://speko.example"}, "https://"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_dialled(record, remedy):
    with pytest.raises(ConfigError, match=remedy) as refusal:
        create_provider("main", record | {"api_key": "hunter2"})
    assert "hunter2" not in str(refusal.value)


@virtual_time
async def test_the_key_defaults_to_the_vendors_variable(monkeypatch):
    vendor = stand_in("qwen")
    provider = vendor.provider(api_key="")
    monkeypatch.delenv("DASHSCOPE_API_KEY", raising=False)
    with pytest.raises(ProviderError, match="DASHSCOPE_API_KEY"):
        await provider.warm(SessionSettings())
    monkeypatch.setenv("DASHSCOPE_API_KEY", f"{vendor.key}\r\n")
    await (await provider.open(SessionSettings(), [].append)).close()
    assert len(vendor.connections) == 1


@pytest.mark.parametrize("kind", KINDS)
@virtual_time
async def test_nothing_is_left_running_after_a_close_or_an_abandoned_open(kind):
    async with connected(kind) as wire:
        wire.speak()
        await asyncio.sleep(0.15)
    provider = stand_in(kind, Script(latency_s=5)).provider()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(provider.open(SessionSettings(), [].append), 1)
    await provider.close()
    await asyncio.sleep(0.01)
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("kind", KINDS)
@virtual_time
async def test_a_result_that_is_not_valid_unicode_still_arrives(kind):
    async with connected(kind, replies("Fine.")) as wire:
        wire.session.send_tool_result(ToolCall("r0", "call_1", "lookup", "{}"), "café \udce9")
        assert (await wire.ask("r1")).status == "completed"
    assert "café ?" in str(wire.vendor.prompts[0].context)


def _endless(kind, what):
    if kind == "gemini":
        return {
            "audio": lambda _: {"serverContent": {"modelTurn": {"parts": [{"inlineData": {"data": "A" * 2**20}}]}}},
            "text": lambda _: {"serverContent": {"outputTranscription": {"text": "on " * 300}}},
            "transcript": lambda _: {"serverContent": {"inputTranscription": {"text": "on " * 300}}},
            "calls": lambda _: {"toolCall": {"functionCalls": [{"name": "lookup"}] * 100}},
        }[what]
    call = {"type": "function_call", "status": "completed", "name": "lookup"}
    return {
        "audio": lambda _: {"type": "response.output_audio.delta", "response_id": "w", "delta": "A" * 2**20},
        "text": lambda _: {"type": "response.output_text.delta", "response_id": "w", "delta": "on " * 300},
        "transcript": lambda _: {"type": "conversation.item.input_audio_transcription.delta", "delta": "on " * 300},
        "calls": lambda n: {
            "type": "response.output_item.done",
            "response_id": "w",
            "item": call | {"call_id": f"{n}"},
        },
    }[what]


@pytest.mark.parametrize("kind", ["openai", "gemini"])
@pytest.mark.parametrize("what", ["audio", "text", "transcript", "calls"])
@virtual_time
async def test_output_that_never_ends_costs_its_connection(kind, what):
    async with connected(kind, strict=False) as wire:
        await wire.feed(*map(_endless(kind, what), range(70)))
    assert [lost.error.code for lost in wire.all(ConnectionLost)] == ["malformed"]
