"""Responses that are categories: their laws against SciPy, their order, and what is shown."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import harness
from harness.analysis import effects, predictive
from harness.analysis.importance import leave_one_out
from harness.analysis.requests import read_requests
from harness.errors import InputError
from harness.model.derivatives import Derivatives
from harness.model.evaluate import Scope, evaluate, log_likelihood, unconstrain
from harness.model.simulate import draw
from tests.support import QUICK, assert_mean, densities, loaded, problem, rows

NOISE = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}
CUTS = np.array([-1.0, 0.25, 0.2501, 2.0])
ORDERED = "normal(0, 3, by=4, ordered=true)"


def log_mass(link, y, eta, cuts=CUTS, disc=1):
    """From whichever tail keeps its digits."""
    ends, law = np.r_[-np.inf, cuts, np.inf], NOISE[link]
    low, high = disc * (ends[y] - eta), disc * (ends[y + 1] - eta)
    with np.errstate(all="ignore"):
        below = law.logcdf(high) + np.log(-np.expm1(law.logcdf(low) - law.logcdf(high)))
        above = law.logsf(low) + np.log(-np.expm1(law.logsf(high) - law.logsf(low)))
    return np.where(low > 0, above, below)


def survey(count=60, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(3, 2, count), np.arange(count) % 3
    words = np.array(["low", "mid", "top_most"])[y]
    return pd.DataFrame({"x": x + y, "y": y + 1, "word": words, "g": rng.integers(4, size=count)})


def labels_of(built):
    model = built.model
    return model.labels[model.inputs[model.likelihoods[0].response.name].target]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_backend_is_exact_far_into_the_tails():
    y, x = (a.ravel() for a in np.meshgrid(np.arange(5), [-1, -0.2, 0, 0.3, 1]))
    likelihood = {k: f'cumulative(b_{k} * x, cuts, link="{k}")' for k in NOISE}
    likelihood["vote"] = "categorical_logit(c(0, b_logit * x, -b_probit, b_cloglog * x, 1))"
    parameters = {f"b_{k}": "normal(0, 1)" for k in NOISE}
    parameters["cuts"] = ORDERED
    frame = pd.DataFrame(dict.fromkeys(likelihood, y + 1) | {"x": x})
    engines = {"stan": {"engine": "stanli"}, "numpyro": {}, "pymc": {}, "emcee": {}}
    fit = loaded({"parameters": parameters, "likelihood": likelihood}, frame, engines)
    model, points, expected = fit.tuning.model, [], []
    for b in np.outer([1, -1, 0.01], [800, 45, 9]):
        eta = np.column_stack(np.broadcast_arrays(0, b[0] * x, -b[1], b[2] * x, 1))
        terms = [log_mass(k, y, slope * x) for k, slope in zip(NOISE, b, strict=True)]
        terms += [special.log_softmax(eta, axis=1)[np.arange(len(y)), y]]
        values = dict(zip(parameters, [*b[:, None], CUTS], strict=True))
        scope = Scope(fit.problem.model, values)
        for item, term in zip(scope.model.likelihoods, terms, strict=True):
            assert log_likelihood(item, scope) == pytest.approx(term, rel=1e-9, abs=1e-12)
        points.append(unconstrain(model, values))
        expected.append(np.sum(terms) - b @ b / 2)
    gradients = Derivatives(model).at_each(np.array(points), curved=False)[1]
    for contender in fit.live:
        found = densities(contender, points)
        assert np.ptp(found.log_density - expected) < 1e-5, contender.name
        if found.gradient is not None:
            assert found.gradient == pytest.approx(gradients, rel=1e-5), contender.name
    sources = {contender.name: contender.program.source for contender in fit.live}
    assert "~ ordered_logistic(" in sources["stan"]
    assert "~ categorical_logit(" in sources["stan"]
    assert "dist.Categorical(" in sources["numpyro"]


@pytest.mark.parametrize("link", NOISE)
@pytest.mark.parametrize("further", [[], ["disc ~ 0 + x"]])
def test_means_and_draws_are_those_of_the_latent_law(link, further):
    frame = {"y": np.arange(5) + 1, "x": np.linspace(-1, 1, 5)}
    model = problem(frame, formula=["y ~ x", *further], family="cumulative", link=link).model
    values = {"Intercept": CUTS, "beta": np.array([0.7]), "disc_beta": np.array([-0.5])}
    scope, law = Scope(model, values), model.likelihoods[0].law
    disc = np.exp(-0.5 * frame["x"] * len(further))[:, None]
    chances = np.exp(log_mass(link, np.arange(5), 0.7 * frame["x"][:, None], disc=disc))
    assert evaluate(law.mean, scope) == pytest.approx(chances.ravel())
    assert log_likelihood(model.likelihoods[0], scope) == pytest.approx(np.log(chances.diagonal()))
    drawn = draw(law, scope, (count := 10_000, 5), np.random.default_rng(0))
    shares = (drawn[..., None] == np.arange(5)).mean(axis=0)
    assert shares == pytest.approx(chances, abs=2.2 / np.sqrt(count))


WORDS = ["top", "low", "mid", "low"]


@pytest.mark.parametrize(
    ("y", "config", "expected"),
    [
        ([10, 9, 2, 1, 3, 4, 5, 6, 7, 8], {}, "1 2 3 4 5 6 7 8 9 10"),
        ([2, 4, 5, 2], {}, "1 2 3 4 5"),
        ([0, 2, 1, 1], {}, "0 1 2"),
        ([30, 10, 200, 10], {"formula": "factor(y) ~ 1"}, "10 30 200"),
        (pd.Categorical(["10", "9", "10"], ["10", "9"]), {}, "9 10"),
        (["yes", "no", "yes"], {}, "no yes"),
        (pd.Categorical(WORDS, ["top", "none", "mid", "low"], ordered=True), {}, "top mid low"),
        (WORDS, {"levels": {"y": ["mid", "none", "top", "low"]}}, "mid none top low"),
        (WORDS, {"formula": 'factor(y, levels=c("top", "mid", "low")) ~ 1'}, "top mid low"),
        ([0.5, 7, 2], {"columns": {"y": "cut(y, c(0, 1, 5, 9))"}}, "(0,1] (1,5] (5,9]"),
    ],
)
def test_the_order_is_the_one_that_the_data_or_the_spec_give(y, config, expected):
    built = problem({"y": y}, **{"formula": "y ~ 1", "family": "cumulative"} | config)
    assert labels_of(built) == tuple(expected.split())
    names = [f"Intercept[{k}]" for k in range(1, len(expected.split()))]
    assert [output.label for output in built.model.outputs] == names
    is_empty = len(expected.split()) > len(set(y))
    assert any("No row has" in note for note in built.notes) == is_empty


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"formula": "word ~ x"}, "order of 'low', 'mid' and 'top_most' is not known"),
        ({"formula": "factor(word) ~ x"}, "is not known"),
        ({"formula": "unordered ~ x"}, "is not known"),
        ({"formula": "x ~ g"}, "expected codes such as 1, 2, 3"),
        ({"formula": "I(10 * y) ~ x"}, "write factor"),
        ({"formula": "I(0 * y) ~ x"}, "'0' in every row"),
        ({"formula": "y ~ 0 + x"}, "thresholds are this family's intercepts"),
        ({"formula": "y ~ y"}, "its own predictors"),
        ({"formula": "y | trunc(lb=1) ~ x"}, "cannot be censored or truncated"),
        ({"formula": "y | trials(g) ~ x"}, "trials need"),
        ({"formula": ["y ~ x", "disc ~ x"]}, "cannot tell a constant in disc"),
        ({"parameters": {"Intercept": "half_normal(1)"}}, "must have no bounds"),
        ({"analysis": {"tests": {"all": ["x"]}}}, "Wald tests need"),
        ({"formula": ["word ~ x", "mulow ~ 1"], "family": "categorical"}, "mumid and mutopmost"),
    ],
)
def test_a_misused_family_is_refused(config, message):
    frame = survey().assign(unordered=lambda table: table["word"].astype("category"))
    with pytest.raises(InputError, match=message):
        read_requests(problem(frame, **{"formula": "y ~ x", "family": "cumulative"} | config))


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("cumulative(x, cuts)", "has 5 categories, with 4 thresholds, but the response has 3"),
        ("cumulative(x, free)", "must rise"),
        ("cumulative(x, free[1])", "one vector"),
        ("cumulative(x, cuts, link=log)", "'log' is not known"),
        ("categorical(free)", "For log odds"),
        ("categorical_logit(free[1] * x)", "a value for each category"),
        ("categorical_logit(free)", "has 2 categories, but"),
        ("zero_inflated(categorical_logit(free), 0.5)", "cannot be zero-inflated"),
    ],
)
def test_a_misused_law_is_refused(law, message):
    parameters = {"cuts": ORDERED, "free": "normal(0, 1, by=2)"}
    with pytest.raises(InputError, match=message):
        problem(survey(), parameters=parameters, likelihood={"y": law})


@pytest.mark.parametrize(
    ("by", "order"), [("3", [0, 1, 2]), ('c("top_most", "low", "mid")', [1, 2, 0])]
)
def test_probabilities_go_by_their_labels_if_they_have_any(by, order):
    frame, p = survey(), np.array([0.2, 0.5, 0.3])
    config = {
        "parameters": {"p": f"dirichlet(1, by={by})"},
        "likelihood": {"word": "categorical(p)"},
    }
    model = problem(frame, **config).model
    found = log_likelihood(model.likelihoods[0], Scope(model, {"p": p}))
    assert found == pytest.approx(np.log(p[order][frame["y"] - 1]))


def test_each_later_category_has_a_predictor_under_the_name_that_brms_gives_it():
    built = problem(survey(), formula=["word ~ x + (1 | g)", "mumid ~ 1"], family="categorical")
    assert {output.name for output in built.model.outputs} == {
        *("mumid_Intercept", "mutopmost_Intercept", "mutopmost_x"),
        *("sd_g_mutopmost_Intercept", "g_mutopmost_Intercept"),
    }
    assert next(x.reference for x in built.roles if x.column == "word") == "low"


def test_effects_curves_and_loo_are_by_category():
    frame, rng = survey(), np.random.default_rng(1)
    built = problem(
        frame, formula="y ~ x", family="cumulative", link="probit", analysis={"effects": ["x"]}
    )
    cuts, b = rng.normal([1, 2], 0.02, (200, 2)), rng.normal(0.4, 0.005, (200, 1))
    draws, requests = {"Intercept": cuts, "beta": b}, read_requests(built)

    def by_category(function, x):
        inner = function(cuts[:, None] - (b * x)[..., None]).mean(axis=1)
        return np.diff(inner, prepend=function(-np.inf), append=function(np.inf))

    found = effects.effects(requests.predictor, requests.quantities, draws, None)
    assert [x["label"] for x in found] == [f"x: P(y = {k})" for k in (1, 2, 3)] * 2
    x = frame["x"].to_numpy()
    slopes = [(-b * by_category(stats.norm.pdf, at)).mean(axis=0) for at in (x.mean(), x)]
    assert [x["mean"] for x in found] == pytest.approx(np.ravel(slopes), rel=1e-5)
    series = effects.curves(requests.predictor, "x", None, draws)["series"]
    last = by_category(stats.norm.cdf, x.max()).mean(axis=0)
    assert [series[f"P(y = {k})"]["mean"][-1] for k in (1, 2, 3)] == pytest.approx(last)
    logs = [log_mass("probit", frame["y"] - 1, s * x, c) for s, c in zip(b, cuts, strict=True)]
    harmonic = np.log(200) - special.logsumexp(-np.array(logs), axis=0)
    assert leave_one_out(built.model, draws)["pointwise"] == pytest.approx(harmonic, abs=1e-3)


@pytest.mark.parametrize(("counts", "alarms"), [([250, 500, 250], 0), ([330, 500, 170], 2)])
def test_a_weighted_row_is_checked_as_so_many_cases(counts, alarms):
    model = problem(
        {"y": [1, 2, 3], "n": counts}, formula="y | weights(n) ~ 1", family="cumulative"
    )
    draws = {"Intercept": np.tile(special.logit([0.25, 0.75]), (2000, 1))}
    checks = predictive.posterior_predictive(model.model, draws, np.random.default_rng(0))["checks"]
    assert [x["observed"] for x in checks[:3]] == pytest.approx(np.divide(counts, 1000))
    assert checks[1]["sd"] == pytest.approx(np.sqrt(0.25 / 1000), rel=0.1)
    assert sum(x["alarm"] for x in checks) == alarms


def test_a_stored_run_matches_quadrature_and_predicts_in_the_frames_order(tmp_path):
    y = pd.Categorical(["top"] * 5 + ["low"] * 2 + ["mid"] * 4, ["top", "mid", "low"], ordered=True)
    config = {
        "formula": "y ~ 1",
        "family": "cumulative",
        "parameters": {"Intercept": "normal(0, 2)"},
    }
    harness.compare(config, pd.DataFrame({"y": y}), backends="stan", output=tmp_path, **QUICK)
    run, grid = harness.load(tmp_path), np.linspace(-8, 8, 801)
    a, b = np.meshgrid(grid, grid)
    p, q = special.expit([a, b])
    mass = p**5 * np.maximum(q - p, 0) ** 4 * (1 - q) ** 2 * np.exp(-(a**2 + b**2) / 8)
    for k, cut in enumerate((a, b), start=1):
        assert_mean(rows(run).loc[f"Intercept[{k}]"], np.average(cut, weights=mass))
    found = run.predict(pd.DataFrame({"other": [1]}))
    assert found["mean[top]"][0] == pytest.approx(np.average(p, weights=mass), abs=0.02)


def test_jags_says_them_with_dcat():
    pytest.importorskip("pyjags")
    frame = pd.DataFrame({"x": [-1, 0, 1, 2, 1.5], "w": [1, 2.5, 0, 1, 3]})
    x, w, y = frame["x"].to_numpy(), frame["w"].to_numpy(), np.array([0, 1, 0, 2, 1])
    likelihood = {k: f'cumulative({k} * x, c(-0.5, 1), link="{k}", weight=w)' for k in NOISE}
    likelihood = {f"y_{k}": law for k, law in likelihood.items()}
    likelihood |= {"vote": "categorical_logit(c(0, b * x, 1))", "rank": "cumulative(0, cuts)"}
    parameters = dict.fromkeys([*NOISE, "b"], "normal(0, 1)")
    parameters["cuts"] = "normal(0, 1, by=2, ordered=true)"
    config = {"parameters": parameters, "likelihood": likelihood}
    run = harness.compare(
        config, frame.assign(**dict.fromkeys(likelihood, y)), backends="jags", **QUICK
    )
    grid = np.linspace(-5, 5, 401)
    logs = {k: log_mass(k, y, grid[:, None] * x, [-0.5, 1]) @ w for k in NOISE}
    eta = np.stack(np.broadcast_arrays(0, grid[:, None] * x, 1), axis=-1)
    logs["b"] = special.log_softmax(eta, axis=-1)[:, np.arange(5), y].sum(axis=1)
    for name, log in logs.items():
        assert_mean(rows(run).loc[name], np.average(grid, weights=np.exp(log - grid**2 / 2)))
    p, q = special.expit(cuts := np.meshgrid(grid, grid))
    mass = (p * np.maximum(q - p, 0)) ** 2 * (1 - q) * np.exp(-np.square(cuts).sum(axis=0) / 2)
    assert_mean(rows(run).loc["cuts[2]"], np.average(cuts[1], weights=mass))
