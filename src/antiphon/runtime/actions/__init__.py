"""Runs tools: each write once, on record, and with an outcome that is known or flagged."""

from antiphon.runtime.actions.invocation import Invocation
from antiphon.runtime.actions.outcomes import Outcome
from antiphon.runtime.actions.people import decide_operation, get_operation, resolve_operation
from antiphon.runtime.actions.recovery import keep_recovering, recover
from antiphon.runtime.actions.runner import ToolRunner
from antiphon.runtime.actions.time_limit import waiting_for_caller

__all__ = [
    "Invocation",
    "Outcome",
    "ToolRunner",
    "decide_operation",
    "get_operation",
    "keep_recovering",
    "recover",
    "resolve_operation",
    "waiting_for_caller",
]
