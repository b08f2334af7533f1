"""From a typed yes to the tool's first line, on a real store: python -m benchmarks.approval_delay

The time holds the judgement of the reply and both durable writes, the record and the start. It is taken on an idle
store, and again while other calls write their transcripts and journals to it.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import tempfile
import time

import uvloop

from antiphon import Agent, Entry, Message, tool
from antiphon.core.inputs import DeadlineReached
from antiphon.ports.store import SessionRecord
from antiphon.store import open_store
from antiphon.testing import SimulatedCall, Use

OTHER_CALLS = 160
LINE_EVERY_S = 3


async def other_calls(store):
    logs = [
        store.log(SessionRecord(f"other-{time.time_ns()}", "caller", "phone", "a", "p", 0)) for _ in range(OTHER_CALLS)
    ]
    for number, log in enumerate(itertools.cycle(logs)):
        log.put_entry(Entry(f"e{number}", Message("user", "Is there a table for four at eight?"), number, number))
        for _ in range(15):
            log.journal(number, DeadlineReached())
            log.put_event(number, "floor.changed", {"floor": "user"})
        await asyncio.sleep(LINE_EVERY_S / OTHER_CALLS)


async def measure(store, payments):
    began, amounts = [], itertools.count(1)

    @tool(confirm="Pay {euros} euros?")
    async def pay(euros: int) -> str:
        began.append(time.perf_counter())
        return "Paid."

    call = SimulatedCall(Agent(tools=[pay]), {"pay": Use("pay")}, store=store, channel="text")
    model = call.provider.model
    model.delay_s, model.word_s = 0.02, 0
    model.script = lambda prompt: (
        Use("pay", {"euros": next(amounts)}) if isinstance(prompt.context[-1], Message) else "Paid."
    )
    delays_ms = []
    async with call:
        for _ in range(payments):
            call.session.send_text("Pay another.")
            await call.until("approval.armed")
            await asyncio.sleep(0.005)
            approved = time.perf_counter()
            call.session.send_text("Yes.")
            await call.until("tool.finished")
            delays_ms.append((began.pop() - approved) * 1000)
            await call.session.wait_idle()
    p95 = statistics.quantiles(delays_ms, n=20, method="inclusive")[-1]
    figures = {"median_ms": statistics.median(delays_ms), "p95_ms": p95, "max_ms": max(delays_ms)}
    return {"payments": payments} | {name: round(value, 1) for name, value in figures.items()}


async def run(url, payments):
    async with open_store(url) as store:
        idle = await measure(store, payments)
        others = asyncio.create_task(other_calls(store))
        busy = await measure(store, payments)
        others.cancel()
    return {"idle": idle, f"beside_the_logs_of_{OTHER_CALLS}_calls": busy}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="a store to write to (default: SQLite, in a temporary folder on this disk)")
    parser.add_argument("--quick", action="store_true", help="40 payments instead of 200")
    options = parser.parse_args()
    # Not the system's temporary folder, which may be in memory, where a durable write costs nothing.
    with tempfile.TemporaryDirectory(dir=".", prefix=".approval-delay-") as folder:
        print(json.dumps(uvloop.run(run(options.url or f"sqlite:///{folder}/calls.db", 40 if options.quick else 200))))


if __name__ == "__main__":
    main()
