"""OpenAI, xAI and Qwen when their events come reordered, repeated, late or not at all."""

import asyncio
import base64

import pytest

from antiphon.core.context import Message
from antiphon.ports.provider import (
    ConnectionLost,
    Degraded,
    Heard,
    ResponseEnded,
    ResponseRequest,
    ResponseStarted,
    SpeechStarted,
    SpeechStopped,
    ToolCall,
    Usage,
    UserTranscript,
)
from antiphon.testing import virtual_time
from antiphon.testing.vendors import Call, Reply, Said, Script
from tests.providers.vendors.harness import connected, replies

every_dialect = pytest.mark.parametrize("kind", ["openai", "openai-legacy", "xai", "qwen"])
SLOW = Reply("a long answer", audio_s=20, speed=1)


def speech(event, item_id="u1"):
    return {"type": f"input_audio_buffer.{event}", "item_id": item_id}


def transcript(text, event="completed", item_id="u1", **more):
    return {
        "type": f"conversation.item.input_audio_transcription.{event}",
        "item_id": item_id,
        "transcript": text,
        **more,
    }


def response(event, response_id="w1", **more):
    return {"type": f"response.{event}", "response": {"id": response_id, **more}}


def audio(size, item_id="a1"):
    delta = base64.b64encode(bytes(size)).decode()
    return {"type": "response.output_audio.delta", "response_id": "w1", "item_id": item_id, "delta": delta}


def sent(wire, kind):
    return [frame for frame in wire.vendor.peer.received if frame["type"] == kind]


@every_dialect
@virtual_time
async def test_every_frame_twice_changes_nothing_but_the_deltas(kind):
    async with connected(kind, replies(Reply("Hi.", [Call("lookup")])), turn_control="provider") as wire:
        send = wire.vendor.peer.send
        wire.vendor.peer.send = lambda frame: [send(frame) for _ in range(1 if ".delta" in frame["type"] else 2)]
        wire.speak()
        await asyncio.sleep(3)
    for event in (SpeechStarted, SpeechStopped, ResponseStarted, ToolCall, ResponseEnded):
        assert len(wire.all(event)) == 1
    assert (wire.finals, len(wire.all(Usage, output_tokens=20))) == (["A slot on Monday."], 1)


@every_dialect
@pytest.mark.parametrize("missing", ["speech_started", "speech_stopped", "response.created", "transcript.delta"])
@virtual_time
async def test_a_turn_survives_a_missing_event(kind, missing):
    async with connected(kind, replies("Hi there."), turn_control="provider") as wire:
        send = wire.vendor.peer.send
        wire.vendor.peer.send = lambda frame: frame["type"].endswith(missing) or send(frame)
        wire.speak()
        await asyncio.sleep(3)
    for event in (SpeechStarted, SpeechStopped, ResponseStarted):
        assert len(wire.all(event)) == 1
    assert wire.text(wire.all(ResponseEnded, status="completed")[0].response_id) == "Hi there."


@every_dialect
@virtual_time
async def test_transcripts_keep_their_items_when_late_and_fail_when_absent(kind):
    lines = [Said("One.", 4), Said("Two.", 0.1), Said("Never.", 600)]
    async with connected(kind, Script(hear=lambda utterance: lines[utterance.index])) as wire:
        for _ in lines:
            wire.speak()
            await asyncio.sleep(1)
        await asyncio.sleep(15)
    words = {final.item_id: final.text for final in wire.all(UserTranscript, final=True)}
    assert [words[started.item_id] for started in wire.all(SpeechStarted)] == ["One.", "Two.", ""]


@every_dialect
@virtual_time
async def test_a_cancel_that_beats_the_start_is_sent_when_it_can_land(kind):
    async with connected(kind, replies(SLOW, "Next.", latency_s=0.2, cancel_delay_s=0.55)) as wire:
        wire.session.create_response(ResponseRequest("r1"))
        wire.session.cancel_response("r1")
        wire.session.settle_response(Heard("r1", 0, "", whole=False))
        await wire.ask("r2")
    assert (len(wire.vendor.cancels), wire.audio_ms("r1"), wire.text("r2")) == (1, 0, "Next.")
    assert all(item.role == "user" for item in wire.vendor.prompts[1].context)


