from collections import Counter

import numpy as np
import pytest
from arviz_stats.base import array_stats as arviz
from scipy import signal

from harness.agreement import equivalence
from harness.agreement.diagnostics import diagnose
from harness.agreement.posterior import Posterior, Variable
from harness.agreement.verdict import worst_status
from harness.settings import Margins
from tests.calibration import synthetic

SHAPE = (4, 1, 8000, 1)


@pytest.mark.parametrize("phi", [-0.5, 0, 0.9])
@pytest.mark.parametrize("shape", [np.positive, np.exp, np.round])
def test_diagnostics_are_those_of_arviz(phi, shape):
    x = shape(signal.lfilter([1], [1, -phi], np.random.default_rng(0).normal(size=(4, 1001))))
    found = diagnose(x[None, :, None])
    assert found.ess_bulk[0] == pytest.approx(arviz.ess(x, method="bulk"), rel=1e-3)
    assert found.ess_tail[0] == pytest.approx(arviz.ess(x, method="tail", prob=0.05), rel=1e-3)
    assert found.rhat[0] == pytest.approx(arviz.rhat(x), abs=1e-4)
    assert found.mcse_mean[0] == pytest.approx(arviz.mcse(x), rel=1e-3)
    assert found.hdi[0] == pytest.approx(arviz.hdi(x.ravel(), 0.95))
    assert found.interval[0] == pytest.approx(np.quantile(x, [0.025, 0.975]))


def test_equal_posteriors_agree():
    assert Counter(synthetic.trial(seed, 5).word for seed in range(40)) == {"agree": 40}


@pytest.mark.parametrize("fault", synthetic.FAULTS)
def test_a_fault_is_found_and_located(fault):
    for seed in range(4):
        verdict = synthetic.trial(seed, 20, fault, count=3)
        assert (verdict.word, verdict.exit_status, verdict.odd_one_out) == ("disagree", 3, "c2")
        assert "x[0]" in verdict.explanation[1]


def compare(first, second):
    posteriors = {
        name: Posterior.of(
            {Variable("x", "x", False): np.broadcast_to(draw(np.random.default_rng(seed)), SHAPE)},
            None,
            False,
        )
        for seed, (name, draw) in enumerate({"a": first, "b": second}.items())
    }
    return equivalence.compare(posteriors, Margins(), 1, 0)


@pytest.mark.parametrize(
    ("draw", "other"),
    [
        (lambda rng: 0.3, lambda rng: 0.31),
        (lambda rng: 0.0, lambda rng: rng.normal(0, 1e-3, SHAPE)),
        (lambda rng: rng.random(SHAPE) < 0.5, lambda rng: rng.random(SHAPE) < 0.6),
        (lambda rng: rng.random(SHAPE) < 3e-5, lambda rng: rng.random(SHAPE) < 0.03),
        (lambda rng: rng.poisson(2, SHAPE), lambda rng: rng.poisson(2.5, SHAPE)),
        (lambda rng: rng.standard_cauchy(SHAPE), lambda rng: 1.5 * rng.standard_cauchy(SHAPE)),
        (lambda rng: rng.lognormal(0, 3, SHAPE), lambda rng: rng.lognormal(1, 3, SHAPE)),
    ],
)
def test_constant_discrete_and_heavy_tailed_quantities(draw, other):
    assert compare(draw, draw).verdict == "agree"
    assert compare(draw, other).verdict == "disagree"


def test_few_draws_never_agree():
    rng = np.random.default_rng(0)
    few = {
        name: Posterior.of({Variable("x", "x", True): rng.normal(size=(4, 1, 50, 1))}, None, False)
        for name in "ab"
    }
    assert equivalence.compare(few, Margins(), 1, 0).verdict == "inconclusive"


def test_many_parameters_compare_a_seeded_subset_of_correlations():
    rng, variable = (
        np.random.default_rng(0),
        Variable("x", "x", True, "i", tuple(map(str, range(230)))),
    )
    many = {
        name: Posterior.of({variable: rng.normal(size=(4, 1, 100, 230))}, None, False)
        for name in "ab"
    }
    found, again = (equivalence.compare(many, Margins(), 1, 5) for _ in range(2))
    assert (found.correlated, found.eligible, found.statistics) == (200, 230, 4 * 230 + 19_900)
    assert found.gaps == again.gaps


def test_the_order_of_exit_statuses():
    assert [worst_status(x) for x in ([0, 4, 1, 3], [0, 4, 1], [0, 4], [0])] == [3, 1, 4, 0]
