import json
import socket
from xml.etree import ElementTree

import pytest

from antiphon.app import host
from antiphon.app.cli import main
from antiphon.ports.models import Speech
from antiphon.providers import cascade
from antiphon.testing import LoudnessDetector, ScriptedProvider, ToneSpeech
from antiphon.testing.scripted import ScriptedSpeaker

HELLO = """\
title: <b>Hello</b>
providers: [cascade, openai]
model:
  - {to: hello, say: <script>Welcome</script>}
steps:
  - ask: hello
expect:
  - {speech: Welcome}
  - {request: hello}
"""
AGENT = '''\
from pathlib import Path
from antiphon import Agent, tool

@tool(confirm="Send {euros} euros?")
async def pay(euros: int) -> str:
    """Send money."""
    print("paying")
    Path("paid").touch()
    return "Sent."

agent = Agent("You are the bank.", tools=[pay])
'''
PAYMENT = """\
providers: cascade
provider: {turn_detector: 0.2}
model:
  - {to: pay, call: {tool: pay, with: {euros: "4"}}}
steps:
  - ask: pay
  - ask: yes
  - hang_up: true
expect:
  - {request: pay, instructions: You are the bank}
  - {speech: Send four euros}
  - {tool: pay, count: 1, arguments: euros=4}
"""


@pytest.fixture(autouse=True)
def evals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "evals").mkdir()
    (folder / "hello.yaml").write_text(HELLO)
    (folder / "wrong.yaml").write_text(HELLO.replace("speech: Welcome", "speech: Goodbye") + "line: {noise_db: -40}")
    return folder


def test_the_exit_status_says_whether_all_passed(capsys):
    assert main(["eval", "--only", "hello"]) == 0
    assert "1/1 PASS hello" in capsys.readouterr().out
    assert main(["eval"]) == 1
    assert "wrong.yaml, line 8 (cascade; openai)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--only", "hello,Z9"], "No scenario has the id Z9"),
        (["nowhere"], "There is no nowhere"),
        (["--providers", "xai"], "None of these scenarios applies"),
        (["--providers", "acme"], "no provider 'acme'"),
        (["--html", "nowhere/report.html"], "Cannot write"),
    ],
)
def test_a_command_that_cannot_check_anything_fails(capsys, arguments, says):
    assert main(["eval", *arguments]) == 1
    assert says in capsys.readouterr().err


