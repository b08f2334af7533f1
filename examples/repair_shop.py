"""A bicycle workshop. The search for a part goes on while you talk, and survives a restart.

antiphon talk examples/repair_shop.py

Say "Find me a saddle", and talk about something else.
"""

from typing import Literal

from antiphon import Agent, TaskContext, ToolContext, run, task, tool

Part = Literal["saddle", "bell", "helmet"]

orders: dict[str, str] = {}


def ask_supplier(part: Part) -> int:
    return {"saddle": 35, "bell": 8, "helmet": 50}[part]


@tool(confirm="Order a {colour} {part} for {euros} euros?", idempotent=True)
async def place_order(ctx: ToolContext, part: Part, colour: str, euros: int) -> str:
    """Place the order, once the price is known."""
    orders[ctx.operation_id] = f"{colour} {part}"
    return f"Your {part} is on its way."


@task
async def find_part(ctx: TaskContext, part: Part) -> str:
    """Find a bicycle part."""
    await ctx.sleep(10)  # suppliers are slow
    euros = await ctx.step(ask_supplier, part)
    colour = await ctx.ask(f"I have found a {part}. Which colour would you like?")
    outcome = await ctx.act(place_order, part=part, colour=colour, euros=euros)
    return outcome.output if outcome.status == "done" else "The order was not confirmed."


agent = Agent("You work at a bicycle workshop. Answer briefly.", tools=[place_order], tasks=[find_part], memory=True)

if __name__ == "__main__":
    run(agent)
