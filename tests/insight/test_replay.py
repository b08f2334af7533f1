import asyncio
import itertools
import json
import re
import socket
from dataclasses import dataclass, replace
from importlib.metadata import version

import pytest

from antiphon.app.cli import main
from antiphon.app.insight.capture import StoredCall, capture
from antiphon.core.commands import EndResponse
from antiphon.core.conversation import Conversation
from antiphon.testing.scenarios import load_scenario, run_scenario
from antiphon.testing.virtual_time import run_virtual
from tests.insight.calls import HOURS, REPLIES, Clinic


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANTIPHON_DATA_DIR", str(tmp_path))

    def store(clinic):
        asyncio.run(clinic.write_to(None))
        return clinic.session.id

    return store


@pytest.fixture
def clinic():
    return run_virtual(Clinic(greeting="Hello, this is the clinic.").eventful_call())


def test_a_stored_call_replays_with_no_network_or_tool(clinic, stored, capsys, monkeypatch):
    session_id, ran = stored(clinic), list(clinic.ran)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))
    assert main(["replay", session_id, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["difference"] is None
    assert result["decisions"] > 50
    assert clinic.ran == ran


def test_a_decision_that_would_now_go_otherwise_is_shown_and_fails_the_command(clinic, stored, capsys):
    records = clinic.log.records
    place = next(at for at, (_, each) in enumerate(records) if isinstance(each, EndResponse) and not each.whole)
    at_ms, decision = records[place]
    records[place] = at_ms, replace(decision, whole=True)
    session_id = stored(clinic)
    assert main(["replay", session_id]) == 1
    shown = capsys.readouterr().out
    assert f"at {at_ms / 1000:.3f} s" in shown
    assert re.search(r"the call .*whole=True.*\n +replayed .*whole=False", shown)
    assert main(["replay", session_id, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["difference"]["replayed"]["type"] == "EndResponse"


@dataclass
class FromALaterCore:
    field: int = 1


def test_a_record_that_this_core_does_not_know_ends_the_replay_with_an_explanation(clinic, stored, capsys):
    clinic.log.records.insert(40, (1234, FromALaterCore()))
    assert main(["replay", stored(clinic)]) == 1
    shown = capsys.readouterr().out
    assert "same until 1.234 s" in shown and "FromALaterCore" in shown and f"release {version('antiphon')}" in shown


def test_a_core_that_fails_on_an_old_input_says_so(clinic, stored, capsys, monkeypatch):
    session_id = stored(clinic)
    monkeypatch.setattr(Conversation, "handle", lambda *_: {}["resp-7"])
    assert main(["replay", session_id, "--json"]) == 1
    assert "KeyError('resp-7')" in json.loads(capsys.readouterr().out)["obstacle"]["reason"]


def test_an_interrupted_answer_that_follows_a_tool_is_acted_out():
    async def call():
        clinic = Clinic(lambda prompt: HOURS if hasattr(prompt.context[-1], "output") else next(replies))
        async with clinic.host, clinic.call():
            await clinic.caller.say("find a slot")
            while not any("We open" in each["text"] for each in clinic.payloads("assistant.caption")):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            await clinic.ask("no, the other clinic")
        return clinic.log

    replies = itertools.chain([REPLIES["slot"]], itertools.repeat("All right."))
    log = run_virtual(call())
    assert capture(StoredCall("one", list(log.entries.values()), log.events, log.records)).missed == 0


def test_a_saved_call_passes_and_shows_where_an_earlier_interruption_first_differs(clinic, stored, tmp_path, capsys):
    path, ran = tmp_path / "call.yaml", list(clinic.ran)
    assert main(["replay", stored(clinic), "--save", str(path)]) == 0
    text = path.read_text(encoding="utf-8")
    assert "not reproduced" not in text
    assert all(part in text for part in ("fault: drop", "timeout: 2", "interrupted: true", "Book {day}?"))
    result = run_scenario(load_scenario(path))
    assert result.passed, result.explain()
    interruption = next(line for line in result.runs[0].of("line") if "other clinic" in line.text)

    after = re.search(r"after: ([\d.]+)(?=, say: 'no, the other)", text)
    path.write_text(f"{text[: after.start(1)]}{float(after[1]) - 0.1:.2f}{text[after.end() :]}", encoding="utf-8")
    capsys.readouterr()
    first = run_scenario(load_scenario(path)).runs[0].failures[0]
    was, now = (float(re.search(r"starts(?::| is) ([\d.]+)", part)[1]) for part in (first.check, first.detail))
    assert "user.speech.started" in first.check
    assert was == pytest.approx(interruption.starts, abs=0.1)
    assert was - now == pytest.approx(0.1, abs=0.021)
    assert clinic.ran == ran


def test_awkward_words_typed_turns_and_backchannels_survive_as_text(tmp_path):
    awkward = "<b>{x}</b>: [a] *c* \"d\" 'e' #f \\g (привет)?"

    async def call():
        clinic = Clinic(
            {"one": "One two three four five six seven eight nine ten eleven.", "<b>": "It costs $5 (net)."}
        )
        async with clinic.host, clinic.call():
            clinic.session.send_text(awkward)
            await clinic.settle()
            await clinic.interrupt("count from one", "mm-hm")
        return clinic.log

    log, path = run_virtual(call()), tmp_path / "call.yaml"
    saved = capture(StoredCall("one", list(log.entries.values()), log.events, log.records))
    path.write_text(saved.text, encoding="utf-8")
    [run] = run_scenario(load_scenario(path)).runs
    assert (run.passed, saved.missed) == (True, 0)
    assert run.of("entry")[0].text == awkward
    assert "assistant.resumed" in saved.text


def test_mistakes_get_one_line_and_no_file_is_overwritten(clinic, stored, tmp_path, capsys):
    path = tmp_path / "mine.yaml"
    path.write_text("mine")
    assert main(["replay", "nobody"]) == 1
    assert main(["replay", stored(clinic), "--save", str(path)]) == 1
    assert path.read_text() == "mine"
    wordless = run_virtual(Clinic().eventful_call())
    wordless.log.entries.clear()
    assert main(["replay", stored(wordless), "--save", str(tmp_path / "new.yaml")]) == 1
    unknown, taken, erased = capsys.readouterr().err.splitlines()
    assert "no session 'nobody'" in unknown
    assert "another --save" in taken
    assert "no transcript" in erased


def test_the_metrics_of_one_call_and_of_all_are_shown(clinic, stored, capsys):
    session_id = stored(clinic)
    assert main(["sessions", "metrics", session_id]) == 0
    assert "read_diary failed in 2000 ms" in capsys.readouterr().out
    stored(run_virtual(Clinic().eventful_call()))
    assert main(["sessions", "metrics", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["counts"]["turns"] == 10
