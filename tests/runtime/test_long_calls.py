import asyncio

from antiphon import Agent
from antiphon.agent.call import Call
from antiphon.core.context import Message
from antiphon.errors import ProviderError
from antiphon.testing import SimulatedCall, Use, virtual_time


def script(prompt):
    last = prompt.context[-1]
    if "keep the notes" in prompt.instructions:
        # Only the summary that sees the turn states the fact; every later one forgets it.
        return "Summary: Small talk.\n" + ("Fact: allergy = penicillin" if "I am allergic" in last.text else "")
    if not isinstance(last, Message):
        return last.output
    return Use("look_up_earlier_turns", {"words": "allergic"}) if "what did" in last.text else "I see."


async def chat(call, turns):
    for turn in turns:
        call.session.send_text("I am allergic to penicillin" if turn == 3 else f"remark {turn:04}")
        await call.session.wait_idle()
        await asyncio.sleep(1)


@virtual_time
async def test_a_fact_from_the_third_turn_lasts_a_thousand_and_a_reopening():
    async with SimulatedCall(Agent(), script, channel="text", rate=1000, call=Call("ann")) as call:
        await chat(call, range(1, 1001))
    replies = [prompt for prompt in call.provider.model.prompts if "keep the notes" not in prompt.instructions]
    sizes = [len(str(prompt.context)) for prompt in replies]
    assert "penicillin" in str(replies[-1]) and max(sizes[-20:]) <= 1.1 * max(sizes[80:100])

    reopened = {"call": Call("ann"), "store": call.store, "session_id": call.session.id}
    async with SimulatedCall(Agent(), script, channel="text", **reopened) as again:
        again.session.send_text("what did I say")
        await again.session.wait_idle()
    first = again.provider.model.prompts[0]
    assert "allergy = penicillin" in str(first) and len(first.context) < 50
    assert again.transcript[-1] == ("assistant", "user: I am allergic to penicillin")


@virtual_time
async def test_a_failed_summary_keeps_the_old_context():
    def failing(prompt):
        if "keep the notes" in prompt.instructions:
            raise ProviderError("No.", retryable=False)
        return "I see."

    async with SimulatedCall(Agent(), failing, channel="text", rate=1000) as call:
        await chat(call, range(1, 40))
    assert "penicillin" in str(call.provider.model.prompts[-1].context)
    assert [error["code"] for error in call.payloads("error")] == ["summary", "summary"]
