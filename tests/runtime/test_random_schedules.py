import pytest

from antiphon.testing import run_virtual
from tests.runtime.schedules import check, play


@pytest.mark.parametrize("first_seed", [0, 200, 400])
def test_stale_audio_never_plays_history_holds_no_unheard_word_and_payments_need_a_yes(first_seed):
    payments = 0
    for seed in range(first_seed, first_seed + 200):
        record = run_virtual(play(seed))
        try:
            check(record)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
        payments += len(record.commits)
    assert payments > 10


@pytest.mark.parametrize("seed", [68205, 71799, 75327])
def test_a_vendors_late_or_missing_transcript_neither_approves_nor_hides_a_refusal(seed):
    check(run_virtual(play(seed)))
