"""The wait, the context's size and the process's memory at the end of a 1,000-turn call, against those at turn 100.

The model is scripted and takes 20 ms, and turns are typed, so the wait is that and Antiphon's own time.
The store is real.
"""

import asyncio
import json
import statistics
import tempfile
import time

import psutil
import uvloop

from antiphon import Agent
from antiphon.store import open_store
from antiphon.testing import SimulatedCall

TURNS, WINDOW = 1_000, 20


async def measure(store):
    sizes, waits_ms, figures = [], [], {}

    def script(prompt):
        call.provider.model.prompts.clear()
        if "keep the notes" in prompt.instructions:
            return "Summary: The caller is asking about tables.\nFact: party = four"
        sizes.append(len(str(prompt.context)))
        return "Yes, there is one at eight."

    async with SimulatedCall(Agent(), script, store=store, channel="text") as call:
        call.provider.model.delay_s, call.provider.model.word_s = 0.02, 0
        for turn in range(1, TURNS + 1):
            began = time.perf_counter()
            call.session.send_text("Is there a table for four tonight?")
            await call.session.wait_idle()
            waits_ms.append((time.perf_counter() - began) * 1000)
            call.events.clear()
            await asyncio.sleep(0.005)
            if turn in (100, TURNS):
                figures[f"turn_{turn}"] = {
                    "wait_ms": round(statistics.median(waits_ms[-WINDOW:]), 1),
                    "context_characters": round(statistics.mean(sizes[-WINDOW:])),
                    "resident_mb": round(psutil.Process().memory_info().rss / 1e6, 1),
                }
    return figures


async def main():
    with tempfile.TemporaryDirectory() as folder:
        async with open_store(f"sqlite:///{folder}/calls.db") as store:
            print(json.dumps(await measure(store)))


if __name__ == "__main__":
    uvloop.run(main())
