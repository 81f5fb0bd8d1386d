"""Vectors, matrices, lags, kernels and mixtures, as a spec writes them."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

from harness.errors import InputError
from harness.model.evaluate import constrain, log_posterior
from harness.model.simulate import draw_prior, outputs
from harness.optimize.stable import for_sampling
from tests import random_specs
from tests.support import problem
from tests.vector_specs import SPECS, table


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("reference", SPECS)
def test_the_density_is_scipys(reference, seed):
    model = for_sampling(problem(table(seed), **yaml.safe_load(SPECS[reference])).model)
    points = np.random.default_rng(seed).normal(size=(3, model.dimension))
    scope = constrain(model, points)
    expected = [
        sum(map(np.sum, reference(table(seed), **{name: scope[name][i] for name in model.slices})))
        for i in range(len(points))
    ]
    np.testing.assert_allclose(log_posterior(model, points, jacobian=False), expected, rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_random_specs_take_vectors_too(seed):
    spec = random_specs.small(seed).with_vectors()
    model = for_sampling(problem(spec.frame, **spec.config).model)
    points = np.random.default_rng(seed).normal(0, 0.5, (2, model.dimension))
    scope, found = constrain(model, points), log_posterior(model, points, jacobian=False)
    expected = [spec.log_density({name: scope[name][i] for name in model.slices}) for i in (0, 1)]
    # A truncation with fixed arguments leaves its constant out.
    assert found[1] - found[0] == pytest.approx(expected[1] - expected[0], rel=1e-8)


def test_an_ordered_prior_with_unlike_elements_is_drawn_given_its_order():
    model = problem(parameters={"m": "normal([0, 0], [1, 3], by=2, ordered=true)"}).model
    drawn = draw_prior(model, 4000, np.random.default_rng(0))["m"]
    # Each element regresses on their gap, which is half normal. Sorting would give -1.26 and 1.26.
    expected = np.array([-1, 9]) / np.sqrt(10) * np.sqrt(2 / np.pi)
    assert (np.abs(drawn.mean(axis=0) - expected) < 4 * drawn.std(axis=0) / np.sqrt(4000)).all()


def test_a_formula_takes_lags_and_drops_the_first_rows():
    frame = table()
    built = problem(frame, formula="y ~ lag(x, by=g) + lag(h)", missing="drop")
    found = [column.values(built.columns, built.columns.kept) for column in built.terms.values()]
    expected = [frame.groupby("g").x.shift(), frame.h.shift() == "v"]
    np.testing.assert_allclose(found[-2:], np.array(expected, dtype=float)[:, 3:])


KNOWN = {
    "a": "normal(0, 1)",
    "b": "normal(0, 1)",
    "s": "half_normal(1)",
    "p": "beta(2, 2)",
    "v": "normal(0, 1, by=2)",
    "sds": "half_normal(1, by=[low, high])",
    "w": "dirichlet(1, by=3)",
    "R": "lkj(2, by=2)",
}


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("normal(v, s)", r"a value for each of \[1, 2\], but"),
        ("normal(v[3], s)", "there are 2 elements"),
        ('normal(a, sds["mid"])', "no label 'mid'"),
        ("normal(v[1, 1], s)", "takes one index"),
        ("normal(sum(v + w), s)", "do not line up"),
        ("normal(sum(v * R), s)", "do not line up"),
        ("normal([x, z] @ w, s)", "the sides of @"),
        ("normal(mean(a), s)", "needs several values"),
        ("normal(a * lag(y), s)", "row 1: lag.. finds no earlier value"),
        ("normal(lag(a * x, order=g, first=0), s)", "rows 1 and 4 tie"),
        ("normal(lag(a * x, 0), s)", "whole number above 0"),
        ("mixture(p, normal(v, s))", "can change places"),
        ("mixture(p, normal(a + b * x, s), normal(b + x * a, s))", "can change places"),
        ("mixture(p, normal(0, sds))", "can change places"),
        ("mixture(sds, normal(0, 1), normal(a, 1))", "must add up to 1"),
        ("mixture(w, normal(0, 1), normal(a, 1))", "there are 3 weights"),
        ("mixture(p, normal(a, 1), poisson(s))", "cannot be mixed"),
        ("mixture(p, exponential(s), uniform(-1, 1))", "must allow all the values"),
        ("multivariate_normal(0, squared_exponential(count, s, 1))", "not positive definite"),
        ("multivariate_normal(0, matern12(x, a, 1))", "the sd of matern12 must be above 0"),
        ("multivariate_normal(0, s)", "a square matrix is needed"),
        ("multivariate_normal(0, R)", "For several responses"),
        ("dirichlet(s)", "one response takes a law of numbers"),
    ],
)
def test_a_misused_likelihood_is_refused(law, message):
    with pytest.raises(InputError, match=message):
        problem(table(), parameters=KNOWN, likelihood={"y": law})


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("normal(0, 1, by=2.5)", "a size must be a whole number"),
        ("normal(0, 1, by=[a, a])", "different labels"),
        ("normal(0, 1, across=2)", "needs `by`"),
        ("normal(0, [1, -1], by=2)", "must be above 0, but is -1"),
        ("normal(0, sds, by=[high, low])", r"each of \[low, high\], but"),
        ("normal(0, 1, ordered=true)", "only independent elements"),
        ("normal(v, 1, by=2, ordered=true)", "must share one law"),
        ("beta(1, 1, by=2, ordered=true)", "no upper bound"),
        ("dirichlet(1)", "two or more elements"),
        ("lkj(0, by=2)", "must be above 0"),
        ("multivariate_normal(0, [[1, 0], [p, 1]])", "must be symmetric"),
        ("multivariate_normal(0, R, by=3)", "its arguments run along"),
    ],
)
def test_a_misused_prior_is_refused(law, message):
    with pytest.raises(InputError, match=message):
        problem(table(), parameters=KNOWN | {"q": law})


@pytest.mark.parametrize(
    "likelihood",
    [
        {"y": "mixture(p, normal(a, s), normal(a + s, s))"},
        {"y": "mixture(p, normal(0, s), normal(a, s))"},
        {"y": "mixture(p, normal(a * x, s), normal(b * z, s))"},
        {"y": "mixture(p / 2, normal(v, s))"},
        {"y": "mixture(p, normal(v, s))", "y2": "normal(v[h == 'u'], s)"},
    ],
)
def test_a_mixture_whose_components_are_told_apart_is_taken(likelihood):
    parameters = KNOWN | {"v": "normal(0, 1, by=[0, 1])"}
    model = problem(table(), parameters=parameters, likelihood=likelihood).model
    assert np.isfinite(log_posterior(model, np.zeros(model.dimension)))


@pytest.mark.parametrize(
    ("own", "expr", "expected"),
    [
        ({"z": "normal(0, 1, by=3)"}, "mean(z)", lambda t, p: p["z"].mean()),
        ({"Z": "dirichlet([1, 2])"}, "mean(Z * [1, 3])", lambda t, p: p["Z"] @ [1, 3] / 2),
        ({"Z": "normal(0, 1)"}, "mean(Z * x)", lambda t, p: p["Z"] * t.x.mean()),
        ({}, "mean(count)", lambda t, p: np.exp(p["a"] * t.x.to_numpy()).mean()),
        ({"z": "normal(0, 1 / sd(z))"}, "z * mean(z)", lambda t, p: p["z"] * t.z.mean()),
    ],
)
def test_inside_mean_a_column_hides_only_a_scalar_of_its_name(own, expr, expected):
    model = problem(
        table(),
        parameters={"a": "normal(0, 1)", **own},
        define={"count": "exp(a * x)"},
        likelihood={"y": "normal(count, 1)"},
        derived={"found": expr},
    ).model
    rng = np.random.default_rng(0)
    scope = constrain(model, rng.normal(size=(1, model.dimension)))
    values = {name: scope[name][0] for name in model.slices}
    assert outputs(scope, (1,), rng)["found"][0] == pytest.approx(expected(table(), values))


@pytest.mark.parametrize(
    ("written", "first", "second"),
    [
        (
            "weibull(2, 1), exponential(exp(-a))",
            stats.weibull_min(2),
            lambda a: stats.expon(0, np.exp(a)),
        ),
        ("lognormal(0, 1), normal(a, 2)", stats.lognorm(1), lambda a: stats.norm(a, 2)),
    ],
)
def test_a_mixture_of_unlike_supports_is_censored_and_truncated(written, first, second):
    y, side = np.array([0, 0.4, 1, 2, -1, -2]), np.array([1, 0, -1, 1, 1, -1])
    kept = y >= second(0).support()[0]
    y, side = y[kept], side[kept]
    model = problem(
        pd.DataFrame({"y": y, "side": side}),
        parameters={"a": "flat()"},
        likelihood={"y": f"mixture(0.3, {written}, cens=side, upper=5)"},
    ).model

    def expected(a):
        below, top = (0.3 * first.cdf(x) + 0.7 * second(a).cdf(x) for x in (y, 5))
        density = 0.3 * first.pdf(y) + 0.7 * second(a).pdf(y)
        return np.log(np.choose(side + 1, [below, density, top - below]) / top).sum()

    found = log_posterior(for_sampling(model), np.array([[-0.5], [1.0]]))
    assert found == pytest.approx([expected(-0.5), expected(1.0)])


def test_each_ordered_row_may_have_a_centre_of_its_own():
    parameters = {"m": "normal(0, 1, by=g)", "u": "normal(m, 1, by=g, across=2, ordered=true)"}
    model = problem(table(), parameters=parameters).model
    points = np.random.default_rng(0).normal(size=(2, model.dimension))
    m, u = (constrain(model, points)[name] for name in "mu")
    expected = stats.norm.logpdf(m).sum(1) + stats.norm.logpdf(u, m.repeat(2, axis=1)).sum(1)
    assert np.diff(log_posterior(model, points, jacobian=False)) == pytest.approx(np.diff(expected))


def test_a_lag_cannot_reach_the_parameter_of_a_dropped_row():
    with pytest.raises(InputError, match="Leave rows out with `where=`"):
        problem(
            pd.DataFrame({"y": [1, 2, np.nan, 4], "x": 1}),
            parameters={"u": "normal(0, 1, by=row)"},
            likelihood={"y": "normal(x + lag(u, first=0), 1)"},
            missing="drop",
        )
