"""A model repeats what the caller said, under names and in words of its own. The raw bytes are searched."""

import asyncio
import re

from antiphon import Agent, Call, tool
from antiphon.store import open_store
from antiphon.testing import SimulatedCall, Use

SECRETS = b"739184|tulip ?82|604217"


@tool(confirm=False)
async def unlock(value: str) -> str:
    """Unlock the account."""
    return f"Accepted {value}."


def script(prompt):
    last = getattr(prompt.context[-1], "text", "")
    if "keep the notes" in prompt.instructions:
        return f"Summary: They gave {re.findall('739184|tulip 82', last)}.\nFact: town = Leeds"
    if "PIN" in last:
        return Use("unlock", {"value": "739184"})
    return Use("unlock", {"value": "Tulip82"}) if "password" in last else "I see."


async def test_a_spoken_secret_is_in_no_arguments_result_ledger_entry_summary_or_fact(tmp_path):
    folder = tmp_path / "store"
    folder.mkdir()
    lines = ["My PIN is 739184", "My password is tulip 82", *["Lovely weather"] * 22]
    async with (
        open_store(f"sqlite:///{folder}/calls.db") as store,
        SimulatedCall(Agent(tools=[unlock]), script, store=store, channel="text", rate=1000) as call,
    ):
        call.provider.model.delay_s = call.provider.model.word_s = 0
        summarised = asyncio.create_task(call.until("context.summarised"))
        call.session.note_fact("one-time code", "604217")
        for line in lines:
            call.session.send_text(line)
            await call.session.wait_idle()
        await summarised
    assert ("tool", "Accepted 739184.") in call.transcript
    stored = b"".join(path.read_bytes() for path in folder.iterdir())
    assert b"Leeds" in stored and b"Accepted" in stored
    assert not re.findall(SECRETS, stored, re.IGNORECASE)


async def test_a_question_from_before_a_reopening_still_marks_its_answer_as_secret(tmp_path):
    async with open_store(f"sqlite:///{tmp_path}/calls.db") as store:
        line = {"store": store, "call": Call("ann"), "channel": "text", "rate": 1000}
        async with SimulatedCall(Agent(greeting="Your PIN, please."), {}, **line) as first:
            await first.session.wait_idle()
        async with SimulatedCall(Agent(), {}, session_id=first.session.id, **line) as second:
            second.session.send_text("739184")
            await second.session.wait_idle()
        stored = await store.load(first.session.id, "ann")
    assert [entry.item.text for entry in stored.entries[:2]] == ["Your PIN, please.", "[redacted]"]
