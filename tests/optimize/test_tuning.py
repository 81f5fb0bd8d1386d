import numpy as np
import pandas as pd
import pytest

import harness
from harness.model.evaluate import log_posterior
from harness.optimize.collapse import collapsed
from harness.optimize.stable import stabilised
from harness.optimize.tuning import prepare
from tests.support import QUICK, assert_mean, assert_sd, problem, rows

SCHOOLS = {
    "parameters": {"mu": "normal(0, 5)", "tau": "half_cauchy(5)", "theta": "normal(mu, tau, by=g)"},
    "likelihood": {"y": "normal(theta[g], s)"},
}


def tuned(frame, **config):
    return prepare(stabilised(problem(frame, **config).model), np.random.default_rng(0), True)


def fit(config, frame, **settings):
    return harness.fit(config, pd.DataFrame(frame), backend="emcee", **QUICK, **settings)


def test_the_approximation_of_a_gaussian_is_exact():
    rng = np.random.default_rng(0)
    g, x = np.arange(40) % 8, rng.normal(size=40)
    frame = {"g": g, "x": x, "y": rng.normal(size=40)}
    parameters = {"m": "normal(0, 1)", "a": "normal(0, 1, by=g)", "b": "normal(0, 1, by=g)"}
    (gaussian,) = tuned(
        frame, parameters=parameters, likelihood={"y": "normal(m + a[g] + b[g] * x, 1)"}
    ).gaussians
    design = np.column_stack([np.ones(40), np.eye(8)[g], np.eye(8)[g] * x[:, None]])
    covariance = np.linalg.inv(design.T @ design + np.eye(17))
    assert gaussian.factor() @ gaussian.factor().T == pytest.approx(covariance)
    assert gaussian.mean == pytest.approx(covariance @ design.T @ frame["y"])
    z = rng.normal(size=(3, 17))
    assert gaussian.whiten(gaussian.colour(z)) == pytest.approx(z)


@pytest.mark.parametrize(("noise", "weight"), [(20, 0), (0.1, 1)])
def test_centring_follows_the_data(noise, weight):
    frame = {"g": range(96), "y": [-6, -4, -2, 0, 1, 3, 5, 7] * 12, "s": noise}
    assert tuned(frame, **SCHOOLS).model.data["theta_centred"] == weight


@pytest.mark.parametrize(
    ("formula", "family", "most"),
    [
        ("y ~ x + f", "normal", 6),
        ("y ~ x + f + (x | g)", "normal", 15),
        ("y ~ x + (1 | g) + (1 | f)", "normal", 18),
        ("y ~ x + (level || g)", "normal", 8),
        ("y ~ 0 + (x || few)", "normal", 12),
        ("k ~ f + (1 | g)", "poisson", 15),
        ("k ~ f + (1 | g)", "negative_binomial", 15),
        ("yes ~ f", "bernoulli", 3),
        ("yes | trials(k + 1) ~ f", "binomial", 3),
    ],
)
def test_rows_collapse_and_the_density_stays(formula, family, most):
    rng, n = np.random.default_rng(0), 20_000
    frame = {"x": rng.normal(size=n), "y": rng.normal(size=n), "f": rng.choice(list("abc"), n)}
    frame |= {"g": rng.integers(5, size=n), "k": rng.poisson(2, n), "yes": rng.integers(2, size=n)}
    # A slope that is constant within each group, and groups of one row.
    frame |= {"level": np.sqrt(frame["g"] + 0.1), "few": np.minimum(np.arange(n), 9)}
    plain = stabilised(problem(frame, formula=formula, family=family).model)
    cheap, points = collapsed(plain), rng.uniform(-1, 1, (5, plain.dimension))
    assert cheap.sizes["row"] <= most
    assert np.ptp(log_posterior(cheap, points) - log_posterior(plain, points)) < 1e-7


