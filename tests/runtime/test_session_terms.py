"""What a session says of itself, and how an agent words the runtime's own lines."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from antiphon import Agent, AntiphonError, Budget, Call, ConfigError, Profile, tool
from antiphon.testing import SimulatedCall, Use, virtual_time


@tool(confirm="Pay {euros} euros?")
async def pay(euros: int) -> str:
    """Pay."""
    return "Paid."


@virtual_time
async def test_a_session_reports_the_terms_that_it_runs_under():
    agent = Agent(route="deep", language="de", profiles={"billing": Profile(budget=Budget(duration_s=600))})
    before = datetime.now(UTC)
    async with SimulatedCall(agent, {}, call=Call(profile="billing")) as call:
        assert before <= call.session.expires_at - timedelta(seconds=600) <= datetime.now(UTC)
    (started,) = call.payloads("session.started")
    assert (started["profile"], started["route"], started["language"]) == ("billing", "deep", "de")
    assert started["expires_at"] == call.session.expires_at.isoformat(timespec="milliseconds")


@virtual_time
async def test_a_write_is_pending_from_its_read_back_to_its_result():
    async with SimulatedCall(Agent(tools=[pay]), {"pay": Use("pay", {"euros": 5})}) as call:
        await call.ask("pay five euros")
        assert call.session.pending_operation_ids == [call.payloads("approval.requested")[0]["operation_id"]]
        assert call.session.turn_id == call.session.history[0].id
        await call.ask("yes")
        assert call.session.pending_operation_ids == []


@virtual_time
async def test_an_authenticated_call_cannot_be_given_to_another_principal():
    async with SimulatedCall(Agent(), {}, call=Call("customer-1", verified=True)) as call:
        call.session.verify("customer-1")
        with pytest.raises(AntiphonError, match="another principal's"):
            call.session.verify("customer-2")


@pytest.mark.parametrize(
    ("language", "phrases", "said"),
    [
        ("de", {}, "Sind Sie noch da?"),
        ("en", {"still_there": "Hello?", "still_there.it": "Pronto?"}, "Hello?"),
        ("it-IT", {"still_there": "Hello?", "still_there.it": "Pronto?"}, "Pronto?"),
    ],
)
@virtual_time
async def test_the_runtimes_own_lines_follow_the_language_and_the_agents_wording(language, phrases, said):
    async with SimulatedCall(Agent(language=language, phrases=phrases, idle_prompt_s=2), {}) as call:
        await asyncio.sleep(6)
    assert call.transcript == [("assistant", said)]


def test_a_misspelt_phrase_is_refused_with_the_choices():
    with pytest.raises(ConfigError, match=r"no phrase called 'hold'.*holding"):
        Agent(phrases={"hold": "One second."})


@pytest.mark.parametrize(
    ("make", "remedy"),
    [
        (lambda: Profile(enforcement="readonly"), "standard, strict, read_only"),
        (lambda: Profile(memory="nobody"), "principal, session, none"),
        (lambda: Profile(tools="pay"), "list of names"),
        (lambda: Profile(tools=[pay]), "list of names"),
        (lambda: Budget(cost="5"), "Give a number"),
        (lambda: Budget(duration_s=0), "over 0"),
        (lambda: Agent(profiles={"guest": {"tools": []}}), "as Profile"),
        (lambda: Agent(hooks=[print]), "@hook"),
        (lambda: Agent(secrets={"key": None}), "variables are set"),
    ],
)
def test_a_slip_that_would_lift_a_restriction_is_refused(make, remedy):
    with pytest.raises(ConfigError, match=remedy):
        make()
