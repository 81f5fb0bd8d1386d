"""Each family's default priors, effects and maximum-likelihood table, against SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from statsmodels.tools import numdiff

from harness import analysis
from harness.analysis import classical
from harness.analysis.draws import gather
from harness.model.evaluate import log_posterior
from tests import families
from tests.analysis.made_up import analysed
from tests.support import problem

CHANGE = {"analysis": {"contrasts": {"change": {"x": [0, 1]}}}}


def table(family, rows=200):
    rng = np.random.default_rng(len(family))
    x = rng.normal(size=rows)
    y = families.simulated(family, rng, 0.5 + x / 2)
    return pd.DataFrame({"x": x, "y": y, "n": families.TRIALS, "g": np.arange(rows) % 8})


def estimated(config, frame, **start):
    built = problem(frame, **config)
    predictor, names = (
        analysis.read_requests(built).predictor,
        [o.name for o in built.model.outputs],
    )
    usual = {"Intercept": 0.4, "x": 0.4, "zi": 0.3, "hu": 0.3, "alpha": -1.5, "sigma": 1} | start
    draws = gather(built.model, {name: np.array([[usual.get(name, 2.0)]]) for name in names})
    return built, predictor, classical.maximum_likelihood(built, predictor, draws)


def mean_of(family, eta, shape, logit):
    wrapper, name = families.parts(family)
    if name in ("beta", "binomial", "beta_binomial"):
        mean = special.expit(eta)
    else:
        mean = np.exp(eta + shape**2 / 2 * (name == "lognormal"))
    if wrapper == "hurdle" and name in families.COUNTS:
        mean = mean / -np.expm1(families.COUNTS[name](0, eta, shape))
    return mean * special.expit(-logit) if wrapper else mean


@pytest.mark.parametrize("family", sorted({*families.NAMES} - {"gamma", "exponential"}))
def test_maximum_likelihood_against_a_numerical_sandwich(family):
    frame = table(family)
    wrapper, name = families.parts(family)
    is_free = np.array(
        [True, True, name not in ("poisson", "binomial"), bool(wrapper), name == "skew_normal"]
    )

    def whole(free):
        point = np.array([0.5, 0.5, 0.5, -1, -1.5])
        point[is_free] = point[is_free] if free is None else free
        return point

    def pointwise(free):
        a, b, log_shape, logit, alpha = whole(free)
        given = frame.y.to_numpy(), a + b * frame.x.to_numpy(), np.exp(log_shape)
        return (
            families.PLAIN[name](*given, alpha)
            if is_free[4]
            else families.log_density(family, *given, logit)
        )

    def change(free):
        a, b, log_shape, logit, _ = whole(free)
        return (
            b
            if is_free[4]
            else np.diff(mean_of(family, a + np.array([0, b]), np.exp(log_shape), logit))[0]
        )

    best = optimize.minimize(lambda x: -pointwise(x).sum(), whole(None)[is_free], tol=1e-7).x
    bread = np.linalg.inv(numdiff.approx_hess(best, lambda x: pointwise(x).sum()))
    moves = numdiff.approx_fprime(best, pointwise, centered=True) @ bread
    covariance = moves.T @ moves * 200 / 198
    built, predictor, found = estimated(families.formula(family), frame)
    assert found.statistics["log likelihood"] == pytest.approx(pointwise(best).sum())
    assert found.statistics["AIC"] == pytest.approx(2 * len(best) - 2 * pointwise(best).sum())
    assert found.coefficients == pytest.approx(best[:2], abs=1e-5)
    assert found.errors == pytest.approx(np.sqrt(covariance.diagonal()[:2]), rel=1e-3)

    stencil = gather(built.model, found.stencil())
    low, high = (predictor.average(stencil, predictor.scenario({"x": x}, True)) for x in (0, 1))
    slopes = numdiff.approx_fprime(best, change, centered=True)
    expected = {"mle": change(best), "mle_error": np.sqrt(slopes @ covariance @ slopes)}
    assert classical.delta_method(high - low) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("family", ["gamma", "exponential"])
def test_a_gamma_regression_has_the_errors_of_a_glm(family):
    frame = table(family)
    design = sm.add_constant(frame.x.to_numpy())
    fit = sm.GLM(frame.y, design, sm.families.Gamma(sm.families.links.Log())).fit(tol=1e-13)
    # Under the log link the expected information is that of least squares.
    moves = (frame.y / fit.mu - 1).to_numpy()[:, None] * np.linalg.pinv(design).T
    found = estimated(families.formula(family), frame)[2]
    assert found.coefficients == pytest.approx(fit.params.to_numpy(), abs=1e-6)
    assert found.errors == pytest.approx(np.linalg.norm(moves, axis=0) * np.sqrt(200 / 198))


def test_a_share_that_runs_to_zero_leaves_the_simpler_law():
    frame = table("zero_inflated_poisson").query("y > 0")
    plain, found = (
        estimated(families.formula(x), frame)[2] for x in ("poisson", "zero_inflated_poisson")
    )
    assert found.coefficients == pytest.approx(plain.coefficients, abs=1e-4)
    assert found.errors == pytest.approx(plain.errors, rel=1e-3)


@pytest.mark.parametrize(
    "formula",
    [
        ["y ~ x", "sigma ~ x"],
        "y | se(n, sigma=TRUE) ~ x",
        "y ~ s(x)",
        "y ~ x + mo(g)",
        "y ~ x + ar()",
        "y ~ gp(x, k=5)",
        "y ~ x + (1 | g)",
    ],
    ids=str,
)
def test_no_table_where_the_likelihood_is_not_the_familys_own(formula):
    assert not classical.applies(problem(table("skew_normal"), formula=formula))
    assert classical.applies(problem(table("skew_normal"), formula="y ~ poly(x, 2)"))


def _cut_normal(eta, s, p):
    return stats.truncnorm.mean(-eta / s, np.inf, eta, s)


@pytest.mark.parametrize(
    ("law", "mean"),
    [
        ("lognormal(eta, s)", lambda eta, s, p: stats.lognorm.mean(s, scale=np.exp(eta))),
        ("gamma(s, exp(eta))", lambda eta, s, p: stats.gamma.mean(s, scale=np.exp(-eta))),
        ("weibull(s, exp(eta))", lambda eta, s, p: stats.weibull_min.mean(s, scale=np.exp(eta))),
        ("skew_normal(s, 2, eta)", lambda eta, s, p: stats.skewnorm.mean(eta, s, 2)),
        ("normal(eta, s, lower=0)", _cut_normal),
        ("zero_inflated(poisson(s), logistic(eta))", lambda eta, s, p: s * special.expit(-eta)),
        ("hurdle(exponential(exp(eta)), p)", lambda eta, s, p: (1 - p) * np.exp(-eta)),
        (
            "mixture(p, poisson(s), poisson(exp(eta)))",
            lambda eta, s, p: p * s + (1 - p) * np.exp(eta),
        ),
    ],
)
def test_effects_of_a_written_law_are_on_its_expected_value(law, mean):
    config = {
        "parameters": {
            "a": "normal(0, 1)",
            "b": "normal(0, 1)",
            "s": "lognormal(0, 1)",
            "p": "beta(1, 1)",
        },
        "define": {"eta": "a + b * x"},
        "likelihood": {"y": law},
    }
    frame = pd.DataFrame({"x": [0.2, -1, 0.5, 2], "y": [1, 2, 4, 3]})
    found, draws = analysed(config | CHANGE, frame, sensitivity=False)
    a, b, s, p = (draws[name].ravel() for name in "absp")
    for effect in found["effects"]:
        assert effect["mean"] == pytest.approx(np.mean(mean(a + b, s, p) - mean(a, s, p)))
    assert found["effects"]


def _priors(config, frame):
    model = problem(frame, **config).model
    return {name: x for name, x in model.data.items() if name.endswith(("_loc", "_scale", "_rate"))}


@pytest.mark.parametrize("family", families.NAMES)
def test_default_priors_follow_the_units(family):
    config, frame = families.formula(family, "x + (1 | g)"), table(family)
    name = families.parts(family)[1]
    has_units = name in ("gamma", "lognormal", "weibull", "exponential", "skew_normal")
    factor = 1e6 if has_units else 1
    before = _priors(config, frame)
    after = _priors(config, frame.assign(x=frame.x * 1e-3, y=frame.y * factor))
    stretch, shift = (factor, 0) if name == "skew_normal" else (1, np.log(factor))
    changes = {"Intercept_scale": stretch, "beta_scale": 1e3 * stretch}
    changes |= {key: 1 / stretch for key in before if key.endswith("_rate")}
    for key, value in before.items():
        expected = (
            value * stretch + shift if key == "Intercept_loc" else value * changes.get(key, 1)
        )
        assert after[key] == pytest.approx(
            expected, rel=1e-2, abs=0.01 * stretch * (key == "Intercept_loc")
        ), key


@pytest.mark.parametrize("family", ["zero_inflated_poisson", "hurdle_gamma", "hurdle_negbinomial"])
def test_added_zeros_do_not_move_the_priors(family):
    frame = table(family)[["y"]]
    more = pd.concat([frame, pd.DataFrame({"y": np.zeros(50_000)})])
    config = families.formula(family, "1")
    assert _priors(config, more) == _priors(config, frame)


@pytest.mark.parametrize(
    ("family", "same", "names"),
    [
        ("gaussian", "normal", ["sigma"]),
        ("student", "student_t", ["nu", "sigma"]),
        ("negbinomial", "negative_binomial", ["shape"]),
        ("Gamma", "gamma", ["shape"]),
        ("Beta", "beta", ["phi"]),
    ],
)
def test_the_spellings_of_brms(family, same, names):
    frame = table("hurdle_poisson" if family == "negbinomial" else "beta")
    model, other = (problem(frame, **families.formula(x)).model for x in (family, same))
    assert sorted(o.name for o in model.outputs) == sorted(["Intercept", "x", *names])
    point = np.linspace(0.1, 0.5, model.dimension)
    assert log_posterior(model, point) == log_posterior(other, point)
