"""sin, cos, tanh, min, max, ifelse and pi, against NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness.errors import InputError
from harness.model.derivatives import Derivatives
from harness.model.evaluate import Scope, evaluate, log_posterior
from harness.optimize import search
from harness.optimize.stable import for_sampling
from tests.support import densities, loaded, problem

X = np.array([-2.0, -0.5, 0.0, 0.0, 0.4, 1.0, 3.0, 900.0])
FRAME = {"x": X, "gap": np.where(X > 0, X, np.nan), "dose": np.abs(X), "y": np.linspace(-1, 1, 8)}
# In each `ifelse`, the branch that is not taken has no value or no slope in some row.
MEANS = {
    "sin(a * x / pi) + cos(b + x) * tanh(a)": lambda a, b, x: (
        np.sin(a * x / np.pi) + np.cos(b + x) * np.tanh(a)
    ),
    "min(a * x, b, 1) + pmax(x, a) / max(x)": lambda a, b, x: min(a * x, b, 1) + max(x, a) / 900,
    "max(a * log(dose), b)": lambda a, b, x: max(a * np.log(abs(x)), b) if x else b,
    "ifelse(x > 0, b * log(x), 0)": lambda a, b, x: b * np.log(x) if x > 0 else 0,
    "ifelse(x <= 0, a, log(b * gap))": lambda a, b, x: a if x <= 0 else np.log(b * x),
    "ifelse(x > a, root, b)": lambda a, b, x: b * np.sqrt(x - a) if x > a else b,
    "ifelse(x < 5, ifelse(x, exp(a * x) / x, a), b)": lambda a, b, x: (
        (np.exp(a * x) / x if x else a) if x < 5 else b
    ),
    "ifelse(dose > a, b * log(dose), (dose / b)^a)": lambda a, b, x: (
        b * np.log(abs(x)) if abs(x) > a else (abs(x) / b) ** a
    ),
    "x * ifelse(a > b, log(a - b), log(b - a)) / 900": lambda a, b, x: x * np.log(abs(a - b)) / 900,
}


def expected(point):
    a, b = np.exp(point)
    means = [[mean(a, b, x) for x in X] for mean in MEANS.values()]
    return stats.norm.logpdf(FRAME["y"], means).sum() + stats.norm.logpdf(point).sum()


def test_values_and_gradients_in_every_backend(monkeypatch):
    monkeypatch.setattr(search, "find_modes", lambda *_: [])
    config = {
        "parameters": {"a": "lognormal(0, 1)", "b": "lognormal(0, 1)"},
        "define": {"root": "b * sqrt(x - a)"},
        "likelihood": {f"y + {i} * 0": f"normal({mean}, 1)" for i, mean in enumerate(MEANS)},
    }
    engines = {"stan": {"engine": "stanli"}, "numpyro": {}, "pymc": {}, "emcee": {}}
    fit = loaded(config, pd.DataFrame(FRAME), engines, sampler="stock")
    points, steps = np.array([[0.3, -0.4], [-0.5, 0.2]]), 1e-6 * np.eye(2)
    values = np.array([expected(point) for point in points])
    slopes = np.array([[expected(p + h) - expected(p - h) for h in steps] for p in points]) / 2e-6
    own = Derivatives(fit.tuning.model).at_each(points)
    assert own[0] == pytest.approx(values)
    assert own[1] == pytest.approx(slopes, rel=1e-6)
    assert np.isfinite(own[2].shared).all()
    for contender in fit.live:
        found = densities(contender, points)
        assert np.ptp(found.log_density - values) < 1e-8, contender.name
        assert found.gradient is None or found.gradient == pytest.approx(own[1]), contender.name


def test_a_branch_that_is_taken_keeps_its_lack_of_a_value():
    likelihood = {"y": "normal(ifelse(dose > a, exp(-log(dose)), a), 1)"}
    model = problem(FRAME, parameters={"a": "normal(0, 1)"}, likelihood=likelihood).model
    with np.errstate(all="ignore"):
        found = log_posterior(for_sampling(model), np.array([[0.2], [-0.2]]))
    assert np.isfinite(found).tolist() == [True, False]


@pytest.mark.parametrize(("frame", "value"), [({}, np.pi), ({"pi": [2.0, 2.0]}, 2)])
def test_pi_is_a_constant_unless_a_column_has_its_name(frame, value):
    likelihood = {"y": "normal(a * pi, 1)"}
    model = problem({"y": [0, 1]} | frame, parameters={"a": "flat()"}, likelihood=likelihood).model
    assert evaluate(model.likelihoods[0].law["location"], Scope(model, {"a": 1})) == pytest.approx(
        value
    )


@pytest.mark.parametrize(
    ("mean", "words"),
    [
        ("max(a)", "compares several values"),
        ("ifelse(x, a)", "needs its argument 'no'"),
        ("ifelse(x < 1, a * gap, 0)", "a value is missing"),
    ],
)
def test_misuse(mean, words):
    with pytest.raises(InputError, match=words):
        problem(FRAME, parameters={"a": "flat()"}, likelihood={"y": f"normal({mean}, 1)"})
