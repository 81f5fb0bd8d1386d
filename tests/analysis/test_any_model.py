"""The default analyses work on any valid model. A request that cannot be met costs no fit."""

import os

import numpy as np
import pandas as pd
import pytest

import harness
from harness import api
from harness.report import findings
from harness.report.page import run_page
from tests import random_specs
from tests.analysis.made_up import analysed
from tests.support import ROOT

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": rng.normal(size=24),
        "y": rng.normal(size=24),
        "w": np.append(0, rng.uniform(1, 2, 23)),
        "k": np.append(0, rng.poisson(3, 23)),
        "zero": 0,
        "one": 1,
        "yes": np.arange(24) % 2 == 0,
        "step": np.arange(24),
        "late": np.arange(24) > 11,
        "id": [f"p{i}" for i in range(24)],
        "lone": ["a", "b", "c", *["d"] * 21],
        "g": np.arange(24) % 4,
        "h": np.arange(24) % 3,
        "gappy": np.where(np.arange(24) % 2, np.nan, rng.normal(size=24)),
        "year": 1e9 + np.arange(24),
    }
)
A = {"a": "normal(0, 1)"}
AS = A | {"s": "half_normal(1)"}
AWKWARD = [
    {"parameters": A},
    {"parameters": {"a": "flat()"}, "likelihood": {"y": "normal(a, 1)"}},
    {"parameters": {"a": "normal(0, 1, by=g)"}, "likelihood": {"y": "normal(a[g], 1)"}},
    {"parameters": AS, "likelihood": {"y": "normal(x, s)"}, "derived": {"c": "a * 0"}},
    {"parameters": A, "likelihood": {"y": "normal(a * x, 1, where=step == 3)"}},
    {"parameters": A, "likelihood": {"gappy": "normal(a * x, 1, where=yes)"}},
    {"parameters": A, "likelihood": {"y": "normal(a * gappy, 1, where=yes)"}},
    {"parameters": A, "likelihood": {"zero": "binomial(zero, logistic(a * x))"}},
    {"parameters": A, "likelihood": {"zero": "binomial(5, logistic(a * x))"}},
    {"parameters": A, "likelihood": {"zero": "binomial(k, logistic(a))"}},
    {"parameters": A, "likelihood": {"k": "poisson(exp(a) * w)"}},
    {"parameters": A, "likelihood": {"k + 1": "poisson(exp(a - 20), lower=1)"}},
    {"parameters": A, "likelihood": {"y + 60": "normal(a, 1, lower=50)"}},
    {"parameters": AS, "likelihood": {"exp(y)": "lognormal(a * x, s)"}},
    {"parameters": {"a": "cauchy(0, 1000)"}, "likelihood": {"k": "poisson(exp(a + x))"}},
    {
        "parameters": {"m": "gamma(0.001, 0.001)", "s": "inverse_gamma(0.001, 0.001)"},
        "likelihood": {"k": "negative_binomial(m, s)", "logistic(y)": "beta(m, s)"},
    },
    {"parameters": {"p": "uniform(0, 1)"}, "likelihood": {"yes": "bernoulli(p)"}},
    {
        "parameters": A | {"b": "normal(0, 1, lower=a)", "c": "uniform(a, b)"},
        "likelihood": {"y": "normal(c, 1)"},
        "derived": {"root": "sqrt(a)", "new": "normal(c, 1)", "sure": "b > a"},
    },
    {
        "parameters": AS | dict.fromkeys("uvt", "normal(a, s, by=g)"),
        "correlated": {"u, v, t": "lkj(1)"},
        "likelihood": {"y": 'normal(u[g] + v[g] * x + t["2"], 1)'},
    },
    {"formula": "y ~ 1"},
    {"formula": "y ~ 0 + x"},
    {"formula": "y ~ 0 + (1 | g)"},
    {"formula": "y ~ lone"},
    {"formula": "y ~ id", "parameters": {"sigma": "lognormal(0, 0.1)"}},
    {"formula": "y ~ x + I(2 * x)", "parameters": {"coefficients": "normal(0, 1)"}},
    {"formula": "y ~ year * lone"},
    {"formula": "y ~ gappy", "missing": "drop"},
    {"formula": "y ~ x * yes + (x + w | g) + (1 | g:h)"},
    {"formula": "y ~ year + (year | g)"},
    {
        "formula": "y ~ x + w",
        "parameters": {"coefficients": "laplace(0, s)", "s": "exponential(1)"},
    },
    {"formula": "y ~ x", "family": "student_t"},
    {"formula": "exp(y) ~ x", "link": "log"},
    {"formula": "late ~ step", "family": "bernoulli"},
    {"formula": "zero ~ x", "family": "bernoulli"},
    {"formula": "one ~ 1", "family": "bernoulli", "link": "cloglog"},
    {"formula": "zero ~ x", "family": "poisson"},
    {"formula": "one ~ 1", "family": "negative_binomial"},
    {"formula": "k ~ x", "family": "negative_binomial", "link": "identity"},
    {"formula": "cbind(k, zero) ~ x", "family": "binomial"},
    {"formula": "cbind(k, g) ~ x + (1 | id)", "family": "binomial"},
]


