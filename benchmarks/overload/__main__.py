"""Offers one worker twice the phone calls that it can carry, and reports on those refused and those accepted.

The first run has the default settings. The second has no `max_calls`, so only the measured load refuses calls.
"""

import argparse
import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

import aiohttp
import numpy as np
import psutil
import uvloop

from antiphon.app.concurrency import cancel
from antiphon.app.server.settings import ServerSettings
from benchmarks.overload.caller import AUTH_TOKEN, FRAME_S, Caller, Tally, dial

_PHASES = 4  # callers' frames do not all fall due together
_FEW = 8
_SETTLE_S = 6  # also outlasts the apology to a call that was refused at its socket


class Crowd:
    def __init__(self, http: aiohttp.ClientSession, url: str) -> None:
        self.callers: list[Caller] = []
        self.refusals_s: list[float] = []
        self.tasks = [asyncio.create_task(self._keep_time())]
        self._http, self._url = http, url

    async def offer(self, calls: int, per_s: float) -> None:
        for _ in range(calls):
            self.tasks.append(asyncio.create_task(self._call()))
            await asyncio.sleep(1 / per_s)
        await asyncio.sleep(_SETTLE_S)

    async def observe(self, server: psutil.Process, seconds: float) -> dict[str, object]:
        live, tally = [caller for caller in self.callers if not caller.socket.closed], Tally()
        for caller in live:
            caller.tally = tally
        own = psutil.Process()
        server.cpu_percent(), own.cpu_percent()
        await asyncio.sleep(seconds)
        return {
            "accepted": len(live),
            "closed_at_the_socket": len(self.callers) - len(live),
            "dropped": sum(caller.socket.closed for caller in live),
            "wait_ms": _spread(tally.waits_s),
            "gaps": tally.gaps,
            "unanswered": tally.unanswered,
            "cpu_percent": server.cpu_percent(),
            "callers_cpu_percent": own.cpu_percent(),
        }

    async def _call(self) -> None:
        began = time.monotonic()
        if caller := await dial(self._http, self._url):
            self.callers.append(caller)
            await caller.listen()
        else:
            self.refusals_s.append(time.monotonic() - began)

    async def _keep_time(self) -> None:
        due = time.monotonic()
        while True:
            for phase in range(_PHASES):
                due += FRAME_S / _PHASES
                await asyncio.sleep(due - time.monotonic())
                for caller in self.callers[phase::_PHASES]:
                    with contextlib.suppress(aiohttp.ClientError):
                        await caller.tick(time.monotonic())


def _spread(seconds: list[float]) -> dict[str, int]:
    if not seconds:
        return {"n": 0}
    p50, p95 = np.percentile(seconds, [50, 95]) * 1000
    return {"n": len(seconds), "p50": round(p50), "p95": round(p95)}


@contextlib.asynccontextmanager
async def _serving(http: aiohttp.ClientSession, max_calls: int, core: int) -> AsyncIterator[tuple[psutil.Process, str]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        config = f'server.max_calls = {max_calls}\nstore.url = "sqlite:///calls.db"\n'
        config += f'[telephony.twilio]\nauth_token = "{AUTH_TOKEN}"\npublic_url = "{url}"\n'
        await asyncio.to_thread(Path(folder, "antiphon.toml").write_text, config)
        command = [sys.executable, "-m", "antiphon", "serve", Path(__file__).with_name("agent.py"), f"--port={port}"]
        with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
            server.cpu_affinity([core])
            try:
                async with asyncio.timeout(60):
                    while True:
                        with contextlib.suppress(aiohttp.ClientError):
                            (await http.get(f"{url}/healthz")).release()
                            break
                        await asyncio.sleep(0.1)
                yield server, url
            finally:
                server.kill()


async def measure(max_calls: int, offered: int, per_s: float, seconds: float, core: int) -> dict[str, object]:
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
        _serving(http, max_calls, core) as (server, url),
    ):
        crowd = Crowd(http, url)
        try:
            await crowd.offer(_FEW, _FEW)
            unloaded = await crowd.observe(server, seconds / 2)
            await crowd.offer(offered - _FEW, per_s)
            refused = {"offered": offered, "refusal_ms": _spread(crowd.refusals_s)}
            return refused | await crowd.observe(server, seconds) | {"unloaded_wait_ms": unloaded["wait_ms"]}
        finally:
            await cancel(*crowd.tasks)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overload", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the first run alone, with a limit of 20")
    parser.add_argument("--per-s", type=float, default=20, help="how quickly calls arrive")
    parser.add_argument("--unlimited", type=int, default=800, help="how many are offered in the second run")
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:1])
    limit, seconds = (20, 8) if args.quick else (ServerSettings().max_calls, 20)
    report = {"by_default": uvloop.run(measure(limit, 2 * limit, args.per_s, seconds, cores[-1]))}
    if not args.quick:
        report["by_load"] = uvloop.run(measure(args.unlimited, args.unlimited, args.per_s, seconds, cores[-1]))
    print(json.dumps(report))


if __name__ == "__main__":
    main()
