import asyncio
import sys

import pytest

from antiphon import ConfigError, HookPoint, hook
from antiphon.agent.hooks import DENIED, UNCHECKED, run_hooks


async def verdict(point, *functions, seconds=60):
    hooks = [hook(point, timeout=seconds)(function) for function in functions]
    return await run_hooks(hooks, point, session_id="s1", principal="ann", text="Hello")


async def test_a_guard_passes_with_none_or_true_and_denies_with_anything_else():
    assert await verdict(HookPoint.PRE_MODEL, lambda event: None, lambda event: event.data["text"] == "Hello") is None
    assert await verdict(HookPoint.PRE_MODEL, lambda event: True, lambda event: f"Not {event.principal}.") == "Not ann."
    for odd in (False, "", 0, []):
        assert await verdict(HookPoint.POST_MODEL, lambda event, odd=odd: odd) == DENIED


async def test_a_guard_that_fails_or_hangs_denies(caplog):
    async def hangs(event):
        await asyncio.Event().wait()

    assert await verdict(HookPoint.PRE_TOOL, lambda event: {}["a caller's words"]) == UNCHECKED
    assert await verdict(HookPoint.PRE_TOOL, lambda event: sys.exit()) == UNCHECKED
    assert await verdict(HookPoint.PRE_TOOL, hangs, seconds=0.01) == UNCHECKED
    assert "KeyError" in caplog.text
    assert "a caller's words" not in caplog.text


async def test_an_observer_is_told_but_denies_nothing():
    seen = []
    assert await verdict(HookPoint.POST_TOOL, seen.append, lambda event: 1 / 0) is None
    assert [event.session_id for event in seen] == ["s1"]


def test_a_hook_that_could_never_work_fails_at_declaration():
    with pytest.raises(ConfigError, match="needs a point"):
        hook(lambda event: None)
    with pytest.raises(ConfigError, match="one argument"):
        hook(HookPoint.PRE_TOOL)(lambda: None)
    with pytest.raises(ConfigError, match="POST_MODEL only"):
        hook(HookPoint.PRE_TOOL, hold=True)(lambda event: None)
