import asyncio
import io
import json
import random
import time
import wave
from dataclasses import replace

import httpx
import numpy as np
import pytest

from antiphon import AntiphonError
from antiphon.app.cli import main
from antiphon.store import open_store, schema
from antiphon.store.archive import find_sessions, get_session, read_transcript
from antiphon.store.erasure import Erased, erase_principal, erase_session
from antiphon.store.export import export
from antiphon.store.retention import Retention, sweep
from tests.server.serving import KEY, serving
from tests.store.records import RECORD, operation, said


async def keep(store, session_id, principal, *lines, days_ago=0, audio=b"", close=True):
    log = store.log(
        replace(RECORD, session_id=session_id, principal=principal, started_at=time.time() - days_ago * 86400)
    )
    for number, text in enumerate(lines):
        log.put_entry(said(number, ("user", "assistant")[number % 2], text))
    log.checkpoint({"notes": lines[0]})
    if audio:
        log.put_audio(500, audio, 8000)
    if close:
        await log.close("hang_up")
    return log


async def settled(store, record):
    started = await store.ledger.advance(await store.ledger.record(record), "started")
    return await store.ledger.advance(started, "done", output="Paid the florist.")


async def test_erasure_leaves_no_byte_in_the_file_its_free_pages_or_its_log(tmp_path):
    rng = random.Random(1)
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        for number in range(400):
            who = rng.choice(["gwendolyn", "bartholomew"])
            lines = [f"{who} says " * rng.choice([1, 5, 40, 900]) for _ in range(rng.randrange(1, 8))]
            await keep(store, f"s{rng.random()}", who, *lines, audio=who.encode() * 40)
            if number % 20 == 0:
                await settled(store, operation(f"op{number}", session_id="gone", principal=who, read_back=who))
        await store.tokens.issue("resume", {"call": {"principal": "gwendolyn"}}, ttl_s=600)
        await erase_principal(store, "gwendolyn")
        raw = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        assert raw.count(b"gwendolyn") == 0 and b"bartholomew" in raw
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


async def test_an_unsettled_operation_outlasts_erasure_until_it_is_settled(url):
    async with open_store(url) as store:
        await keep(store, "s1", "ann", "pay the florist")
        await settled(store, operation("op_done"))
        running = await store.ledger.advance(await store.ledger.record(operation("op_open")), "started")
        assert await erase_session(store, "s1") == Erased(sessions=1, unsettled_operations=1)
        blank = await store.ledger.get("op_done")
        assert (blank.state, blank.arguments, blank.output, blank.principal) == ("done", "{}", None, "")
        assert (await store.ledger.get("op_open")).arguments == '{"euros":40}'
        assert not await find_sessions(store)

        await store.ledger.advance(running, "done", output="Paid.")
        await sweep(store, Retention())
        assert (await store.ledger.get("op_open")).arguments == "{}"


async def test_what_a_running_session_writes_after_its_erasure_is_removed_too(url):
    async with open_store(url) as store:
        log = await keep(store, "s1", "ann", "before", close=False)
        await erase_session(store, "s1")
        log.put_entry(said(5, "user", "after"))
        await log.close("hang_up")
        assert await store.load("s1", "ann") is None
        await sweep(store, Retention())
        assert not (await store.load("s1", "")).entries


async def test_audio_transcripts_and_operations_each_have_their_own_retention(url):
    async with open_store(url) as store:
        for days in (0, 10, 100):
            await keep(store, f"s{days}", "ann", "hello", days_ago=days, audio=bytes(400))
        await settled(store, operation("op_done"))
        await store.ledger.record(operation("op_open"))
        await sweep(store, Retention(audio_days=365, transcript_days=30))
        oldest = await get_session(store, "s100")
        assert not await read_transcript(store, oldest) and oldest.recorded
        await sweep(store, Retention(audio_days=7, transcript_days=30, operation_days=1))
        assert [(each.id, each.recorded) for each in await find_sessions(store)] == [("s0", True), ("s10", False)]
        assert len(await store.ledger.find()) == 2
        await asyncio.sleep(0.05)
        await sweep(store, Retention(operation_days=0))
        assert [each.id for each in await store.ledger.find()] == ["op_open"]


async def test_a_recording_goes_with_its_transcript_unless_it_has_a_time_of_its_own(url):
    async with open_store(url) as store:
        await keep(store, "s1", "ann", "hello", days_ago=100, audio=bytes(400))
        await sweep(store, Retention(transcript_days=30))
        assert not await find_sessions(store)


async def test_erasure_still_finds_the_operations_of_a_session_whose_transcript_has_expired(url):
    async with open_store(url) as store:
        await keep(store, "s1", "ann", "pay the florist", days_ago=100)
        await settled(store, operation("op_done", principal="anonymous:before-she-was-verified"))
        running = await store.ledger.advance(await store.ledger.record(operation("op_open")), "started")
        await sweep(store, Retention(transcript_days=30))
        assert await erase_principal(store, "ann") == Erased(sessions=1, unsettled_operations=1)
        await store.ledger.advance(running, "done")
        await sweep(store, Retention())
        assert [each.arguments for each in await store.ledger.find()] == ["{}", "{}"]


