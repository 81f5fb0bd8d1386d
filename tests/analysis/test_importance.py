import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz

from harness.analysis import importance
from harness.analysis.pareto import smoothed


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
