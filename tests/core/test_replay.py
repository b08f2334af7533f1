from dataclasses import replace

from antiphon.core.commands import CommitTurn
from antiphon.core.inputs import WordsJudged
from antiphon.core.replay import first_difference
from antiphon.store import journal
from antiphon.testing import run_virtual
from tests.runtime.schedules import play


def journal_of(seed):
    (log,) = run_virtual(play(seed)).store.logs.values()
    return journal.decode(journal.encode(log.records))


def test_stored_journals_of_random_calls_replay_to_the_same_decisions():
    assert [seed for seed in range(50) if first_difference(journal_of(seed))] == []


def test_another_verdict_shows_as_the_first_difference():
    records = journal_of(1)
    committed_ms = next(at_ms for at_ms, record in records if isinstance(record, CommitTurn))
    edited = [
        (at, replace(each, meaning="backchannel") if isinstance(each, WordsJudged) else each) for at, each in records
    ]
    difference = first_difference(edited)
    assert difference.recorded != difference.replayed and difference.at_ms <= committed_ms
