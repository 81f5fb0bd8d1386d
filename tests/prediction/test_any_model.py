"""Predictions from made-up draws, against their arithmetic written out."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from harness.agreement.posterior import Posterior, Variable
from harness.data import files
from harness.errors import InputError
from harness.model import algebra
from harness.model.distributions import COUNT, REAL, Argument, Distribution
from harness.model.evaluate import constrain
from harness.model.expressions import call
from harness.model.law import Law
from harness.prediction import predicting, rows
from harness.prediction.fit import Fit
from harness.prediction.rows import Request
from tests.support import problem

FRAME = pd.DataFrame(
    {
        "y": np.arange(1, 25),
        "x": np.linspace(1, 3, 24),
        "sex": np.tile(["F", "M"], 12),
        "county": np.repeat(list("abcdef"), 4),
        "state": np.repeat(["AK", "OH", "TX"], 8),
        "u": np.repeat([0.1, 0.5, 0.2, 0.9, 0.3, 0.4], 4),
    }
)
NESTED = {
    "parameters": {
        "g": "normal(0, 1)",
        "sd": "half_normal(1)",
        "b": "normal(0, 5, by=sex)",
        "s": "normal(0, sd, by=state)",
        "a": "normal(s[state] + g * u, sd, by=county)",
    },
    "likelihood": {"y": 'normal(a[county] + b[sex] * x - a["b"], 1)'},
}
NEW = pd.DataFrame(
    {"county": ["f", "z", "y", "z"], "state": ["TX", "AK", "WY", "AK"], "u": [0.4, 2, 3, 2]}
).assign(x=2, sex="M")
COUNT_OF_DRAWS = 4000


def made_up(built):
    """Return a fit, and its parameters' draws."""
    model = built.model
    points = np.random.default_rng(0).normal(0, 0.3, (COUNT_OF_DRAWS, model.dimension))
    scope = constrain(model, points)
    values = {name: scope[name] for name in model.slices}
    dummy = {Variable("none", "none", True): np.zeros((1, 1, COUNT_OF_DRAWS, 1))}
    hidden = {name: x[None, None] for name, x in values.items()}
    return Fit(built, "made up", Posterior.of(dummy, None, False, hidden=hidden), 0, None), values


def summary(fit, frame, **settings):
    return predicting.summarised(fit, files.from_frame(frame), Request(**settings), 2)


def draws(fit, frame, **settings):
    return predicting.drawn(fit, files.from_frame(frame), Request(**settings))


def assert_standard_normal(z):
    assert stats.kstest(z, "norm").pvalue > 1e-4


@pytest.fixture(scope="module")
def nested():
    fit, p = made_up(problem(FRAME, **NESTED))
    return fit, p, 2 * p["b"][:, 1] - p["a"][:, 1]


def test_new_counties_are_drawn_within_fitted_and_new_states(nested):
    fit, p, rest = nested
    found, g, sd = draws(fit, NEW), p["g"][:, 0], p["sd"][:, 0]
    a = found["expected"].to_numpy() - rest[:, None]
    assert a[:, 0] == pytest.approx(p["a"][:, 5])
    assert_standard_normal((a[:, 1] - p["s"][:, 0] - 2 * g) / sd)
    assert_standard_normal((a[:, 2] - 3 * g) / (np.sqrt(2) * sd))
    assert a[:, 3] == pytest.approx(a[:, 1])
    assert_standard_normal((found["predictive"] - found["expected"]).to_numpy().ravel())
    assert [set(x.split("; ")) for x in found["groups"].to_numpy()[:3]] == [
        {"fitted county", "fitted state"},
        {"new county", "fitted state"},
        {"new county", "new state"},
    ]


def test_no_groups_leaves_their_columns_and_a_factors_levels(nested):
    fit, p, rest = nested
    found = draws(fit, NEW[["u", "x", "sex"]], groups="none")["expected"].to_numpy()
    assert found == pytest.approx(rest[:, None] + p["g"] * NEW["u"].to_numpy())
    found = draws(fit, NEW[:1], groups={"state": "none"})["expected"].to_numpy()
    assert found[:, 0] == pytest.approx(rest + p["a"][:, 5] - p["s"][:, 2])


def test_a_fitted_group_follows_its_own_column(nested):
    fit, p, rest = nested
    found = draws(fit, NEW[:1].assign(u=1.4))["expected"].to_numpy()
    assert found[:, 0] == pytest.approx(rest + p["a"][:, 5] + p["g"][:, 0])


def test_without_their_column_new_groups_are_one_to_a_row(nested):
    fit, p, rest = nested
    found = draws(fit, NEW[["u", "x", "sex"]], groups="new")["expected"].to_numpy()
    assert_standard_normal((found[:, 1] - found[:, 3]) / (2 * p["sd"][:, 0]))
    assert_standard_normal((found[:, 1] - rest - 2 * p["g"][:, 0]) / (np.sqrt(2) * p["sd"][:, 0]))


