"""How long browser calls are away when their server is killed: two servers behind nginx, over PostgreSQL."""

import argparse
import asyncio
import contextlib
import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.cluster.browser import Browser
from tests.cluster.machines import Cluster, running_cluster
from tests.server.client import eventually
from tests.store.postgres import running_postgres


async def kill_one(cluster: Cluster, calls: int) -> list[tuple[float, bool]]:
    """For each call on the killed server, the seconds until it had resumed, and whether its history was whole."""
    async with contextlib.AsyncExitStack() as stack:
        browsers = [await stack.enter_async_context(Browser(cluster.address)) for _ in range(calls)]
        pids = await asyncio.gather(*(browser.pid() for browser in browsers))
        victims = [browser for browser, pid in zip(browsers, pids, strict=True) if pid == pids[0]]
        await asyncio.gather(*(browser.ask("plums") for browser in browsers))
        await asyncio.gather(*(browser.type("recall") for browser in browsers))
        await asyncio.sleep(0.5)  # into the answer
        killed_at = time.monotonic()
        cluster.machine(pids[0]).kill()
        await eventually(lambda: all(browser.resumed_at for browser in victims))
        histories = await asyncio.gather(*(browser.ask("recall") for browser in victims))
        return [
            (browser.resumed_at[0] - killed_at, history == "who, plums, recall, recall")
            for browser, history in zip(victims, histories, strict=True)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.failover", description=__doc__)
    parser.add_argument("--quick", action="store_true")
    kills, calls = (1, 4) if parser.parse_args().quick else (5, 40)
    results = []
    with (
        tempfile.TemporaryDirectory() as folder,
        running_postgres() as postgres,
        running_cluster(Path(folder), postgres) as cluster,
    ):
        for _ in range(kills):
            cluster.heal()
            results += asyncio.run(kill_one(cluster, calls))
    away_ms = [round(1000 * seconds) for seconds, _ in results]
    counts = {"kills": kills, "calls_moved": len(results), "with_whole_history": sum(whole for _, whole in results)}
    print(json.dumps(counts | {"resumed_ms": {"p50": statistics.median(away_ms), "max": max(away_ms)}}))


if __name__ == "__main__":
    main()
