import asyncio
import json

import pytest

from antiphon.app.cli import main
from antiphon.store import open_store
from tests.store.records import operation


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTIPHON_DATA_DIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    async def fill():
        async with open_store(None) as store:
            await store.ledger.record(operation("op_waiting", state="waiting"))
            lost = await store.ledger.record(operation("op_lost", read_back="Send 40 euros?\x1b[2J", approval="yes"))
            await store.ledger.advance(await store.ledger.advance(lost, "started"), "unknown")

    asyncio.run(fill())


def printed(capsys, *arguments):
    assert main(["operations", *arguments]) == 0
    return capsys.readouterr().out


def test_an_operator_finds_reads_and_resolves_an_unknown_outcome(capsys):
    assert printed(capsys, "list", "--state", "unknown").splitlines()[1].startswith("op_lost")
    shown = printed(capsys, "show", "op_lost")
    assert "Send 40 euros?" in shown
    assert "\x1b" not in shown
    resolved = json.loads(printed(capsys, "resolve", "op_lost", "Done", "--by", "operator", "--json"))
    assert (resolved["state"], resolved["settled_by"], resolved["arguments"]) == ("done", "operator", {"euros": 40})
    assert "op_lost" not in printed(capsys, "list", "--unsettled")


@pytest.mark.parametrize(("action", "state"), [("approve", "recorded"), ("deny", "denied")])
def test_an_approver_decides_once(capsys, action, state):
    assert json.loads(printed(capsys, action, "op_waiting", "--json"))["state"] == state
    assert main(["operations", "approve", "op_waiting"]) == 1
    assert "not waiting" in capsys.readouterr().err


def test_a_wrong_id_or_state_gets_one_line(capsys):
    assert main(["operations", "show", "op_nothing"]) == 1
    assert main(["operations", "resolve", "op_waiting", "done"]) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "no operation" in first
    assert "only an unknown outcome" in second
