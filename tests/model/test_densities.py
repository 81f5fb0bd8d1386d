import numpy as np
import pytest
from scipy import stats

from harness.model.derivatives import Derivatives
from harness.model.distributions import WRITABLE
from harness.model.evaluate import (
    Scope,
    constrain,
    log_density,
    log_likelihood,
    log_posterior,
    unconstrain,
)
from harness.model.expressions import number
from harness.model.law import Law
from harness.model.simulate import draw
from harness.optimize.stable import stabilised
from tests import random_specs
from tests.support import problem


@pytest.mark.parametrize(
    ("law", "x", "expected"),
    [
        ("normal(0, 4)", 1, -2.336483),
        ("normal(scale=4, loc=0)", 1, -2.336483),
        ("student_t(4, 0, 3)", 2, -2.342843),
        ("gamma(3, 4)", 2, -3.147970),
        ("inverse_gamma(3, 4)", 2, -1.306853),
        ("half_cauchy(2)", 1, -1.367873),
    ],
)
def test_conventions_of_priors(law, x, expected):
    model = problem(parameters={"a": law}).model
    assert log_density(model.parameters[0].law, x, Scope(model)) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("law", "y", "a", "expected"),
    [
        ("negative_binomial(a, 2)", [3], 6, -2.249341),
        ("normal(a * y, 1)", [1, 2, 3], 1, -2.756816),
        ("bernoulli(normal_cdf(a))", [0], 10, -53.231285),
        ("bernoulli(normal_cdf(-a))", [1], 40, -804.608442),
        ("binomial(10, logistic(a))", [7], 40, -115.212508),
        ("binomial(10, 1 / (1 + exp(-a)))", [7], 40, -115.212508),
    ],
)
def test_conventions_of_likelihoods(law, y, a, expected):
    model = stabilised(
        problem({"y": y}, parameters={"a": "half_flat()"}, likelihood={"y": law}).model
    )
    assert log_likelihood(model.likelihoods[0], Scope(model, {"a": a})).sum() == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize("name", random_specs.SCIPY)
def test_draws_have_the_density(name):
    kinds = random_specs.SCIPY[name][0]
    arguments = [{"r": 0.4, "p": 1.7 + i, "u": 0.3, "n": 7}[kind] for i, kind in enumerate(kinds)]
    law = Law(WRITABLE[name], tuple(map(number, arguments)))
    x = draw(law, {}, (20_000,), np.random.default_rng(0))
    assert log_density(law, x[:50], {}) == pytest.approx(
        random_specs.log_pdf(name, x[:50], *arguments)
    )
    if name == "half_student_t":
        below = 2 * stats.t(arguments[0], 0, arguments[1]).cdf(1) - 1
    else:
        below = random_specs.SCIPY[name][1](*arguments).cdf(
            0.6 if name in ("beta", "bernoulli") else 1
        )
    assert np.mean(x <= (0.6 if name in ("beta", "bernoulli") else 1)) == pytest.approx(
        below, abs=4.5 * 0.5 / np.sqrt(len(x))
    )


@pytest.mark.parametrize("seed", range(31))
def test_random_specs_against_scipy_and_finite_differences(seed):
    spec = (random_specs.small if seed < 25 else random_specs.of_categories)(seed)
    if seed < len(random_specs.CENSORED):
        spec.seen_in_part(random_specs.CENSORED[seed])
    model = stabilised(problem(spec.frame, **spec.config).model)
    point, other = np.random.default_rng(seed).uniform(-0.5, 0.5, (2, model.dimension))
    gaps = [
        log_posterior(model, p, jacobian=False) - spec.log_density(constrain(model, p))
        for p in (point, other)
    ]
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-8)
    assert unconstrain(model, constrain(model, point)) == pytest.approx(point)

    derivatives, steps = Derivatives(model), 1e-5 * np.eye(len(point))
    _, gradient, curvature = derivatives.at(point)
    assert gradient == pytest.approx(
        (log_posterior(model, point + steps) - log_posterior(model, point - steps)) / 2e-5, abs=1e-5
    )
    bend = (
        np.array([derivatives.at(point - h)[1] - derivatives.at(point + h)[1] for h in steps])
        / 2e-5
    )
    shared, local = derivatives.partition.shared, derivatives.partition.local
    assert curvature.shared == pytest.approx(bend[np.ix_(shared, shared)], abs=1e-4)
    assert curvature.cross == pytest.approx(bend[local][..., shared], abs=1e-4)
    assert curvature.local == pytest.approx(bend[local[:, :, None], local[:, None, :]], abs=1e-4)
