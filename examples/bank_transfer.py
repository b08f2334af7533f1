"""A bank's phone assistant. A transfer is read back, needs a yes, and is made once even if the process dies.

antiphon talk examples/bank_transfer.py
"""

from collections import defaultdict
from typing import Annotated, Literal

from pydantic import Field

from antiphon import Agent, ToolContext, ToolError, run, tool

Payee = Literal["Alice", "Bob", "the landlord"]


class Bank:
    """Stands in for the bank's API, which makes one transfer for each key."""

    def __init__(self) -> None:
        self.balances: dict[str, int] = defaultdict(lambda: 1200)
        self.receipts: dict[str, str] = {}

    async def send(self, account: str, payee: str, euros: int, key: str) -> str:
        if key not in self.receipts:
            if euros > self.balances[account]:
                # A ToolError says that nothing happened. Any other error leaves the outcome to be looked up.
                raise ToolError(f"the account holds only {self.balances[account]} euros.")
            self.balances[account] -= euros
            self.receipts[key] = f"Sent {euros} euros to {payee}."
        return self.receipts[key]


bank = Bank()


@tool(read_only=True)
async def balance(ctx: ToolContext) -> str:
    """Tell the account's balance."""
    return f"The balance is {bank.balances[ctx.principal]} euros."


async def find_transfer(ctx: ToolContext) -> str | None:
    return bank.receipts.get(ctx.operation_id)


@tool(confirm="Send {euros} euros to {payee}?", reconcile=find_transfer, idempotent=True)
async def transfer(ctx: ToolContext, payee: Payee, euros: Annotated[int, Field(gt=0)]) -> str:
    """Send money to a saved payee."""
    return await bank.send(ctx.principal, payee, euros, key=ctx.operation_id)


agent = Agent(
    "You are the bank's phone assistant. You tell the balance and send money. Answer in one short sentence.",
    tools=[balance, transfer],
    greeting="Hello, this is the bank. How can I help?",
)

if __name__ == "__main__":
    run(agent)
