"""A scripted model and tools that answer as a stored call's did."""

import re
from dataclasses import dataclass, field
from typing import Any

import orjson

from antiphon.app.insight.capture.call import MAX_TEXT, StoredCall, literally, seconds
from antiphon.core import inputs
from antiphon.core.context import ToolExchange
from antiphon.runtime.actions.outcomes import TIMED_OUT
from antiphon.testing.tones import WORD_S

UNHEARD = "blah"  # stands for each word that was never heard, and so never stored
SLOWEST_MODEL_S = 7.0  # just short of a stall
_RAN = ("done", "failed", "unknown")


@dataclass
class _Round:
    """One request to the model."""

    to: str
    seen: str
    result: ToolExchange | None
    calls: list[ToolExchange] = field(default_factory=list)


def tools_of(call: StoredCall) -> dict[str, dict[str, Any]]:
    """A scenario's tool has one behaviour, so each gets that of its first run."""
    tools: dict[str, dict[str, Any]] = {}
    for _, asked in call.journal:
        if isinstance(asked, inputs.ToolRequested) and asked.effect in ("read", "write"):
            policy = {"read_only": True} if asked.effect == "read" else {"confirm": _read_back(call, asked)}
            options = tools.setdefault(asked.tool, policy)
            if "takes" not in options:
                options |= _behaviour(call, asked.call_id)
    return tools


def _read_back(call: StoredCall, asked: inputs.ToolRequested) -> bool | str:
    later = (record for _, record in call.journal if getattr(record, "subject", None) == asked.call_id)
    spoken = max((call.words.get(getattr(record, "response_id", ""), "") for record in later), key=len, default="")
    template = spoken.replace("{", "{{").replace("}", "}}")
    if exchange := call.exchanges.get(asked.call_id):
        for name, value in _arguments(exchange).items():
            whole_value = rf"(?<![\w{{]){re.escape(str(value))}(?![\w}}])"
            template = re.sub(whole_value, f"{{{name}}}", template, count=1) if name.isidentifier() else template
    return asked.confirm and (template or True)


def _behaviour(call: StoredCall, call_id: str) -> dict[str, Any]:
    run, exchange = call.runs.get(call_id), call.exchanges.get(call_id)
    if not (run and exchange and run.status in _RAN):
        return {}
    takes, output = min(240, seconds(run.wait_ms or 0)), exchange.output[:MAX_TEXT]
    if output == TIMED_OUT or run.status == "unknown":
        return {"takes": takes + 60, "timeout": max(takes, 0.01)}
    slow = {"timeout": takes + 30} if takes >= 30 else {}
    if run.status == "failed":
        return {"takes": takes, "fails": output.removeprefix("Error: ").removeprefix("Not done: "), **slow}
    return {"takes": takes, "returns": output, **slow}


def rules_of(call: StoredCall) -> list[dict[str, Any]]:
    """The first rule that fits is taken, so where the same words were said twice, the later answer goes first."""
    rounds = _rounds(call)
    rules: list[dict[str, Any]] = []
    for response_id, each in rounds.items():
        rule: dict[str, Any] = {"to": f"^{literally(each.to)}$"}
        if each.result:
            rule["result"] = ""
        twins = [place for place, other in enumerate(rules) if other["to"] == rule["to"]]
        if seen := f"tool {each.result.name}:" if each.result else each.seen if twins else "":
            rule["seen"] = literally(seen)
        if say := _script(call, response_id):
            rule["say"] = say
        if each.calls:
            rule["call"] = [{"tool": used.name, "with": _arguments(used)} for used in each.calls]
        if (response := call.responses.get(response_id)) and response.stages.get("model"):
            rule["delay"] = min(SLOWEST_MODEL_S, seconds(response.stages["model"]))
        if say or each.calls:
            rules.insert(twins[0] if twins else len(rules), rule)
    return rules


def _rounds(call: StoredCall) -> dict[str, _Round]:
    rounds: dict[str, _Round] = {}
    turn_id, last_heard, result = "", "", None
    for _, kind, payload in call.events:
        # A lookup can start before its turn has ended, so a turn counts from its first sound.
        if payload["turn_id"] != turn_id and call.words.get(payload["turn_id"]):
            turn_id, result = payload["turn_id"], None
        if kind == "tool.finished" and payload["status"] in _RAN:
            result = call.exchanges.get(payload["call_id"], result)
        elif kind == "assistant.turn.ended":
            last_heard = call.words.get(payload["response_id"], last_heard)
        elif kind == "tool.requested" or (kind == "assistant.turn.started" and payload["kind"] == "reply"):
            new = _Round(call.words.get(turn_id, ""), last_heard[:60], result)
            each = rounds.setdefault(payload["response_id"], new)
            if used := call.exchanges.get(payload.get("call_id", "")):
                each.calls.append(used)
    return rounds


def _script(call: StoredCall, response_id: str) -> str:
    text, response = call.words.get(response_id, ""), call.responses.get(response_id)
    if response is None or not response.interrupted:
        return text
    unheard = min(10, max(3, round((response.generated_ms - response.heard_ms) / 1000 / WORD_S)))
    return " ".join([text[: MAX_TEXT - 50], *[UNHEARD] * unheard]).strip()


def _arguments(exchange: ToolExchange) -> dict[str, Any]:
    try:
        arguments = orjson.loads(exchange.arguments)
    except orjson.JSONDecodeError:
        return {}
    return arguments if isinstance(arguments, dict) else {}
