import asyncio
import contextlib
import time
import tomllib
from dataclasses import replace

import httpx
import pytest
from playwright.async_api import expect

from antiphon import Agent, Call, tool
from antiphon.app.config.secrecy import HIDDEN
from antiphon.store import open_store
from antiphon.testing import SimulatedCall, Use, run_virtual
from antiphon.testing.vendors import Reply, Script, stand_in
from tests.server.browser import open_page, screenshot
from tests.server.serving import KEY, serving
from tests.store.records import operation

MARKUP = "<img src=x onerror=alert(1)>"
CONFIG = """\
# The front desk.
[voice_model]
provider = "main"  # for now

[voice_model_providers.main]
type = "openai"
api_key = "sk-stored-secret"  # rotate in May
voice = "marin"

[voice_model_providers.mixed]
type = "cascade"
stt = { type = "whisper" }
llm = { type = "openai", base_url = "http://127.0.0.1:9/v1", api_key = "sk-part-secret", model = "m" }
tts = { type = "piper" }
"""


@tool(confirm="Book {day} at three?")
async def book(day: str) -> str:
    """Book an appointment."""
    await asyncio.sleep(0.9)
    return f"You are booked for {day} at three."


async def a_call():
    hours = "We open at nine each weekday and close around six. Weekends are shorter, from ten until four."
    replies = {"open": hours, "book": Use("book", {"day": "Thursday"}), "thank": "You are welcome. See you then."}
    async with SimulatedCall(
        Agent(tools=[book], greeting="Hello, this is the clinic."), replies, call=Call("ann")
    ) as call:
        call.session.set_consent("recording", True)
        await call.session.wait_idle()
        await call.caller.say("When are you open?")
        await call.caller.next_sound()
        await asyncio.sleep(2.3)
        for line in ("Actually, can you book me in on Thursday?", "Yes, please.", "Thank you."):
            await call.ask(line)
    return call.store.logs[call.session.id]


async def copy_into(store, memory, **changes):
    log = store.log(replace(memory.record, started_at=time.time() - 24, **changes))
    for entry in memory.entries.values():
        log.put_entry(entry)
    for event in memory.events:
        log.put_event(*event)
    for piece in memory.audio:
        log.put_audio(*piece)
    await log.close("hang_up")


@contextlib.asynccontextmanager
async def console(tmp_path):
    path = tmp_path / "antiphon.toml"
    path.write_bytes(CONFIG.replace("\n", "\r\n").encode())
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store, serving(store=store) as site:
        site.server.host.config.kept_at(path)
        yield site, store, path


async def test_a_session_is_found_shown_followed_live_and_erased(tmp_path):
    memory = await asyncio.to_thread(run_virtual, a_call())
    async with console(tmp_path) as (site, store, _), open_page(f"{site.url}/sessions#key={KEY}") as page:
        await page.set_viewport_size({"width": 1200, "height": 960})
        await copy_into(store, memory)
        async with site.connect(principal=MARKUP):
            site.session.send_text(f"hello {MARKUP}")
            await page.get_by_role("row").filter(has_text=MARKUP).get_by_role("link").click()
            await expect(page.locator("#transcript")).to_contain_text(f"hello {MARKUP}")
            await expect(page.get_by_role("heading", level=1)).to_contain_text("live")
            site.session.send_text("and then")
            await expect(page.locator("#transcript")).to_contain_text("and then")
            assert await page.locator("main img").count() == 0

        await page.get_by_role("link", name="Sessions").click()
        await page.get_by_role("searchbox").fill("thursday")
        await page.keyboard.press("Enter")
        await expect(page.locator("#rows tr")).to_have_count(1)
        await page.locator("#rows a").click()
        await expect(page.locator("#recording")).to_be_visible()
        counts = [
            await page.locator(f"#timeline rect.{lane}").count() for lane in ("user", "assistant", "unheard", "tool")
        ]
        assert counts == [4, 5, 1, 1] and await page.locator("#waterfall li").count() == 4
        async with httpx.AsyncClient(trust_env=False, headers={"Authorization": f"Bearer {KEY}"}) as http:
            report = (await http.get(f"{site.url}/api/sessions/{memory.record.session_id}/metrics")).json()
        await expect(page.locator("#figures")).to_contain_text(f"wait{report['summary']['times_ms']['wait']['p50']} ms")
        await screenshot(page, "session")
        await page.set_viewport_size({"width": 375, "height": 900})
        await page.get_by_label("Switch light and dark").click()
        assert await page.evaluate("() => document.documentElement.scrollWidth") <= 375
        assert await page.get_by_role("navigation").evaluate("nav => nav.scrollWidth <= nav.clientWidth")
        await screenshot(page, "session-phone")

        page.once("dialog", lambda dialog: asyncio.ensure_future(dialog.accept()))
        await page.get_by_role("button", name="Erase").click()
        await expect(page.locator("#rows tr")).to_have_count(1)
        assert await store.load(memory.record.session_id, "ann") is None


