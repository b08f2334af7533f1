"""The tools that every hands-free assistant needs."""

from datetime import datetime
from typing import Literal

from antiphon.agent.tools import Tool, tool
from antiphon.errors import ToolError
from antiphon.transports.device.sound_card import SoundCard

_VOLUME_STEP = 20


@tool(read_only=True)
async def get_time() -> str:
    """Tell the current time, day and date."""
    now = datetime.now()
    return f"It is {now.hour % 12 or 12}:{now:%M %p} on {now:%A}, {now.day} {now:%B %Y}."


def device_tools(card: SoundCard) -> list[Tool]:
    @tool(confirm=False, idempotent=True)
    async def set_volume(percent: int) -> str:
        """Set the speaker's volume to a percentage."""
        if not 0 <= percent <= 100:
            raise ToolError("The volume goes from 0 to 100.")
        card.volume = percent
        return f"The volume is {percent} percent."

    @tool(confirm=False)
    async def change_volume(direction: Literal["up", "down", "louder", "quieter"]) -> str:
        """Speak louder or quieter: turn the volume up or down a step."""
        step = _VOLUME_STEP if direction in ("up", "louder") else -_VOLUME_STEP
        card.volume = min(100, max(min(card.volume, _VOLUME_STEP), card.volume + step))  # never down to silence
        return f"The volume is {card.volume} percent."

    return [get_time, set_volume, change_volume]
