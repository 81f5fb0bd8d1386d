import copy

import pytest

import harness
from harness.report import speed_tables
from tests.support import QUICK


@pytest.fixture(scope="module")
def repeated():
    return harness.fit("boston_lpm_2", backend="emcee", repeats=3, **QUICK)


def with_speeds(run, verdict="agree", odd=None, **speeds):
    run, item = copy.copy(run), run.result["backends"]["emcee"]
    backends = {name: item | {"repeat_speeds": each} for name, each in speeds.items()}
    run.result = run.result | {"backends": backends, "verdict": verdict, "odd_one_out": odd}
    return speed_tables.speeds(run)


def test_repeats_add_speeds_and_leave_the_draws_alone(repeated, quickly_fitted):
    speeds = repeated.result["backends"]["emcee"]["repeat_speeds"]
    assert len(set(speeds)) == 3
    assert min(speeds) > 0
    assert repeated.summary.equals(quickly_fitted("boston_lpm_2").summary)


def test_a_winner_needs_spreads_that_do_not_overlap(repeated):
    apart = with_speeds(repeated, a=[10, 20, 30], b=[31, 50, 60])
    assert "b is the fastest" in apart.note
    assert apart.rows[0][5] == "20 (10 to 30)"
    assert "No winner" in with_speeds(repeated, a=[10, 20, 35], b=[31, 50, 60]).note


def test_a_fit_that_disagrees_has_no_speed(repeated):
    table = with_speeds(repeated, "disagree", "b", a=[10, 20], b=[50, 60], c=[10, 20])
    assert [row[5] for row in table.rows] == [
        "15 (10 to 20)",
        "none: it disagrees",
        "15 (10 to 20)",
    ]
    assert "fastest" not in table.note
