"""Prints one JSON object. Each turn's words and wait go to standard error."""

import argparse
import asyncio
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from antiphon.app.assistant import ASSISTANT, INSTRUCTIONS
from antiphon.app.host import Host
from benchmarks.local_wait import live
from benchmarks.local_wait.turns import Result, Turn, milliseconds, read_turns, summarise

_START_UP = """
import asyncio
from antiphon.app.assistant import ASSISTANT
from antiphon.app.host import Host
async def main():
    async with Host(ASSISTANT):
        print("ready", flush=True)
asyncio.run(main())
"""


def seconds_to_ready() -> float:
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", _START_UP], stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            sys.exit("Antiphon did not start.")
        return time.perf_counter() - started


def shown(result: Result) -> Result:
    print(f"{result.wait_s * 1000:6.0f} ms  {result.transcript!r} -> {result.answer!r}", file=sys.stderr)
    return result


async def measure_antiphon(turns: list[Turn], interruptions: int) -> dict[str, object]:
    async with Host(ASSISTANT) as host:
        results = [shown(await live.ask(host, turn)) for turn in turns]
        stops = [await live.interrupt(host, turn) for turn in turns[:interruptions]]
    return summarise(results) | {
        "interruptions": len(stops),
        "median_stop_ms": milliseconds(statistics.median(stops)),
        "peak_memory_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
    }


def measure_baseline(turns: list[Turn]) -> dict[str, object]:
    from benchmarks.local_wait.baseline import Baseline  # only now, so that Antiphon's memory is its own

    baseline = Baseline(INSTRUCTIONS)
    baseline.ask(turns[0])
    results = [shown(baseline.ask(turn)) for turn in turns]
    baseline.close()
    return summarise(results)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.local_wait")
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds turns/labels.jsonl")
    parser.add_argument("--turns", type=int, default=60)
    parser.add_argument("--quick", action="store_true", help="four turns, to check that it runs")
    args = parser.parse_args()
    turns = read_turns(args.data, 4 if args.quick else args.turns)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["ANTIPHON_DATA_DIR"] = folder
        seconds_to_ready()  # fetches the models
        ready_s = statistics.median(seconds_to_ready() for _ in range(1 if args.quick else 3))
        antiphon = asyncio.run(measure_antiphon(turns, max(1, len(turns) // 3))) | {"ready_s": round(ready_s, 2)}
    baseline = measure_baseline(turns)
    waits = antiphon["median_wait_ms"], baseline["median_wait_ms"]
    ratio = round(waits[0] / waits[1], 2) if all(waits) else None
    print(json.dumps({"turns": len(turns), "antiphon": antiphon, "baseline": baseline, "wait_ratio": ratio}))


main()
