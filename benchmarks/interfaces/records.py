"""Stored sessions through Python, HTTP, the command line and the console.

A large store has 100,000 sessions, and the one that is shown has 1,000 turns. A small one has 10 of each.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx

from antiphon import Agent, Entry, Message
from antiphon.ports.store import SessionRecord
from antiphon.store import archive, open_store, schema
from antiphon.testing import SimulatedCall, run_virtual
from tests.server.browser import open_page
from tests.server.serving import KEY, serving

SIZES = {"small": (10, 10), "large": (100_000, 1_000)}


async def fill(store, sessions, turns):
    def insert():
        same = {"channel": "phone", "agent": "assistant", "provider": "local", "end_reason": "hang_up"}
        rows = [
            same | {"id": f"s{n}", "principal": f"p{n % 5000}", "started_at": n, "opened_at": n, "ended_at": n + 60}
            for n in range(sessions)
        ]
        line = {"serial": 1, "started_ms": 0, "ended_ms": 1, "role": "user", "interrupted": False, "estimated": False}
        lines = [
            line | {"session_id": row["id"], "id": f"e{n}", "text": "Is there a table?"}
            for row in rows
            for n in range(4)
        ]
        with store.database.transaction() as connection:
            connection.execute(schema.sessions.insert(), rows)
            connection.execute(schema.entries.insert(), lines)
        store.database.fold_log()

    await asyncio.to_thread(insert)
    log = store.log(SessionRecord("long", "p1", "phone", "assistant", "local", time.time()))
    events_of_a_turn = await asyncio.to_thread(run_virtual, stored_events())
    for turn in range(turns):
        at = turn * 7_000
        log.put_entry(Entry(f"u{turn}", Message("user", "Is there a table for four tonight?"), at, at + 2_000))
        log.put_entry(Entry(f"a{turn}", Message("assistant", "Yes, there is one at eight."), at + 2_560, at + 6_000))
        for at_ms, kind, payload in events_of_a_turn:
            log.put_event(at + at_ms, kind, {**payload, "response_id": f"a{turn}", "turn_id": f"u{turn}"})
    await log.close("hang_up")
    await store.writer.flush_all()


async def stored_events():
    """Those of one real turn, so that the console has as much to work out as it would for a call."""
    async with SimulatedCall(Agent(), {"": "Yes, there is one at eight."}) as call:
        await call.ask("is there a table for four tonight")
    return [event for event in call.store.logs[call.session.id].events if not event[1].startswith("session.")]


async def median_ms(work, trials):
    times = []
    for _ in range(trials):
        began = time.perf_counter()
        await work()
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


async def command(*words):
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "antiphon", *words, stdout=asyncio.subprocess.DEVNULL
    )
    if await process.wait():
        raise RuntimeError(f"antiphon {words[0]} failed")


async def measure(folder, sessions, turns, trials):
    url, config = f"sqlite:///{folder}/calls.db", Path(folder, "antiphon.toml")
    await asyncio.to_thread(config.write_text, f"[store]\nurl = '{url}'\n")
    async with open_store(url) as store, serving(store=store) as site:
        await fill(store, sessions, turns)
        async with (
            httpx.AsyncClient(base_url=site.url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False) as http,
            open_page(f"{site.url}/operations#key={KEY}") as page,
        ):

            async def show():
                return await archive.read_transcript(store, await archive.get_session(store, "long"))

            async def fetch(path):
                (await http.get(path)).raise_for_status()

            async def visit(path, drawn):
                await page.goto(site.url + path, wait_until="commit")
                await page.evaluate(
                    """(drawn) => new Promise((done) => {
                        const painted = () => setTimeout(done);
                        const look = () => requestAnimationFrame(document.querySelector(drawn) ? painted : look);
                        look();
                    })""",
                    drawn,
                )

            trials_of = {
                ("List sessions", "Python"): lambda: archive.find_sessions(store),
                ("List sessions", "HTTP"): lambda: fetch("/api/sessions"),
                ("List sessions", "Command line"): lambda: command("sessions", "list", "--config", str(config)),
                ("List sessions", "Console"): lambda: visit("/sessions", "#rows tr"),
                ("Show a session", "Python"): show,
                ("Show a session", "HTTP"): lambda: fetch("/api/sessions/long"),
                ("Show a session", "Command line"): lambda: command(
                    "sessions", "show", "long", "--config", str(config)
                ),
                ("Show a session", "Console"): lambda: visit("/sessions?id=long", "#timeline rect"),
                ("Search for words never said", "HTTP"): lambda: fetch("/api/sessions?search=zebra"),
                ("Export a session", "HTTP"): lambda: fetch("/api/sessions/long/export?format=vtt"),
            }
            return {key: await median_ms(work, trials) for key, work in trials_of.items()}


async def rows(trials):
    yield "Help", "Command line", "small", await median_ms(lambda: command("--help"), trials)
    for size, (sessions, turns) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            for (feature, interface), ms in (await measure(folder, sessions, turns, trials)).items():
                yield feature, interface, size, ms