def test_blocks_and_stretches_change_no_figure(monkeypatch):
    fit, _ = made_up(problem(FRAME, formula="y ~ x * sex + (x | county) + (1 | state)"))
    new = FRAME.sample(200, replace=True, random_state=0)
    whole = draws(fit, new)["expected"].to_numpy()
    monkeypatch.setattr(rows, "_MATRIX_CELLS", 200)
    expected = [whole.mean(0), whole.std(0, ddof=1), *np.quantile(whole, [0.025, 0.975], axis=0)]
    assert pytest.approx(np.array(expected)) == summary(fit, new).iloc[:, :4].to_numpy().T


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (NEW.assign(sex="X"), {}, "column 'sex', rows 1, 2, 3 and 4: no row that was fitted has"),
        (NEW.drop(columns=["x", "county"]), {}, "has no columns 'county' and 'x'"),
        (NEW.drop(columns="u"), {}, "no column 'u', which the model needs for a new county"),
        (NEW.assign(u=[1, 2, 3, 4]), {}, "one value for each county, but 'z' has several"),
        (
            NEW.assign(x=[1, None, 2, 3]),
            {},
            r"column 'x', row 2: a value is missing. Fill it in\.$",
        ),
        (NEW, {"groups": "all"}, "groups: 'all' is not known"),
        (NEW, {"groups": {"country": "new"}}, "Did you mean 'county'"),
        (NEW, {"response": "z"}, "response: 'z' is not known"),
        (NEW, {"draws": 1.5}, "draws: expected a whole number"),
    ],
)
def test_bad_input_is_named(nested, frame, settings, message):
    with pytest.raises(InputError, match=message):
        summary(nested[0], frame, **settings)


def test_rows_outside_the_model_are_blank_and_counted():
    likelihood = {"y": "normal(b, 1)", "I(y)": 'poisson(1 + b * x, where=sex == "M" & y > 0)'}
    config = {"parameters": {"b": "half_normal(1)"}, "likelihood": likelihood, "missing": "drop"}
    fit, p = made_up(problem(FRAME, **config))
    new = pd.DataFrame({"x": [2, 2, None, -1], "sex": ["M", "F", "M", "M"]})
    found = summary(fit, new, response="I(y)")
    assert found["mean"][0] == pytest.approx(1 + 2 * p["b"].mean())
    assert found["predictive_q2.5"].isna().tolist() == [False, True, True, True]
    assert len(found.attrs["notes"]) == 3
    assert summary(fit, new)["mean"].to_numpy() == pytest.approx(p["b"].mean())


@pytest.mark.parametrize("formula", ["y ~ 0 + sex:state", "y ~ sex * state", "y ~ state / sex"])
@pytest.mark.parametrize("empty", [("F", "AK"), ("M", "TX")])
def test_a_cell_that_was_empty_is_blank(formula, empty):
    is_empty = (FRAME["sex"] == empty[0]) & (FRAME["state"] == empty[1])
    found = summary(made_up(problem(FRAME[~is_empty], formula=formula))[0], FRAME, draws=9)
    assert found["mean"].isna().tolist() == is_empty.tolist()


def test_a_row_that_parts_two_aliased_columns_is_blank():
    fit, _ = made_up(problem(FRAME.assign(z=1.8 * FRAME["x"] + 32), formula="y ~ x + z"))
    found = summary(fit, pd.DataFrame({"x": [100, 2], "z": [212, 36]}))
    assert found["mean"].isna().tolist() == [False, True]
    assert found.attrs["notes"] == [
        "Left 1 of 2 rows blank, since the rows that were fitted say nothing of z."
    ]
    assert summary(fit, pd.DataFrame({"x": [2]}))["mean"].notna().all()


def test_a_table_with_no_row_to_predict_is_all_blank():
    fit, _ = made_up(problem(FRAME, formula="y ~ x + sex + (1 | state)", missing="drop"))
    new = FRAME[:2].assign(x=np.nan)
    assert summary(fit, new)["mean"].isna().all()
    assert draws(fit, new)["expected"].isnull().all()


def between(law, low=-np.inf, high=np.inf):
    return law.expect(lambda x: x, lb=low, ub=high, conditional=True)


@pytest.mark.parametrize(
    ("law", "mean"),
    [
        ("lognormal(b * x, 0.5)", lambda m: stats.lognorm(0.5, scale=np.exp(m)).mean()),
        ("normal(b * x, 3, lower=0.5)", lambda m: between(stats.norm(m, 3), 0.5)),
        (
            "normal(-b * x, 0.3, lower=1, upper=30)",
            lambda m: stats.truncnorm((1 + m) / 0.3, (30 + m) / 0.3, -m, 0.3).mean(),
        ),
        (
            "lognormal(b * x, 1, upper=25)",
            lambda m: between(stats.lognorm(1, scale=np.exp(m)), 0, 25),
        ),
        ("exponential(b * x, lower=0.5)", lambda m: 0.5 + 1 / m),
        ("cauchy(b * x, 2, lower=0, upper=30)", lambda m: between(stats.cauchy(m, 2), 0, 30)),
        ("cauchy(b * x, 2, lower=0)", lambda m: np.inf),
        ("inverse_gamma(3, b * x)", lambda m: stats.invgamma(3, scale=m).mean()),
        ("half_student_t(4, 1000 * b * x)", lambda m: between(stats.t(4), 0) * 1000 * m),
        ("poisson(b * x, lower=1)", lambda m: m / -np.expm1(-m)),
        ("poisson(1e-12 * b * x, lower=1)", lambda m: 1),
        ("negative_binomial(b * x, 2, lower=1)", lambda m: m / stats.nbinom(2, 2 / (2 + m)).sf(0)),
    ],
)
def test_the_expected_response_is_the_laws_mean(law, mean):
    fit, _ = made_up(problem(FRAME, parameters={"b": "half_normal(1)"}, likelihood={"y": law}))
    found = draws(fit, pd.DataFrame({"x": [2]}), draws=3)["expected"].to_numpy()[:, 0]
    assert found == pytest.approx([mean(2 * b) for b in fit.draws(3)["b"][:, 0]], rel=1e-5)


