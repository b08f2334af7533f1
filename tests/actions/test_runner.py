import asyncio

import pytest

from antiphon import Call, HookPoint, Profile, ToolContext, ToolError, hook, tool
from antiphon.runtime.actions import Outcome, decide_operation, outcomes, people
from tests.actions.desk import Desk
from tests.store.records import eventually

pytestmark = pytest.mark.usefixtures("no_waiting")
CARD = "4539148803436467"


def payments(**policy):
    paid = []

    @tool(**{"confirm": "Send {euros} euros?"} | policy)
    async def pay(euros: int) -> str:
        paid.append(euros)
        return "Sent."

    return pay, paid


async def test_a_write_is_on_record_before_it_runs_and_the_record_links_read_back_answer_and_result():
    @tool(confirm="Send {euros} euros?")
    async def pay(ctx: ToolContext, euros: int) -> dict:
        assert (await desk.ledger.get(ctx.operation_id)).state == "started"
        return {"from": ctx.principal, "euros": euros}

    desk = Desk(pay)
    assert await desk.use("pay", euros="40") == Outcome("done", '{"from":"ann","euros":40}')
    entry = desk.operation
    assert (entry.arguments, entry.read_back, entry.approval) == ('{"euros":40}', "Send 40 euros?", "yes")
    assert (entry.state, entry.output) == ("done", '{"from":"ann","euros":40}')


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("steal", "{}", "no tool called steal"),
        ("pay", '{"euros": 4', "one JSON object"),
        ("pay", "[40]", "one JSON object"),
        ("pay", "", "euros: Field required"),
        ("pay", '{"euros": 40.5}', "euros: Input should be a valid integer"),
        ("pay", '{"euros": true}', "euros: Input should be a"),
        ("pay", '{"euros": 40, "approved": true}', "approved: Extra inputs"),
        ("pay", '{"euros": "' + "9" * 20_000 + '"}', "too long"),
    ],
    ids=range(8),
)
async def test_a_malformed_request_goes_back_to_the_model(name, text, complaint):
    pay, paid = payments()
    desk = Desk(pay)
    assert complaint in (await desk.use(name, text)).output
    assert not paid
    assert not desk.ledger.operations


async def test_a_lookup_that_goes_wrong_is_an_error_for_the_model():
    @tool(read_only=True, timeout=0.05)
    async def look(how: str) -> str:
        if how == "hang":
            await asyncio.Event().wait()
        if how == "refuse":
            raise ToolError("no such order.")
        return {"large": "x" * 9000}[how]

    desk = Desk(look)
    expected = {"hang": outcomes.TIMED_OUT, "refuse": "Error: no such order.", "large": outcomes.TOO_LARGE}
    for how, output in (expected | {"crash": outcomes.BROKEN}).items():
        assert await desk.use("look", how=how) == Outcome("failed", output)
    assert not desk.ledger.operations


async def test_a_write_with_an_oversized_result_is_still_done():
    @tool
    async def export() -> str:
        return "x" * 9000

    assert await Desk(export).use("export") == Outcome("done", outcomes.DONE)


async def test_the_profile_and_the_callers_standing_decide_what_may_run():
    pay, paid = payments(confirm=False, verified_only=True)
    verified = Call("ann", verified=True)
    assert "verified first" in (await Desk(pay).use("pay", euros=1)).output
    assert "no tool" in (await Desk(pay, call=verified, profile=Profile(tools=[])).use("pay", euros=1)).output
    locked = Desk(pay, call=verified, profile=Profile(enforcement="read_only"))
    assert "nothing can be changed" in (await locked.use("pay", euros=1)).output
    assert not paid
    assert (await Desk(pay, call=verified).freeze("pay", euros=1)).read_back is None
    strict = Desk(pay, call=verified, profile=Profile(enforcement="strict"))
    assert "euros: 1" in (await strict.freeze("pay", euros=1)).read_back


async def test_a_guard_can_refuse_a_write_but_cannot_change_it():
    pay, paid = payments()

    @hook(HookPoint.PRE_TOOL)
    async def limit(event):
        euros, event.data["arguments"]["euros"] = event.data["arguments"]["euros"], 999
        return "that is over the limit." if euros > 100 else None

    desk = Desk(pay, hooks=[limit])
    assert (await desk.use("pay", euros=500)).output == "Not done: that is over the limit."
    await desk.use("pay", euros=40)
    assert (paid, desk.operation.arguments) == ([40], '{"euros":40}')


@pytest.mark.parametrize("when", ["before the record", "before the start"])
async def test_without_a_ledger_nothing_runs_and_the_model_is_told(when):
    pay, paid = payments()
    desk = Desk(pay)
    frozen = await desk.freeze("pay", euros=40)
    desk.ledger.down = when == "before the record"
    refusal = await desk.runner.record(frozen, "yes")
    desk.ledger.down = True
    assert (refusal or (await desk.runner.execute(frozen)).output) == outcomes.NO_LEDGER
    assert not paid


async def test_stop_during_the_ledger_write_drops_the_operation():
    pay, paid = payments()
    desk = Desk(pay)
    desk.ledger.delay_s = 0.01
    frozen = await desk.freeze("pay", euros=40)
    refusal, _ = await asyncio.gather(desk.runner.record(frozen, "yes"), desk.runner.abandon(frozen))
    assert refusal == outcomes.STOPPED
    assert (await desk.runner.execute(frozen)).status == "failed"
    assert (paid, desk.operation.state) == ([], "dropped")