async def test_what_a_running_session_writes_after_its_expiry_expires_too(url):
    def lines(connection):
        return connection.execute(schema.entries.select()).all()

    async with open_store(url) as store:
        log = await keep(store, "s1", "ann", "before", days_ago=0.01, close=False)
        for number in (5, 6):
            log.put_entry(said(number, "user", "after"))
            await store.writer.flush("s1")
            await sweep(store, Retention(transcript_days=0))
            assert await store.database.read(lines) == []


async def test_a_sweep_removes_the_claims_of_expired_tokens(url):
    async with open_store(url) as store:
        for ttl_s in (-1, 600):
            await store.tokens.issue("stream", {"ttl_s": ttl_s}, ttl_s=ttl_s)
        await sweep(store, Retention())
        left = await store.database.read(lambda connection: connection.execute(schema.tokens.select()).all())
    assert [row.claims for row in left] == [{"ttl_s": 600}]


async def test_a_search_ignores_letter_case_in_any_script(url):
    async with open_store(url) as store:
        await keep(store, "s1", "ann", "Где моя посылка (срочно)?")
        assert await find_sessions(store, containing="ПОСЫЛКА (С")
        assert not await find_sessions(store, containing="посылк.")


async def test_a_recording_that_came_over_two_kinds_of_line_is_exported_at_one_speed(url):
    async with open_store(url) as store:
        log = await keep(store, "s1", "ann", "hello", close=False)
        log.put_audio(0, np.tile(np.int16([1000, -1000]), 8_000).tobytes(), 8_000)
        log.put_audio(3_000, np.tile(np.int16([2000, -2000]), 16_000).tobytes(), 16_000)
        pieces = await export(store, await get_session(store, "s1"), "wav")
        with wave.open(io.BytesIO(b"".join([piece async for piece in pieces]))) as file:
            rate, frames = file.getframerate(), np.frombuffer(file.readframes(10**6), "<i2").reshape(-1, 2)
    assert (rate, len(frames)) == (16_000, 64_000)
    assert frames[[12_000, 30_000, 60_000]] == pytest.approx(np.array([[1000, -1000], [0, 0], [2000, -2000]]), abs=20)


async def test_over_http_one_principal_cannot_reach_anothers_sessions(url):
    async with open_store(url) as store, serving(store=store) as site:
        await keep(store, "s1", "ann", "my 100% secret")
        await keep(store, "s2", "bob", "hello")
        async with httpx.AsyncClient(base_url=site.url + "/api", trust_env=False) as http:
            assert (await http.get("/sessions")).status_code == 401
            http.headers["Authorization"] = f"Bearer {KEY}"
            for method, path in (("GET", "/sessions/s1"), ("GET", "/sessions/s1/export"), ("DELETE", "/sessions/s1")):
                assert (await http.request(method, path, params={"principal": "bob"})).status_code == 404
            found = await http.get("/sessions", params={"search": "0% SECRET"})
            assert [each["id"] for each in found.json()["sessions"]] == ["s1"]
            assert (await http.get("/sessions/s1")).json()["entries"][0]["text"] == "my 100% secret"
            assert (await http.delete("/sessions")).status_code == 400
            assert (await http.delete("/sessions", params={"principal": "bob"})).json()["sessions"] == 1
        assert [each.id for each in await find_sessions(store)] == ["s1"]
        with pytest.raises(AntiphonError, match="no session"):
            await erase_session(store, "s1", principal="bob")


def test_the_command_lists_shows_exports_and_erases(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("ANTIPHON_DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    async def fill():
        async with open_store(None) as store:
            await keep(store, "s1", "ann", "a <b> --> \x1b[2J\n\nc", "Hello.", audio=b"\1\0\2\0" * 800)

    def run(*words):
        status = main(["sessions", *words])
        printed = capfd.readouterr()
        return printed.err if status else printed.out

    asyncio.run(fill())
    assert "s1" in run("list") and "\x1b" not in run("show", "s1")
    assert [json.loads(line)["type"] for line in run("export", "--principal", "ann").splitlines()] == [
        "session",
        "entry",
        "entry",
    ]
    assert run("export", "s1", "--format", "VTT").splitlines()[2:4] == [
        "00:00:00.000 --> 00:00:00.500",
        "<v user>a &lt;b&gt; --&gt;  [2J  c",
    ]
    run("export", "s1", "--output", "call.wav")
    with wave.open("call.wav") as file:
        assert (file.getnchannels(), file.getnframes()) == (2, 4800)
    assert (tmp_path / "call.wav").stat().st_mode & 0o777 == 0o600
    assert "File exists" in run("export", "s1", "--output", "call.wav")
    assert "erased: 1" in run("erase", "s1") and "no session" in run("show", "s1")