def test_categories_each_have_a_probability():
    built = problem(FRAME, formula="y ~ x + (1 | state)")
    (likelihood,) = built.model.likelihoods
    eta = likelihood.law["location"]
    softmax = Distribution(
        "softmax",
        {"eta": Argument(REAL, "level", 1)},
        COUNT,
        lambda x, eta: x,
        mean=lambda eta: call("exp", algebra.log_softmax(eta)),
    )
    law = Law(softmax, (algebra.stacked([0 * eta, eta, 2 * eta], "kind"),))
    model = replace(
        built.model,
        sizes={**built.model.sizes, "kind": 3},
        labels={**built.model.labels, "kind": ("low", "mid", "top")},
        likelihoods=(replace(likelihood, law=law),),
    )
    fit, p = made_up(replace(built, model=model))
    new = pd.DataFrame({"x": [1, 4], "state": "OH"})
    etas = p["Intercept"] + p["beta"] * [1, 4] + p["state_Intercept"][:, 1:2]
    chances = special.softmax(etas[..., None] * [0, 1, 2], axis=-1).mean(axis=0)
    found = summary(fit, new)
    assert found[["mean[low]", "mean[mid]", "mean[top]"]].to_numpy() == pytest.approx(chances)
    assert found.loc[0, ["predictive_q2.5", "predictive_q97.5"]].tolist() == ["low", "top"]
    counts = np.bincount(draws(fit, new)["predictive"][:, 1].astype(int))
    assert stats.chisquare(counts, COUNT_OF_DRAWS * chances[1]).pvalue > 1e-4


@pytest.mark.parametrize(
    ("law", "effects"),
    [
        ("multivariate_normal(m, [[1, -1.2], [-1.2, 4]], by=county)", "e"),
        ("multivariate_normal(m, [[1, -1.2], [-1.2, 4]], by=county, centred=true)", "e"),
        ("normal(0, 1, by=county, across=2)", "m + e @ t(cholesky([[1, -1.2], [-1.2, 4]] * k))"),
    ],
)
def test_a_new_group_draws_a_whole_vector(law, effects):
    built = problem(
        FRAME,
        parameters={"m": "normal(0, 1, by=2)", "k": "half_normal(1)", "e": law},
        define={"B": effects},
        likelihood={"y": "normal(B[county, 1] + B[county, 2] * x, 1)"},
    )
    fit, p = made_up(built)
    centre, sd = p["m"] @ [1, 2], np.sqrt(12.2 * (1 if effects == "e" else p["k"][:, 0]))
    assert_standard_normal((draws(fit, NEW)["expected"].to_numpy()[:, 1] - centre) / sd)
    assert draws(fit, NEW, groups="none")["expected"].to_numpy()[:, 1] == pytest.approx(centre)


def test_a_running_sum_over_the_rows_has_no_new_rows():
    config = {"parameters": {"b": "normal(0, 1)"}, "likelihood": {"y": "normal(cumsum(b * x), 1)"}}
    with pytest.raises(InputError, match="ties y to the rows that were fitted"):
        draws(made_up(problem(FRAME, **config))[0], NEW)


@pytest.mark.parametrize(
    ("written", "first", "second"),
    [
        ("normal(x, 1), student_t(4, 9, 2)", stats.norm(2), stats.t(4, 9, 2)),
        ("weibull(2, x), exponential(0.2)", stats.weibull_min(2, 0, 2), stats.expon(0, 5)),
    ],
)
def test_a_truncated_mixture_has_the_mean_of_what_is_kept(written, first, second):
    law = f"mixture(p, {written}, lower=0.5, upper=30)"
    fit, p = made_up(problem(FRAME, parameters={"p": "beta(2, 2)"}, likelihood={"y": law}))
    shares = np.hstack([p["p"], 1 - p["p"]])
    moment = shares @ [x.expect(lb=0.5, ub=30) for x in (first, second)]
    mass = shares @ [x.cdf(30) - x.cdf(0.5) for x in (first, second)]
    assert draws(fit, NEW)["expected"].to_numpy()[:, 0] == pytest.approx(moment / mass)
