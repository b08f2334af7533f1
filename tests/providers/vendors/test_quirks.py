"""What the vendors' SDKs, and people who have used the live services, show beyond the documents."""

import asyncio
import base64

import pytest

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    AudioDelta,
    ConnectionLost,
    Degraded,
    Heard,
    SessionSettings,
    ToolCall,
    ToolSpec,
    Usage,
    UserTranscript,
)
from antiphon.providers.managed import ManagedSession
from antiphon.testing import virtual_time
from antiphon.testing.vendors import stand_in
from tests.providers.vendors.harness import connected, replies

TRANSCRIPTION = "conversation.item.input_audio_transcription"


@virtual_time
async def test_qwen_can_speak_first():
    async with connected("qwen", replies("Good morning.")) as wire:
        assert (await wire.ask("r1")).status == "completed"
        await asyncio.sleep(1)
    assert wire.vendor.context == [Message("assistant", "Good morning.")]


@virtual_time
async def test_qwen_finds_a_line_to_read_in_the_conversation():
    async with connected("qwen", replies("Fine.")) as wire:
        wire.session.add_message(Message("user", "Pay Ada."))
        await wire.ask("r1", say="Pay Ada five pounds?")
        wire.session.settle_response(Heard("r1", 100, "Pay Ada five pounds?", whole=True))
        await asyncio.sleep(1)
    cue = [frame["item"] for frame in wire.vendor.peer.received if "item" in frame][1]
    assert cue["role"] == "user" and "five pounds" in cue["content"][0]["text"]
    assert wire.vendor.context == [Message("user", "Pay Ada."), Message("assistant", "Pay Ada five pounds?")]


@pytest.mark.parametrize("kind", ["xai", "qwen"])
@virtual_time
async def test_a_responses_instructions_are_in_the_conversation_only_while_it_runs(kind):
    history = [Message("user", "Hello."), Message("assistant", "Good day.")]
    async with connected(kind, replies("Are you there?")) as wire:
        wire.session.replay(history)
        assert (await wire.ask("r1", instructions="Check on the caller.")).status == "completed"
        await asyncio.sleep(1)
    assert "Check on the caller." in wire.vendor.prompts[0].context[-1].text
    assert wire.vendor.context == [*history, Message("assistant", "Are you there?")]


@virtual_time
async def test_xai_words_with_no_speech_events_still_become_final():
    async with connected("xai") as wire:
        await wire.feed({"type": f"{TRANSCRIPTION}.completed", "item_id": "u1", "transcript": "Hello."})
        await asyncio.sleep(1)
    assert wire.finals == ["Hello."]


@pytest.mark.parametrize(("status", "calls"), [("completed", ["c1"]), ("cancelled", []), ("incomplete", [])])
@virtual_time
async def test_an_openai_call_known_only_by_its_arguments_counts_if_the_response_completes(status, calls):
    call = {"response_id": "w1", "call_id": "c1", "name": "lookup", "arguments": "{}"}
    async with connected("openai", strict=False) as wire:
        await wire.feed({"type": "response.function_call_arguments.done", **call})
        assert not wire.all(ToolCall)
        await wire.feed({"type": "response.done", "response": {"id": "w1", "status": status}})
    assert [call.call_id for call in wire.all(ToolCall)] == calls


@virtual_time
async def test_a_failed_transcription_is_reported_and_not_taken_for_a_noise():
    error = {"code": "model_not_found", "message": "No access to gpt-transcribe."}
    async with connected("openai", strict=False) as wire:
        await wire.feed({"type": f"{TRANSCRIPTION}.failed", "item_id": "u1", "error": error})
        await asyncio.sleep(5)
        assert not wire.all(UserTranscript)
        assert (await wire.next(UserTranscript, final=True)).text == ""
    assert "gpt-transcribe" in str(wire.all(Degraded)[0].error)


@pytest.mark.parametrize(
    ("kind", "frame", "code"),
    [
        ("xai", {"type": "error", "error": "Your team doesn't have any credits yet."}, "quota"),
        ("qwen", {"type": "error", "code": "Throttling", "message": "Free allocated quota exceeded."}, "quota"),
        ("gemini", {"error": {"code": 403, "message": "Your API key was reported as leaked."}}, "auth"),
        ("gemini", {"code": 429, "message": "Your prepayment credits are depleted."}, "quota"),
    ],
)
@virtual_time
async def test_errors_in_other_shapes_and_words_are_sorted_too(kind, frame, code):
    async with connected(kind, strict=False) as wire:
        await wire.feed(frame)
    (lost,) = wire.all(ConnectionLost)
    assert (lost.error.code, lost.error.retryable) == (code, False)


