"""Zeros in exposure, dose and trials, and certain outcomes: the right posterior, or the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import harness
from harness import backends
from harness.errors import InputError
from harness.model.derivatives import Derivatives
from harness.model.evaluate import log_posterior
from harness.optimize.stable import for_sampling
from tests.model.test_rounding import checked, found
from tests.support import BACKENDS, QUICK, ROOT, assert_mean, assert_sd, problem, rows

EXPOSURE, DOSE, GROWTH = (
    pd.read_csv(ROOT / f"tests/cases/{name}.csv")
    for name in ("zero_exposure", "zero_dose", "growth_curve")
)
# At the top doses the probability rounds to exactly 1.
ASSAY = pd.DataFrame(
    {
        "dose": [0, 0, 1, 2, 5, 1e3, 1e6],
        "n": [9, 0, 20, 20, 20, 20, 9],
        "y": [0, 0, 5, 9, 16, 20, 9],
    }
)
# Independent little models, side by side so that they share one compile.
TOGETHER = {
    "parameters": {
        "rate": "gamma(1, 10)",
        "spread_rate": "gamma(1, 10)",
        "ed50": "lognormal(2, 1)",
        "h": "lognormal(0, 0.5)",
        "hit": "lognormal(0, 1)",
        "slope": "normal(1, 1)",
    },
    "likelihood": {
        "y": "poisson(rate * pop, where=part == 0)",
        "y + 0": "negative_binomial(spread_rate * pop, 5, where=part == 0)",
        "y + 0 + 0": "normal(10 * (dose/ed50)^h / (1 + (dose/ed50)^h), 0.5, where=part == 1)",
        "y * 1": "binomial(n, 1 - exp(-hit * dose), where=part == 2)",
        "y * 1 * 1": "binomial(n, logistic(slope * log(dose) - 1), where=part == 2)",
    },
}


def moments(log_likelihood, **priors):
    """Return each parameter's posterior mean and sd, given its grid and its prior."""
    grids = np.meshgrid(*(grid for grid, _ in priors.values()), indexing="ij")
    total = log_likelihood(*(grid[..., None] for grid in grids)).sum(axis=-1)
    total += sum(law.logpdf(x) for x, (_, law) in zip(grids, priors.values(), strict=True))
    weights = special.softmax(total)
    means = [np.sum(weights * x) for x in grids]
    return {
        name: (mean, np.sqrt(np.sum(weights * (x - mean) ** 2)))
        for name, x, mean in zip(priors, grids, means, strict=True)
    }


def assert_posterior(run, wanted):
    run.assert_agree()
    for backend in run.fitted:
        for name, (mean, sd) in wanted.items():
            assert_mean(rows(run, backend).loc[name], mean)
            assert_sd(rows(run, backend).loc[name], sd)


@pytest.mark.parametrize("sampler", ["tuned", "stock"])
def test_zeros_in_every_backend(sampler):
    frame = pd.concat([table.assign(part=i) for i, table in enumerate([EXPOSURE, DOSE, ASSAY])])
    (y, pop), (dose, effect) = EXPOSURE.query("pop > 0").to_numpy().T, DOSE.to_numpy().T
    given, n, hits = ASSAY.query("dose > 0").to_numpy().T
    wanted = {"rate": (16 / 740, 4 / 740)}
    wanted |= moments(
        lambda rate: stats.nbinom.logpmf(y, 5, 5 / (5 + rate * pop)),
        spread_rate=(np.linspace(1e-4, 0.3, 2000), stats.gamma(1, scale=0.1)),
    )
    wanted |= moments(
        lambda k, h: stats.norm.logpdf(effect, 10 * dose**h / (k**h + dose**h), 0.5),
        ed50=(np.linspace(5, 12, 80), stats.lognorm(1, scale=np.exp(2))),
        h=(np.linspace(0.6, 1.3, 80), stats.lognorm(0.5)),
    )
    wanted |= moments(
        lambda hit: stats.binom.logpmf(hits, n, -np.expm1(-hit * given)),
        hit=(np.linspace(0.01, 1, 500), stats.lognorm(1)),
    )
    wanted |= moments(
        lambda slope: stats.binom.logpmf(hits, n, special.expit(slope * np.log(given) - 1)),
        slope=(np.linspace(0.01, 4, 500), stats.norm(1, 1)),
    )
    run = harness.compare(TOGETHER, frame.reset_index(), sampler={"name": sampler}, **QUICK)
    assert tuple(run.fitted) == BACKENDS
    assert_posterior(run, wanted)


@pytest.mark.parametrize("sampler", ["tuned", "stock"])
def test_a_growth_curve(sampler):
    x, y = GROWTH["x"].to_numpy(), GROWTH["y"].to_numpy()
    wanted = moments(
        lambda top, k, m: stats.norm.logpdf(y, top * special.expit(k * (x - m)), 0.3),
        A=(np.linspace(11.3, 13.3, 40), stats.norm(10, 10)),
        k=(np.linspace(0.35, 0.65, 40), stats.halfnorm(0, 2)),
        m=(np.linspace(8.4, 9.9, 40), stats.norm(10, 10)),
    )
    config = {
        "parameters": {"A": "normal(10, 10)", "k": "half_normal(2)", "m": "normal(10, 10)"},
        "likelihood": {"y": "normal(A / (1 + exp(-k * (x - m))), 0.3)"},
    }
    run = harness.compare(config, GROWTH, backends=["numpyro", "emcee"], sampler=sampler, **QUICK)
    assert_posterior(run, wanted)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_an_offset_of_no_exposure_is_as_if_the_row_were_absent(family):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40), "pop": np.resize([0, 10, 20, 50], 40)})
    frame["y"] = rng.negative_binomial(3, 3 / (3 + frame["pop"] * np.exp(frame["x"] / 2 - 1)))
    config = {"formula": "y ~ x + offset(log(pop))", "family": family}
    whole, exposed = (
        harness.fit(config, table, backend="emcee", loo=True)
        for table in (frame, frame.query("pop > 0"))
    )
    assert whole.exit_status == 0
    assert rows(whole)["mean"].to_numpy() == pytest.approx(rows(exposed)["mean"].to_numpy())


