import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special, stats

import harness
from tests.analysis.made_up import analysed
from tests.support import QUICK, ROOT, shipped


def fit(config, frame, **settings):
    return harness.fit(config, pd.DataFrame(frame), backend="emcee", **QUICK | settings)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, d = rng.normal(2, 1, 400), rng.integers(0, 2, 400)
    eta = -1 + 0.3 * x**2 - 0.5 * d * x
    columns = {"x": x, "d": d, "g": rng.choice(list("abc"), 400), "t": rng.uniform(1, 3, 400)}
    return pd.DataFrame(
        columns
        | {
            "yes": rng.binomial(1, special.expit(eta)),
            "y": eta + rng.normal(size=400),
            "k": rng.poisson(np.exp(x / 2)),
        }
    )


def test_effects_follow_squares_interactions_and_factors(frame):
    config = {
        "formula": "yes ~ x * d + I(x^2) + g",
        "family": "bernoulli",
        "analysis": {"effects": ["x", "d", "g"]},
    }
    run, other = fit(config, frame), smf.logit("yes ~ x * d + I(x**2) + g", frame).fit(disp=0)
    found = {
        e["label"]: e["mle"] for e in run.analysis["effects"] if e["kind"] == "effect on average"
    }

    def mean(**values):
        return other.predict(frame.assign(**values)).mean()

    assert found["x"] == pytest.approx(
        (mean(x=frame.x + 1e-5) - mean(x=frame.x - 1e-5)) / 2e-5, rel=1e-5
    )
    assert found["d"] == pytest.approx(mean(d=1) - mean(d=0), rel=1e-5)
    assert found["g[c]"] == pytest.approx(mean(g="c") - mean(g="a"), rel=1e-5)
    assert run.analysis["classical"]["statistics"]["pseudo R²"] == pytest.approx(other.prsquared)


def test_a_linear_contrast_has_the_coefficients_robust_error(frame):
    run = fit({"formula": "yes ~ x + d", "analysis": {"contrasts": {"d": {"d": [0, 1]}}}}, frame)
    other = smf.ols("yes ~ x + d", frame).fit(cov_type="HC1")
    (contrast,) = run.analysis["effects"]
    assert (contrast["mle"], contrast["mle_error"]) == pytest.approx(
        (other.params["d"], other.bse["d"])
    )
    outside = ((other.fittedvalues < 0) | (other.fittedvalues > 1)).mean()
    assert run.analysis["classical"]["statistics"]["share outside [0, 1]"] == pytest.approx(outside)


def test_poisson_with_an_offset_matches_statsmodels(frame):
    run = fit({"formula": "k ~ x + offset(log(t))", "family": "poisson"}, frame)
    other = smf.glm("k ~ x", frame, family=sm.families.Poisson(), offset=np.log(frame.t)).fit()
    assert run.analysis["classical"]["coefficients"]["x"]["estimate"] == pytest.approx(
        other.params["x"]
    )
    assert run.analysis["classical"]["statistics"]["AIC"] == pytest.approx(other.aic)
    described = next(row for row in run.analysis["descriptive"] if row["column"] == "x")
    assert (described["mean"], described["sd"]) == pytest.approx((frame.x.mean(), frame.x.std()))


@pytest.mark.parametrize("words", [(0, 1), (False, True), ("no", "yes"), ("FALSE", "TRUE")])
def test_a_boolean_response_keeps_its_sign(words):
    frame = {"x": [0] * 4 + [1] * 4, "y": [words[i] for i in (1, 0, 0, 0, 1, 1, 1, 0)]}
    run = fit({"formula": "y ~ x", "family": "bernoulli"}, frame)
    assert run.analysis["classical"]["coefficients"]["x"]["estimate"] == pytest.approx(
        2.197225, abs=1e-6
    )


def test_separation_has_a_posterior_but_no_maximum():
    run = fit(
        {"formula": "y ~ x", "family": "bernoulli"}, {"x": range(20), "y": [0] * 10 + [1] * 10}
    )
    assert (run.exit_status, run.analysis["classical"]) == (0, {"exists": False})


