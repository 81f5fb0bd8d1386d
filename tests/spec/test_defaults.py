"""Default priors: no origin or unit changes them, and they leave the data to decide."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from harness import api
from harness.model.evaluate import Scope, evaluate, log_density
from harness.model.simulate import draw_prior, outputs
from tests.random_formulas import design
from tests.support import QUICK, ROOT, assert_mean, problem, rows

CASES = ROOT / "tests/cases"
MEANS = {
    "log": np.exp,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}


def table(seed=0, count=240):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: rng.normal(size=count) for name in ("x", "z", "noise")})
    return frame.assign(
        f=rng.choice(list("abc"), count),
        yes=rng.choice(["no", "yes"], count),
        g=np.arange(count) % 12,
        t=rng.uniform(1, 3, count),
        y=frame.x * (1 + frame.z) + frame.noise,
        hit=rng.binomial(1, special.expit(8 * frame.x)),
        k=rng.poisson(np.exp(1 + 0.5 * frame.x)),
    )


def population_prior(found):
    """Return the coefficients' mean and a root of their covariance, read off their laws."""
    model, read = found.model, found.model.parameters_in(found.predictor)
    own = [p for p in model.parameters if p.name in read and (p.dim or "term").startswith("term")]
    sizes = [model.size(p.dim) for p in own]
    points = np.vstack([np.zeros(sum(sizes)), np.eye(sum(sizes))])
    parts = np.split(points, np.cumsum(sizes)[:-1], axis=1)
    scope = Scope(model, {p.name: x for p, x in zip(own, parts, strict=True)})
    loc, sd = (
        np.hstack([evaluate(p.law.arguments[k], scope) + 0 * scope[p.name] for p in own])
        for k in (0, 1)
    )
    root = np.linalg.inv(np.eye(sum(sizes)) - (loc[1:] - loc[0]).T)
    return root @ loc[0], root * sd[0]


def predictor_prior(found):
    """Return the mean and a root of the covariance of the population's predictor, by row."""
    (offset, matrix, _), (mean, root) = design(found), population_prior(found)
    return offset + matrix @ mean, matrix @ root