@every_dialect
@virtual_time
async def test_a_vendor_that_goes_quiet_ends_the_cancel_and_then_the_connection(kind):
    async with connected(kind, replies(SLOW)) as wire:
        wire.session.create_response(ResponseRequest("r1"))
        await wire.next(ResponseStarted)
        wire.vendor.peer.mute = True
        wire.session.cancel_response("r1")
        await wire.ask("r2")
    assert [end.status for end in wire.all(ResponseEnded)] == ["cancelled", "failed"]
    assert wire.all(ConnectionLost)[0].error.code == "stalled"


@every_dialect
@virtual_time
async def test_a_call_cut_short_is_neither_reported_nor_left_unanswered(kind):
    async with connected(kind, replies(Reply(calls=[Call("lookup", {"day": "Monday"}, after_s=5)]))) as wire:
        wire.session.create_response(ResponseRequest("r1"))
        await asyncio.sleep(1)
        assert wire.vendor.peer.unanswered
        wire.session.cancel_response("r1")
        wire.session.settle_response(Heard("r1", 0, "", whole=False))
        await asyncio.sleep(1)
    assert not wire.all(ToolCall) and not wire.vendor.peer.unanswered


@every_dialect
@virtual_time
async def test_a_request_that_crosses_the_vendors_own_reply_is_sent_again(kind):
    script = replies(Reply("Its own."), "Ours.", latency_s=0.05)
    async with connected(kind, script, turn_control="provider", strict=False) as wire:
        wire.speak()
        await wire.ask("r1")
    own, ours = wire.all(ResponseEnded, status="completed")
    assert (wire.text(own.response_id), wire.text(ours.response_id)) == ("Its own.", "Ours.")
    assert not wire.all(Degraded)


@every_dialect
@virtual_time
async def test_a_request_waits_while_the_vendor_hears_speech_and_answers_it(kind):
    async with connected(kind, replies("Its own.", "Ours."), turn_control="provider") as wire:
        wire.speak(and_stop=False)
        await wire.next(SpeechStarted)
        wire.session.create_response(ResponseRequest("r1"))
        await asyncio.sleep(1)
        wire.speak()
        await wire.next(ResponseEnded, response_id="r1")
    assert wire.text("r1") == "Ours."


@every_dialect
@virtual_time
async def test_discarded_turns_leave_nothing_whether_open_or_committed(kind):
    async with connected(kind, replies("Fine.", latency_s=0.05), turn_control="core") as wire:
        for turn_id in ("open", "committed", "kept"):
            wire.session.begin_turn(turn_id)
            wire.session.send_audio(bytes(640))  # under the shortest commit
            if turn_id != "open":
                wire.session.commit_turn(turn_id)
            if turn_id != "kept":
                wire.session.discard_turn(turn_id)
        await asyncio.sleep(1)
    assert [final.item_id for final in wire.all(UserTranscript, final=True)] == ["kept"]
    assert wire.vendor.context == [Message("user", "A slot on Monday.")]


@virtual_time
async def test_openai_advises_by_default_and_never_replies_unasked():
    async with connected("openai", route="fast", fields={"fast_model": "gpt-realtime-2.1-mini"}) as wire:
        wire.speak()
        await asyncio.sleep(3)
    assert (wire.session.info.turn_control, wire.vendor.prompts) == ("advised", [])
    assert wire.vendor.targets[0].url.query["model"] == wire.session.info.model == "gpt-realtime-2.1-mini"


@virtual_time
async def test_of_several_audio_items_one_is_truncated_and_the_later_deleted():
    async with connected("openai", strict=False) as wire:
        halves = [audio(size, item) for item in ("a1", "a2", "a3") for size in (23_999, 24_001)]
        await wire.feed(response("created"), *halves, response("done", status="completed"))
        response_id = wire.all(ResponseStarted)[0].response_id
        wire.session.settle_response(Heard(response_id, 1_400, "Some words", whole=False))
        await asyncio.sleep(0.1)
    assert [(f["item_id"], f["audio_end_ms"]) for f in sent(wire, "conversation.item.truncate")] == [("a2", 400)]
    assert [frame["item_id"] for frame in sent(wire, "conversation.item.delete")] == ["a3"]
    assert not wire.all(Degraded)  # the stand-in knows no such items, and said so


@virtual_time
async def test_an_error_event_leaves_the_session_usable_until_it_has_expired():
    async with connected("openai", replies("Fine.")) as wire:
        wire.vendor.peer.error("invalid_value", "Something odd.")
        assert (await wire.ask("r1")).status == "completed"
        wire.vendor.peer.expire()
        assert (await wire.next(ConnectionLost)).error.retryable
    assert "Something odd" in str(wire.all(Degraded)[0].error)


