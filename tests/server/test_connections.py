"""Connections that never become a request, and frames that never become an event."""

import asyncio
import contextlib
import json

import pytest

from antiphon.app.server import protocols
from tests.server.client import PATIENCE_S, encode
from tests.server.serving import KEY, serving

HEADERS = f"Host: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Length: 9\r\n\r\n"
POST = f"POST /v1/realtime/client_secrets HTTP/1.1\r\n{HEADERS}"


async def answer_to(site, text):
    """All that the server sends before it closes the connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", int(site.url.rpartition(":")[2]))
    writer.write(text.encode())
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        return await asyncio.wait_for(reader.read(), PATIENCE_S)
    return b""


@pytest.mark.parametrize("sent", ["", "\r\n", "GET /healthz HTTP/1.1\r\nHost:", POST + "{"])
async def test_a_request_that_stalls_is_cut_off_and_a_call_is_not(sent, monkeypatch, caplog):
    monkeypatch.setattr(protocols, "REQUEST_S", 0.5)
    async with serving() as site, site.connect() as call:
        assert await answer_to(site, sent) == b""
        await call.type("hello")
        assert await call.answer() == "Hello."
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_headers_have_a_limit():
    async with serving() as site:
        head = "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nCookie: "
        assert b"200 OK" in await answer_to(site, head + "x" * 60_000 + "\r\n\r\n")
        assert b"Send less" in await answer_to(site, head + "x" * protocols.MAX_HEAD_BYTES)


async def test_a_flood_of_pings_is_dropped_and_a_recording_in_short_frames_is_not():
    async with serving() as site, site.connect() as neighbour, site.connect() as client:
        client.socket.transport.write(b"\x89\x80mask" * 20_000)
        assert await client.until_closed() == 1006

        await neighbour.update(audio={"input": {"format": {"type": "audio/pcmu"}, "turn_detection": None}})
        for _ in range(6000):
            await neighbour.send("input_audio_buffer.append", audio=encode(b"\xff" * 80))
        await neighbour.type("hello")
        assert await neighbour.answer() == "Hello."


@pytest.mark.parametrize("kind", ["input_audio_buffer.append", "input_audio_buffer.clear"])
async def test_padding_in_an_event_counts_against_the_rate_and_much_of_it_is_never_parsed(kind):
    async with serving() as site, site.connect() as client:
        assert (await client.refusal(kind, audio="", junk=[0] * 100_000))["code"] == "event_too_large"
        closed, padded = asyncio.create_task(client.until_closed()), {"type": kind, "audio": "", "junk": "x" * 250_000}
        with contextlib.suppress(Exception):
            for _ in range(90):
                await client.socket.send(json.dumps(padded))
        assert await closed in (1008, 1006)
