"""Bends, held to what they promise at any scales, and hard posteriors to quadrature."""

import numpy as np
import pandas as pd
import pytest

import harness
from harness.model.evaluate import log_posterior
from harness.optimize.stable import stabilised
from harness.optimize.tuning import prepare
from tests.support import QUICK, assert_mean, assert_sd, problem, rows

RNG, G = np.random.default_rng(0), np.arange(40) % 4
FRAME = {"g": G, "h": np.arange(40) % 8, "x": G + RNG.normal(size=40), "w": RNG.normal(size=40)}
FRAME |= {"y": RNG.normal(size=40) + np.sin(G), "k": RNG.poisson(3 + G)}


def one_scale(prior, effect, mean="a[g]"):
    parameters = {"t": prior, "m": "normal(3, 10)", "b": "normal(0, 10)", "a": effect}
    return {"parameters": parameters, "likelihood": {"y": f"normal({mean} + b * x, 1)"}}


def tuned(config):
    return prepare(stabilised(problem(FRAME, **config).model), np.random.default_rng(0), True)


@pytest.mark.parametrize(
    ("config", "is_coupled"),
    [
        (one_scale("half_cauchy(5)", "normal(m, t, by=g)"), False),
        (one_scale("uniform(0, 50)", "normal(m, t, by=g)"), False),
        (one_scale("gamma(1, 1)", "normal(m, t ** -0.5, by=g)"), False),
        (one_scale("half_normal(2)", "normal(0, 1, by=g)", "m + t * a[g]"), True),
        ({"formula": "y ~ x + (1 | g/h)"}, True),
        ({"formula": "y ~ x + (x | g)"}, True),
        ({"formula": "y ~ x + (x + w | g)"}, True),
        ({"formula": "y ~ s(x, k=5) + s(w, k=5) + (1 | g)"}, True),
        ({"formula": "y ~ x * w", "parameters": {"coefficients": "horseshoe()"}}, True),
    ],
)
def test_a_bend_leaves_unit_normals_at_any_scales(config, is_coupled):
    tuning, rng = tuned(config), np.random.default_rng(1)
    bend, size = tuning.preconditioner.bend, tuning.model.dimension
    assert bend.is_coupled == is_coupled
    assert len(bend.followed) + len(bend.inner) == size
    w, volumes = rng.normal(size=(6, size)), []
    for shift in (-5, 0, 2):
        w[:, bend.followed] = shift + rng.normal(size=len(bend.followed))
        points, jacobians = bend.forward(w)
        assert bend.inverse(points) == pytest.approx(w, abs=1e-5)
        rest = log_posterior(tuning.model, points) + (w[:, bend.inner] ** 2).sum(axis=1) / 2
        assert np.ptp(rest) < 1e-3
        moves = bend.forward(w[0] + np.eye(size)[bend.inner])[0] - points[0]
        volumes.append(np.linalg.slogdet(moves[:, bend.inner])[1] - jacobians[0])
    assert np.ptp(volumes) < 1e-3
    assert bend.straight().forward(w)[0] == pytest.approx(w)


@pytest.mark.parametrize(
    "config",
    [
        {"formula": "k ~ x + (x | g)", "family": "negative_binomial"},
        {"formula": "y ~ x + (x | g)", "family": "student_t"},
        one_scale("half_normal(2)", "normal(0, 1, by=g)")
        | {"likelihood": {"k": "poisson(exp(m + b * x + t * a[g]))"}},
    ],
)
def test_other_responses_are_bent_to_near_a_gaussian(config):
    tuning = tuned(config)
    gaussian, z = (
        tuning.preconditioner,
        np.random.default_rng(1).normal(size=(50, tuning.model.dimension)),
    )
    assert gaussian.bend.is_coupled
    w, inner = np.tile(gaussian.mean, (50, 1)), gaussian.bend.inner
    w[:, inner] = z[:, inner]
    for shift in (-4, 0, 1):
        w[:, gaussian.bend.followed] = gaussian.mean[gaussian.bend.followed] + shift
        heights = log_posterior(tuning.model, gaussian.bend.forward(w)[0])
        assert np.std(heights + (z[:, inner] ** 2).sum(axis=1) / 2) < 1.5


def test_nested_effects_of_few_groups_match_quadrature():
    names = ("sd_g_Intercept", "sd_g__h_Intercept", "sigma")
    priors = dict.fromkeys(names, "half_normal(2)") | {"Intercept": "flat()"}
    config = {"formula": "y ~ 1 + (1 | g/h)", "parameters": priors}
    run = harness.fit(config, pd.DataFrame(FRAME), backend="stan", **QUICK)
    assert (run.exit_status, run.result["backends"]["stan"]["divergences"]) == (0, 0)
    # A balanced design's three strata are independent, each with one expected mean square.
    y = pd.Series(FRAME["y"])
    outer, inner = (y.groupby(FRAME[key]).transform("mean") for key in "gh")
    squares = [((a - b) ** 2).sum() for a, b in ((outer, y.mean()), (inner, outer), (y, inner))]
    wide = (np.arange(200) + 0.5) / 25
    a, b, s = np.meshgrid(wide, wide, np.linspace(0.4, 2, 40), sparse=True)
    expected = (s**2 + 5 * b**2 + 10 * a**2, s**2 + 5 * b**2, s**2)
    strata = zip((3, 4, 32), squares, expected, strict=True)
    weights = np.exp(
        -sum(n * np.log(v) + q / v for n, q, v in strata) / 2 - (a**2 + b**2 + s**2) / 8
    )
    weights /= weights.sum()
    for name, x in zip(names, (a, b, s), strict=True):
        assert_mean(rows(run).loc[name], mean := (weights * x).sum())
        assert_sd(rows(run).loc[name], np.sqrt((weights * (x - mean) ** 2).sum()))