@pytest.mark.parametrize(
    "right",
    [
        "x * f", "x * yes", "x * z", "x + I(x^2)", "f / x", "x * z * f", "(x + I(x^2)) * f",
        "0 + f + x", "0 + f * x", "0 + yes + yes:x", "x * f + (1 | g)", "x + I(x + z / 1000)",
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    ("left", "family", "link"),
    [
        ("y", "normal", "identity"),
        ("hit", "bernoulli", "logit"),
        ("hit", "bernoulli", "cloglog"),
        ("k", "negative_binomial", "log"),
    ],
)
def test_no_origin_or_unit_changes_the_prior_of_the_predictor(right, left, family, link):
    frame, config = table(), {"formula": f"{left} ~ {right}", "family": family, "link": link}
    moved = frame.assign(x=(frame.x + 2000) * -1e-6, z=(frame.z - 50) * -1e-6)
    if "I(x + z" not in right:
        moved["z"] *= 1e13
    (mean, root), (moved_mean, moved_root) = (
        predictor_prior(problem(x, **config)) for x in (frame, moved)
    )
    # The priors' numbers are rounded to three digits.
    sd = np.linalg.norm(root, axis=1)
    assert np.abs((mean - moved_mean) / sd).max() < 0.01
    assert np.abs((root @ root.T - moved_root @ moved_root.T) / np.outer(sd, sd)).max() < 0.02


@pytest.mark.parametrize("right", ["x * f", "0 + f + x", "0 + f:yes", "x + offset(z)"])
def test_the_prior_follows_the_origin_and_units_of_the_response(right):
    frame = table()
    moved = frame.assign(y=1e9 + 1e3 * frame.y, z=1e3 * frame.z - 5e7)
    (mean, root), (moved_mean, moved_root) = (
        predictor_prior(problem(x, formula=f"y ~ {right}")) for x in (frame, moved)
    )
    assert moved_mean - 1e9 == pytest.approx(1e3 * mean, abs=20)
    assert np.linalg.norm(moved_root, axis=1) == pytest.approx(
        1e3 * np.linalg.norm(root, axis=1), rel=0.01
    )


@pytest.mark.parametrize("right", ["x", "0 + f + x"])
def test_the_units_of_exposure_change_nothing(right):
    config, frame = {"formula": f"k ~ {right} + offset(log(t))", "family": "poisson"}, table()
    (mean, root), (moved_mean, moved_root) = (
        predictor_prior(problem(x, **config)) for x in (frame, frame.assign(t=frame.t * 3e7))
    )
    assert moved_mean == pytest.approx(mean, abs=0.02)
    assert moved_root == pytest.approx(root, rel=0.01)


def pull(found, log_likelihood_by_row, start):
    """Return how many standard errors the prior moves the fit from maximum likelihood."""
    centre, root = predictor_prior(found)
    basis, triangle = np.linalg.qr(root)

    def loss(point, with_prior):
        prior = np.sum(np.linalg.solve(triangle, point) ** 2) / 2
        return with_prior * prior - log_likelihood_by_row(centre + basis @ point).sum()

    with np.errstate(all="ignore"):
        best = optimize.minimize(loss, basis.T @ (start - centre), args=(False,))
        mode = optimize.minimize(loss, best.x, args=(True,))
    return np.sqrt(2 * abs(loss(mode.x, False) - best.fun))


@pytest.mark.parametrize(
    ("right", "truth"),
    [
        ("year * f", "x * (f == 'b') * 3"),
        ("year + I(year^2)", "x**2"),
        ("year * near", "x * z"),
        ("x + near", "z * 2"),
        ("0 + x + near", "z * 2"),
        ("0 + year + f", "1e4 + x"),
        ("0 + year", "1e4 + 5 * x"),
    ],
)
def test_the_defaults_leave_least_squares_alone(right, truth):
    frame = table().eval("year = x + 2000").eval("near = x + z / 1000")
    frame["y"] = frame.eval(truth) + frame.noise
    found = problem(frame, formula=f"y ~ {right}")
    assert pull(found, lambda eta: -((frame.y.to_numpy() - eta) ** 2) / 2, frame.y) < 0.2


@pytest.mark.parametrize("link", MEANS)
@pytest.mark.parametrize(("right", "slope"), [("x", 15), ("year * f", 1), ("x + near", 1)])
def test_the_defaults_leave_a_glm_alone(link, right, slope):
    frame, rng = table(count=1500), np.random.default_rng(1)
    frame = frame.eval("year = x + 2000").eval("near = x + z / 1000")
    eta = slope * {"x": frame.x, "year * f": frame.x * (frame.f == "b")}.get(right, frame.z)
    if link == "log":
        eta -= eta.max() - 6
        y, family = rng.poisson(np.exp(eta)), "poisson"
    else:
        y, family = rng.binomial(1, MEANS[link](eta.clip(-30, 30))), "bernoulli"

    def by_row(eta):
        mean = MEANS[link](eta)
        return special.xlogy(y, mean) + (-mean if link == "log" else special.xlog1py(1 - y, -mean))

    found = problem(frame.assign(y=y), formula=f"y ~ {right}", family=family, link=link)
    assert pull(found, by_row, eta) < 0.25


def descriptions(frame, **config):
    return {o.name: o.description for o in problem(frame, **config).model.outputs}


def test_under_separation_the_usual_prior_holds():
    frame = table().eval("hit = x > 0")
    found = descriptions(frame, formula="hit ~ x", family="bernoulli")
    assert found["x"] == f"normal(0, {2.5 / frame.x.std(ddof=0):.3g})"


def test_ordinary_groups_keep_the_usual_priors():
    frame = pd.read_csv(CASES / "within_against_between.csv")
    found, s = descriptions(frame, formula="y ~ x + (1 | g)"), frame.y.std(ddof=0)
    assert found["x"] == f"normal(0, {2.5 * s / frame.x.std(ddof=0):.3g})"
    assert found["sd_g_Intercept"] == found["sigma"] == f"exponential({1 / s:.3g})"


@pytest.mark.parametrize("family", ["normal", "bernoulli", "poisson"])
def test_a_slope_that_shows_only_inside_groups_is_within_its_prior(family):
    frame, rng = table(count=1200), np.random.default_rng(1)
    y = {
        "normal": frame.x + frame.noise,
        "bernoulli": rng.binomial(1, special.expit(frame.x)),
        "poisson": rng.poisson(np.exp(frame.x)),
    }[family]
    frame = frame.assign(y=y, x=frame.x + 100 * frame.g)
    found = problem(frame, formula="y ~ x + (1 | g)", family=family)
    assert 1 < found.model.data["beta_scale"].item() < 10
    assert 0.3 < found.model.data["sd_g_Intercept_rate"] * 100 * frame.g.std() < 3


@pytest.mark.parametrize("sd", [0, 1])
def test_slopes_that_differ_only_inside_groups_are_within_their_prior(sd):
    frame, slopes = table(), sd * stats.norm.ppf(np.arange(0.5, 12) / 12)
    frame = frame.assign(y=slopes[frame.g] * frame.x + frame.noise, x=frame.x + 100 * frame.g)
    mean = 1 / problem(frame, formula="y ~ x + (x | g)").model.data["sd_g_x_rate"]
    usual = frame.y.std(ddof=0) / frame.x.std(ddof=0)
    assert 0.3 < mean < 3 if sd else mean == pytest.approx(usual, rel=0.01)


@pytest.mark.parametrize("term", ["(x | g)", "(x * yes | g)", "(x + I(x^2) | g)"])
def test_no_origin_or_unit_changes_correlated_group_effects(term):
    frame = table()
    drawn = []
    for x in (frame.x, (frame.x + 2000) * 1e3):
        found = problem(frame.assign(x=x), formula=f"y ~ x + {term}")
        drawn.append(
            evaluate(found.predictor, draw_prior(found.model, 9, np.random.default_rng(0)))
        )
    assert drawn[1] == pytest.approx(drawn[0], abs=0.01 * np.abs(drawn[0]).max())


def test_group_effects_are_reported_at_the_origin_as_in_lme4():
    frame = table().eval("x = x + 3")
    found = problem(frame, formula="y ~ x + (x | g)")
    scope = draw_prior(found.model, 1, np.random.default_rng(0))
    v = {name: x[0] for name, x in outputs(scope, (1,), None).items()}
    by_row = v["Intercept"] + v["g_Intercept"][frame.g] + (v["x"] + v["g_x"][frame.g]) * frame.x
    assert evaluate(found.predictor, scope)[0] == pytest.approx(by_row.to_numpy())
    sds, r = np.append(v["sd_g_Intercept"], v["sd_g_x"]), v["cor_g_Intercept_x"].item()
    law = stats.multivariate_normal(cov=np.outer(sds, sds) * [[1, r], [r, 1]])
    effects = [p for p in found.model.parameters if p.dim == "g"]
    assert sum(log_density(p.law, scope[p.name], scope) for p in effects)[0] == pytest.approx(
        law.logpdf(np.column_stack([v["g_Intercept"], v["g_x"]]))
    )


def test_uncorrelated_intercepts_have_room_for_a_distant_origin():
    found = problem(table().eval("x = x + 2000"), formula="y ~ x + (x || g)").model.data
    assert found["sd_g_x_rate"] / found["sd_g_Intercept_rate"] == pytest.approx(2000, rel=0.02)


@pytest.mark.parametrize("name", ["Intercept", "x", "f_b", "x__f_b", "sd_g_Intercept", "sd_g_x"])
def test_a_stated_prior_is_that_of_the_reported_quantity(name):
    frame, prior = table().eval("x = x + 2000"), {name: "gamma(4, 2)"}
    found = problem(frame, formula="y ~ x * f + (x | g)", parameters=prior)
    drawn = outputs(draw_prior(found.model, 2000, np.random.default_rng(0)), (2000,), None)
    assert stats.kstest(drawn[name][:, 0], stats.gamma(4, scale=0.5).cdf).pvalue > 1e-3
    assert all(np.isfinite(x).all() for x in drawn.values())


def test_an_interaction_with_a_year_is_that_of_least_squares():
    frame = pd.read_csv(CASES / "year_interaction.csv")
    run = api.fit({"formula": "y ~ year * arm"}, frame, backend="emcee", **QUICK)
    slopes = [np.polyfit(arm.year, arm.y, 1)[0] for _, arm in frame.groupby("arm")]
    assert_mean(rows(run).loc["year:arm[b]"], slopes[1] - slopes[0], error=0.001)


@pytest.mark.parametrize("family", ["student_t", "bernoulli"])
def test_a_far_out_value_does_not_flatten_the_slope(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    if family == "student_t":
        y, law = 1 + 2 * x + rng.standard_t(4, 400), lambda eta: stats.t.logpdf(y - eta, 4)
    else:
        y = rng.binomial(1, special.expit(x))
        y[0], law = 1, lambda eta: -np.logaddexp(0, (1 - 2 * y) * eta)
    x[0] = 9999
    best = optimize.minimize(lambda b: -law(b[0] + b[1] * x).sum(), [0.5, 1.5]).x[1]
    config, frame = {"formula": "y ~ x", "family": family}, pd.DataFrame({"x": x, "y": y})
    slope = rows(api.fit(config, frame, backend="emcee", **QUICK)).loc["x"]
    assert abs(slope["mean"] - best) < slope["sd"] < 0.2 * best
