"""The scenarios notice a runtime that is really broken."""

import asyncio
from pathlib import Path

import pytest

from antiphon.runtime.options import Flags
from antiphon.runtime.session import Session
from antiphon.testing.scenarios import Setup, load_scenario, run_scenario

EVALS = Path(__file__).parents[2] / "evals"


def hang_up_late(session, reason, hang_up=Session.hang_up):
    asyncio.get_running_loop().call_later(2, hang_up, session, reason)


def run(name, **setup):
    return run_scenario(load_scenario(EVALS / f"{name}.yaml"), Setup(**setup), ["cascade"])


@pytest.mark.parametrize(
    ("name", "target", "broken", "symptom"),
    [
        ("B1", "runtime.agent_side.playout.Playout.pause", lambda self: None, "ends: 2.0 to 2.25"),
        ("H1", "core.alignment.Alignment.text_at", lambda self, audio_ms: self.text, "words: 8 within 1"),
        ("A3", "runtime.user_side.listening.judge_reply", lambda *_, **__: "yes", "tool: pay, count: 0"),
        ("P2", "store.redacting.redact_turns", lambda turns, **_: [text for _, text in turns], "stored: 4111111"),
        ("P3", "runtime.session.Session.hang_up", hang_up_late, "tool: find_parking"),
    ],
)
def test_a_scenario_fails_when_its_mechanism_is_broken(monkeypatch, name, target, broken, symptom):
    monkeypatch.setattr(f"antiphon.{target}", broken)
    assert symptom in run(name).explain()


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("T1", "semantic_end_of_turn"),
        ("B2", "backchannels"),
        ("B4", "echo_cancellation"),
        ("A6", "holding_phrases"),
        ("F12", "summaries"),
    ],
)
def test_a_scenario_fails_without_its_mechanism(name, flag):
    assert run(name, flags=Flags(**{flag: False})).status == "failed"
