"""Writes the scenario, and rehearses it to find what it can be held to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from antiphon.app.insight.capture.call import StoredCall, literally, seconds
from antiphon.app.insight.capture.stand_ins import rules_of, tools_of
from antiphon.app.insight.capture.steps import steps_of
from antiphon.core import inputs
from antiphon.core.context import Message
from antiphon.errors import AntiphonError
from antiphon.testing.scenarios import RunResult, parse_scenario, run_scenario
from antiphon.testing.tones import HINT_MS

Check = dict[str, Any]

WITHIN_S = 0.03
SLOWEST_PART_S = 1.0  # the cascade would take a much slower stand-in for a stalled one
# The events that mark a decision. An edit shows first at whichever of them it moves.
_PINNED = (
    "user.speech.started",
    "user.turn.committed",
    "user.turn.discarded",
    "assistant.audio.started",
    "assistant.paused",
    "assistant.resumed",
    "tool.started",
    "tool.finished",
    "approval.resolved",
    "provider.reconnected",
)


@dataclass(frozen=True, slots=True)
class Capture:
    text: str
    reproduced: int  # lines and tool runs of the call that the scenario has too
    missed: int


def capture(call: StoredCall) -> Capture:
    """Call it outside any event loop. It runs no real provider or tool."""
    if not (steps := steps_of(call)) or not call.words:
        raise AntiphonError(f"{call.id} has no transcript to make a scenario from. Choose a call that still has one.")
    written = {"title": f"Captured from {call.id}", "providers": "cascade", **_setting(call)}
    written |= {"tools": tools_of(call), "model": rules_of(call), "steps": steps}
    wanted = list(_happenings(call))
    rehearsal = run_scenario(parse_scenario(written | {"expect": wanted}, Path("capture.yaml"))).runs[0]
    sources = [", ".join(f"{key}: {value}" for key, value in check.items()) for check in wanted]
    if broken := [verdict for verdict in rehearsal.failures if verdict.check not in sources]:
        raise AntiphonError(f"{call.id} cannot be acted out ({broken[0].detail}). Write its scenario by hand.")
    failed = {verdict.check for verdict in rehearsal.failures}
    held = [check for check, source in zip(wanted, sources, strict=True) if source not in failed]
    missed = [check for check in wanted if check not in held]
    lines = [
        *(line for key, value in written.items() if value for line in _section(key, value)),
        "expect:",
        "  # When each thing happened as the scenario was saved. The first to fail is where an edit first tells.",
        *(f"  - {_inline(check)}" for check in _timeline(rehearsal)),
        "  # What was said and done in the call.",
        *(f"  - {_inline(check)}" for check in held),
        *(["  # In the call, but not reproduced by the stand-ins."] if missed else []),
        *(f"  # - {_inline(check)}" for check in missed),
    ]
    return Capture("\n".join(lines) + "\n", len(held), len(missed))


def _setting(call: StoredCall) -> dict[str, Any]:
    summary, provider = call.report.summary, {}
    if end_of_turn := summary.times_ms.get("end_of_turn"):
        provider["turn_detector"] = seconds(end_of_turn.p50)
    if (spread := summary.stages_ms.get("recognition")) and spread.p50 > HINT_MS:
        provider["recognition"] = min(SLOWEST_PART_S, seconds(spread.p50 - HINT_MS))
    if (spread := summary.stages_ms.get("synthesis")) and spread.p50:
        provider["voice"] = min(SLOWEST_PART_S, seconds(spread.p50))
    closes = any(isinstance(each, inputs.ToolRequested) and each.effect == "closing" for _, each in call.journal)
    return {"agent": {"can_end_call": True} if closes else {}, "provider": provider}


def _happenings(call: StoredCall) -> Iterator[Check]:
    for entry in call.entries:
        if isinstance(entry.item, Message) and entry.item.role != "system":
            text, role = call.words[entry.id], entry.item.role
            if entry.interrupted:  # another voice is cut at much the same word, but not always the very same
                opening = " ".join(text.split()[: len(text.split()) // 2 + 1])
                yield {"entry": f"^{literally(opening)}", "where": {"role": role, "interrupted": True}}
            else:
                yield {"entry": f"^{literally(text)}$", "where": {"role": role}}
    ran = [(run.name, run.status) for run in call.runs.values() if run.status]
    for name, status in dict.fromkeys(ran):
        where = {"name": f"^{literally(name)}$", "status": status}
        yield {"event": "tool.finished", "where": where, "count": ran.count((name, status))}


def _timeline(rehearsal: RunResult) -> Iterator[Check]:
    last: dict[str, float] = {}
    for fact in rehearsal.of("event"):
        if fact.text in _PINNED and fact.starts - last.get(fact.text, -1) > WITHIN_S:
            # The window opens halfway from the last of its kind, so that a moved event is still the one picked.
            window = {"after": round((last[fact.text] + fact.starts) / 2, 3)} if fact.text in last else {}
            yield {"event": fact.text, **window, "pick": "first", "starts": f"{fact.starts:.2f} within {WITHIN_S}"}
            last[fact.text] = fact.starts


def _section(key: str, value: object) -> list[str]:
    """One line for each tool, rule or step."""
    if key == "tools" and isinstance(value, Mapping):
        return [f"{key}:", *(f"  {_inline({name: options})[1:-1]}" for name, options in value.items())]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [f"{key}:", *(f"  - {_inline(each)}" for each in value)]
    return [_inline({key: value})[1:-1]]


class _OneLine(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        """Double quotes are the only style that keeps a line break on one line."""
        style: str = super().choose_scalar_style()
        return '"' if self.analysis and self.analysis.multiline else style


def _inline(value: Mapping[str, Any]) -> str:
    options: dict[str, Any] = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True, "width": 2**30}
    return str(yaml.dump(value, Dumper=_OneLine, **options)).strip()
