"""Predictive checks keep to their stated rate of false alarms, and notice what is wrong."""

import os
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import harness
from harness.analysis import predictive
from tests import families
from tests.support import QUICK, problem

SETS = int(os.environ.get("PREDICTIVE_SETS", "3"))


def _groups_of_three(rng, t):
    t = pd.DataFrame({"id": np.arange(180) // 3})
    return t.assign(y=rng.normal(2, 1, 60)[t.id] + rng.normal(size=180))


def _binomial(rng, t):
    n = rng.integers(0, 30, len(t))
    return t.assign(n=n, r=rng.binomial(n, special.expit(t.x + rng.normal(0, 0.7, 8)[t.g])))


def _truncated(rng, t):
    y = stats.truncnorm.rvs(-0.5 - t.x / 2, np.inf, 0.5 + t.x / 2, random_state=rng)
    return t.assign(y=y)


def _written(law):
    parameters = {"a": "normal(0, 2)", "b": "normal(0, 2)", "s": "lognormal(0, 1)"}
    return {"parameters": parameters, "likelihood": {"y": law}}


# Each model, and how NumPy adds a response from it to a table t.
KINDS = {
    "normal": ({"formula": "y ~ x"}, lambda rng, t: t.assign(y=rng.normal(t.x))),
    "groups of three": ({"formula": "y ~ 1 + (1 | id)"}, _groups_of_three),
    "student_t": (
        {"formula": "y ~ x", "family": "student_t"},
        lambda rng, t: t.assign(y=t.x + rng.standard_t(rng.gamma(2, 10) + 1, len(t))),
    ),
    "bernoulli": (
        {"formula": "y ~ x", "family": "bernoulli"},
        lambda rng, t: t.assign(y=rng.binomial(1, special.expit(t.x - 1))),
    ),
    "binomial groups": (
        {"formula": "r | trials(n) ~ x + (1 | g)", "family": "binomial"},
        _binomial,
    ),
    "sparse poisson": (
        {"formula": "y ~ x", "family": "poisson"},
        lambda rng, t: t.assign(y=rng.poisson(np.exp(t.x / 2 - 1))),
    ),
    "negative_binomial": (
        {"formula": "y ~ x", "family": "negative_binomial"},
        lambda rng, t: t.assign(y=rng.negative_binomial(2, 2 / (2 + np.exp(1.5 + t.x / 2)))),
    ),
    "gamma": (
        _written("gamma(s, s * exp(-a - b * x))"),
        lambda rng, t: t.assign(y=rng.gamma(2, np.exp(t.x) / 2)),
    ),
    "truncated": (_written("normal(a + b * x, s, lower=0)"), _truncated),
}


def checks_of(kind, seed):
    (config, simulate), rng = KINDS[kind], np.random.default_rng([seed, len(kind)])
    frame = simulate(rng, pd.DataFrame({"x": rng.normal(size=80), "g": np.arange(80) % 8}))
    run = harness.fit(config, frame, backend="emcee", seed=seed, **QUICK)
    return run.analysis.get("posterior_predictive", {}).get("checks", [])


def too_many(count):
    return stats.binom.isf(1e-4, count, predictive.FALSE_ALARM_RATE) + 1


@pytest.mark.parametrize("kind", KINDS)
def test_data_from_the_model_raise_few_alarms(kind):
    fits = list(filter(None, (checks_of(kind, seed) for seed in range(SETS))))
    alarms = Counter(c["statistic"] for checks in fits for c in checks if c["alarm"])
    print(f"\n{kind}: {len(fits)} converged of {SETS}; alarms {dict(alarms)}")
    assert len(fits) > SETS / 2
    assert max(alarms.values(), default=0) < min(too_many(len(fits)), len(fits))
    residual = [c["p"] for checks in fits for c in checks if c["statistic"].startswith("squared")]
    assert 0.2 < np.median(residual) < 0.8


@pytest.mark.parametrize("size", [1, 3, 20])
def test_the_rate_holds_under_an_exact_posterior(size):
    """With known sds the posterior is normal, so hundreds of data sets take a second."""
    rng, alarms, g = np.random.default_rng(size), Counter(), np.arange(60) // size
    model = problem(
        {"g": g, "y": np.zeros(60)},
        parameters={"a": "normal(0, 2, by=g)"},
        likelihood={"y": "normal(a[g], 1)"},
    ).model
    for _ in range(300):
        model.data["y"] = y = rng.normal(rng.normal(0, 2, 60 // size)[g])
        precision = size + 1 / 4
        a = rng.normal(np.bincount(g, y) / precision, precision**-0.5, (200, 60 // size))
        for check in predictive.posterior_predictive(model, {"a": a}, rng)["checks"]:
            alarms[check["statistic"]] += check["alarm"]
    assert len(alarms) == 6
    assert max(alarms.values()) <= 300 * predictive.FALSE_ALARM_RATE


def test_the_share_of_zeros_keeps_to_the_rate_and_notices_excess_zeros():
    """A gamma prior on a Poisson mean has a gamma posterior."""
    rng, alarms = np.random.default_rng(0), Counter()
    config = {"parameters": {"m": "gamma(4, 2)"}, "likelihood": {"y": "poisson(m)"}}
    model = problem({"y": np.zeros(100)}, **config).model
    for share in [0] * 200 + [0.4] * 20:
        y = families.simulated(
            "zero_inflated_poisson", rng, np.log([rng.gamma(4, 0.5) + 5 * share] * 100), share=share
        )
        model.data["y"], m = y, rng.gamma(4 + y.sum(), 1 / 102, (200, 1))
        checks = predictive.posterior_predictive(model, {"m": m}, rng)["checks"]
        alarms[share] += any(c["alarm"] for c in checks if c["statistic"] == "share of zeros")
    assert alarms[0] <= 200 * predictive.FALSE_ALARM_RATE
    assert alarms[0.4] == 20


def test_an_outlier_raises_an_alarm():
    y = np.append(np.random.default_rng(0).normal(size=79), 7)
    run = harness.fit({"formula": "y ~ 1"}, pd.DataFrame({"y": y}), backend="emcee", **QUICK)
    alarms = [c["statistic"] for c in run.analysis["posterior_predictive"]["checks"] if c["alarm"]]
    assert "largest standardised residual" in alarms
    assert "mean" not in alarms
