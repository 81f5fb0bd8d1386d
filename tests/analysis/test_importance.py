import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz
from scipy import stats

from harness.analysis import importance
from harness.analysis.pareto import smoothed
from tests.analysis.made_up import analysed
from tests.support import problem


@pytest.mark.parametrize("count", [100, 4000])
def test_smoothed_weights_are_those_of_arviz(count):
    rng = np.random.default_rng(0)
    ratios = np.array(
        [rng.normal(size=count), 0.9 * rng.exponential(size=count), rng.random(count)]
    )
    logs, k = smoothed(ratios)
    expected_logs, expected_k = arviz.psislw(-ratios)
    assert logs == pytest.approx(expected_logs)
    assert k == pytest.approx(expected_k)


def test_equal_ratios_have_no_tail_and_equal_weights():
    logs, k = smoothed(np.full((1, 50), 3.0))
    assert np.exp(logs) == pytest.approx(1 / 50)
    assert np.isnan(k[0])


def test_power_scaling_is_that_of_arviz():
    x = np.random.default_rng(0).normal(size=(3, 2000))
    density = -((x[0] - 3) ** 2) / 2 - x[1] ** 2
    lower, upper = (
        np.broadcast_to(np.exp(arviz.psislw((1 - power) * density)[0]), x.shape)[:, None]
        for power in importance.POWERS
    )
    expected = arviz.power_scale_sense(x[:, None], lower, upper, *importance.POWERS)
    assert importance._sensitivity(density, x)[0] == pytest.approx(expected, rel=1e-4)


def normal_mean(y):
    config = {"parameters": {"mu": "flat()"}, "likelihood": {"y": "normal(mu, 1)"}}
    return problem({"y": y}, **config).model


def test_long_data_get_the_draws_that_pareto_k_needs():
    frame = {"y": np.random.default_rng(0).normal(size=6000)}
    config = {"parameters": {"mu": "flat()"}, "likelihood": {"y": "normal(mu, 1)"}}
    found = analysed(config, frame, count=4000, spread=6000**-0.5, loo=True)[0]["loo"]
    assert (found["max_pareto_k"], found["unreliable_rows"]) == (0.7, 0)
    assert found["effective_parameters"] == pytest.approx(1, abs=0.15)


def test_the_limit_on_k_follows_the_number_of_draws():
    rng = np.random.default_rng(0)
    y, mu = np.linspace(-4, 4, 50), rng.normal(0, 0.6, (100, 1))
    found = importance.leave_one_out(normal_mean(y), {"mu": mu})
    k = arviz.psislw(stats.norm.logpdf(y, mu).T)[1]
    assert found["max_pareto_k"] == 0.5
    assert found["unreliable_rows"] == (k > 0.5).sum() > (k > 0.7).sum()


def test_a_row_with_no_k_is_not_reliable():
    stuck = np.repeat([[0.0], [1.0]], 100, axis=0)
    assert importance.leave_one_out(normal_mean([2.0, 3.0]), {"mu": stuck})["unreliable_rows"] == 2
