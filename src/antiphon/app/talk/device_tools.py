"""The tools that every hands-free assistant needs."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

from antiphon.agent.agent import Agent
from antiphon.agent.tools import Tool, resolve_tools, tool
from antiphon.errors import ToolError
from antiphon.transports.device.sound_card import SoundCard

_VOLUME_STEP = 20
_QUIETEST = 20  # whatever is played counts as heard, read-backs and warnings included


@tool(read_only=True)
async def get_time() -> str:
    """Tell the current time, day and date."""
    now = datetime.now()
    return f"It is {now.hour % 12 or 12}:{now:%M %p} on {now:%A}, {now.day} {now:%B %Y}."


async def with_device_tools(agent: Agent, card: SoundCard) -> Agent:
    """One of the agent's own keeps its name."""
    own = {each.name for each in await resolve_tools(agent.tools)}
    added = [each for each in (get_time, *_volume_tools(card)) if each.name not in own]
    return replace(agent, tools=[*agent.tools, *added], can_end_call="end_conversation" not in own)


def _volume_tools(card: SoundCard) -> list[Tool]:
    def turn_to(percent: int) -> str:
        card.volume = min(100, max(min(card.volume, _QUIETEST), percent))
        return f"The volume is {card.volume} percent."

    @tool(confirm=False, idempotent=True)
    async def set_volume(percent: int) -> str:
        """Set the speaker's volume to a percentage."""
        if not 0 <= percent <= 100:
            raise ToolError("The volume goes from 0 to 100.")
        return turn_to(percent)

    @tool(confirm=False)
    async def change_volume(direction: Literal["up", "down", "louder", "quieter"]) -> str:
        """Speak louder or quieter: turn the volume up or down a step."""
        return turn_to(card.volume + (_VOLUME_STEP if direction in ("up", "louder") else -_VOLUME_STEP))

    return [set_volume, change_volume]
