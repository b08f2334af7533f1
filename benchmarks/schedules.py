"""Checks the safety invariants in many random calls on virtual time."""

import argparse
import json
import logging

from antiphon.testing import run_virtual
from tests.runtime.schedules import check, play


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=100_000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    logging.disable()
    payments, violations = 0, {}
    for seed in range(options.first_seed, options.first_seed + options.schedules):
        record = run_virtual(play(seed))
        payments += len(record.commits)
        try:
            check(record)
        except AssertionError as error:
            violations[seed] = str(error)
    print(json.dumps({"schedules": options.schedules, "payments": payments, "violations": violations}))


if __name__ == "__main__":
    main()
