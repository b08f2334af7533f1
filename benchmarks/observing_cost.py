"""The share of a call's processor time that goes on its journal, its stored events and its metrics.

Calls run in real time on the real detectors and SQLite, over scripted models and with no network. Real ones cost more,
so their share is smaller. On the event loop the work is timed where it is done. The store's threads are timed in two
runs, of which one writes no journal or events.
"""

import argparse
import asyncio
import json
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from antiphon.agent.agent import Agent
from antiphon.app.config import Config
from antiphon.app.host import Host
from antiphon.app.insight import live
from antiphon.app.insight.prometheus import Prometheus
from antiphon.audio.clips import apology
from antiphon.ports.models import Recognition, Utterance
from antiphon.providers.cascade import CascadeProvider
from antiphon.store.session_log import SqlSessionLog
from antiphon.testing import SimulatedCaller
from antiphon.testing.scripted import ScriptedModel, ScriptedPart, ScriptedSpeaker
from antiphon.testing.tones import ToneSpeech

RATE, TURN_S = 8_000, 8
ANSWER = "We open at nine on weekdays, and close around six."


class Recogniser(ScriptedPart):
    async def transcribe(self, utterance: Utterance) -> Recognition:
        await asyncio.sleep(0.09)
        return Recognition("What time do you open on weekdays?")


class Stopwatch:
    seconds = 0.0

    def timing(self, work: Callable[..., None]) -> Callable[..., None]:
        def timed(*arguments: Any) -> None:
            began = time.thread_time()
            work(*arguments)
            self.seconds += time.thread_time() - began

        return timed


async def talk(host: Host, delay_s: float, turns: int, speech: bytes) -> int:
    await asyncio.sleep(delay_s)
    caller = SimulatedCaller(ToneSpeech(), rate=RATE)
    async with await host.session(caller) as session:
        for _ in range(turns):
            caller.utter(speech)
            await asyncio.sleep(TURN_S)
    return len(session.history) // 2


async def measure(calls: int, turns: int, *, journal: bool) -> dict[str, float]:
    provider = CascadeProvider("scripted", [Recogniser()], [ScriptedModel(lambda _: ANSWER)], [ScriptedSpeaker()])
    stopwatch, speech = Stopwatch(), apology(RATE)[1]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as patches:
        patches.enter_context(patch.object(live._Watcher, "on_event", stopwatch.timing(live._Watcher.on_event)))
        for name in ("journal", "put_event"):
            method = stopwatch.timing(getattr(SqlSessionLog, name)) if journal else lambda *_: None
            patches.enter_context(patch.object(SqlSessionLog, name, method))
        config = Config.model_validate({"store": {"url": f"sqlite:///{folder}/calls.db"}})
        async with Host(Agent("Answer the phone."), config, providers=[provider]) as host:
            host.telemetry.sinks.append(Prometheus().note)
            await talk(host, 0, 1, speech)  # so that nothing is loaded for the first time below
            stopwatch.seconds, process_s, loop_s = 0, time.process_time(), time.thread_time()
            answered = await asyncio.gather(*(talk(host, n * TURN_S / calls, turns, speech) for n in range(calls)))
            process_s, loop_s = time.process_time() - process_s, time.thread_time() - loop_s
    return {"all": process_s, "threads": process_s - loop_s, "on_loop": stopwatch.seconds, "answered": sum(answered)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.observing_cost", description=__doc__)
    parser.add_argument("--quick", action="store_true")
    calls, turns = (20, 1) if parser.parse_args().quick else (40, 4)
    full, bare = (asyncio.run(measure(calls, turns, journal=journal)) for journal in (True, False))
    storing_s = max(0, full["threads"] - bare["threads"])
    report = {
        "calls": calls,
        "turns_answered": f"{full['answered']} of {calls * turns}",
        "call_ms_per_second": round(full["all"] * 1000 / (calls * turns * TURN_S), 2),
        "on_loop_percent": round(100 * full["on_loop"] / full["all"], 2),
        "storing_percent": round(100 * storing_s / full["all"], 2),
        "percent": round(100 * (full["on_loop"] + storing_s) / full["all"], 2),
        "store_in_all_percent": round(100 * full["threads"] / full["all"], 2),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
