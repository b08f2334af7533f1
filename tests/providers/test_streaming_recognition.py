"""The streaming recognisers against loopback servers, in which every loud burst of audio is one word."""

from base64 import b64decode
from contextlib import asynccontextmanager

import numpy as np
import pytest
from aiohttp import WSMsgType, web
from aiohttp.test_utils import TestServer
from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import TypeAdapter

from antiphon.errors import ProviderError
from antiphon.ports.provider import Degraded, SessionSettings, Usage, UserTranscript
from antiphon.providers.registry import create_provider
from tests.providers.event_log import EventLog

WORDS = ["", "yes", "on", "monday", "please"]
CLIENT, SERVER = TypeAdapter(RealtimeClientEvent), TypeAdapter(RealtimeServerEvent)


def spoken(word):
    """A quarter of a second, at a level that names the word."""
    return np.full(6_000, 1_000 * WORDS.index(word), np.int16).tobytes()


def words_in(pcm):
    levels = np.frombuffer(pcm, np.int16)[3_000::6_000]
    return " ".join(WORDS[level // 1_000] for level in levels if level)


class Server:
    def __init__(self):
        self.sockets, self.opening = [], None
        self.ignores = 0  # requests to finalise

    async def accept(self, request, scheme):
        if request.headers["Authorization"] != f"{scheme} key":
            raise web.HTTPUnauthorized
        if request.query.get("model") == "nova-0":
            raise web.HTTPBadRequest(text="", headers={"dg-error": "No such model."})
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        self.sockets.append(socket)
        return socket

    async def deepgram(self, request):
        socket, self.opening = await self.accept(request, "Token"), request.query
        start, pcm = 0.0, b""
        await socket.send_json({"type": "Metadata"})
        async for message in socket:
            final = message.type is WSMsgType.TEXT and message.json() == {"type": "Finalize"}
            if final and self.ignores:
                self.ignores -= 1
                continue
            pcm += message.data if message.type is WSMsgType.BINARY else b""
            best = {"transcript": words_in(pcm), "confidence": 1, "words": []}
            result = {
                "type": "Results",
                "start": start,
                "duration": len(pcm) / 48_000,
                "channel": {"alternatives": [best]},
            }
            await socket.send_json(result | {"is_final": final, "from_finalize": final})
            if final:
                start, pcm = start + result["duration"], b""
        return socket

    async def openai(self, request):
        assert request.query["intent"] == "transcription"
        socket, item, pcm = await self.accept(request, "Bearer"), 0, b""

        async def send(kind, **fields):
            event = {"type": kind, "event_id": "e", "item_id": str(item), **fields}
            SERVER.validate_python(event)
            await socket.send_json(event)

        async for message in socket:
            event = CLIENT.validate_json(message.data)
            if event.type == "session.update":
                assert event.session.type == "transcription"
                assert not event.session.audio.input.transcription.model_extra
                self.opening = message.data
                if "nova-0" in message.data:
                    await socket.send_json({"type": "error", "error": {"message": "No such model."}})
                await socket.send_json({"type": "session.updated"})
            elif event.type == "input_audio_buffer.append":
                pcm += b64decode(event.audio)
                await send(
                    "conversation.item.input_audio_transcription.delta", delta=f" {words_in(b64decode(event.audio))}"
                )
            else:
                assert len(pcm) >= 4_800
                await send("input_audio_buffer.committed")
                done = {"content_index": 0, "transcript": words_in(pcm), "usage": {"type": "duration", "seconds": 1}}
                await send("conversation.item.input_audio_transcription.completed", **done)
                item, pcm = item + 1, b""
        return socket


@pytest.fixture(params=["deepgram", "openai-live"])
def kind(request):
    return request.param


@asynccontextmanager
async def call(kind, key="key", stt=(), **settings):
    server, app = Server(), web.Application()
    app.add_routes([web.get("/v1/listen", server.deepgram), web.get("/v1/realtime", server.openai)])
    async with TestServer(app) as listening:
        part = {"type": "openai", "base_url": str(listening.make_url("/v1")), "api_key": key, "timeout_s": 60}
        stages = {"stt": part | {"type": kind, **dict(stt)}, "llm": part, "tts": part}
        provider = create_provider("c", {"type": "cascade", **stages})
        try:
            await provider.warm(SessionSettings())
            log = EventLog()
            session = await provider.open(
                SessionSettings(**{"input_rate": 24_000, "vocabulary": ["Okafor & Co"], **settings}), log
            )
            yield server, session, log
            await session.close()
        finally:
            await provider.close()


async def previewed(session, log, turn_id, revision):
    session.preview_turn(turn_id, revision)
    return (await log.next(UserTranscript, lambda event: event.revision == revision)).text


async def test_captions_follow_the_speech_and_a_turn_grows_across_a_pause(kind):
    async with call(kind) as (server, session, log):
        assert session.info.features.listens_always
        session.send_audio(spoken("on"))  # the detector is late
        session.begin_turn("a")
        assert await log.next(UserTranscript) == UserTranscript("a", "on", final=False)
        session.send_audio(spoken("monday"))
        assert await previewed(session, log, "a", 1) == "on monday"
        assert await previewed(session, log, "a", 2) == "on monday"
        session.send_audio(spoken("please"))
        assert await previewed(session, log, "a", 3) == "on monday please"
        session.commit_turn("a")

        session.begin_turn("b")
        session.send_audio(spoken("yes"))
        assert await previewed(session, log, "b", 1) == "yes"
    assert not any(event.final for event in log.of(UserTranscript))
    assert "Okafor & Co" in str(server.opening)


async def test_a_word_that_the_detector_missed_is_a_final_transcript_and_a_discarded_one_is_not(kind):
    async with call(kind) as (_, session, log):
        session.begin_turn("a")
        session.send_audio(spoken("on"))
        assert await previewed(session, log, "a", 1) == "on"
        session.send_audio(spoken("please"))
        session.discard_turn("a")
        await log.next(Usage)  # reported once the turn's audio is accounted for
        session.send_audio(spoken("yes"))
        stray = await log.next(UserTranscript, lambda event: event.final)
    assert stray.text == "yes"
    assert stray.item_id != "a"


async def test_a_stream_that_drops_in_mid_turn_loses_no_word(kind):
    async with call(kind) as (server, session, log):
        session.begin_turn("a")
        session.send_audio(spoken("on"))
        await log.next(UserTranscript)
        await server.sockets[-1].close()
        await log.next(Degraded)
        session.send_audio(spoken("monday"))
        assert await previewed(session, log, "a", 1) == "on monday"
        session.commit_turn("a")

        session.begin_turn("b")
        session.send_audio(spoken("yes"))
        assert await log.next(UserTranscript) == UserTranscript("b", "yes", final=False)


async def test_a_wrong_key_is_found_before_the_first_call(kind):
    with pytest.raises(ProviderError, match="Check its api_key"):
        async with call(kind, key="wrong"):
            pass


async def test_a_wrong_model_is_found_before_the_first_call_in_the_servers_own_words(kind):
    with pytest.raises(ProviderError, match="No such model") as refusal:
        async with call(kind, stt={"model": "nova-0"}):
            pass
    assert not refusal.value.retryable


@pytest.mark.parametrize(("spoken_in", "asked_for"), [("ru", "multi"), ("zh", "zh")])
async def test_deepgram_gets_no_more_terms_than_it_takes_and_no_leave_to_train(spoken_in, asked_for):
    vocabulary = [f"Surname{number}" for number in range(1_000)]
    async with call("deepgram", language=spoken_in, vocabulary=vocabulary) as (server, session, log):
        session.begin_turn("a")
        session.send_audio(spoken("on"))
        await log.next(UserTranscript)
    assert (server.opening["language"], server.opening["mip_opt_out"]) == (asked_for, "true")
    assert server.opening.getall("keyterm") == vocabulary[:73]


async def test_deepgram_is_asked_again_when_it_does_not_answer_a_request_to_finalise():
    async with call("deepgram") as (server, session, log):
        server.ignores = 1
        session.begin_turn("a")
        session.send_audio(spoken("monday"))
        assert await previewed(session, log, "a", 1) == "monday"
    assert not log.of(Degraded)
