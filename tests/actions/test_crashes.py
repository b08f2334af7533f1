from benchmarks.crashes.trials import FAULTS, FIRST_STEPS, faults, run_trials
from benchmarks.crashes.worker import RECEIPT, Trial, read_back
from tests.store.records import operation


async def test_a_kill_at_any_step_doubles_no_payment_makes_none_unapproved_and_loses_none():
    report = await run_trials(len(FIRST_STEPS), seed=1, at_once=len(FIRST_STEPS))
    assert {fault: report[fault] for fault in FAULTS if report[fault]} == {}
    assert set(report["kills_by_step"]) >= set(FIRST_STEPS)


def test_the_audit_sees_each_kind_of_fault():
    trial = Trial("ann", 40, True, "lookup", "", 0)
    commit, yes, done = {"key": "op_1", "euros": 40}, {"read_back": read_back(40)}, operation(state="done")
    assert faults(trial, [commit], [yes], [done], [RECEIPT]) == []
    assert faults(trial, [commit, commit], [yes, yes], [done], [RECEIPT]) == ["doubled"]
    assert faults(trial, [commit | {"euros": 45}], [yes], [done], [RECEIPT]) == ["without_approval"]
    assert faults(trial, [commit], [yes], [operation(state="failed")], []) == ["lost", "misinformed"]
    assert faults(trial, [], [yes], [operation(state="dropped")], []) == ["lost"]
