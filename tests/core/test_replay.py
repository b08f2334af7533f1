from dataclasses import replace

from antiphon import Agent
from antiphon.core.commands import RequestResponse
from antiphon.core.inputs import WordsJudged
from antiphon.core.replay import first_difference
from antiphon.store import journal
from antiphon.testing import SimulatedCall, run_virtual
from tests.runtime.schedules import play


def journal_of(seed):
    (log,) = run_virtual(play(seed)).store.logs.values()
    return journal.decode(journal.encode(log.records))


def test_stored_journals_of_random_calls_replay_to_the_same_decisions():
    assert [seed for seed in range(50) if first_difference(journal_of(seed))] == []


def test_another_verdict_shows_as_the_first_difference():
    async def ask():
        async with SimulatedCall(Agent(), {}) as call:
            await call.ask("a question")
        return call.store.logs[call.session.id].records

    records = run_virtual(ask())
    edited = [(at, replace(each, meaning="nothing") if isinstance(each, WordsJudged) else each) for at, each in records]
    difference = first_difference(edited)
    assert isinstance(difference.cause, WordsJudged) and isinstance(difference.recorded, RequestResponse)
