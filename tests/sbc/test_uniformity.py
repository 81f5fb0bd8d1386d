import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from harness.calibration import showing, uniformity
from harness.calibration.options import Options
from harness.calibration.result import Calibration
from harness.calibration.series import Outcome, Series
from tests.sbc import chains

OPTIONS = Options(200, 0.05, 0.05)


def assert_rate(alarms, rate):
    assert stats.binomtest(int(np.sum(alarms)), len(alarms), rate).pvalue > 1e-4, np.mean(alarms)


def series(ranks, *lost, name="a"):
    outcomes = [*(Outcome("ok", "", (), tuple(row)) for row in ranks), *lost]
    quantities = [*(f"x{i}" for i in range(ranks.shape[1] - 1)), "log likelihood"]
    return Series(name, quantities, len(outcomes), dict(enumerate(outcomes)))


def test_p_values_are_those_of_a_count_of_every_case():
    every = np.array(list(itertools.product(range(100), repeat=2)))
    counts = (every[:, :, None] <= np.arange(99)).sum(axis=1)
    law = stats.binom(2, np.arange(1, 100) / 100)
    tails = np.minimum(law.cdf(counts), law.sf(counts - 1)).min(axis=1)
    for case in (0, 101, 1203, 4950, 7777, 9998):
        exact = np.mean(tails <= tails[case] * (1 + 1e-9))
        assert uniformity.uniformity(2).p_value(every[case]) == pytest.approx(exact)


def test_uniform_ranks_leave_the_band_at_its_rate_and_just_when_they_fail():
    ranks = np.random.default_rng(0).integers(100, size=(20_000, 200))
    low, high = uniformity.uniformity(200).band(0.05)
    counts = np.array([uniformity.counts_of(row) for row in ranks])
    is_out = ((counts < low) | (counts > high)).any(axis=1)
    assert_rate(is_out, 0.05)
    assert np.array_equal(chains.p_values(ranks[:200]) <= 0.05, is_out[:200])


def test_autocorrelation_and_ties_leave_ranks_uniform():
    rng = np.random.default_rng(1)
    # With no check of the ESS, these would fail by far.
    assert chains.p_values(chains.ranks(0.995, 1000, rng)[None]) > 1e-3
    for draw in (
        lambda size: rng.random(size) < 0.1,
        lambda size: np.where(rng.random(size) < 0.5, np.nan, np.inf),
        lambda size: 1 + 2e-16 * rng.integers(-2, 3, size) * (size != 1000),
    ):
        ranks = uniformity.ranks_of(draw(1000) + 0.0, draw((396, 1000)) + 0.0, rng)
        assert chains.p_values(ranks[None]) > 1e-3


def test_one_false_alarm_rate_is_shared_by_all_quantities_and_contenders():
    ranks = np.random.default_rng(2).integers(100, size=(200, 7))
    result = Calibration("", [series(ranks), series(ranks[:, :3], name="b")], OPTIONS)
    assert result.tests["level"].sum() == pytest.approx(0.05)
    assert (result.verdict, result.exit_status) == ("calibrated", 0)


@pytest.mark.parametrize(
    ("status", "count", "expected"),
    [("failed", 10, 0), ("unconverged", 11, 4), ("undrawn", 11, 4), ("failed", 11, 1)],
)
def test_lost_fits_are_counted_and_too_many_prevent_a_pass(status, count, expected):
    ranks = np.random.default_rng(3).integers(100, size=(200 - count, 2))
    result = Calibration("", [series(ranks, *[Outcome(status, "<why>")] * count)], OPTIONS)
    assert result.exit_status == expected
    assert f"no ranks for {count} of 200" in showing.markdown(result)
    assert "&lt;why&gt;" in showing.page(result)
    assert result.ranks["rank"].isna().sum() == 2 * count
    assert ("<failure" in showing.junit(result), "<error" in showing.junit(result)) == (
        expected == 4,
        expected == 1,
    )


def test_simulations_that_are_lost_for_their_true_values_raise_no_alarm():
    ranks = np.tile(np.arange(10, 100), 3)[:, None].repeat(2, axis=1)
    options = replace(OPTIONS, max_lost=0.2)
    assert Calibration("", [series(ranks)], options).exit_status == 3
    assert Calibration("", [series(ranks, *[Outcome("undrawn")] * 30)], options).exit_status == 0


@pytest.mark.parametrize(
    ("mean", "sd", "word"), [(1, 1, "high"), (-1, 1, "low"), (0, 0.4, "narrow"), (0, 3, "wide")]
)
def test_a_failure_says_which_way_the_draws_are_off(mean, sd, word):
    rng = np.random.default_rng(4)
    ranks = uniformity.ranks_of(rng.normal(size=400), rng.normal(mean, sd, (396, 400)), rng)
    result = Calibration("", [series(ranks.reshape(200, 2))], OPTIONS)
    assert f"x0 (its draws are too {word}" in result.explanation[0]
