"""Reads scenario files, and reports a wrong one by file and line."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from antiphon.errors import ConfigError
from antiphon.testing.scenarios.format.schema import Scenario
from antiphon.testing.scenarios.judging.checks import QUOTES

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
SUFFIXES = (".yaml", ".yml")
# By what the YAML reader says.
_REMEDIES = {
    "but got": QUOTES,
    "mapping values": QUOTES,
    "'\\t'": "Indent with spaces, not tabs",
    "another document": "Keep one scenario in a file, with variants under `runs`",
}
# By the type of pydantic's error.
_WORDING = {
    "extra_forbidden": "there is no such key",
    "unexpected_keyword_argument": "there is no such key",
    "too_long": "there are too many of these; split the scenario",
    "list_type": "this must be a list, with `- ` before each item",
    "dict_type": "this must be keys with values, such as `{key: value}`",
    "model_type": "this must be keys with values, such as `{key: value}`",
}


class _Mapping(dict[str, Any]):
    """Knows where it, and each of its keys, was written."""

    line: int
    lines: dict[str, int]


class _Loader(yaml.SafeLoader):
    """Only JSON's literals are special, so that a caller's `yes`, `no`, `12:30` and `007` stay words."""

    yaml_implicit_resolvers = {}  # noqa: RUF012
    _depth = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._depth += 1
        if self.check_event(yaml.AliasEvent) or self._depth > MAX_DEPTH:
            problem = f"aliases, and nesting beyond {MAX_DEPTH} levels, are not supported"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_located(self, node: yaml.MappingNode) -> _Mapping:
        mapping = _Mapping()
        mapping.line, mapping.lines = node.start_mark.line + 1, {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                raise yaml.MarkedYAMLError(problem="a key must be a word, given once", problem_mark=key.start_mark)
            mapping[key.value] = self.construct_object(value, deep=True)
            mapping.lines[key.value] = key.start_mark.line + 1
        return mapping


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_located)
for _tag, _form in {
    "null": r"null|",
    "bool": r"[Tt]rue|[Ff]alse",
    "int": r"-?(0|[1-9]\d{0,17})",
    "float": r"-?(0|[1-9]\d*)\.\d+",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_form})$"), None)


def load_scenarios(paths: Iterable[str | Path], only: Sequence[str] = ()) -> list[Scenario]:
    """The scenarios in these files and folders. With `only`, those with these ids, each of which must exist."""
    files = {file.resolve(): file for path in paths for file in _files(Path(path))}
    scenarios: dict[str, Scenario] = {}
    for scenario in map(load_scenario, files.values()):
        first = scenarios.setdefault(scenario.id.casefold(), scenario)
        if first is not scenario:
            raise ConfigError(f"{first.path} and {scenario.path} both have the id {scenario.id}. Change one.")
    if missing := [wanted for wanted in only if wanted.casefold() not in scenarios]:
        ids = ", ".join(scenario.id for scenario in scenarios.values())
        raise ConfigError(f"No scenario has the id {', '.join(missing)}. There are: {ids}.")
    return [scenarios[key] for key in dict.fromkeys(map(str.casefold, only)) or scenarios]


def load_scenario(path: str | Path) -> Scenario:
    path = Path(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path} is over {MAX_BYTES:,} bytes. Split it into several scenarios.")
        written = yaml.load(data, _Loader)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = next((f" {remedy}." for sign, remedy in _REMEDIES.items() if sign in str(error.problem)), "")
        raise ConfigError(f"{path}, line {line}: {error.problem}.{remedy}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}, line {line}: this is not text. Save the file as UTF-8.") from None
    except ValueError as error:
        raise ConfigError(f"{path}: {error}.") from None
    return parse_scenario(written, path)


def parse_scenario(written: Any, path: Path) -> Scenario:
    """`written` is what a file at `path` would hold."""
    if not isinstance(written, Mapping):
        raise ConfigError(f"{path}, line 1: a scenario is a mapping with `steps` and `expect`.")
    own = {key: written[key] for key in ("id", "title", "load") if written.get(key) is not None}
    shared = {key: value for key, value in written.items() if key not in ("id", "title", "load", "runs")}
    runs = written.get("runs", [{}])
    if isinstance(runs, list):
        if len(runs) > 1 and len(runs) * len(str(shared)) > 2 * MAX_BYTES:
            raise ConfigError(f"{path} is too large once each run has what they share. Split it into several.")
        runs = [_inherit(shared, run) if isinstance(run, Mapping) else run for run in runs]
    whole = {"id": path.stem, **own, "path": path, "runs": runs}
    try:
        scenario = Scenario.model_validate(whole, context={"folder": path.parent})
    except ValidationError as error:
        fault = min(error.errors(), key=lambda each: each["type"] == "missing")
        raise _located(path, written, whole, fault["loc"], _wording(fault)) from None
    for number, run in enumerate(scenario.runs):
        if unknown := run.unknown_name():
            part, index, name = unknown
            message = f"nothing before this is named {name!r}; give the name with `as: {name}`"
            raise _located(path, written, whole, ("runs", number, part, index), message)
    return scenario


def _wording(fault: ErrorDetails) -> str:
    if fault["type"] == "extra_forbidden" and fault["input"] is None:
        return f"there is no such key. {QUOTES}"
    if "wait" in fault["loc"][-2:-1]:
        return "this must be idle, speech, end, or a number of seconds up to 4 hours"
    message = _WORDING.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
    return message[0].lower() + message[1:]


def _inherit(shared: Mapping[str, Any], run: Mapping[str, Any]) -> dict[str, Any]:
    """A run's steps and expectations follow the shared ones, its rules come first, and its settings win."""
    merged = _Mapping({**shared, **run})
    merged.lines = getattr(run, "lines", {})
    for key in shared.keys() & run.keys():
        common, own = shared[key], run[key]
        if isinstance(common, Mapping) and isinstance(own, Mapping):
            merged[key] = _inherit(common, own)
        elif isinstance(common, list) and isinstance(own, list) and key in ("steps", "expect", "model"):
            merged[key] = own + common if key == "model" else common + own
    merged.lines = {**getattr(shared, "lines", {}), **merged.lines}
    return merged


def _located(path: Path, written: Any, node: Any, place: Sequence[int | str], message: str) -> ConfigError:
    top: dict[str, int] = getattr(written, "lines", {})
    line, name = 1, ""
    for depth, key in enumerate(place):
        if isinstance(node, Mapping) and key in node:
            line = getattr(node, "lines", {}).get(key) or (top.get(str(key), line) if depth in (0, 2) else line)
            node, name = node[key], str(key)
        elif isinstance(node, list) and isinstance(key, int):
            node = node[key]
            line = getattr(node, "line", line)
        elif isinstance(node, Mapping) and message == "field required":
            name = str(key)
    said = ": ".join(filter(None, (name, message.rstrip("."))))
    return ConfigError(f"{path}, line {line}: {said}" + ("" if said[-1] == "?" else "."))


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise ConfigError(f"There is no {path}. Name a scenario file, or a folder of them.")
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES and not file.name.startswith("."))
    if files := sorted(found):
        return files
    raise ConfigError(f"{path} holds no .yaml file. Name a scenario file, or a folder of them.")
