"""Gemini's model families, and responses derived from a wire with no ids."""

import asyncio
from dataclasses import replace
from typing import Literal

import pytest
from google.auth.credentials import Credentials
from google.auth.exceptions import RefreshError
from pydantic import BaseModel, Field

from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.ports.provider import (
    AudioDelta,
    ConnectionExpiring,
    ResponseEnded,
    ResponseRequest,
    ResponseStarted,
    SessionSettings,
    ToolCall,
    ToolSpec,
    UserTranscript,
)
from antiphon.testing import virtual_time
from antiphon.testing.vendors import Call, Reply, Said, stand_in
from tests.providers.vendors.harness import connected, replies

THINKING = "gemini-3.8-live-extended-thinking"
MODELS = ["gemini-3.8-live", THINKING, "gemini-3.1-flash-live-preview", "gemini-2.5-flash-native-audio", "unheard-of"]
LOOK_UP = Reply(calls=[Call("lookup")])


def content(**fields):
    return {"serverContent": fields}


def user(text, **more):
    return content(inputTranscription={"text": text}, **more)


def sound(kind="audio/pcm", **more):
    return content(
        modelTurn={"parts": [{"text": "A thought."}, {"inlineData": {"mimeType": kind, "data": "AAAAAA=="}}]}, **more
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["gemini", "gemini-vertex"])
@pytest.mark.parametrize("history", [[], [Message("user", "Hello."), Message("assistant", "Good day.")]])
@virtual_time
async def test_every_family_takes_history_speech_tools_and_text(kind, model, history):
    async with connected(
        kind, replies(LOOK_UP, "It is free.", "Bye."), fields={"model": model}, resuming=bool(history)
    ) as wire:
        wire.session.replay(history)
        wire.speak()
        await wire.next(ResponseEnded)
        wire.session.send_tool_result(wire.all(ToolCall)[0], "")
        await wire.ask("r0")
        wire.session.add_message(Message("user", "Goodbye."))
        await wire.ask("r1")
    assert [wire.text(end.response_id) for end in wire.all(ResponseEnded)] == ["", "It is free.", "Bye."]
    assert wire.vendor.context[: len(history)] == history
    assert wire.vendor.prompts[2].context[-1] == Message("user", "Goodbye.")
    assert wire.finals == ["A slot on Monday."]


@virtual_time
async def test_vertex_has_its_own_address_and_model_path():
    async with connected("gemini-vertex", fields={"location": "europe-west4"}) as wire:
        pass
    assert wire.vendor.targets[0].url.host == "europe-west4-aiplatform.googleapis.com"
    model = wire.vendor.peer.received[0]["setup"]["model"]
    assert model == "projects/p/locations/europe-west4/publishers/google/models/gemini-3.8-live"


@virtual_time
async def test_a_thinking_model_gets_its_tools_in_the_openapi_subset():
    class Guest(BaseModel):
        age: int | None = Field(None, gt=0)
        friends: list["Guest"] = []

    class Booking(BaseModel, extra="forbid"):
        room: Literal["single", "double"]
        guest: Guest

    tools = [ToolSpec("book", "Book a room.", Booking.model_json_schema())]
    async with connected("gemini", tools=tools, fields={"model": THINKING}) as wire:
        pass
    schema = wire.vendor.peer.received[0]["setup"]["tools"][0]["functionDeclarations"][0]["parameters"]
    assert schema["properties"]["room"] == {"type": "STRING", "enum": ["single", "double"]}
    assert schema["properties"]["guest"]["properties"]["age"] == {"type": "INTEGER", "nullable": True}


@pytest.mark.parametrize("model", ["gemini-3.8-live", THINKING])
@virtual_time
async def test_a_quiet_result_starts_no_reply_and_is_there_for_the_next(model):
    async with connected("gemini", replies(LOOK_UP, "Fine."), fields={"model": model}) as wire:
        await wire.ask("r1")
        wire.session.send_tool_result(wire.all(ToolCall)[0], "not done")
        await asyncio.sleep(20)
        assert len(wire.vendor.prompts) == 1
        wire.speak(and_stop=False)
        await asyncio.sleep(0.5)
        wire.speak()
        await asyncio.sleep(1)
    assert str(wire.vendor.prompts[1].context).count("not done") == 1


