"""Whether the journal of every scenario replays to the same decisions, and at how many times real time."""

import argparse
import json
import statistics
from pathlib import Path

from antiphon.testing.scenarios import load_scenarios, run_scenario
from antiphon.testing.scenarios.runner import USUAL_PROVIDERS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay_speed", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="on the cascade alone")
    providers = ("cascade",) if parser.parse_args().quick else USUAL_PROVIDERS
    scenarios = [each for each in load_scenarios([Path(__file__).parents[1] / "evals"]) if not each.load]
    runs = (run for scenario in scenarios for run in run_scenario(scenario, providers=providers).runs)
    replays = [fact for run in runs for fact in run.of("replay")[:1]]
    speeds = [fact.fields["speed"] for fact in replays]
    report = {
        "scenarios": len(scenarios),
        "journals": len(replays),
        "differing": sum(fact.text != "same" for fact in replays),
        "times_real_time": {"slowest": round(min(speeds)), "median": round(statistics.median(speeds))},
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
