"""The programs that people read: plain ones, and exports."""

import ast
import json

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats

import harness
from harness import backends
from harness.backends.stan.data import to_json
from harness.backends.stan.on_stanli import build
from harness.backends.wrapping import literal, wrapped
from harness.optimize.stable import for_sampling
from harness.store.export import centring_of, export, stored
from tests.exports import assert_is_the_model, parameters_at
from tests.support import BACKENDS, QUICK, problem
from tests.vector_specs import SPECS, table

# Rubin (1981).
SCHOOLS = pd.DataFrame(
    {
        "school": list("ABCDEFGH"),
        "y": [28, 8, -3, 7, -1, 1, 18, 12],
        "se": [15, 10, 16, 11, 9, 11, 10, 18],
    }
)
SPEC = {
    "prior": {"wide": 5},
    "parameters": {
        "mu": "normal(0, wide)",
        "tau": "half_cauchy(5)",
        "theta": "normal(mu, tau, by=school)",
    },
    "likelihood": {"y": "normal(theta[school], se)"},
}
CORRELATED = {
    "parameters": {
        **{f"s{x}": "exponential(1)" for x in "abc"},
        **{x: f"normal(1, s{x}, by=school)" for x in "abc"},
    },
    "correlated": {"a, b, c": "lkj(2.5)"},
    "likelihood": {"y": "normal(a[school] + b[school] * se + c[school], 20, lower=-10)"},
}


def model_of(config, frame=SCHOOLS):
    return for_sampling(problem(frame, **config).model)


def on_stanli(printer, **settings):
    model, _ = build(printer.source, to_json(printer.inputs()))
    return model.sample(chains=1, seed=1, refresh=0, **settings)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_literal_is_one_in_a_plain_program_and_an_input_in_one_that_runs(backend):
    plain = backends.plain_printer(backend, model := model_of(SPEC))
    assert set(plain.inputs()) == {"N", "N_school", "wide", "school_idx", "se", "y"}
    assert {"mu_loc", "tau_scale"} <= set(backends.printer(backend, model).inputs())


@pytest.mark.parametrize("weights", [None, {"a": 0, "b": 0, "c": 0}, {"a": 0, "c": 0.4}])
@pytest.mark.parametrize("backend", ["stan", "emcee"])
def test_three_correlated_effects_keep_their_density_however_they_are_centred(backend, weights):
    model = model_of(CORRELATED)
    points = np.random.default_rng(0).normal(0, 0.5, (4, model.dimension))
    assert_is_the_model(backend, model, weights, points)


@pytest.mark.parametrize("backend", ["stan", "numpyro", "pymc"])
def test_correlated_effects_use_the_librarys_lkj(backend):
    source = backends.plain_printer(backend, model_of(CORRELATED)).source
    assert "lkj" in source.lower()
    assert "cor_b_c" in source
    assert "_unit" not in source


def test_labels_are_pymcs_coordinates_and_stay_text():
    labels = ['"); 1/0 #', "it's", "a\nb\\", "é😀", "x, (y" * 50, "'\"", "// z", "{0} = 1"]
    model = model_of(SPEC, SCHOOLS.assign(school=labels))
    source = backends.plain_printer("pymc", model).source
    assert max(map(len, source.splitlines())) <= 100
    (coords,) = (x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Dict))
    (found,) = (ast.literal_eval(x) for x in coords.values if isinstance(x, ast.List))
    assert tuple(found) == model.labels["school"]
    assert set(found) == set(labels)


def test_wrapping_keeps_the_meaning_of_python():
    rng = np.random.default_rng(0)

    def code(depth):
        forms = ["{} + {}", "{} * {}", "({} - {})", "f({}, key={})", "x[{}, {}]", "({} / {}).T"]
        if not depth:
            return rng.choice(["a_name_of_some_length", "1e-05", literal("a, 'b' + (#")])
        return rng.choice(forms).format(code(depth - 1), code(depth - 1))

    for head in ("y = ", "y += ", "return ") * 20:
        source = f"def f():\n    {head}{code(5)}  # why"
        assert max(map(len, (short := wrapped(source, True)).splitlines())) <= 100
        assert ast.dump(ast.parse(short)) == ast.dump(ast.parse(source))


