"""Loads the agent that a user's Python file defines."""

import importlib.machinery
import importlib.util
import sys
import traceback
from contextvars import ContextVar
from pathlib import Path

from antiphon.agent.agent import Agent
from antiphon.errors import AntiphonError, ConfigError

# While a file loads, its own `run(agent)` names the agent here instead of starting it.
named_by_run: ContextVar[list[Agent] | None] = ContextVar("named_by_run", default=None)


def load_agent(path: Path) -> Agent:
    """Return the file's `agent`, or the one that it passes to `run`, or its only `Agent`."""
    if not path.is_file():
        raise ConfigError(f"There is no agent file {path}. Check the path.")
    passed: list[Agent] = []
    token = named_by_run.set(passed)
    try:
        names = _execute(path)
    finally:
        named_by_run.reset(token)
    if passed:
        return passed[0]
    agents = {name: value for name, value in names.items() if isinstance(value, Agent)}
    if "agent" in agents:
        return agents["agent"]
    if len(agents) == 1:
        return agents.popitem()[1]
    if agents:
        raise ConfigError(f"{path} defines several agents ({', '.join(agents)}). Call the one that answers `agent`.")
    raise ConfigError(f'{path} defines no agent. Add `agent = Agent("...")` at its top level.')


def _execute(path: Path) -> dict[str, object]:
    file = path.resolve()
    loader = importlib.machinery.SourceFileLoader("antiphon_agent", str(file))
    spec = importlib.util.spec_from_file_location(loader.name, file, loader=loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(file.parent))  # as `python AGENT.py` does, so that it can import its neighbours
    try:
        loader.exec_module(module)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        kind = "" if isinstance(error, AntiphonError) else f"{type(error).__name__}: "
        raise ConfigError(f"Cannot load {where}: {kind}{error}") from error
    return vars(module)