@virtual_time
async def test_a_result_that_crosses_its_cancellation_is_sent_again_as_text():
    async with connected("gemini", replies(LOOK_UP, "Fine.", latency_s=0.1)) as wire:
        await wire.ask("r1")
        wire.speak(and_stop=False)
        wire.session.send_tool_result(wire.all(ToolCall)[0], "it is free")
        wire.session.create_response(ResponseRequest("r2"))
        await asyncio.sleep(1)
    assert str(wire.vendor.context).count("it is free") == 1


@virtual_time
async def test_a_note_that_cuts_off_a_beginning_reply_asks_for_it_again():
    async with connected("gemini", replies(Reply("Fine.", delay_s=0.5))) as wire:
        wire.speak()
        await wire.next(UserTranscript)
        wire.session.add_message(Message("system", "The caller is verified."))
        ended = await wire.next(ResponseEnded)
    assert wire.text(ended.response_id) == "Fine." and "verified" in str(wire.vendor.prompts[-1].context)


@virtual_time
async def test_late_fragments_join_their_turn_and_words_with_an_interruption_start_the_next():
    async with connected("gemini") as wire:
        await wire.feed(sound(), user("A slot"))
        await asyncio.sleep(1)
        await wire.feed(user(" on Monday."), user("No,", interrupted=True), sound(), content(turnComplete=True))
        await wire.feed(user(" Friday."))
        await asyncio.sleep(3)  # the model chooses not to answer
    turns = {final.item_id: final.text for final in wire.all(UserTranscript, final=True)}
    assert list(turns.values()) == ["A slot on Monday.", "No, Friday."]
    assert [end.status for end in wire.all(ResponseEnded)] == ["cancelled"]
    assert len(wire.all(AudioDelta)) == 1


@virtual_time
async def test_content_comes_before_the_end_in_one_frame_and_the_rate_follows_each_part():
    async with connected("gemini") as wire:
        await wire.feed(content(interrupted=True), sound("audio/pcm;rate=16000"), content(generationComplete=True))
        await wire.feed(sound(outputTranscription={"text": "Hi."}, turnComplete=True), content(turnComplete=True))
    (ended,) = wire.all(ResponseEnded)
    assert (ended.status, wire.text(ended.response_id)) == ("completed", "Hi.")
    assert [delta.rate for delta in wire.all(AudioDelta)] == [16_000, 24_000]


@virtual_time
async def test_a_thinking_models_chunks_make_one_reply():
    async with connected("gemini", fields={"model": THINKING}) as wire:
        await wire.feed(sound(generationComplete=True, turnComplete=True, interactionStatus="IN_PROGRESS"))
        await asyncio.sleep(3)
        await wire.feed(sound(turnComplete=True, interactionStatus="IDLE"))
    assert len(wire.all(ResponseStarted)) == len(wire.all(ResponseEnded)) == 1


@pytest.mark.parametrize("reply", [Reply(error="malformed"), Reply("Too late.", delay_s=600)])
@virtual_time
async def test_a_rejected_or_swallowed_turn_fails_its_request(reply):
    async with connected("gemini", replies(reply)) as wire:
        ended = await wire.ask("r1")
    assert ended.status == "failed" and ended.error.retryable


@virtual_time
async def test_a_request_during_playback_is_not_ended_by_the_turn_that_it_cuts():
    async with connected("gemini", replies(Reply("Long.", audio_s=8), Reply("Next."), latency_s=0.05)) as wire:
        wire.session.create_response(ResponseRequest("r1"))
        assert (await wire.ask("r2")).status == "completed"
    assert (wire.audio_ms("r1"), wire.text("r2")) == (8_000, "Next.")


@virtual_time
async def test_the_time_limit_is_announced_and_so_is_a_warning():
    async with connected("gemini") as wire:
        wire.vendor.go_away(50)
        await asyncio.sleep(1)
    assert wire.events == [ConnectionExpiring(600), ConnectionExpiring(50)]


