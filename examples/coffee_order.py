"""A coffee counter. The menu is in the types, so even a small local model can only order what exists.

antiphon talk examples/coffee_order.py
"""

from typing import Literal, get_args

from antiphon import Agent, ToolContext, run, tool

Drink = Literal[
    "americano", "cappuccino", "coffee", "drip coffee", "espresso", "house coffee", "iced coffee", "iced mocha",
    "latte", "mocha",
]  # fmt: skip
Size = Literal["small", "medium", "large", "eight ounce", "twelve ounce", "sixteen ounce", "twenty ounce"]
Roast = Literal["light roast", "medium roast", "dark roast"]
Shots = Literal["single shot", "double shot", "triple shot"]
Milk = Literal["milk", "whole milk", "skim milk", "soy milk", "almond milk", "cream"]
Sugar = Literal["sugar", "brown sugar", "sweetener"]

orders: dict[str, dict[str, str]] = {}


# With no template, the read-back lists the arguments.
@tool(idempotent=True)
async def order_coffee(
    ctx: ToolContext,
    drink: Drink,
    size: Size | None = None,
    roast: Roast | None = None,
    shots: Shots | None = None,
    milk: Milk | None = None,
    sugar: Sugar | None = None,
) -> str:
    """Order a coffee. Give only what the customer asked for."""
    wishes = {"drink": drink, "size": size, "roast": roast, "shots": shots, "milk": milk, "sugar": sugar}
    orders[ctx.operation_id] = {name: wish for name, wish in wishes.items() if wish}
    return f"The {drink} is ordered."


agent = Agent(
    "You take orders at a coffee counter. Answer in one short sentence.",
    tools=[order_coffee],
    vocabulary=[word for choices in (Drink, Roast, Shots, Milk, Sugar) for word in get_args(choices)],
)

if __name__ == "__main__":
    run(agent)