async def test_an_operation_is_approved_and_an_unknown_one_settled(tmp_path):
    async with console(tmp_path) as (site, store, _), open_page(f"{site.url}/operations#key={KEY}") as page:
        ledger = store.ledger
        started = await ledger.advance(await ledger.record(operation("op_lost", read_back=MARKUP)), "started")
        await ledger.advance(started, "unknown")
        await ledger.record(operation("op_big", state="waiting", read_back="Send 9000 euros to Bob?", approval="yes"))
        await expect(page.get_by_role("button", name="Approve")).to_be_visible()
        await screenshot(page, "operations")
        await page.context.set_offline(True)
        await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
        await page.context.set_offline(False)
        await expect(page.get_by_role("alert")).to_be_hidden()
        await page.get_by_role("button", name="Approve").click()
        await expect(page.get_by_role("button", name="Approve")).to_have_count(0)
        page.once("dialog", lambda dialog: asyncio.ensure_future(dialog.accept()))
        await page.get_by_role("button", name="It went through").click()
        await expect(page.get_by_role("heading", name=MARKUP)).to_contain_text("done")
        assert (await ledger.get("op_big")).approved_by == (await ledger.get("op_lost")).settled_by == "operator"
        assert (await site.post("/api/operations/op_big", json={"decision": "approve"})).status_code == 409
        assert (await site.post("/api/operations/op_big", "wrong", json={"decision": "deny"})).status_code == 401


async def test_a_provider_is_edited_and_tested_and_the_file_keeps_its_comments(tmp_path):
    vendor = stand_in("openai", Script(answer=lambda prompt: Reply("Hello.")))
    async with (
        console(tmp_path) as (site, _, path),
        vendor.listening() as record,
        open_page(f"{site.url}/configuration#key={KEY}") as page,
    ):
        await page.get_by_label("Voice").fill("cedar")
        await page.get_by_role("button", name="Save").click()
        await expect(page.get_by_role("status")).to_contain_text("Saved")
        assert path.read_bytes() == CONFIG.replace("marin", "cedar").replace("\n", "\r\n").encode()

        await page.get_by_label("Endpoint").fill(record["endpoint"])
        await page.get_by_role("button", name="Test connection").click()
        await expect(page.get_by_role("status")).to_contain_text("type the key again")
        await page.get_by_label("API key").fill(record["api_key"])
        await page.get_by_role("button", name="Test connection").click()
        await expect(page.get_by_role("status")).to_contain_text("answered: Hello.")
        await screenshot(page, "configuration")

        await page.get_by_role("button", name="mixed").click()
        await page.get_by_role("group", name="Language model").get_by_label("Model").first.fill("larger")
        await page.get_by_label("Use it for calls").check()
        await page.get_by_role("button", name="Save").click()
        await expect(page.get_by_role("status")).to_contain_text("Saved")
        saved = tomllib.loads(path.read_text())
        assert saved["voice_model"]["provider"] == "mixed" and "# for now" in path.read_text()
        assert saved["voice_model_providers"]["mixed"]["llm"] == tomllib.loads(CONFIG)["voice_model_providers"][
            "mixed"
        ]["llm"] | {"model": "larger"}


ELSEWHERE = "http://127.0.0.1:8/v1"


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("main", {"type": "openai", "api_key": HIDDEN, "endpoint": "ws://127.0.0.1:8"}),
        ("main", {"type": "openai", "endpoint": "ws://127.0.0.1:8"}),
        ("main", {"type": "openai", "api_key": " ", "endpoint": "ws://127.0.0.1:8"}),
        ("main", {"type": "xai", "api_key": HIDDEN}),
        ("main", {"type": "openai", "api_key": "$PATH"}),
        ("main", {"type": "openai", "api_key": HIDDEN, "voice": "${HOME}"}),
        ("main", {"type": "openai", "api_key": HIDDEN, "vioce": "cedar"}),
        ("main", None),
        ("copy", {"type": "openai", "api_key": HIDDEN}),
        ("mixed", {"type": "local", "llm": {"type": "openai", "base_url": ELSEWHERE, "api_key": HIDDEN, "model": "m"}}),
        ("a]\n[b", {"type": "local"}),
    ],
)
async def test_an_edit_that_is_invalid_or_redirects_a_secret_changes_nothing(tmp_path, name, record):
    async with console(tmp_path) as (site, _, path), httpx.AsyncClient(trust_env=False) as http:
        before = path.read_bytes()
        shown = await http.get(f"{site.url}/api/configuration", headers={"Authorization": f"Bearer {KEY}"})
        assert "sk-" not in shown.text
        edit = {"version": shown.json()["version"], "name": name, "record": record}
        assert (await site.post("/api/configuration", json=edit)).status_code == 400
        assert path.read_bytes() == before


async def test_of_edits_made_from_the_same_version_one_is_saved(tmp_path):
    async with console(tmp_path) as (site, _, path), httpx.AsyncClient(trust_env=False) as http:
        shown = await http.get(f"{site.url}/api/configuration", headers={"Authorization": f"Bearer {KEY}"})
        edits = [{"version": shown.json()["version"], "name": f"p{n}", "record": {"type": "local"}} for n in range(6)]
        answers = await asyncio.gather(*(site.post("/api/configuration", json=edit) for edit in edits))
    assert sorted(answer.status_code for answer in answers) == [200] + 5 * [409]
    assert len(tomllib.loads(path.read_text())["voice_model_providers"]) == 3