@virtual_time
async def test_xai_does_not_take_a_growing_transcript_for_the_last():
    async with connected("xai", strict=False) as wire:
        await wire.feed(speech("speech_started"), transcript("Yes"), speech("speech_stopped"), speech("committed"))
        await wire.feed(transcript("Yes, but", status="in_progress"), response("created"), audio(480))
        await asyncio.sleep(1)
        await wire.feed(transcript("Yes, but not today."))
        await asyncio.sleep(1)
    assert wire.finals == ["Yes, but not today."]


@virtual_time
async def test_xai_speech_that_resumes_under_the_same_id_retires_the_first_reply():
    turn = speech("speech_started"), speech("speech_stopped")
    async with connected("xai", strict=False) as wire:
        await wire.feed(*turn, transcript("On Monday"), response("created"))
        await wire.feed(*turn, transcript("On Monday after three."), response("created", "w2"), audio(480))
        await wire.feed({"type": "response.cancelled"})
        await asyncio.sleep(1)
    assert wire.finals == ["On Monday", "after three."]
    assert len({started.item_id for started in wire.all(SpeechStarted)}) == 2
    assert [end.status for end in wire.all(ResponseEnded)] == ["cancelled", "cancelled"]
    assert wire.audio_ms(wire.all(ResponseEnded)[0].response_id) == 0


@virtual_time
async def test_xai_aliases_are_folded_and_its_seconds_become_increments():
    async with connected("xai", input_rate=8_000, strict=False) as wire:
        for response_id, total_s in (("w1", 3), ("w2", 5)):
            twins = [{"type": f"response.{name}.delta", "delta": "Hi."} for name in ("text", "output_text")]
            done = response("done", response_id, status="completed") | {"usage": {"billable_audio_seconds": total_s}}
            await wire.feed(response("created", response_id), *twins, done)
    assert [wire.text(end.response_id) for end in wire.all(ResponseEnded)] == ["Hi.", "Hi."]
    assert [usage.audio_seconds for usage in wire.all(Usage)] == [3, 2]
    assert wire.session.info.input_rate == 8_000


@virtual_time
async def test_qwen_can_take_a_turn_back_and_the_answer_goes_on():
    script = Script(hear=lambda utterance: Said("", invalid=True), answer=lambda prompt: Reply("Long.", audio_s=6))
    async with connected("qwen", script, fields={"turn_detection": "smart_turn", "workspace_id": "w-1"}) as wire:
        wire.session.create_response(ResponseRequest("r1"))
        await wire.next(ResponseStarted)
        wire.speak()
        assert (await wire.next(ResponseEnded)).status == "completed"
    assert wire.all(SpeechStopped, withdrawn=True) and len(wire.vendor.prompts) == 1
    (target,) = wire.vendor.targets
    assert (target.url.host, target.headers["X-DashScope-WorkSpace"]) == ("w-1.cn-beijing.maas.aliyuncs.com", "w-1")


async def test_qwen_is_sent_the_frames_that_its_own_sdk_sends():
    from dashscope import Client

    def converse(record):
        with (
            Client(api_key=record["api_key"], workspace="w-1") as client,
            client.audio.realtime.connect(model="qwen-audio-3.0-realtime-plus", ws_url=record["endpoint"]) as sdk,
        ):
            formats = {"input_audio_format": "pcm", "output_audio_format": "pcm"}
            extras = {"instructions": "Be brief.", "tools": [], "max_history_turns": 50, "enable_speech_emotion": True}
            sdk.update_session(["text", "audio"], enable_turn_detection=False, **formats, **extras)
            sdk.append_audio(bytes(3_200))
            sdk.commit()
            sdk.create_response(["text"])
            next(event for event in sdk.events() if event["type"] == "response.done")

    async with connected("qwen", replies("Fine."), sockets=True, turn_control="core", tools=[]) as wire:
        wire.session.begin_turn("t1")
        wire.session.send_audio(bytes(3_200))
        wire.session.commit_turn("t1")
        await wire.ask("r1", text_only=True)
        endpoint = str(wire.vendor.targets[0].url.with_query(None).with_scheme("ws"))
        await asyncio.to_thread(converse, {"api_key": wire.vendor.key, "endpoint": endpoint})
    ours, theirs = ([frame | {"event_id": ""} for frame in peer.received] for peer in wire.vendor.connections)
    assert ours == theirs