@virtual_time
async def test_gemini_audio_may_be_in_url_safe_base64_without_padding():
    pcm = b"\xfb\xff\xfe\xff"
    blob = {"data": base64.urlsafe_b64encode(pcm).decode().rstrip("=")}
    async with connected("gemini", strict=False) as wire:
        await wire.feed({"serverContent": {"modelTurn": {"parts": [{"inlineData": blob}]}}})
    assert [delta.pcm for delta in wire.all(AudioDelta)] == [pcm]


@virtual_time
async def test_vertex_counts_the_replys_tokens_under_another_name():
    details = [{"modality": "AUDIO", "tokenCount": 5}]
    usage = {"promptTokenCount": 3, "candidatesTokenCount": 7, "candidatesTokensDetails": details}
    async with connected("gemini-vertex", strict=False) as wire:
        await wire.feed({"usageMetadata": usage})
    assert wire.all(Usage) == [Usage(3, 7, 0, 5)]


@pytest.mark.parametrize(("location", "host"), [("eu", "aiplatform.eu.rep"), ("global", "aiplatform")])
@virtual_time
async def test_a_vertex_location_that_is_no_region_has_its_own_host(location, host):
    async with connected("gemini-vertex", fields={"location": location}) as wire:
        pass
    assert wire.vendor.targets[0].url.host == f"{host}.googleapis.com"


@virtual_time
async def test_a_thinking_models_tool_with_no_arguments_declares_none():
    tools = [ToolSpec("hang_up", "End the call.", {"type": "object", "properties": {}})]
    async with connected("gemini", tools=tools, fields={"model": "gemini-3.8-live-extended-thinking"}) as wire:
        pass
    assert "parameters" not in wire.vendor.peer.received[0]["setup"]["tools"][0]["functionDeclarations"][0]


@pytest.mark.parametrize("history", [[], [Message("user", "Hello.")]])
@virtual_time
async def test_gemini_3_1_is_told_to_wait_for_history_only_when_there_is_some(history):
    vendor = stand_in("gemini")
    provider = vendor.provider(model="gemini-3.1-flash-live-preview")
    session = ManagedSession([provider], SessionSettings(), [].append, lambda: history)
    await session.open()
    session.send_audio(bytes(3_200))
    await asyncio.sleep(1)
    await session.close()
    setup, *rest = vendor.peer.received
    assert ("historyConfig" in setup["setup"]) == any("clientContent" in frame for frame in rest) == bool(history)
    assert (vendor.context, vendor.violations) == (history, [])


@virtual_time
async def test_gemini_is_told_which_language_to_expect():
    async with connected("gemini", language="de") as wire:
        pass
    assert wire.vendor.peer.received[0]["setup"]["inputAudioTranscription"] == {"languageCodes": ["de"]}


@virtual_time
async def test_a_quota_that_runs_out_with_no_fallback_is_not_called_a_reconnection():
    vendor, events = stand_in("openai"), []
    session = ManagedSession([vendor.provider()], SessionSettings(), events.append, list)
    await session.open()
    vendor.peer.error("insufficient_quota", "No credit.")
    await asyncio.sleep(1)
    await session.close()
    assert [type(event) for event in events] == [ConnectionLost]
    assert len(vendor.connections) == 1


@pytest.mark.parametrize(
    ("fields", "host"),
    [
        ({"region": "cn-hongkong"}, "cn-hongkong.dashscope.aliyuncs.com"),
        ({"region": "eu-central-1", "workspace_id": "ws1"}, "ws1.eu-central-1.maas.aliyuncs.com"),
    ],
)
@virtual_time
async def test_qwen_stays_in_its_region(fields, host):
    async with connected("qwen", fields=fields) as wire:
        pass
    assert wire.vendor.targets[0].url.host == host
    with pytest.raises(ValueError, match="workspace_id"):
        wire.vendor.provider(region="eu-central-1")


@pytest.mark.parametrize(
    ("code", "retryable"),
    [
        ("Throttling.RateQuota", True),
        ("InternalError", True),
        ("AccessDenied.Unpurchased", False),
        ("Model.NotExist", False),
    ],
)
@virtual_time
async def test_qwens_codes_say_whether_to_try_again_before_and_after_the_opening(code, retryable):
    vendor, events = stand_in("qwen"), []
    session = await vendor.provider().open(SessionSettings(), events.append)
    vendor.peer.error(code, "No.")
    accept = vendor.accept

    async def accept_and_refuse(target):
        peer = await accept(target)
        peer.error(code, "No.")
        return peer

    vendor.accept = accept_and_refuse
    with pytest.raises(ProviderError) as refusal:
        await vendor.provider().open(SessionSettings(), [].append)
    await session.close()
    assert refusal.value.retryable == events[0].error.retryable == retryable


@virtual_time
async def test_a_truncation_that_xai_refuses_is_no_fault():
    async with connected("xai") as wire:
        wire.vendor.peer.error("invalid_operation", "Truncation failed.")
        await asyncio.sleep(1)
    assert not wire.all(Degraded)
