"""`antiphon eval`: runs scenario files."""

import argparse
import asyncio
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from antiphon.app.cli.options import add_config_argument
from antiphon.errors import ConfigError

if TYPE_CHECKING:
    from antiphon.app.config import Config
    from antiphon.testing.scenarios import Result, Scenario, Setup

Progress = Callable[["Result"], "Result"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="scenario files, or folders of them (default: evals)")
    add("--only", type=_names, action="extend", default=[], metavar="ID,...", help="run only these scenarios")
    add("--json", action="store_true", help="print the results as one JSON object")
    add("--agent", dest="agent_file", type=Path, metavar="AGENT.py", help="the agent to test")
    add_config_argument(parser)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--providers", type=_names, metavar="NAME,...", help="the stand-ins to run on, or `all`")
    mode.add_argument("--live", action="store_true", help="use the configured provider, in real time")
    add("--ablate", action="store_true", help="measure each optional mechanism, with and without")
    add("--junit", type=Path, metavar="FILE", help="also write a JUnit report")
    add("--html", type=Path, metavar="FILE", help="also write a report with plots")


def run(args: argparse.Namespace) -> int:
    # Whatever an agent's own code prints must not end up inside the JSON.
    out = sys.stdout
    with redirect_stdout(sys.stderr if args.json else out):
        return _evaluate(args, out)


def _evaluate(args: argparse.Namespace, out: TextIO) -> int:
    from antiphon.app.config import load_config
    from antiphon.runtime.options import Flags
    from antiphon.testing.scenarios import Setup, load_scenarios, reports, run_scenario
    from antiphon.testing.scenarios.reports.summary import summarise

    scenarios = load_scenarios(args.paths or [Path("evals")], args.only)
    config = load_config(args.config) if args.config or args.live else None
    setup = Setup(args.agent if args.agent_file or args.live else None, config.flags if config else Flags())
    if args.ablate:
        return _ablate(args, scenarios, setup, out)
    writers = [(path, write) for path, write in ((args.junit, reports.junit), (args.html, reports.html)) if path]
    for path, _ in writers:
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise ConfigError(f"Cannot write {path}. Name a file in a folder that exists.")

    def show(result: "Result") -> "Result":
        print(reports.progress_line(result, scenarios), flush=True)
        return result

    if config and args.live:
        results = asyncio.run(_run_live(scenarios, setup, config, show))
    else:
        providers = _providers(args.providers)
        results = [show(run_scenario(scenario, setup, providers)) for scenario in scenarios]
    if not any(result.runs for result in results):
        raise ConfigError("None of these scenarios applies to the chosen providers. Choose others.")
    for path, write in writers:
        try:
            path.write_text(write(results), encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    print(reports.closing_line(results))
    if args.json:
        print(json.dumps(summarise(results)), file=out)
    return 0 if all(result.passed for result in results) else 1


def _ablate(args: argparse.Namespace, scenarios: Sequence["Scenario"], setup: "Setup", out: TextIO) -> int:
    from antiphon.testing.scenarios import ablation

    if args.live or args.junit or args.html:
        raise ConfigError("--ablate prints a table of scripted runs. Leave out --live, --junit and --html.")
    providers = _providers(args.providers or ["cascade"])
    rows = ablation.ablate(scenarios, setup, providers, lambda name: print(f"Running {name}", file=sys.stderr))
    print(json.dumps({"ablation": rows}) if args.json else ablation.table(rows), file=out)
    return 0


async def _run_live(
    scenarios: Sequence["Scenario"], setup: "Setup", config: "Config", show: Progress
) -> list["Result"]:
    from contextlib import AsyncExitStack
    from dataclasses import replace

    from antiphon.app.host import Host
    from antiphon.providers.cascade import create_speaker
    from antiphon.testing import MemoryStore
    from antiphon.testing.scenarios import Live, run_live

    assert setup.agent is not None
    steps = (step for scenario in scenarios for run in scenario.runs for step in run.every_step)
    async with AsyncExitStack() as stack:
        # Background tasks would run for real, and need a real store.
        alone = replace(setup.agent, tasks=(), handovers=())
        host = await stack.enter_async_context(Host(alone, config, store=MemoryStore()))
        voice = host.speaker
        if voice is None and any(step.words and not step.audio for step in steps):
            voice = create_speaker({"type": "piper"})
            stack.push_async_callback(voice.close)
            await voice.warm()
        agent = replace(host.agent, handovers=setup.agent.handovers)
        setup = replace(setup, agent=agent, live=Live(host.services_for(agent), voice))
        return [show(await run_live(scenario, setup)) for scenario in scenarios]


def _providers(names: list[str] | None) -> Sequence[str]:
    from antiphon.testing.scenarios.format.schema import expand_providers
    from antiphon.testing.scenarios.runner import USUAL_PROVIDERS

    try:
        return expand_providers([name.lower() for name in names]) if names else USUAL_PROVIDERS
    except ValueError as error:
        raise ConfigError(f"--providers: {error}") from None


def _names(text: str) -> list[str]:
    if names := [name.strip() for name in text.split(",") if name.strip()]:
        return names
    raise argparse.ArgumentTypeError("needs at least one name")