def test_profile_intervals_and_unbounded_groups():
    r, n = np.array([[3, 12], [0, 9], [7, 20], [10, 11], [5, 8], [6, 14]]), 20
    frame = {"state": np.repeat(list("abcdef"), 2), "white": [0, 1] * 6, "r": r.ravel(), "n": n}
    found = fit(shipped("hmda_states"), frame).analysis["unpooled"]["delta"]

    def drop(delta, counts):
        best = optimize.minimize_scalar(
            lambda a: -stats.binom.logpmf(counts, n, special.expit([a, a + delta])).sum(), (-3, 0)
        )
        return stats.binom.logpmf(counts, n, counts / n).sum() + best.fun

    assert found["estimate"][0] == pytest.approx(np.diff(special.logit(r[0] / n))[0], abs=1e-3)
    for level, end in [(0, "low"), (0, "high"), (1, "low"), (2, "low"), (3, "high")]:
        assert drop(found[end][level], r[level]) == pytest.approx(
            stats.chi2.ppf(0.95, 1) / 2, abs=2e-3
        )
    assert found["estimate"][1:3] == found["high"][1:3] == [None, None]


def test_power_scaling_names_the_prior_that_matters(frame):
    config = {"formula": "y ~ x + d", "parameters": {"d": "normal(1, 0.1)"}}
    found = fit(config, frame, sensitivity=True).analysis["sensitivity"]
    by_name = {q["quantity"]: q for q in found["quantities"]}
    assert (by_name["d"]["priors"], by_name["d"]["reading"]) == (["d"], "prior and data conflict")
    calm = fit({"formula": "y ~ x + d"}, frame, sensitivity=True).analysis["sensitivity"]
    assert calm["reliable"]
    assert all(q["reading"] == "the data decide" for q in calm["quantities"])


def test_only_top_level_priors_are_scaled():
    found = harness.fit("hmda_states", backend="emcee").analysis["sensitivity"]
    assert found["scaled"] == ["mu_alpha", "mu_delta", "sigma_alpha", "sigma_delta"]


def test_leave_one_out_matches_the_closed_form():
    y = np.random.default_rng(1).normal(size=30)
    run = fit(
        {"parameters": {"mu": "flat()"}, "likelihood": {"y": "normal(mu, 1)"}}, {"y": y}, loo=True
    )
    exact = stats.norm.logpdf(y, (y.sum() - y) / 29, np.sqrt(30 / 29)).sum()
    assert run.analysis["loo"]["elpd"] == pytest.approx(exact, abs=0.15)


def test_the_predictive_check_notices_overdispersion():
    counts = np.random.default_rng(2).negative_binomial(1, 0.1, 200)
    found = fit({"formula": "k ~ 1", "family": "poisson"}, {"k": counts}).analysis[
        "posterior_predictive"
    ]
    p = {check["statistic"]: check["p"] for check in found["checks"]}
    assert p["sd"] < 0.01
    assert 0.3 < p["mean"] < 0.7


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"columns": {"u": "k * 10", "v": "u - 50"}, "formula": "y ~ v"}, 6),
        ({"formula": "y ~ factor(k > 2)"}, 4),
        ({"columns": {"high": "k > 2"}, "formula": "y ~ relevel(high, ref=1)"}, 4),
        (
            {
                "parameters": {"s": "normal(0, 10)", "a": "normal(0, 0.1, by=k)"},
                "likelihood": {"y": "normal(a[k] + s * k, 0.1)"},
            },
            6,
        ),
        ({"formula": "y ~ k", "define": {"eta0": "2 * k"}}, 6),
    ],
)
def test_a_contrast_reaches_every_use_of_its_column(config, expected):
    k = np.arange(200) % 4 + 1
    frame = {"k": k, "y": 2 * k + np.random.default_rng(0).normal(0, 0.1, 200)}
    analysis = {"contrasts": {"k": {"k": [np.int64(1), 4]}}}
    (found,) = fit(config | {"analysis": analysis}, frame).analysis["effects"]
    assert found["mean"] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("term", ["I(x > 2)", "cut(x, c(-Inf, 2, Inf))"])
def test_a_step_has_no_slope(frame, term):
    with pytest.raises(harness.InputError, match="no slope"):
        fit({"formula": f"y ~ {term}", "analysis": {"effects": ["x"]}}, frame)


def test_an_exact_fit_is_refused(frame):
    with pytest.raises(harness.InputError, match="exactly"):
        fit({"formula": "I(2 * x + 1) ~ x"}, frame)