def test_the_reports_agree_and_keep_markup_as_text(capsys, tmp_path):
    assert main(["eval", "--json", "--junit", "junit.xml", "--html", "report.html"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert [(each["id"], each["passed"]) for each in report["scenarios"]] == [("hello", True), ("wrong", False)]
    assert {name: row["passed"] for name, row in report["by"]["noise"].items()} == {"quiet": 2, "white, -40 dB": 0}
    junit = ElementTree.parse(tmp_path / "junit.xml")
    assert (len(junit.findall(".//testcase")), len(junit.findall(".//failure"))) == (4, 2)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "2 of 4" in page and "&lt;b&gt;Hello" in page and "<script" not in page and "://" not in page


def test_words_that_never_arrive_count_as_errors(capsys, evals):
    steps = "steps: [{say: one two three, soft: true}, {ask: hello}]\nexpect: [{speech: any}]\nproviders: cascade"
    (evals / "soft.yaml").write_text(steps.replace("{ask", "{after: 2, ask"))
    main(["eval", "--json", "--only", "soft"])
    assert json.loads(capsys.readouterr().out)["by"]["language"]["en"]["word_error_rate"] == 0.75


@pytest.mark.parametrize("real", [False, True])
def test_an_agents_own_write_runs_only_if_the_scenario_says_so(capsys, tmp_path, real):
    (tmp_path / "bank.py").write_text(AGENT)
    (tmp_path / "pay.yaml").write_text(PAYMENT + ("tools: {pay: {real: true}}" if real else ""))
    assert main(["eval", "pay.yaml", "--agent", "bank.py", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["passed"] and (tmp_path / "paid").exists() == real


def test_the_writes_of_an_agent_that_is_handed_the_call_do_not_run_either(tmp_path):
    desk = 'agent = Agent("Reception.", handovers=[Agent("You are the bank.", [pay], name="bank")])'
    (tmp_path / "bank.py").write_text(AGENT.replace('agent = Agent("You are the bank.", tools=[pay])', desk))
    rules = (
        "  - {result: request.$, call: {tool: pay, with: {euros: 4}}}\n  - {to: pay, call: {tool: hand_over_to_bank}}"
    )
    scenario = PAYMENT.replace('  - {to: pay, call: {tool: pay, with: {euros: "4"}}}', rules)
    (tmp_path / "pay.yaml").write_text(scenario.replace("{request: pay,", "{request: pay, pick: last,"))
    assert main(["eval", "pay.yaml", "--agent", "bank.py"]) == 0
    assert not (tmp_path / "paid").exists()


@pytest.mark.parametrize(
    "start",
    [
        "await session.update(tools=[pay])",
        "await session.hand_over(Agent('You are the bank.', [pay], name='other'))",
        "await session.act(pay, euros=4)",
    ],
)
def test_nor_do_the_writes_that_the_agents_own_code_brings_in_later(tmp_path, start):
    own = f'async def start(session):\n    {start}\n\nagent = Agent("You are the bank.", on_start=start)'
    (tmp_path / "bank.py").write_text(AGENT.replace('agent = Agent("You are the bank.", tools=[pay])', own))
    asking = "wait: idle" if "act(" in start else "ask: pay"
    (tmp_path / "pay.yaml").write_text(PAYMENT.replace("ask: pay", asking).replace("- {request: pay,", "#"))
    assert main(["eval", "pay.yaml", "--agent", "bank.py"]) == 0
    assert not (tmp_path / "paid").exists()


def test_without_live_nothing_is_connected_to_whatever_is_configured(tmp_path, monkeypatch, evals):
    (tmp_path / "antiphon.toml").write_text('[voice_model]\nprovider = "openai"')
    (evals / "hello.yaml").write_text(
        HELLO.replace("[cascade, openai]", "all") + "runs: [{}, {line: {channel: device}}]"
    )
    attempts = []
    for name in ("OPENAI_API_KEY", "OTEL_EXPORTER_OTLP_ENDPOINT"):
        monkeypatch.setenv(name, "http://127.0.0.1:1")
    monkeypatch.setattr(socket.socket, "connect", lambda *details: attempts.append(details))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *details, **_: attempts.append(details))
    assert main(["eval", "--only", "hello", "--providers", "all", "--config", "antiphon.toml"]) == 0
    assert attempts == []


def test_live_runs_use_the_configured_provider_and_skip_what_they_cannot_see(capsys, monkeypatch, tmp_path):
    speech = ToneSpeech()

    class CallersVoice(ScriptedSpeaker):
        async def speak(self, text, language):
            yield Speech(speech.encode(text, 0.4, 16_000), 16_000)

    provider = ScriptedProvider({"hello": "Welcome."}, speech)
    monkeypatch.setattr(host.registry, "create_provider", lambda name, record: provider)
    monkeypatch.setattr(host, "SileroDetector", LoudnessDetector)
    monkeypatch.setattr(cascade, "create_speaker", lambda record: CallersVoice())
    (tmp_path / "thinker.py").write_text("from antiphon import Agent, think\nagent = Agent(tasks=[think])")
    assert main(["eval", "--only", "hello", "--live", "--json", "--agent", "thinker.py"]) == 0
    (run,) = json.loads(capsys.readouterr().out)["scenarios"][0]["runs"]
    assert [check["status"] for check in run["checks"][:2]] == ["passed", "skipped"] and provider.model.prompts


def test_ablation_shows_what_speculation_saves(capsys):
    assert main(["eval", "--only", "hello", "--ablate", "--json"]) == 0
    waits = {row["mechanisms"]: row["wait_p50_s"] for row in json.loads(capsys.readouterr().out)["ablation"]}
    assert waits["without speculation"] > waits["all on"] == waits["without summaries"]
    assert main(["eval", "--only", "hello", "--ablate"]) == 0
    assert "| without echo_cancellation " in capsys.readouterr().out