@pytest.mark.parametrize("end", [content(turnComplete=True), {"toolCall": {"functionCalls": [{"name": "lookup"}]}}])
@virtual_time
async def test_text_that_trails_a_reply_starts_no_other(end):
    async with connected("gemini") as wire:
        await wire.feed(sound(), end, content(outputTranscription={"text": "Let me see."}))
    (started,) = wire.all(ResponseStarted)
    assert wire.text(started.response_id) == "Let me see."


@virtual_time
async def test_a_holding_phrase_does_not_cancel_the_call_that_it_covers():
    async with connected("gemini", replies(LOOK_UP, "Fine.")) as wire:
        await wire.ask("r1")
        wire.session.add_message(Message("assistant", "One moment."))
        wire.session.send_tool_result(wire.all(ToolCall)[0], "it is free")
        await wire.ask("r2")
    (answer,) = wire.vendor.peer.received[-1]["toolResponse"]["functionResponses"]
    assert answer["response"] == {"output": "it is free", "you_said_meanwhile": "One moment."}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kind", ["gemini", "gemini-vertex"])
@virtual_time
async def test_the_reply_to_the_users_next_words_knows_a_result_that_came_before_them(kind, model):
    def answer(prompt):
        return LOOK_UP if not prompt.index else Reply("It is free." if "slot-4" in str(prompt.context) else "No idea.")

    async with connected(kind, replace(replies(), answer=answer), fields={"model": model}) as wire:
        await wire.ask("r1")
        wire.session.send_tool_result(wire.all(ToolCall)[0], "slot-4")
        wire.speak(and_stop=False)
        await asyncio.sleep(0.5)
        wire.speak()
        await asyncio.sleep(10)
    assert [wire.text(end.response_id) for end in wire.all(ResponseEnded)] == ["", "It is free."]


async def take_turn(wire, turn_id):
    wire.session.begin_turn(turn_id)
    wire.speak(and_stop=False)
    wire.session.commit_turn(turn_id)
    await asyncio.sleep(1)


@pytest.mark.parametrize("model", MODELS)
@virtual_time
async def test_under_core_control_a_reply_that_no_request_claims_is_never_reported(model):
    script = replies(Reply("Too soon.", [Call("lookup")]), "Also too soon.", "As asked.")
    async with connected("gemini", script, turn_control="core", fields={"model": model}) as wire:
        await take_turn(wire, "a")
        await take_turn(wire, "b")
        assert wire.finals == ["A slot on Monday."] * 2
        await wire.ask("r1", instructions="In French.")
    assert (wire.all(ResponseStarted), wire.text("r1")) == ([ResponseStarted("r1")], "As asked.")
    assert not wire.all(ToolCall)
    assert str(wire.vendor.context).count("heard none") == 2


@pytest.mark.parametrize("answering", [True, False])
@virtual_time
async def test_a_sound_is_soon_called_wordless_only_to_resume_an_answer_and_late_words_still_count(answering):
    script = replace(replies("Nine to six.", "Pardon?"), hear=lambda _: Said("stop", delay_s=2))
    async with connected("gemini", script, turn_control="core") as wire:
        if answering:
            await wire.ask("r1")
        await take_turn(wire, "a")
        assert wire.finals == [""] * answering
        wire.session.discard_turn("a")
        await asyncio.sleep(3)
    late = wire.all(UserTranscript, final=True)[-1]
    assert late.text == "stop" and late.item_id != "a"


async def test_vertex_renews_its_token_from_the_default_credentials(monkeypatch):
    vendor = stand_in("gemini-vertex")
    tokens = ["second-hour", "first-hour"]

    class Hourly(Credentials):
        def refresh(self, request):
            if not tokens:
                raise RefreshError("revoked")
            self.token = vendor.key = tokens.pop()

    credentials = Hourly()
    monkeypatch.setattr("google.auth.default", lambda scopes: (credentials, "p"))
    provider = vendor.provider(api_key="")
    for lapses in (False, True, True):
        await (await provider.open(SessionSettings(), [].append)).close()
        credentials.token = None if lapses else credentials.token
    with pytest.raises(ProviderError, match="gcloud") as refusal:
        await provider.open(SessionSettings(), [].append)
    assert not refusal.value.retryable
    sent = [target.headers["Authorization"] for target in vendor.targets]
    assert sent == ["Bearer first-hour", "Bearer first-hour", "Bearer second-hour"]
