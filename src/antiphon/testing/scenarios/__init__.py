"""Scenarios: calls written as data, run against the real session, and judged only by what is seen from outside."""

from antiphon.testing.scenarios.format.loading import load_scenario, load_scenarios, parse_scenario
from antiphon.testing.scenarios.format.schema import Scenario
from antiphon.testing.scenarios.results import Result, RunResult
from antiphon.testing.scenarios.runner import run_live, run_scenario
from antiphon.testing.scenarios.staging.stage import Live, Setup

__all__ = [
    "Live",
    "Result",
    "RunResult",
    "Scenario",
    "Setup",
    "load_scenario",
    "load_scenarios",
    "parse_scenario",
    "run_live",
    "run_scenario",
]
