"""Bounded callbacks at fixed points of a call. A guard that fails or runs out of time denies."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from antiphon.agent.handlers import call_handler, describe_failure
from antiphon.errors import ConfigError

logger = logging.getLogger(__name__)

DEFAULT_TIMEOUT_S = 2.0
DENIED = "That is not allowed."
UNCHECKED = "That could not be checked."


class HookPoint(StrEnum):
    PRE_MODEL = "pre_model"
    POST_MODEL = "post_model"
    PRE_TOOL = "pre_tool"
    POST_TOOL = "post_tool"
    CHECKPOINT = "checkpoint"
    CALL_ENDED = "call_ended"
    TASK_COMPLETED = "task_completed"


# At the other points there is nothing left to prevent, so hooks only observe.
_GUARDED = (HookPoint.PRE_MODEL, HookPoint.POST_MODEL, HookPoint.PRE_TOOL)


@dataclass(frozen=True, slots=True)
class HookEvent:
    point: HookPoint
    session_id: str
    principal: str
    data: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Hook:
    """A guard passes by returning None or True, and denies by returning False or its reason."""

    point: HookPoint
    function: Callable[[HookEvent], Any]
    _: KW_ONLY
    timeout: float = DEFAULT_TIMEOUT_S
    hold: bool = False  # POST_MODEL only: nothing is heard until the hook has passed the whole response

    def __post_init__(self) -> None:
        if self.point not in list(HookPoint):
            raise ConfigError(f"Hook {self.name} needs a point, as in @hook(HookPoint.PRE_TOOL).")
        if self.hold and self.point != HookPoint.POST_MODEL:
            raise ConfigError(f"Hook {self.name} has no response to hold: use hold=True with POST_MODEL only.")
        if not self.timeout > 0:
            raise ConfigError(f"Hook {self.name} needs a timeout above 0 seconds.")
        try:
            inspect.signature(self.function).bind(None)
        except TypeError:
            raise ConfigError(f"Hook {self.name} must take one argument, the event.") from None

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


def hook(
    point: HookPoint, *, timeout: float = DEFAULT_TIMEOUT_S, hold: bool = False
) -> Callable[[Callable[[HookEvent], Any]], Hook]:
    """Declare a function, plain or async, as a hook."""
    if callable(point):
        raise ConfigError("@hook needs a point, as in @hook(HookPoint.PRE_TOOL).")
    return lambda function: Hook(point, function, timeout=timeout, hold=hold)


async def run_hooks(
    hooks: Sequence[Hook], point: HookPoint, *, session_id: str, principal: str, **data: Any
) -> str | None:
    """Run the point's hooks side by side, and return the denial of the first that gives one."""
    chosen = [each for each in hooks if each.point == point]
    if not chosen:
        return None
    event = HookEvent(point, session_id, principal, data)
    verdicts = await asyncio.gather(*(_verdict(each, event) for each in chosen))
    return next(filter(None, verdicts), None) if point in _GUARDED else None


async def _verdict(hook: Hook, event: HookEvent) -> str | None:
    # A task of its own keeps the deadline even when the hook swallows its cancellation.
    task = asyncio.ensure_future(call_handler(hook.function, event))
    try:
        await asyncio.wait([task], timeout=hook.timeout)
    finally:
        task.cancel()
    if not task.done() or task.cancelled():
        logger.warning("Hook %s gave no answer within %g s.", hook.name, hook.timeout)
        return UNCHECKED
    if error := task.exception():
        logger.warning("Hook %s raised %s.", hook.name, describe_failure(error))
        return UNCHECKED
    verdict = task.result()
    if verdict is None or verdict is True:
        return None
    return verdict if isinstance(verdict, str) and verdict else DENIED