@pytest.fixture(scope="module")
def stored():
    return harness.load(ROOT / "tests/reference/format_1")


def assert_analysed(config, frame, stored, seed=0):
    """Every table and figure that needs only the findings is drawn, in a stored run's page."""
    found = analysed(config, frame, seed, loo="formula" in config or "likelihood" in config)[0]
    assert found["interest"] or not found["sensitivity"]
    stored.analysis = found | {"interest": [], "classical": None}
    assert "<html" in run_page(stored)
    stored.analysis = found
    return findings.fit_statistics(stored), findings.sensitivity_line(stored)


@pytest.mark.parametrize("config", AWKWARD, ids=lambda config: str(list(config.values())))
def test_awkward_models(config, stored):
    assert_analysed(config, FRAME, stored)


@pytest.mark.parametrize("seed", range(int(os.environ.get("ANALYSIS_CASES", "30"))))
def test_generated_models(seed, stored):
    spec = random_specs.small(seed)
    assert_analysed(spec.config, spec.frame, stored, seed)


def asking(formula, family="normal", **analysis):
    return {"formula": formula, "family": family, "analysis": analysis}


POWER = {"parameters": AS, "likelihood": {"y": "normal(a * w ** s, 1)"}}


@pytest.mark.parametrize(
    ("config", "settings", "cause"),
    [
        ({"parameters": A}, {"loo": True}, "needs a model with a likelihood"),
        (asking("late ~ step", "bernoulli", tests={"t": ["step"]}), {}, "unique and finite"),
        (asking("y ~ lone", tests={"t": ["lone[b]", "lone[c]"]}), {}, "singular"),
        (asking("y ~ x + (1 | g)", tests={"t": ["x"]}), {}, "no group terms"),
        (asking("y ~ log(w + 1)", predictions={"p": {"w": -3}}), {}, "not finite"),
        (asking("y ~ x + lone", predictions={"p": {"lone": "e"}}), {}, "no label 'e'"),
        (asking("y ~ x + (1 | g)", predictions={"p": {"g": 9}}), {}, "9"),
        (asking("y ~ x", predictions={"p": {"x": "high"}}), {}, "needs one number"),
        (asking("y ~ x", effects=["w"]), {}, "'w'"),
        (POWER | {"analysis": {"effects": ["w"]}}, {}, "Ask for a contrast"),
        (POWER | {"analysis": {"predictions": {"p": {"w": -1}}}}, {}, "is not finite"),
        (asking("y ~ (1 | g) + (1 | h)", unpooled=["sigma"]), {}, "'sigma'"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_fit(config, settings, cause):
    with pytest.raises(harness.InputError, match=cause):
        api.job(config, FRAME, ["emcee"], {}, settings)