def test_stan_scores_each_row_and_draws_it_again():
    fit = on_stanli(backends.plain_printer("stan", model_of(SPEC), {"theta": 0}), samples=500)
    theta, se = fit["theta"], SCHOOLS.se.to_numpy()
    np.testing.assert_allclose(fit["log_lik"], stats.norm.logpdf(SCHOOLS.y, theta, se))
    assert stats.kstest(((fit["y_rep"] - theta) / se).ravel(), "norm").pvalue > 1e-4


def test_a_truncated_row_is_scored_with_its_normaliser():
    fit = on_stanli(backends.plain_printer("stan", model_of(CORRELATED), {}), warmup=20, samples=5)
    mean = fit["a"] + fit["b"] * SCHOOLS.se.to_numpy() + fit["c"]
    expected = stats.truncnorm.logpdf(SCHOOLS.y, (-10 - mean) / 20, np.inf, mean, 20)
    np.testing.assert_allclose(fit["log_lik"], expected, rtol=1e-7)


def test_eight_schools_is_exported_non_centred_agrees_and_takes_the_stored_draws(tmp_path):
    model = model_of(SPEC)
    assert centring_of(model)["theta"] < 0.2
    export(model, ["stan"], tmp_path)
    contenders = {"mine": tmp_path / "model.stan"}
    run = harness.compare(SPEC, SCHOOLS, backends="stan", contenders=contenders, **QUICK)
    run.assert_agree()
    _, draws, _ = stored(run)
    export(model, ["stan"], tmp_path, draws=draws)
    own, ours = np.load(tmp_path / "stan_draws.npz"), run.draws("stan").posterior
    np.testing.assert_allclose(own["theta"], ours["theta"], atol=1e-9)
    assert own["theta_raw"].shape == own["theta"].shape
    assert json.loads((tmp_path / "stan_quantities.json").read_text())["theta[C]"] == ["theta", 2]


def test_pymcs_helpers_take_plain_numbers():
    """A truncation's bound reaches them as a literal."""
    import pytensor.tensor as pt

    from harness.backends.pymc.printer import PRINTER

    names = {"pt": pt}
    exec("\n".join(PRINTER.helpers[x] for x in ("is_positive", "log_ndtr")), names)
    assert names["is_positive"](7.0).eval(mode="FAST_COMPILE") == 1
    found = names["log_ndtr"](-1.0).eval(mode="FAST_COMPILE")
    assert found == pytest.approx(stats.norm.logcdf(-1), rel=1e-6)


@pytest.mark.parametrize("reference", SPECS)
def test_vectors_and_matrices_keep_their_density_in_stan(reference):
    model = model_of(yaml.safe_load(SPECS[reference]), table())
    points = np.random.default_rng(0).normal(0, 0.3, (3, model.dimension))
    assert_is_the_model("stan", model, {}, points)


@pytest.mark.slow
def test_pymc_scores_and_draws_each_row_from_draws_under_its_own_names():
    import arviz as az
    import pymc as pm
    import pytensor

    model = model_of(CORRELATED | {"likelihood": {"y": "normal(a[school] + c[school], se)"}})
    printer = backends.plain_printer("pymc", model, {"a": 0})
    ours = parameters_at(model, np.random.default_rng(0).normal(size=(3, model.dimension)))
    draws = az.from_dict({"posterior": {k: x[None] for k, x in printer.own_draws(ours).items()}})
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        built = printer.program().module().model(**printer.inputs())
        assert np.isfinite(list(built.point_logps().values())).all()
        found = pm.compute_log_likelihood(draws, model=built, progressbar=False).log_likelihood
        again = pm.sample_posterior_predictive(draws, model=built, progressbar=False)
    expected = stats.norm.logpdf(SCHOOLS.y, ours["a"] + ours["c"], SCHOOLS.se)
    np.testing.assert_allclose(found["y_likelihood"][0], expected, rtol=1e-6)
    assert again.posterior_predictive["y_likelihood"].shape == (1, 3, 8)
