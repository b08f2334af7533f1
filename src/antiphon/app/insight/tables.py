"""Reports as text for a terminal."""

from collections.abc import Iterator, Mapping, Sequence

from antiphon.app.insight.records import Turn
from antiphon.app.insight.report import Summary

_STAGES = ("recognition", "decision", "tools", "model", "synthesis", "end_of_turn", "line")


def turn_lines(turns: Sequence[Turn]) -> Iterator[str]:
    heads = ("at_s", "ended_in", "holding", "wait", *_STAGES, "stop")
    yield "  ".join(f"{head.upper():>6}" for head in heads) + "  NOTES"
    for turn in turns:
        stop_ms = max((stop for response in turn.responses for stop in response.stops_ms), default=None)
        times = (turn.end_of_turn_ms, turn.holding_wait_ms, turn.wait_ms, *map(turn.stages.get, _STAGES), stop_ms)
        cells = (f"{turn.at_ms / 1000:.1f}", *("-" if each is None else each for each in times))
        row = "  ".join(f"{cell:>{max(6, len(head))}}" for cell, head in zip(cells, heads, strict=True))
        yield f"{row}  {', '.join(_notes(turn))}".rstrip()


def _notes(turn: Turn) -> Iterator[str]:
    interrupted = any(response.interrupted for response in turn.responses)
    flags = {"typed": turn.typed, "repair": turn.repair, "cut off": turn.cut_off, "interrupted": interrupted}
    yield from (flag for flag, raised in flags.items() if raised)
    yield from (f"missed the {objective} objective" for objective in turn.breaches)
    for run in turn.tools:
        yield f"{run.name} {run.status} in {run.wait_ms} ms" if run.status else f"{run.name} unfinished"


def summary_lines(summary: Summary) -> Iterator[str]:
    yield f"{'MILLISECONDS':<28}{'COUNT':>7}{'P50':>8}{'P95':>8}"
    parts = {"wait": summary.stages_ms, "tool_wait": summary.tools_ms}
    for name, whole in summary.times_ms.items():
        for label, spread in (name, whole), *((f"  {part}", each) for part, each in parts.get(name, {}).items()):
            yield f"{label:<28}{spread.count:>7}{spread.p50:>8}{spread.p95:>8}"
    yield ""
    rates = {f"{name} rate": f"{rate:.1%}" for name, rate in summary.rates.items() if rate is not None}
    spending = {
        "cost": summary.cost,
        "per completed session": summary.per_completed_session,
        "cost per success": summary.cost_per_success,
    }
    for name, value in (summary.counts | rates | spending).items():
        if value:
            yield f"{name:<28}{_shown(value)}"


def _shown(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_shown(each)}" for name, each in value.items() if each)
    return f"{value:.6g}" if isinstance(value, float) else str(value)
