"""A reply is lost, or the process dies. The backend counts what really happened."""

import asyncio
from dataclasses import replace

import pytest

from antiphon import Agent, AntiphonError, ToolContext, ToolError, tool
from antiphon.runtime.actions import Outcome, outcomes, recover, resolve_operation
from tests.actions.desk import Desk
from tests.store.records import eventually

pytestmark = pytest.mark.usefixtures("no_waiting")
UNKNOWN = Outcome("unknown", outcomes.UNKNOWN)


class Backend:
    """Each request does the next thing in the script. It has no idempotency unless the tool is declared to."""

    def __init__(self, *script, lookup=False, **policy):
        self.commits, self.requests, self.release = [], 0, asyncio.Event()
        steps = list(script)

        async def find(ctx: ToolContext, euros):
            return f"Found {euros}." if ctx.operation_id in self.commits else None

        @tool(**{"timeout": 0.02} | policy | ({"reconcile": find} if lookup else {}))
        async def pay(ctx: ToolContext, euros: int, pin: str = "") -> str:
            self.requests += 1
            step = steps.pop(0)
            if step == "refuse":
                raise ToolError("no funds.")
            if step == "crawl":
                await self.release.wait()
            if step != "lose request" and not (policy.get("idempotent") and ctx.operation_id in self.commits):
                self.commits.append(ctx.operation_id)
            if step == "hang":
                await asyncio.Event().wait()
            if step.startswith("lose"):
                raise ConnectionResetError
            return "Paid."

        self.tool = pay


async def die_during(desk, backend, **arguments):
    using = asyncio.create_task(desk.use("pay", euros=40, **arguments))
    while not backend.requests:  # noqa: ASYNC110
        await asyncio.sleep(0)
    using.cancel()
    await asyncio.wait([using])


async def test_a_refusal_is_a_certain_failure_and_is_not_retried():
    backend = Backend("refuse", idempotent=True)
    assert await Desk(backend.tool).use("pay", euros=40) == Outcome("failed", "Not done: no funds.")
    assert backend.requests == 1


@pytest.mark.parametrize("fault", ["lose reply", "hang"])
async def test_a_lost_reply_is_settled_by_lookup(fault):
    backend = Backend(fault, lookup=True)
    desk = Desk(backend.tool)
    assert await desk.use("pay", euros=40) == Outcome("done", "Found 40.")
    assert (backend.requests, desk.operation.settled_by) == (1, "reconcile")


@pytest.mark.parametrize("fault", ["lose reply", "lose request", "hang"])
async def test_an_idempotent_tool_is_retried_under_the_same_key(fault):
    backend = Backend(fault, "answer", idempotent=True)
    desk = Desk(backend.tool)
    assert await desk.use("pay", euros=40) == Outcome("done", "Paid.")
    assert backend.commits == [desk.operation.id]


async def test_a_refused_retry_says_nothing_about_the_first_attempt():
    backend = Backend("lose reply", "refuse", "refuse", "refuse", idempotent=True)
    desk = Desk(backend.tool)
    assert await desk.use("pay", euros=40) == UNKNOWN
    await recover(desk.agent, desk.ledger)
    assert backend.requests == 4  # and none since a person was asked


async def test_with_no_way_to_find_out_a_person_is_asked_and_the_same_request_waits_for_them():
    backend = Backend("lose reply", "answer", "answer")
    desk = Desk(backend.tool)
    assert await desk.use("pay", euros=40) == UNKNOWN
    flagged = desk.operation
    next_call = Desk(backend.tool, ledger=desk.ledger)
    assert (await next_call.use("pay", euros=40)).output == outcomes.TWIN
    assert (await next_call.use("pay", euros=41)).status == "done"

    await resolve_operation(desk.ledger, flagged.id, done=True, by="operator")
    assert (await next_call.use("pay", euros=40)).status == "done"
    with pytest.raises(AntiphonError, match="is 'done'"):
        await resolve_operation(desk.ledger, flagged.id, done=False, by="operator")


async def test_not_found_is_no_failure_while_the_request_may_be_on_its_way():
    backend = Backend("lose request", lookup=True)
    desk = Desk(backend.tool)
    assert await desk.use("pay", euros=40) == UNKNOWN
    backend.commits.append(desk.operation.id)  # it was in a queue somewhere
    await recover(desk.agent, desk.ledger)
    assert (desk.operation.state, backend.requests) == ("done", 1)


async def test_not_found_is_a_failure_once_the_declared_time_has_passed():
    backend = Backend("lose request", lookup=True, settles_within=60)
    desk = Desk(backend.tool)
    assert await desk.use("pay", euros=40) == UNKNOWN
    await recover(desk.agent, desk.ledger)
    entry = desk.operation
    assert entry.state == "unknown"
    desk.ledger.operations[entry.id] = replace(entry, started_at=entry.started_at - 61)
    await recover(desk.agent, desk.ledger)
    assert desk.operation.state == "failed"


async def test_a_reply_that_comes_after_the_time_out_still_settles_it():
    backend = Backend("crawl", reconcile=lambda: loop.call_soon_threadsafe(backend.release.set) and None)
    loop = asyncio.get_running_loop()
    assert await Desk(backend.tool).use("pay", euros=40) == Outcome("done", "Paid.")


