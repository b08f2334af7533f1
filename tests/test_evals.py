"""Every scenario in evals/ passes, and each of its expectations is one that could fail."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from antiphon.testing.scenarios import load_scenarios, run_scenario
from antiphon.testing.scenarios.judging import checks, conditions
from antiphon.testing.scenarios.judging.checks import Check
from antiphon.testing.scenarios.judging.facts import Fact

SCENARIOS = load_scenarios([Path(__file__).parents[1] / "evals"])
FAR = 100_000
judge = Check.judge


def fails_on(check, record, facts):
    with patch.object(record, "facts", facts), patch.object(record, "named", dict(record.named)):
        return judge(check, record, []).status == "failed"


def fails_with_any_text(check, record, facts):
    with patch.object(checks, "finds", lambda *_: True), patch.object(conditions, "finds", lambda *_: True):
        return fails_on(check, record, facts)


def spoilt(fact, field, value):
    if field == "text":
        return replace(fact, text=str(value))
    if field in ("starts", "ends"):
        return replace(fact, **{field: value}) if isinstance(value, int) else fact
    return replace(fact, fields=fact.fields | {field: value})


def field_matters(check, field, record, chosen):
    alone = Check.model_validate({check.kind: "any", field: check.fields[field]})
    spoilings = ([spoilt(fact, field, value) for fact in chosen] for value in ("", "x", True, False, FAR, -FAR))
    return any(fails_on(alone, record, facts) for facts in spoilings) or fails_with_any_text(alone, record, chosen)


def can_fail(check, record):
    """What must not happen is made to happen, and each field that is looked at is spoilt in turn."""
    if check.count == 0:
        everywhere = Fact(check.kind, "", -FAR, FAR, dict.fromkeys(check.where, ""))
        return fails_with_any_text(check, record, [everywhere])
    chosen = check.select(record)
    fields_matter = all(field_matters(check, field, record, chosen) for field in check.fields if chosen)
    return fields_matter and any(fails_on(check, record, facts) for facts in ([], [Fact(check.kind, "", 0, 0)] * 2))


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.id)
def test_scenario(scenario, monkeypatch):
    tried = {}

    def judge_and_try_to_fail(check, record, gaps):
        verdict = judge(check, record, gaps)
        if verdict.status == "passed" and check.line and check.source not in tried:
            tried[check.source] = can_fail(check, record)
        return verdict

    monkeypatch.setattr(Check, "judge", judge_and_try_to_fail)
    result = run_scenario(scenario)
    assert result.status == "passed", result.explain()
    assert tried and [source for source, fallible in tried.items() if not fallible] == []


def test_all_thirty_acceptance_scenarios_are_there():
    counts = {"T": 3, "B": 4, "H": 3, "A": 7, "R": 4, "P": 4, "D": 2, "O": 3}
    wanted = {f"{group}{number + 1}" for group, count in counts.items() for number in range(count)}
    assert wanted <= {scenario.id for scenario in SCENARIOS}
