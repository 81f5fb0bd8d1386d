"""Parity where numbers are huge or tiny: right programs pass, and slightly wrong ones do not."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness.agreement import parity
from harness.backends.protocol import Densities
from harness.model.derivatives import Derivatives
from harness.model.evaluate import log_posterior
from harness.model.rounding import rounding_error
from harness.optimize.stable import stabilised
from harness.optimize.tuning import prepare
from tests.support import QUICK, ROOT, assert_mean, assert_sd, problem, rows

CASES = ROOT / "tests/cases"


def far_from_zero(seed):
    """A regression whose predictor and response have their own units, and distant origins."""
    rng = np.random.default_rng(seed)
    size = int(rng.choice([12, 60, 2000]))
    z, g = rng.normal(size=size), np.arange(size) % 4
    family = ("normal", "normal", "student_t", "poisson", "bernoulli")[seed % 5]
    x_unit, y_unit = 10.0 ** rng.integers(-8, 4, 2)
    eta = 0.5 * z + rng.normal(size=4)[g] / 2
    y = {
        "poisson": rng.poisson(np.exp(eta) * 10.0 ** rng.integers(0, 5)),
        "bernoulli": rng.random(size) < stats.logistic.cdf(eta),
    }.get(family, y_unit * (10.0 ** rng.integers(0, 10) + eta + rng.normal(size=size)))
    frame = {"x": x_unit * (10.0 ** rng.integers(0, 7) + z), "g": g, "y": y}
    return frame, {"formula": str(rng.choice(["y ~ x", "y ~ x + (1 | g)"])), "family": family}


def checked(frame, config, tuned=True):
    """Return the reference, and the densities of the same model with its rows in another order."""
    rng = np.random.default_rng(0)
    plain = stabilised(problem(frame, **config).model)
    tuning = prepare(plain, rng, tuned)
    points, _, reference = parity.reference(plain, tuning, rng)
    return reference, tuning.model, points


def found(model, points):
    """Evaluate a model as another library might: with every number off in its last place."""
    rng = np.random.default_rng(1)

    def nudged(x):
        return np.nextafter(x, rng.choice([0, 2], x.shape) * x) if x.dtype.kind == "f" else x

    inputs = {name: replace(item, value=nudged(item.value)) for name, item in model.inputs.items()}
    derivatives = Derivatives(replace(model, inputs=inputs))
    values, gradients = zip(*(derivatives.at(nudged(p), False)[:2] for p in points), strict=True)
    return Densities(np.array(values), np.array(gradients))


@pytest.mark.parametrize("seed", range(20))
def test_rounding_is_not_a_different_model(seed):
    reference, model, points = checked(*far_from_zero(seed), tuned=seed % 4 > 0)
    result = reference.check(found(model, points), by_hand=False)
    assert result.state == "passed", result.detail


def test_the_bound_holds_the_exact_error_and_is_not_far_above_it():
    frame = pd.read_csv(CASES / "timestamps.csv")
    flat = {"a": "flat()", "b": "flat()"}
    model = problem(frame, parameters=flat, likelihood={"y": "normal(a + b * t, 0.5)"}).model
    ratios = []
    for b in np.random.default_rng(0).normal(0.0016, 0.0001, 20):
        point = np.array([22 - b * frame["t"].mean(), b])
        exact = -2 * sum(
            (Fraction(y) - Fraction(point[0]) - Fraction(b) * t) ** 2
            for t, y in zip(frame["t"], frame["y"], strict=True)
        ) + len(frame) * stats.norm.logpdf(0, 0, 0.5)
        ratios.append(abs(log_posterior(model, point) - exact) / rounding_error(model, point))
    assert 1e-3 < max(ratios) < 1


@pytest.mark.parametrize("name", ["beta_scale", "Intercept_scale", "sigma_rate", "rows_removed"])
def test_a_number_that_is_slightly_off_is_caught_among_timestamps(name):
    reference, model, points = checked(pd.read_csv(CASES / "timestamps.csv"), {"formula": "y ~ t"})
    off = replace(model.inputs[name], value=model.data[name] * 1.001)
    wrong = found(replace(model, inputs=model.inputs | {name: off}), points)
    assert reference.check(replace(wrong, gradient=None), by_hand=False).state == "failed"


@pytest.mark.parametrize("coordinate", range(3))
def test_a_gradient_that_is_slightly_off_is_caught_among_timestamps(coordinate):
    reference, model, points = checked(pd.read_csv(CASES / "timestamps.csv"), {"formula": "y ~ t"})
    densities = found(model, points)
    densities.gradient[:, coordinate] *= 1.001
    assert "gradient" in reference.check(densities, by_hand=False).detail


def test_timestamps_give_the_least_squares_slope():
    frame = pd.read_csv(CASES / "timestamps.csv")
    run = harness.compare({"formula": "y ~ t"}, frame, backends=["numpyro", "emcee"], **QUICK)
    run.assert_agree()
    line = stats.linregress(frame["t"], frame["y"])
    for backend in run.fitted:
        assert_mean(rows(run, backend).loc["t"], line.slope, 0.02 * line.stderr)
        assert_sd(rows(run, backend).loc["t"], line.stderr)