async def test_the_caller_is_told_a_known_outcome_even_if_the_ledger_goes_down_meanwhile():
    backend = Backend("crawl", timeout=60)
    desk = Desk(backend.tool)
    using = asyncio.create_task(desk.use("pay", euros=40))
    await eventually(lambda: desk.ledger.find(states=["started"]))
    desk.ledger.down = True
    backend.release.set()
    assert (await using).status == "done"
    desk.ledger.down = False
    assert await desk.ledger.find(states=["done"])


async def test_a_reopened_session_learns_what_became_of_its_payment():
    backend = Backend("hang", lookup=True, timeout=60)
    desk = Desk(backend.tool)
    await die_during(desk, backend)
    reopened = Desk(backend.tool, ledger=desk.ledger, session_id=desk.id)
    [past] = await reopened.runner.past()
    assert await reopened.runner.conclude(past) == Outcome("done", "Found 40.")
    assert reopened.runner.fingerprint(past) == (await reopened.freeze("pay", euros=40)).fingerprint
    assert backend.requests == 1


async def test_recovery_finds_the_tool_of_an_agent_that_was_handed_the_call():
    backend = Backend("crawl", "answer", idempotent=True, timeout=60)
    desk = Desk(backend.tool, name="billing")
    await die_during(desk, backend)
    assert await recover(Agent(handovers=[desk.agent]), desk.ledger) == 1
    assert (backend.commits, desk.operation.state) == ([desk.operation.id], "done")


async def test_recovery_never_starts_what_had_not_begun():
    backend = Backend("answer", idempotent=True)
    desk = Desk(backend.tool)
    frozen = await desk.freeze("pay", euros=40)
    await desk.runner.record(frozen, "yes")
    desk.ledger.crash()
    await recover(desk.agent, desk.ledger)
    assert (await desk.runner.execute(frozen)).status == "failed"  # nor can the old owner, if it was only frozen
    assert (backend.requests, desk.operation.state) == (0, "dropped")


async def test_an_operation_with_a_secret_is_not_retried_after_a_crash():
    backend = Backend("crawl", "answer", idempotent=True, sensitive=["pin"], timeout=60)
    desk = Desk(backend.tool)
    await die_during(desk, backend, pin="4821")
    await recover(desk.agent, desk.ledger)
    assert (backend.requests, desk.operation.state) == (1, "unknown")


@pytest.mark.parametrize("change", ["removed", "new argument", "dropped argument", "old"])
async def test_a_tool_that_has_changed_or_an_operation_that_is_old_is_left_to_a_person(change):
    backend = Backend("crawl", "answer", idempotent=True, timeout=60)
    desk = Desk(backend.tool)
    await die_during(desk, backend)
    ran = []

    async def longer(euros: int, pin: str, currency: str = "USD"):
        ran.append(euros)

    async def shorter(euros: int):
        ran.append(euros)

    tools = {"removed": [], "old": [backend.tool]}.get(change)
    if tools is None:
        tools = [tool(longer if change == "new argument" else shorter, name="pay", idempotent=True)]
    if change == "old":
        desk.ledger.operations[desk.operation.id] = replace(desk.operation, created_at=-1e9)
    await recover(Agent(tools=tools), desk.ledger)
    assert (ran, backend.requests, desk.operation.state) == ([], 1, "unknown")


async def test_a_person_can_resolve_what_a_dead_worker_started_but_not_what_a_living_one_is_running():
    backend = Backend("hang", timeout=60)
    desk = Desk(backend.tool)
    using = asyncio.create_task(desk.use("pay", euros=40))
    [started] = await eventually(lambda: desk.ledger.find(states=["started"]))
    with pytest.raises(AntiphonError, match="is 'started'"):
        await resolve_operation(desk.ledger, started.id, done=False, by="operator")
    using.cancel()
    await asyncio.wait([using])
    assert (await resolve_operation(desk.ledger, started.id, done=True, by="operator")).state == "done"


@pytest.mark.parametrize("differs", ["secrets", "tool"])
async def test_a_tenants_write_is_never_retried_with_the_served_agents_backend(differs):
    backend, other = (Backend("crawl", "answer", idempotent=True, timeout=60) for _ in range(2))
    served = Agent(tools=[(other if differs == "tool" else backend).tool])
    tenant = replace(served, secrets={"key": "acme"}) if differs == "secrets" else replace(served, tools=[backend.tool])
    desk = Desk(agent=tenant, served=served)
    await die_during(desk, backend)
    other.release.set()
    await recover(served, desk.ledger)
    assert (backend.requests, other.requests, desk.operation.state) == (1, 0, "unknown")


async def test_on_recover_rebuilds_a_tenants_agent_and_its_failure_only_flags_the_operation():
    backend = Backend("hang", lookup=True, timeout=60)
    tenants = {}
    served = Agent(on_recover=lambda operation: tenants[operation.agent])
    desk = Desk(backend.tool, name="acme", served=served)
    await die_during(desk, backend)
    await recover(served, desk.ledger)
    assert desk.operation.state == "unknown"
    tenants["acme"] = desk.agent
    await recover(served, desk.ledger)
    assert desk.operation.output == "Found 40."


async def test_on_recover_is_asked_about_a_tool_that_only_the_calls_own_agent_has():
    backend = Backend("hang", lookup=True, timeout=60)
    tenant = Agent(tools=[backend.tool])
    served = Agent(on_recover=lambda operation: tenant)
    desk = Desk(agent=tenant, served=served)
    await die_during(desk, backend)
    await recover(served, desk.ledger)
    assert desk.operation.output == "Found 40."
