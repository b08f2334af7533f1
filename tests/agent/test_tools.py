import datetime
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, SecretStr

from antiphon import ConfigError, ToolContext, ToolError, tool
from antiphon.agent.tools import resolve_tools


def pay(ctx: ToolContext, payee: str, euros: int, card: str = "") -> str:
    return threading.current_thread().name


def test_the_schema_comes_from_the_signature_and_the_docstring():
    @tool
    async def book(caller: ToolContext, day: datetime.date, json: Literal["a", "b"] = "a", seats: int = Field(1, gt=0)):
        """Book a table.

        Args:
            day: When the guests come.
        """

    assert (book.name, book.spec.description, book.read_only, book.confirm) == ("book", "Book a table.", False, True)
    assert book.spec.parameters == {
        "type": "object",
        "additionalProperties": False,
        "required": ["day"],
        "properties": {
            "day": {"type": "string", "format": "date", "description": "When the guests come."},
            "json": {"type": "string", "enum": ["a", "b"], "default": "a"},
            "seats": {"type": "integer", "exclusiveMinimum": 0, "default": 1},
        },
    }
    values = book.arguments.validate({"day": "2030-05-01", "seats": "2"})
    assert values == {"day": datetime.date(2030, 5, 1), "json": "a", "seats": 2}


def test_a_wrong_value_is_named_but_never_quoted():
    class Card(BaseModel):
        number: Annotated[str, Field(max_length=4)]

    @tool
    def charge(card: Card): ...

    with pytest.raises(ToolError, match=r"card\.number") as caught:
        charge.arguments.validate({"card": {"number": "4539148803436467"}})
    assert "4539" not in str(caught.value)


async def test_a_plain_function_runs_in_a_thread_and_can_still_be_called_directly():
    declared = tool(pay)
    assert await declared.run(ToolContext("ann"), {"payee": "Bob", "euros": 1, "card": ""}) != "MainThread"
    assert declared(ToolContext("ann"), "Bob", 1) == "MainThread"


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        ({"confirm": "Send {amount}?"}, "no argument 'amount' for confirm"),
        ({"confirm": "Send {euros?"}, "broken confirm template"),
        ({"confirm": "Send {}?"}, "no argument ''"),
        ({"confirm": "Send {payee.__class__}?"}, "no argument"),
        ({"confirm": None}, "True or False"),
        ({"confirm": "Send?", "read_only": True}, "read-only"),
        ({"readonly": True}, "no option 'readonly'"),
        ({"sensitive": "card"}, "needs a list"),
        ({"sensitive": ["pin"]}, "no argument 'pin'"),
        ({"reconcile": lambda key: None}, "no argument 'key' for reconcile"),
        ({"reconcile": lambda card: None, "sensitive": ["card"]}, "does not store 'card'"),
        ({"settles_within": 5}, "needs reconcile"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": None}, "above 0"),
        ({"name": "pay bill"}, "needs a name"),
    ],
)
def test_a_wrong_option_fails_at_declaration(policy, complaint):
    with pytest.raises(ConfigError, match=complaint):
        tool(**policy)(pay)


def test_a_signature_that_no_model_could_call_fails_at_declaration():
    def untyped(amount): ...
    def open_ended(**anything: str): ...
    def opaque(lock: threading.Thread): ...
    def unknown(thing: "Missing"): ...  # noqa: F821

    for function, complaint in [
        (untyped, "needs a type hint"),
        (open_ended, "name of its own"),
        (opaque, "JSON cannot carry"),
        (unknown, "cannot be read"),
        ("Send it?", "options by name"),
    ]:
        with pytest.raises(ConfigError, match=complaint):
            tool(function)


async def test_an_undecorated_function_and_a_name_used_twice_are_refused():
    with pytest.raises(ConfigError, match="decorate it with @tool"):
        await resolve_tools([pay])
    with pytest.raises(ConfigError, match="Two tools"):
        await resolve_tools([tool(pay), tool(pay)])


def test_a_secret_type_is_refused_because_the_ledger_would_hold_its_asterisks_as_the_value():
    def unlock(pin: SecretStr): ...

    with pytest.raises(ConfigError, match="sensitive="):
        tool(unlock)
