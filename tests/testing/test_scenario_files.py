import asyncio
from pathlib import Path

import pytest

from antiphon.errors import ConfigError
from antiphon.runtime.session import Session
from antiphon.testing.scenarios import load_scenario, load_scenarios, run_scenario
from antiphon.testing.scenarios.judging.misspellings import EVENT_TYPES

GOOD = """\
title: Привет
model:
  - {to: ^no$, say: Never mind.}
steps:
  - {ask: no, as: refusal}
expect:
  - {speech: Never mind, starts: over refusal.ends}
"""


def write(folder, text, name="one.yaml", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def run(folder, text, provider="cascade"):
    return run_scenario(load_scenario(write(folder, text)), providers=[provider])


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    write(tmp_path, GOOD.replace("\n", newline), "One.YML", encoding)
    (scenario,) = load_scenarios([tmp_path], ["one"])
    assert (scenario.title, scenario.runs[0].steps[0].ask, scenario.runs[0].expect[0].line) == ("Привет", "no", 7)


@pytest.mark.parametrize(
    ("good", "bad", "line", "says"),
    [
        ("model:", "modle:", 2, "modle: there is no such key"),
        ("^no$", "(no", 3, "not a regular expression"),
        ("Never mind.}", "Never mind?}", 3, "Put quotes round"),
        ("ask: no,", "ask: no, say: yes,", 5, "exactly one of"),
        ("ask: no,", "ask: no, ask: yes,", 5, "given once"),
        ("ask: no,", "ask: no, after: -1,", 5, "after: input should be greater"),
        ("ask: no,", "ask: no, audio: gone.wav,", 5, "there is no file"),
        ("ask: no,", "app: shout,", 5, "no method 'shout'"),
        ("ask: no,", "app: say,", 5, "missing a required argument"),
        ("ask: no,", "ask: !!python/name:os.getcwd '',", 5, "could not determine a constructor"),
        ("Never mind.}", "Never mind, then}", 3, "Put quotes round"),
        ("speech: Never mind,", "speech: Never, mind,", 7, "Put quotes round"),
        ("  - {ask", "\t- {ask", 5, "not tabs"),
        ("  - {ask", "  {ask", 4, "must be a list"),
        ("ask: no,", "wait: 2s,", 5, "number of seconds"),
        ("ask: no,", "ask: no, for: 5,", 5, "ask takes no `for`"),
        ("ask: no,", "fault: stall,", 5, "needs `for:`"),
        ("ask: no,", "until: {speech: any},", 5, "use `wait: speech`"),
        ("ask: no,", "fault: restart,", 1, "follows a crash"),
        ("ask: no,", f"ask: {'no ' * 301},", 5, "over 300 words"),
        ("starts:", "count: 0, starts:", 7, "put starts inside `where"),
        ("title: Привет", "calls: 5", 1, "is for a load"),
        ("speech:", "speach:", 7, "did you mean 'speech'"),
        ("starts:", "stars:", 7, "did you mean 'starts'"),
        ("over refusal.ends", "soon enough", 7, "not an amount"),
        ("over refusal.ends", "over refusl.ends", 7, "nothing before this is named 'refusl'"),
        ("title: Привет", "providers: openia", 1, "did you mean 'openai'"),
        ("title: Привет", "line:\n  rate: 8000\n  lag: soon", 3, "lag: input should be a valid number"),
        ("title: Привет", "runs:\n  - name: a\n  - name: b\n    colour: red", 4, "colour: there is no such key"),
        ("title: Привет", "title: &a [x]\nid: *a", 2, "aliases"),
        ("title: Привет", "title: " + "[" * 5_000, 1, "nesting"),
        ("expect:\n  - {speech: Never mind, starts: over refusal.ends}\n", "", 1, "expect: field required"),
        (GOOD, "", 1, "a scenario is a mapping"),
        (GOOD, "title: a\n\0", 2, "not text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_file_is_reported_by_its_line(tmp_path, good, bad, line, says):
    with pytest.raises(ConfigError) as raised:
        load_scenario(write(tmp_path, GOOD.replace(good, bad)))
    assert f"one.yaml, line {line}: " in str(raised.value) and says in str(raised.value)


def test_huge_files_endless_runs_and_doubled_ids_are_refused(tmp_path):
    with pytest.raises(ConfigError, match="over 1,000,000 bytes"):
        load_scenario(write(tmp_path, GOOD + "#" * 1_000_000))
    with pytest.raises(ConfigError, match="once each run has what they share"):
        load_scenario(write(tmp_path, GOOD + "  - {speech: any}\n" * 2_000 + "runs:\n" + "  - {}\n" * 100))
    with pytest.raises(ConfigError, match="up to 100,000 steps"):
        load_scenario(write(tmp_path, GOOD.replace("ask: no,", f"repeat: 10000, steps: [{'{wait: 0},' * 10}],")))
    endless = GOOD.replace("- {ask: no, as: refusal}", "- {repeat: 9000, as: refusal, steps: [{wait: 9000}]}")
    assert "4 hours" in run(tmp_path, "line: {frame: 0.2}\nagent: {budget: {duration_s: 1}}\n" + endless).explain()
    write(tmp_path, "id: ONE\n" + GOOD, "two.yaml")
    with pytest.raises(ConfigError, match="both have the id"):
        load_scenarios([tmp_path])


def test_a_failure_names_its_line_and_what_happened_instead(tmp_path):
    explanation = run(tmp_path, GOOD.replace("speech: Never mind", "speech: Goodbye")).explain()
    assert "one.yaml, line 7 (cascade)" in explanation and "found 0 among: speech 'Never mind.'" in explanation
    assert explanation.endswith("user: no\n    assistant: Never mind.")


@pytest.mark.parametrize(
    ("never", "meant"),
    [
        ("commit: pya", "pay"),
        ("event: aproval.requested", "approval.requested"),
        ("event: assistant.turn.ended, where: {interupted: false}", "interrupted"),
    ],
)
def test_a_misspelt_name_does_not_make_never_come_true(tmp_path, never, meant):
    result = run(tmp_path, f"{GOOD}  - {{{never}, count: 0}}\ntools:\n  pay:\n")
    assert f"did you mean {meant!r}?" in result.explain()


def test_the_event_types_that_are_suggested_are_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    assert [kind for kind in EVENT_TYPES if f"`{kind}`" not in manual] == []


def test_keys_can_follow_as_soon_as_a_secret_has_been_asked_for(tmp_path):
    tools = "tools: {pay: {confirm: no, asks: Key it in.}}\nmodel: [{to: pay, call: {tool: pay}}]\n"
    steps = "steps: [{ask: pay}, {keys: '0123#'}]\nexpect: [{commit: pay, arguments: secret=0123, starts: under 10}]"
    result = run(tmp_path, tools + steps)
    assert result.status == "passed", result.explain()


def test_a_load_notices_calls_that_leave_tasks_behind(tmp_path, monkeypatch):
    kept, start = [], Session.start
    load = "calls: 3\nload: {at_once: 2, expect: [{resources: any, tasks: 0}]}\n"
    assert run(tmp_path, GOOD + load).passed
    monkeypatch.setattr(
        Session, "start", lambda self: kept.append(asyncio.create_task(asyncio.sleep(999))) or start(self)
    )
    assert "tasks is 3" in run(tmp_path, GOOD + load).explain()


def test_a_step_that_waits_in_vain_fails_the_run(tmp_path):
    result = run(tmp_path, GOOD.replace("expect:", "  - until: {tool: book}\nexpect:"))
    assert "waited 90 s for tool: book" in result.explain()


@pytest.mark.parametrize(("provider", "status"), [("gemini", "gap"), ("openai", "failed")])
def test_a_failure_is_excused_only_by_a_gap_that_the_session_reported(tmp_path, provider, status):
    (result,) = run(tmp_path, GOOD + "  - {speech: Goodbye, unless_gap: unheard_context}\n", provider).runs
    assert result.verdicts[1].status == status


def test_a_step_that_cannot_be_taken_on_time_fails_the_run(tmp_path):
    result = run(tmp_path, GOOD.replace("expect:", "  - {at: 0.5, say: wait}\nexpect:"))
    assert "a step is due at 0.5" in result.explain()


def test_the_manuals_example_passes(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "testing.md").read_text(encoding="utf-8")
    result = run(tmp_path, manual.split("```yaml\n")[1].split("```")[0])
    assert result.status == "passed", result.explain()