def test_heavy_tails_about_two_clusters_have_two_modes():
    config = {"parameters": {"m": "normal(0, 100)"}, "likelihood": {"y": "student_t(2, m, 1)"}}
    modes = tuned({"y": [-30, -29, -31, 29, 31, 30]}, **config).gaussians
    assert sorted(mode.mean[0] for mode in modes) == pytest.approx([-30, 30], abs=0.2)


def test_a_spike_in_the_prior_does_not_hide_the_mode_at_the_data():
    # At the spike, only a wide sd fits the data, and at that sd the density has no other peak.
    parameters = {"m": "cauchy(0, 0.001)", "s": "half_cauchy(1)"}
    y = 8 + np.linspace(-1.5, 1.5, 20)
    modes = tuned({"y": y}, parameters=parameters, likelihood={"y": "normal(m, s)"}).gaussians
    assert modes[0].mean[0] == pytest.approx(8, abs=0.05)


@pytest.mark.parametrize(("noise", "y"), [(10, [3, -2, 1, 0, 4, -3]), (0.5, [1, 5, 9])])
def test_a_scale_near_zero_or_from_few_groups_matches_quadrature(noise, y):
    y, tau = np.array(y), np.exp(np.linspace(-12, 8, 4000))
    own, count = tau**2 + noise**2, len(y)
    log_mass = -(count - 1) / 2 * np.log(own) - np.sum((y - y.mean()) ** 2) / (2 * own)
    log_mass += -np.log(own + 25 * count) / 2 - count * y.mean() ** 2 / (2 * (own + 25 * count))
    weights = np.exp(log_mass) * tau / (1 + (tau / 5) ** 2)
    run = fit(
        SCHOOLS | {"derived": {"log_tau": "log(tau)"}},
        {"g": range(count), "y": y, "s": noise},
        check={"baseline": True},
    )
    assert run.exit_status == 0
    assert_mean(rows(run).loc["log_tau"], np.average(np.log(tau), weights=weights))


def test_units_and_origins_change_no_prediction():
    rng = np.random.default_rng(0)
    income, year = rng.normal(50, 10, 40), rng.integers(0, 8, 40)
    y, found = rng.binomial(1, 0.2 + year / 12), []
    for unit, origin in ((1, 0), (1000, 2017)):
        analysis = {"predictions": {"at": {"income": 60 * unit, "year": origin + 7}}}
        config = {"formula": "y ~ income + year", "family": "bernoulli", "analysis": analysis}
        found += fit(config, {"income": income * unit, "year": year + origin, "y": y}).analysis[
            "effects"
        ]
    assert abs(found[0]["mean"] - found[1]["mean"]) < 4.5 * np.hypot(
        found[0]["error"], found[1]["error"]
    )


def test_collinear_columns_are_held_by_their_priors():
    x = np.random.default_rng(0).normal(size=50)
    config = {
        "parameters": {"a": "normal(0, 100)", "b": "normal(0, 100)"},
        "likelihood": {"x": "normal(a * x + b * x, 0.1)"},
    }
    assert_sd(rows(fit(config, {"x": x})).loc["a"], 100 / np.sqrt(2))


@pytest.mark.parametrize("sampler", ["tuned", "stock"])
def test_two_distant_modes_are_never_called_converged(sampler):
    config = {"parameters": {"a": "normal(0, 30)"}, "likelihood": {"y": "normal((a - 20) ** 2, 5)"}}
    run = fit(config, {"y": [400.0] * 5}, sampler={"name": sampler, "chains": 1})
    assert run.exit_status == 4
    assert "2 separate modes" in run.result["explanation"][0]


def test_an_improper_posterior_is_unconverged():
    config = {
        "formula": "y ~ x",
        "family": "bernoulli",
        "parameters": {"Intercept": "flat()", "x": "flat()"},
    }
    run = harness.compare(
        config, pd.DataFrame({"x": range(10), "y": [0] * 5 + [1] * 5}), backends=["emcee"], **QUICK
    )
    assert run.exit_status in (1, 4)
