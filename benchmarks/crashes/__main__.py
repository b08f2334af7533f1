"""Kills workers at every step of a spoken payment: python -m benchmarks.crashes"""

import argparse
import asyncio
import json

from benchmarks.crashes.trials import FAULTS, run_trials


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="30 calls instead of 210")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=24, help="calls run in real time, so several share the machine")
    options = parser.parse_args()
    report = asyncio.run(run_trials(30 if options.quick else 210, seed=options.seed, at_once=options.at_once))
    print(json.dumps(report))
    raise SystemExit(any(report[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