def test_rows_that_say_nothing_leave_no_trace_in_the_program():
    config = {"parameters": {"rate": "gamma(1, 10)"}, "likelihood": {"y": "poisson(rate * pop)"}}
    whole, exposed = (
        backends.printer("stan", for_sampling(problem(table, **config).model))
        for table in (EXPOSURE, EXPOSURE.query("pop > 0"))
    )
    assert whole.source == exposed.source


@pytest.mark.parametrize(
    "curve",
    [
        "10 * (dose / 8) ^ b / (1 + (dose / 8) ^ b)",
        "10 * dose ^ b / (dose ^ b + 8 ^ b)",
        "10 / (1 + (8 / dose) ^ b)",
        "10 * exp(b * log(dose / 8)) / (1 + exp(b * log(dose / 8)))",
        "10 * logistic(b * (log(dose) - log(8)))",
    ],
)
def test_a_curve_that_may_rise_or_fall_has_the_right_limit_on_each_side(curve):
    config = {"parameters": {"b": "flat()"}, "likelihood": {"y": f"normal({curve}, 2)"}}
    b = np.array([[-2.0], [-0.3], [0.3], [2.0]])
    means = 10 * special.expit(b * np.log(np.maximum(DOSE["dose"].to_numpy(), 1e-300) / 8))
    wanted = stats.norm.logpdf(DOSE["y"].to_numpy(), means, 2).sum(axis=1)
    written = problem(DOSE, **config).model
    for model in (written, for_sampling(written)):
        assert log_posterior(model, b) == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize(
    "curve", ["((dose > t) * (dose - t)) ^ h", "h * sqrt((dose >= t) * (dose - t))"]
)
def test_a_power_of_the_dose_past_a_threshold_has_a_gradient(curve):
    priors = {"t": "flat()", "h": "half_flat()"}
    model = for_sampling(
        problem(DOSE, parameters=priors, likelihood={"y": f"normal({curve}, 1)"}).model
    )

    def wanted(point):
        past, h = np.maximum(DOSE["dose"] - point[0], 0), np.exp(point[1])
        return (
            stats.norm.logpdf(DOSE["y"], past**h if "^" in curve else h * past**0.5).sum()
            + point[1]
        )

    point = np.array([1.3, -0.8])
    value, gradient, _ = Derivatives(model).at(point)
    assert value == pytest.approx(wanted(point))
    assert gradient == pytest.approx(optimize.approx_fprime(point, wanted), rel=1e-4)


@pytest.mark.parametrize("fault", ["dose", "gradient", "nan"])
def test_a_different_model_is_still_caught_among_zeros(fault):
    config = {
        "parameters": {"k": "lognormal(2, 1)", "h": "lognormal(0, 0.5)"},
        "likelihood": {"y": "normal(10 / (1 + (k / dose) ^ h), 0.5)"},
    }
    reference, model, points = checked(DOSE, config)
    densities = found(model, points)
    assert reference.check(densities, by_hand=False).state == "passed"
    if fault == "dose":
        densities = found(checked(DOSE.replace({"dose": {0: 0.001}}), config)[1], points)
    else:
        densities.gradient[:, 1] *= 1.001 if fault == "gradient" else np.nan
    assert reference.check(densities, by_hand=False).state == "failed"


def test_a_dispersion_that_grows_with_exposure():
    priors = {"rate": "half_flat()", "k": "half_flat()"}
    law = {"y": "negative_binomial(rate * pop, k * pop)"}
    model = for_sampling(problem(EXPOSURE, parameters=priors, likelihood=law).model)
    y, pop = EXPOSURE.query("pop > 0").to_numpy().T
    assert log_posterior(model, np.log([0.02, 0.1]), jacobian=False) == pytest.approx(
        stats.nbinom.logpmf(y, 0.1 * pop, 0.1 / 0.12).sum()
    )


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("poisson(k * x)", "row 2: this value is impossible, since the mean of poisson is 0"),
        ("bernoulli(1 - exp(-k * x))", "row 2: .* the p of bernoulli is 0"),
        ("bernoulli(logistic(b * log(x)))", "rows 1.* 2: this value is impossible"),
        ("normal(b * log(x), 1)", "rows 1.* 2: .* the loc of normal is -inf"),
        ("normal(b, k * x)", "rows 1.* 2: .* the scale of normal is 0"),
        ("normal(x * log(k * x), 1)", "rows 1.* 2: the loc of normal has no value"),
        ("normal(logistic(b * log(x) + k * log(x)^2), 1)", "has no value"),
        ("normal(logistic(b * far), 1)", "'far', row 3: the value is inf"),
    ],
)
def test_rows_that_nothing_can_explain_are_named(law, message):
    frame = {"y": [0, 1, 1], "x": [0, 0, 2], "far": [0, 1, np.inf]}
    priors = {"b": "normal(0, 1)", "k": "half_normal(1)"}
    with pytest.raises(InputError, match=message):
        problem(frame, parameters=priors, likelihood={"y": law})
