"""Runs scenarios and judges them."""

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

from antiphon.agent.agent import Agent
from antiphon.agent.tools import close_tools
from antiphon.errors import AntiphonError, ProviderError
from antiphon.testing.scenarios.crowd import Crowd
from antiphon.testing.scenarios.format.schema import PROVIDER_FAULTS, Run, Scenario
from antiphon.testing.scenarios.judging.checks import Check, Verdict
from antiphon.testing.scenarios.judging.conditions import Unknown
from antiphon.testing.scenarios.judging.evidence import compare, gather
from antiphon.testing.scenarios.judging.facts import Record
from antiphon.testing.scenarios.results import Result, RunResult
from antiphon.testing.scenarios.staging.backend import reaches_outside
from antiphon.testing.scenarios.staging.director import Director
from antiphon.testing.scenarios.staging.stage import Setup, Stage
from antiphon.testing.virtual_time import run_virtual

# One for each adapter. The other stand-ins differ from these only in how they connect or name things.
USUAL_PROVIDERS = ("cascade", "openai", "xai", "qwen", "gemini", "speko-xai")
AFTERMATH_S = 3  # of silence after the last step, in which a reply that should not come would come
ALWAYS = [
    Check.model_validate(check)
    for check in (
        {"violation": "any", "count": 0},
        {"event": "^error$", "where": {"code": "internal"}, "count": 0},
        {"log": "Traceback", "count": 0},
        {"leftover": "any", "count": 0},
        {"replay": "differs", "count": 0},
    )
]

_record: ContextVar[Record | None] = ContextVar("record", default=None)


def run_scenario(scenario: Scenario, setup: Setup | None = None, providers: Sequence[str] = USUAL_PROVIDERS) -> Result:
    """Each run, on each of these providers that it applies to. Call it outside any event loop."""
    setup = setup or Setup()
    if scenario.load:
        with _logging():
            return Result(scenario, run_virtual(_run_crowd(scenario, setup, providers), threads=False))
    runs = [(run, provider) for run in scenario.runs for provider in providers if provider in run.providers]
    results: list[RunResult] = []
    with _logging():
        for run, provider in runs:
            results.append(_run_alone(run, provider, setup, results))
    return Result(scenario, results)


async def run_live(scenario: Scenario, setup: Setup) -> Result:
    """In real time, on the providers of `setup.live`. Loads, and runs in which a provider fails, are left out."""
    runs = [run for run in scenario.runs if not any(step.fault in PROVIDER_FAULTS for step in run.every_step)]
    results: list[RunResult] = []
    with _logging():
        for run in () if scenario.load else runs:
            results.append(await play(run, "live", setup, results))
    return Result(scenario, results)


async def _run_crowd(scenario: Scenario, setup: Setup, providers: Sequence[str]) -> list[RunResult]:
    assert scenario.load is not None
    began, record = time.perf_counter(), Record()
    results = await Crowd(scenario, providers, lambda run, provider: play(run, provider, setup)).run(record)
    if not results:
        return []
    verdicts = [check.judge(record, []) for check in scenario.load.expect]
    whole = results[0].run.model_copy(update={"name": "the process"})
    return [*results, RunResult(whole, "all", verdicts, record.facts, time.perf_counter() - began)]


def _run_alone(run: Run, provider: str, setup: Setup, earlier: Sequence[RunResult]) -> RunResult:
    async def alone() -> RunResult:
        try:
            return await play(run, provider, setup, earlier, alone=True)
        finally:
            await asyncio.gather(*(close_tools(each.tools) for each in agent.reachable()))

    agent = setup.agent or Agent()
    return asyncio.run(alone()) if reaches_outside(agent, run) else run_virtual(alone(), threads=False)


async def play(
    run: Run, provider: str, setup: Setup, earlier: Sequence[RunResult] = (), *, alone: bool = False
) -> RunResult:
    """One call. If it is `alone` on its event loop, any task of ours that outlives it is reported."""
    began, stage = time.perf_counter(), Stage(run, provider, setup)
    record, director = stage.record, Director(stage)
    _record.set(record)
    verdicts = []
    await director.prepare()
    try:
        await stage.start()
        record.zero = record.time()
        await director.play(run.steps)
        await director.settle()
        if not stage.session.ended:
            await asyncio.sleep(AFTERMATH_S)
            await director.settle()
    except (AntiphonError, Unknown) as error:
        if isinstance(error, ProviderError) and run.provider.refuses:
            record.add("refusal", str(error))
        else:
            verdicts.append(Verdict("the steps can be taken", "failed", str(error)))
    finally:
        await stage.close()
    if alone and not (setup.agent and reaches_outside(setup.agent, run)):
        await asyncio.sleep(0.01)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            record.add("leftover", repr(task))
    if stage.sessions and record.of("event", "session.started"):
        gather(stage)
    for other in earlier:
        if (other.run.name, other.provider) == (run.compare_with, provider):
            compare(record, other.facts)
    if stage.sessions:  # or else it never began, and that is the only failure
        verdicts += _judge(run, record, stage.unseen)
    facts = [replace(fact, starts=fact.starts - record.zero, ends=fact.ends - record.zero) for fact in record.facts]
    record.facts.clear()
    return RunResult(run, provider, verdicts, sorted(facts, key=lambda fact: fact.starts), time.perf_counter() - began)


def _judge(run: Run, record: Record, unseen: Mapping[str, str]) -> list[Verdict]:
    gaps = [gap for event in record.of("event", "session.started") for gap in event.fields["gaps"]]
    verdicts: list[Verdict] = []
    hidden: dict[str | None, str] = {}  # the names that skipped expectations would have given
    for check in run.expect:
        if why := unseen.get(check.kind) or next(filter(None, map(hidden.get, check.names())), None):
            hidden[check.name] = why
            verdicts.append(Verdict(check.source, "skipped", why, check.line))
        else:
            verdicts.append(check.judge(record, gaps))
    return verdicts + [check.judge(record, gaps) for check in ALWAYS]


class _ToRecord(logging.Handler):
    def emit(self, entry: logging.LogRecord) -> None:
        if record := _record.get():
            record.add("log", self.format(entry), level=entry.levelname)


@contextmanager
def _logging() -> Iterator[None]:
    """What a call logs, at any level, becomes its facts instead of going to the terminal."""
    handler, loggers = _ToRecord(), [logging.getLogger(name) for name in ("antiphon", "asyncio")]
    before = [(logger.level, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.addHandler(handler)
        logger.propagate = False
    loggers[0].setLevel(logging.DEBUG)
    try:
        yield
    finally:
        for logger, (level, propagate) in zip(loggers, before, strict=True):
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate
