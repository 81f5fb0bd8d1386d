"""poly(), bs(), ns(), s(), mo(), gp(), ar() and the dot, held to R and to closed forms."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness import api
from harness.analysis import effects, importance, predictive
from harness.analysis.predictor import Predictor
from harness.data import files
from harness.errors import InputError
from harness.fitting.densities import check_against_model
from harness.model.derivatives import Derivatives
from harness.model.evaluate import Scope, constrain, evaluate, log_likelihood, log_posterior
from harness.optimize.conditioning import conditioned
from tests import random_bases
from tests.support import QUICK, loaded, problem

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": RNG.normal(size=36),
        "x": RNG.uniform(0, 5, 36),
        "z": RNG.integers(0, 7, 36) / 2,
        "m": np.arange(36) % 4 + 2,
        "g": np.repeat(list("abc"), 12),
        "t": np.tile(np.arange(12), 3) + 1990,
    }
).sample(frac=1, random_state=0, ignore_index=True)


def some_draws(model, count=3):
    scope = constrain(model, np.random.default_rng(1).normal(0, 0.5, (count, model.dimension)))
    return {name: scope[name] for name in model.slices}


def priors(found):
    return {output.label: output.description for output in found.model.outputs}


def test_generated_bases_are_those_of_r_and_brms():
    answers = map(json.loads, random_bases.ANSWERS.read_text().splitlines())
    assert Counter(random_bases.outcome(*pair) for pair in enumerate(answers)) == {"same": 120}


def test_parameters_have_the_names_that_brms_gives():
    found = problem(TABLE, formula="y ~ s(x, by=g, k=4) + s(log(t), k=4) + mo(m) * x + gp(z)")
    names = (
        "sx:ga_1 sds_sxga_1 s_sxga_1 slogt_1 sds_slogt_1 mom mom:x simo_mom1 sdgp_gpz lscale_gpz"
    )
    assert set(names.split()) <= priors(found).keys()
    assert all(priors(found).values())


def test_priors_are_stated_under_those_names():
    stated = {
        "simo_mom1": "dirichlet([2, 1, 1])",
        "ar": "uniform(-1, 1)",
        "sds_sx_1": "gamma(2, 1)",
    }
    found = problem(TABLE, formula="y ~ s(x) + mo(m) + ar(t, g)", parameters=stated)
    assert priors(found).items() >= stated.items()


def test_the_dot_stands_for_the_other_columns():
    frame = TABLE[["x", "y", "z", "m"]].rename(columns={"z": "z 2"})
    found = problem(frame, formula="ly ~ (. - m)^2", columns={"ly": "exp(y)"})
    assert list(priors(found)) == ["Intercept", "x", "z 2", "x:z 2", "sigma"]
    # The stored spec is fitted again on only the columns that were used.
    assert priors(problem(found.columns.table.used(), **found.spec.config)) == priors(found)


@pytest.mark.parametrize("term", ["s(x)", "s(x, by=z)", "gp(x, k=6)", "poly(x, 3, raw=TRUE)"])
def test_default_priors_ignore_units(term):
    def spread(frame):
        found = problem(frame, formula=f"y ~ {term}")
        scope = predictive.draw_prior(found.model, 200, np.random.default_rng(0))
        return (evaluate(found.predictor, scope) - frame.y.mean()) / frame.y.std()

    moved = TABLE.assign(x=1e3 * TABLE.x - 700, y=1e-4 * TABLE.y + 3)
    # The priors' numbers are rounded to three digits.
    assert np.std(spread(moved) - spread(TABLE)) < 0.02 * np.std(spread(TABLE))


def test_a_smooth_of_long_data_is_a_centred_natural_spline():
    x = np.random.default_rng(0).uniform(0, 1, 20_000)
    bends = problem({"x": x, "y": np.sin(5 * x)}, formula="y ~ s(x)").model.data["Z_sx_1"]
    design = np.column_stack([np.ones(len(x)), x, bends])
    assert np.abs(bends.mean(axis=0)).max() < 1e-10
    assert np.std(design @ np.linalg.lstsq(design, np.sin(5 * x))[0] - np.sin(5 * x)) < 0.005


def test_a_monotonic_effect_is_its_average_step_times_a_share_of_the_steps():
    labels = pd.Categorical.from_codes(TABLE.m - 2, list("dcba"), ordered=True)
    for frame, name in ((TABLE, "m[4]"), (TABLE.assign(m=labels), "m[b]")):
        found = problem(frame, formula="y ~ 0 + mo(m)")
        draws, predictor = some_draws(found.model), Predictor.of(found)
        heights = 3 * draws["mom"] * np.insert(draws["simo_mom1"].cumsum(axis=1), 0, 0, axis=1)
        assert predictor.fitted(draws) == pytest.approx(heights[:, TABLE.m - 2])
        effect = next(x for x in effects.partial_effects(predictor, "m", "") if x.label == name)
        found = effect.value(predictor, effect.scenarios(predictor), draws)
        assert found == pytest.approx(heights[:, 2])


def test_a_process_has_its_kernel_for_a_covariance():
    gaps = np.subtract.outer(*[TABLE.z.to_numpy() / 3] * 2)
    for term, name, size in (("gp(z)", "zgp_gpz", 7), ("gp(z, k=40)", "zgp_gpz", 40)):
        found = problem(TABLE, formula=f"y ~ 0 + {term}")
        values = {"sdgp_gpz": np.array([2.0]), "lscale_gpz": np.array([0.2]), name: np.eye(size)}
        root = evaluate(found.predictor, Scope(found.model, values))
        assert root.T @ root == pytest.approx(4 * np.exp(-0.5 * (gaps / 0.2) ** 2), abs=1e-6)


def test_an_exact_process_predicts_as_its_closed_form_does():
    fixed = {"sdgp_gpz": "uniform(2, 2.0001)", "lscale_gpz": "uniform(0.2, 0.20001)"}
    config = {"formula": "y ~ 0 + gp(z)", "parameters": fixed | {"sigma": "uniform(1, 1.0001)"}}
    run = api.fit(config, TABLE, backend="stan", **QUICK)
    x = np.append(TABLE.z, new := [0.25, 1.5, 3.5, 9]) / 3
    kernel = 4 * np.exp(-0.5 * (np.subtract.outer(x, x) / 0.2) ** 2)
    weights = np.linalg.solve(kernel[:36, :36] + np.eye(36), kernel[:36, 36:])
    sd = np.sqrt(4 - (weights * kernel[:36, 36:]).sum(axis=0))
    found, noise = run.predict(pd.DataFrame({"z": new})), 4.5 / np.sqrt(2000)
    assert "stanli" in run.result["backends"]["stan"]["algorithm"]
    assert (np.abs(found["mean"] - TABLE.y @ weights) < noise * sd).all()
    assert found["sd"].to_numpy() == pytest.approx(sd, rel=noise)


@pytest.mark.parametrize("term", ["gp(z)", "gp(z, k=6)"])
def test_a_process_is_sampled_as_unit_normals_given_its_kernel(term):
    model = problem(TABLE, formula=f"y ~ x + {term}").model
    rewrite, rng = conditioned(model, np.random.default_rng(0)), np.random.default_rng(1)
    points, own = rng.normal(0, 0.5, (4, model.dimension)), rewrite.model.slices["zgp_gpz_raw"]
    moved = rewrite.moved(points)
    jacobians = [rewrite.log_jacobian(constrain(rewrite.model, point)) for point in moved]
    assert log_posterior(rewrite.model, moved) - jacobians == pytest.approx(
        log_posterior(model, points)
    )
    derivatives = Derivatives(rewrite.model)
    curvature = derivatives.at(moved[0])[2].dense(derivatives.partition)[own, own]
    # It would be exact, but that the coefficients' priors do not scale with sigma.
    assert curvature == pytest.approx(np.eye(len(curvature)), abs=0.15)


def one_step_ahead(draws):
    """Return each row's mean, by a loop over each series in the order of time."""
    regression = draws["Intercept"] + draws["beta"] * TABLE.x.to_numpy()
    means, residuals = regression.copy(), TABLE.y.to_numpy() - regression
    for _, series in TABLE.sort_values("t").groupby("g"):
        for lag in (1, 2):
            later, earlier = series.index[lag:], series.index[:-lag]
            means[:, later] += draws["ar"][:, [lag - 1]] * residuals[:, earlier]
    return means


def test_autoregression_looks_one_step_ahead_in_each_series(monkeypatch):
    found = problem(TABLE, formula="y ~ x + ar(t, g, p=2)")
    model, draws = found.model, some_draws(found.model, 200)
    expected = stats.norm.logpdf(TABLE.y, one_step_ahead(draws), draws["sigma"])
    assert log_likelihood(model.likelihoods[0], Scope(model, draws)) == pytest.approx(expected)
    monkeypatch.setattr(importance, "_CELLS_AT_ONCE", 100)
    assert np.vstack(list(importance.log_densities(model, draws))) == pytest.approx(expected.T)
    assert importance.leave_one_out(model, draws)["one_step_ahead"]
    check = predictive.posterior_predictive(model, draws, np.random.default_rng(0))
    assert check["response"] == "y, one step ahead"
    assert predictive.prior_predictive(model, np.random.default_rng(0)) is None
    predictor = Predictor.of(found)
    at_two = predictor.average(draws, predictor.scenario({"x": 2}, at_average=True))
    assert at_two == pytest.approx(np.ravel(draws["Intercept"] + 2 * draws["beta"]))


@pytest.mark.parametrize(("family", "df"), [("gaussian", None), ("student", "nu")])
def test_autoregression_takes_the_spellings_of_brms(family, df):
    model = problem(TABLE, formula="y ~ x + ar(t, g, p=2)", family=family).model
    draws = some_draws(model, 5)
    law = stats.t(draws[df] if df else np.inf, one_step_ahead(draws), draws["sigma"])
    found = log_likelihood(model.likelihoods[0], Scope(model, draws))
    assert found == pytest.approx(law.logpdf(TABLE.y))


def test_a_lagged_matrix_product_has_the_right_gradient():
    model = problem(TABLE, formula="y ~ x + z + ar(t, g, p=2)").model
    point, steps = RNG.normal(0, 0.3, model.dimension), 1e-6 * np.eye(model.dimension)
    slopes = (log_posterior(model, point + steps) - log_posterior(model, point - steps)) / 2e-6
    assert Derivatives(model).at(point)[1] == pytest.approx(slopes, abs=1e-5)


def test_the_terms_print_together():
    """The gallery has each of them in the backends that are slow to compile."""
    formula = "y ~ s(x, k=4) + mo(m) + gp(z) + ar(t, g)"
    job = loaded({"formula": formula, "family": "student_t"}, TABLE, ("stan", "emcee"))
    check_against_model(job.live, job.problem.model, job.tuning, RNG)
    assert [contender.parity.state for contender in job.live] == ["passed"] * 2


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ poly(m, 4)", "below the number of distinct values, 4"),
        ("y ~ bs(x, df=2)", "df must be a whole number from 3"),
        ("y ~ ns(x, knots=9)", "knots must lie between"),
        ("y ~ s(z)", "only 7 distinct values. Set k=7"),
        ("y ~ s(x, 5)", "expected a column here"),
        ("y ~ s(x, bs='re')", "the basis can be"),
        ("y ~ s(x):g", r"write s\(x, by=group\)"),
        ("y ~ s(y)", "one of its own predictors"),
        ("y ~ (mo(m) | g)", "cannot be part of a group term"),
        ("y ~ log(mo(m))", "can only be a term"),
        ("y ~ mo(g)", "levels.g"),
        ("y ~ mo(x)", "needs whole numbers"),
        ("y ~ gp(x, c=2)", "so it needs k"),
        ("y ~ gp(x, by=g)", "unknown argument 'by'"),
        ("y ~ ar(t)", "each time once in a series"),
        ("y ~ ar(t + (t > 1995), g)", "1995 is followed by 1997"),
        ("y ~ ar(t, g, p=12)", "longest series, 12"),
        ("y ~ ar(t, g) + ar(t, g, p=2)", "takes one ar"),
        ("y ~ . - xx", "there is no column 'xx'"),
        ("y ~ log(.)", "can only be a term"),
    ],
)
def test_a_misuse_is_named(formula, cause):
    with pytest.raises(InputError, match=cause):
        problem(TABLE, formula=formula)


def test_what_the_data_or_the_family_cannot_bear_is_refused():
    with pytest.raises(InputError, match="needs a normal or Student-t"):
        problem(TABLE, formula="m ~ ar(t, g)", family="poisson")
    with pytest.raises(InputError, match="the row before was dropped"):
        problem({"y": [1, 2, None, 4, 3]}, formula="y ~ ar()", missing="drop")
    with pytest.raises(InputError, match="at most 150 distinct values"):
        problem({"y": np.sin(range(151)), "x": range(151)}, formula="y ~ gp(x)")
    for term, cause in (("mo(m)", "fitted from 2 to 5"), ("gp(m, k=3)", "a larger c")):
        design = problem(TABLE, formula=f"y ~ {term}").design
        with pytest.raises(InputError, match=cause):
            design.data(design.read(files.from_frame(TABLE.assign(m=9))))