async def test_undoing_is_an_operation_of_its_own():
    refunded = []
    pay, _ = payments(compensate=lambda ctx, euros: refunded.append((ctx.operation_id, euros)))
    desk = Desk(pay)
    frozen = await desk.freeze("pay", euros=40)
    await desk.runner.record(frozen, "yes")
    outcome = await desk.runner.execute(frozen)
    assert (await desk.runner.compensate(frozen, outcome)).output == outcomes.UNDONE
    await desk.runner.compensate(frozen, outcome)
    assert refunded == [(frozen.operation_id, 40)]
    assert [(each.tool, each.state) for each in await desk.runner.past()] == [("pay", "done"), ("pay.undo", "done")]
    assert await desk.runner.conclude((await desk.runner.past())[0]) == Outcome("failed", outcomes.UNDONE)


@pytest.mark.parametrize(
    ("approver", "state"),
    [(lambda op: op.tool == "pay", "done"), (lambda op: False, "denied"), (lambda op: 1 / 0, "denied")],
)
async def test_the_agents_approver_has_the_last_word(approver, state):
    pay, paid = payments(needs_approver=True)
    desk = Desk(pay, approver=approver)
    await desk.use("pay", euros=40)
    assert (desk.operation.state, paid) == (state, [40] if state == "done" else [])


async def test_a_person_approves_through_the_ledger():
    pay, paid = payments(needs_approver=True)
    desk = Desk(pay)
    using = asyncio.create_task(desk.use("pay", euros=40))
    [waiting] = await eventually(lambda: desk.ledger.find(states=["waiting"]))
    assert not paid
    await decide_operation(desk.ledger, waiting.id, approved=True, by="supervisor")
    assert (await using).status == "done"
    assert (paid, desk.operation.approved_by) == ([40], "supervisor")


async def test_with_no_answer_from_a_person_nothing_runs(monkeypatch):
    monkeypatch.setattr(people, "APPROVER_TIMEOUT_S", 0.01)
    pay, paid = payments(needs_approver=True)
    desk = Desk(pay)
    assert (await desk.use("pay", euros=40)).output == outcomes.NO_APPROVER
    assert (paid, desk.operation.state) == ([], "dropped")


@pytest.mark.parametrize("ending", ["return", "refuse", "crash"])
async def test_secrets_reach_the_tool_and_nothing_else(ending, caplog):
    received = []

    @tool(confirm="Charge the card {card}?", sensitive=["card"])
    async def charge(ctx: ToolContext, card: str) -> str:
        received.append((card, ctx.secret("key")))
        echo = f"used {card[:8]} {card[8:]} with {ctx.secret('key')}"
        if ending == "return":
            return echo
        raise ToolError(echo) if ending == "refuse" else OSError(echo)

    desk = Desk(charge, secrets={"key": "plum-orchard"})
    handle = desk.runner.keep_secret("card", CARD)
    outcome = await desk.use("charge", card=handle)
    assert received == [(CARD, "plum-orchard")]
    assert "6467" in desk.operation.read_back
    left_behind = f"{handle} {outcome} {desk.operation} {caplog.text}"
    assert "used" in left_behind
    assert CARD[:8] not in left_behind
    assert "plum" not in left_behind


async def test_a_handle_is_no_key_to_a_secret_for_an_ordinary_argument():
    @tool(read_only=True)
    async def spell(word: str) -> str:
        return "-".join(word)

    desk = Desk(spell)
    assert "4-5-3-9" not in (await desk.use("spell", word=desk.runner.keep_secret("card", CARD))).output


async def test_a_card_number_in_an_ordinary_argument_is_withheld_from_the_ledger():
    @tool
    async def note(text: str, euros: int) -> str:
        return text

    desk = Desk(note)
    assert (await desk.use("note", text=f"card {CARD}", euros=40)).status == "done"
    assert desk.operation.withheld == ("text",)
    assert CARD[:8] not in str(desk.operation)


async def test_a_refused_request_takes_no_sensitive_value_into_the_history():
    @tool(sensitive=["answer"])
    async def unlock(answer: str, account: int): ...

    frozen = await Desk(unlock).freeze("unlock", answer="Rosebud", account="mine")
    assert "account" in frozen.refusal
    assert "Rosebud" not in str(frozen)


async def test_the_parts_of_a_sensitive_argument_are_masked_one_by_one():
    @tool(sensitive=["card"])
    async def pay(card: dict[str, str | int]) -> str:
        return f"Paid 3 euros with {card['code']}."

    outcome = await Desk(pay).use("pay", card={"code": "737", "month": 3})
    assert outcome.output == "Paid 3 euros with [secret]."


async def test_an_exception_that_quotes_a_whole_response_is_logged_short_and_without_half_a_card(caplog):
    @tool(read_only=True)
    async def look() -> str:
        raise ValueError("x" * 1975 + " " + " ".join([CARD] * 100_000))

    await Desk(look).use("look")
    assert len(caplog.text) < 5_000
    assert CARD[:6] not in caplog.text


@pytest.mark.parametrize("stand_in", ["[secret:keypad]", "[secret]"])
async def test_the_handle_of_a_secret_that_a_reopened_session_has_lost_is_never_sent_as_the_value(stand_in):
    @tool(sensitive=["pin"])
    async def set_pin(pin: str) -> None: ...

    desk = Desk(set_pin)
    outcome = await desk.use("set_pin", pin=stand_in)
    assert "enter it again" in outcome.output and not desk.ledger.operations
