"""Each example as it is shipped, in a real session with a scripted model."""

import runpy
from pathlib import Path

from antiphon.agent.tools import close_tools
from antiphon.testing import SimulatedCall, Use, virtual_time


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


@virtual_time
async def test_the_bank_sends_money_once_it_hears_a_yes_and_refuses_an_overdraft():
    replies = {
        "forty": Use("transfer", {"payee": "Alice", "euros": 40}),
        "everything": Use("transfer", {"payee": "Bob", "euros": 5000}),
        "balance": Use("balance"),
    }
    bank = example("bank_transfer")
    async with SimulatedCall(bank["agent"], replies) as call:
        await call.session.wait_idle()
        await call.ask("Send forty euros to Alice.")
        assert call.transcript[-1] == ("assistant", "Send 40 euros to Alice?")
        assert not bank["bank"].receipts
        for line in ("Yes.", "Send everything to Bob.", "Yes.", "What is my balance?"):
            await call.ask(line)
    assert [text for role, text in call.transcript if role == "tool"] == [
        "Sent 40 euros to Alice.",
        "Not done: the account holds only 1160 euros.",
        "The balance is 1160 euros.",
    ]


@virtual_time
async def test_the_clinic_books_two_appointments_and_its_hook_refuses_a_third():
    replies = {day: Use("book", {"day": day, "time": "9 am"}) for day in ("Monday", "Tuesday", "Friday")}
    replies["free"] = Use("free_times", {"day": "Monday"})
    async with SimulatedCall(example("clinic_booking")["agent"], replies) as call:
        await call.session.wait_idle()
        for line in ("Monday at nine.", "Yes.", "Tuesday as well.", "Yes.", "Friday as well.", "What is free?"):
            await call.ask(line)
    assert [text for role, text in call.transcript if role == "tool"][-2:] == [
        "Not done: a patient can hold only two appointments.",
        "Free on Monday: 11 am, 2 pm, 4 pm.",
    ]


@virtual_time
async def test_the_coffee_that_is_ordered_is_the_one_that_was_read_back():
    counter = example("coffee_order")
    wishes = {"drink": "latte", "milk": "soy milk"}
    async with SimulatedCall(counter["agent"], {"latte": Use("order_coffee", wishes)}) as call:
        await call.ask("A latte with soy milk.")
        assert call.transcript[-1][1] == "Order coffee: drink: latte; milk: soy milk. Shall I go ahead?"
        await call.ask("Yes please.")
    assert list(counter["orders"].values()) == [wishes]


async def test_the_mcp_agent_keeps_its_list_on_the_server():
    agent = example("mcp_agent")["agent"]
    replies = {"eggs": Use("add_item", {"item": "eggs"}), "list": Use("read_list")}
    try:
        async with SimulatedCall(agent, replies, channel="text") as call:
            for line, awaited in [
                ("Add eggs.", "approval.armed"),
                ("Yes.", "tool.finished"),
                ("List?", "tool.finished"),
            ]:
                call.session.send_text(line)
                await call.until(awaited)
    finally:
        await close_tools(agent.tools)
    assert ("assistant", "Add eggs to the list?") in call.transcript
    assert ("tool", "The list has eggs.") in call.transcript