@pytest.mark.parametrize(("origin", "unit"), [(2000, 1), (1e9, 1), (0, 1e-8)])
def test_the_maximum_does_not_depend_on_origins_or_units(frame, origin, unit):
    config = {"formula": "y ~ x * d", "analysis": {"tests": {"x": ["x", "x:d"]}}}
    found = analysed(config, frame.assign(x=origin + unit * frame.x), spread=1e-9)[0]["classical"]
    other = smf.ols("y ~ x * d", frame).fit(cov_type="HC1")
    assert found["coefficients"]["x:d"] == pytest.approx(
        {"estimate": other.params["x:d"] / unit, "error": other.bse["x:d"] / unit}, rel=1e-5
    )
    assert found["tests"]["x"]["F"] == pytest.approx(other.f_test("x = 0, x:d = 0").fvalue, 1e-5)
    assert found["tests"]["all slopes"]["F"] == pytest.approx(other.fvalue, rel=1e-5)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("failures", [[0, 0, 0, 0, 0, 0], [1, 2, 3, 0, 0, 0]])
def test_trials_that_all_succeed_have_no_maximum(link, failures):
    config = {"formula": "cbind(r, f) ~ d", "family": "binomial", "link": link}
    frame = {"r": [30, 40, 50] * 2, "f": failures, "d": [0, 0, 0, 1, 1, 1]}
    assert analysed(config, frame)[0]["classical"] == {"exists": False}


def test_rows_with_no_trials_change_nothing():
    frame = pd.read_csv(ROOT / "tests/cases/zero_trials.csv")
    config = {"formula": "r | trials(n) ~ x", "family": "binomial"}
    found, without = (analysed(config, x, loo=True)[0] for x in (frame, frame[frame.n > 0]))
    for key in ("posterior_predictive", "loo"):
        assert found[key] == without[key]
    fit = found["classical"]
    assert fit["statistics"] == pytest.approx(without["classical"]["statistics"])
    assert fit["statistics"]["RMSE"] == pytest.approx(0.108, abs=5e-4)
    assert fit["tests"]["all slopes"]["p"] == pytest.approx(0.0066, abs=5e-5)


def test_a_prior_on_a_correlation_is_seen():
    rng, g = np.random.default_rng(0), np.arange(96) // 8
    x, u = rng.normal(size=96), rng.normal(size=12)
    frame = {"g": g, "x": x, "y": 2 * u[g] * (1 + x) + rng.normal(0, 0.3, 96)}
    config = {"formula": "y ~ x + (x | g)", "parameters": {"cor_g": "lkj(15)"}}
    found = fit(config, frame, sensitivity=True).analysis["sensitivity"]["quantities"]
    (row,) = [q for q in found if q["quantity"] == "cor_g_Intercept_x"]
    assert row["reading"] != "the data decide"
    assert "cor_g_Intercept_x" in row["priors"]


@pytest.mark.parametrize(
    ("parameters", "mean", "culprit"),
    [
        ({"a": "normal(0, 0.05, by=g)"}, "a[g] + m", "a"),
        ({"s": "half_normal(0.01)", "a": "normal(0, s, by=g)"}, "a[g] + m", "s"),
        ({"s": "half_normal(0.01)", "a": "normal(0, 1, by=g)"}, "s * a[g] + m", "s"),
        ({"b": "uniform(0, 0.5)"}, "b * shift + m", "b"),
        ({"b": "normal(0, 10, upper=0.5)"}, "b * shift + m", "b"),
        ({"b": "normal(m, 0.05)"}, "b * shift + m", "b"),
    ],
)
def test_each_kind_of_prior_that_overrules_the_data_is_named(parameters, mean, culprit):
    shift = np.array([0, 0, 1, 3] * 15)
    frame = {"g": np.arange(60) % 4, "shift": shift}
    frame["y"] = shift + np.random.default_rng(0).normal(size=60)
    config = {
        "parameters": {"m": "normal(0, 100)", "sigma": "half_flat()"} | parameters,
        "likelihood": {"y": f"normal({mean}, sigma)"},
        "derived": {"last": 'a["3"]'} if "a" in parameters else {},
    }
    found = fit(config, frame, sensitivity=True).analysis["sensitivity"]["quantities"]
    assert culprit in {name for q in found for name in q["priors"]}
