"""Formulas for a family's further parameters, and the intercept's prior at the means."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from harness.analysis.requests import read_requests
from harness.errors import InputError
from harness.model.evaluate import Scope, evaluate, log_density, log_likelihood
from harness.model.recovery import recover
from harness.spec.families import FAMILIES
from tests.support import problem

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(10, 2, 40),
        "z": RNG.normal(-3, 1, 40),
        "g": np.arange(40) % 4,
        "y": RNG.uniform(0.1, 0.9, 40),
        "k": RNG.integers(4, size=40),
    }
)
X, Z, G, Y, K = FRAME.T.to_numpy()
# brms 2.18's links, from its families' link_sigma, link_nu and so on.
INVERSES = {"nu": lambda eta: 1 + np.exp(eta), "alpha": np.asarray}
INVERSES |= dict.fromkeys(["zi", "hu"], special.expit)


def at(built, **named):
    values = recover(built.model, {name: np.atleast_1d(x) + 0.0 for name, x in named.items()})
    return Scope(built.model, values)


def pointwise(scope):
    return log_likelihood(scope.model.likelihoods[0], scope)


def priors(built):
    return {output.name: output.description for output in built.model.outputs}


@pytest.mark.parametrize("family", [name for name, item in FAMILIES.items() if item.others])
def test_a_modelled_parameter_is_the_constant_one_row_by_row(family):
    own, names = FAMILIES[family].distribution, [x.name for x in FAMILIES[family].others.values()]
    left = ("k" if own.support.whole else "y") + " | trials(5)" * bool(own.having("trials"))
    formulas = [f"{left} ~ 1", *(f"{name} ~ z" for name in names)]
    coefficients = {f"{name}_{x}": 0.2 for name in names for x in ("Intercept", "z")}
    found = pointwise(
        at(problem(FRAME, formula=formulas, family=family), Intercept=0.3, **coefficients)
    )
    plain = problem(FRAME, formula=formulas[0], family=family)
    for i in range(5):
        values = {name: INVERSES.get(name, np.exp)(0.2 + 0.2 * Z[i]) for name in names}
        assert found[i] == pytest.approx(pointwise(at(plain, Intercept=0.3, **values))[i])


def test_both_formulas_may_have_group_terms_and_priors_by_name():
    stated = {"sigma_coefficients": "normal(0, 7)", "sd_g_sigma_Intercept": "half_normal(3)"}
    formulas = ["y ~ x + (1 | g)", "sigma ~ z + offset(x / 10) + (1 | g)"]
    built = problem(FRAME, formula=formulas, parameters=stated)
    a, b = RNG.normal(size=(2, 4))
    scope = at(
        built, Intercept=1, x=2, g_Intercept=a, sigma_Intercept=3, sigma_z=0.4, g_sigma_Intercept=b
    )
    sigma = np.exp(3 + 0.4 * Z + X / 10 + b[FRAME["g"]])
    assert pointwise(scope) == pytest.approx(stats.norm.logpdf(Y, 1 + 2 * X + a[FRAME["g"]], sigma))
    assert [priors(built)[x] for x in ("sigma_z", "sd_g_sigma_Intercept")] == [*stated.values()]
    assert built.formula_lines == [*formulas, "family normal, link identity, log for sigma"]


def test_correlated_effects_keep_apart_by_formula():
    built = problem(
        FRAME, formula=["y ~ (x | g)", "sigma ~ (x | g)"], parameters={"cor_g_sigma": "lkj(5)"}
    )
    assert priors(built)["cor_g_sigma_Intercept_sigma_x"] == "lkj(5)"
    assert priors(built)["cor_g_Intercept_at_mean_x"] == "lkj(2)"


def test_the_defaults_ignore_units():
    def numbers(frame):
        found = priors(problem(frame, formula=["y ~ x", "sigma ~ z"]))
        texts = (found[name] for name in ("sigma_Intercept", "sigma_z"))
        return np.array([x[7 : x.index(")")].split(",") for x in texts], dtype=float)

    usual = numbers(FRAME)
    assert usual.ravel() == pytest.approx([np.log(Y.std()), 2.5, 0, 2.5 / Z.std()], abs=0.01)
    moved = numbers(FRAME.assign(y=1e6 * Y + 5, z=Z / 1000 + 7))
    assert moved == pytest.approx(
        usual * [[1, 1], [1, 1000]] + [[np.log(1e6), 0], [0, 0]], rel=0.01
    )


@pytest.mark.parametrize(("further", "expected"), [("zi", {"x", "z", "g"}), ("shape", {"x"})])
def test_effects_follow_the_formulas_that_set_the_mean(further, expected):
    formulas = ["k ~ x", f"{further} ~ z + (1 | g)"]
    built = problem(FRAME, formula=formulas, family="zero_inflated_negbinomial")
    variables = read_requests(built).predictor.variables
    assert (set(variables.nodes), set(variables.groups)) == (expected, expected & {"g"})


@pytest.mark.parametrize(
    ("prior", "law"),
    [
        ("student_t(3, 1, 2)", stats.t(3, 1, 2)),
        ("uniform(0, 20)", stats.uniform(0, 20)),
        ("normal(1, 2, lower=0)", stats.truncnorm(-0.5, np.inf, 1, 2)),
    ],
)
def test_a_prior_at_the_means_is_that_of_the_mean_predictor(prior, law):
    stated = {"Intercept_at_mean": prior, "z": "half_normal(1)"}
    model = (built := problem(FRAME, formula="y ~ x * z", parameters=stated)).model
    scope = at(built, Intercept=-4, x=1.5, z=0.3, x__z=0.1, sigma=1)
    (own,) = (p for p in model.parameters if p.name == "Intercept")
    found = log_density(own.law, scope["Intercept"], scope)
    found += sum(evaluate(factor.expr, scope) for factor in model.factors)
    assert found == pytest.approx(law.logpdf(np.mean(-4 + 1.5 * X + 0.3 * Z + 0.1 * X * Z)))


@pytest.mark.parametrize(("key", "shift"), [("Intercept", 0), ("Intercept_at_mean", X.mean())])
def test_the_thresholds_take_either_prior(key, shift):
    built = problem(FRAME, formula="k ~ x", family="cumulative", parameters={key: "normal(0, 2)"})
    scope = at(built, Intercept=(cuts := np.array([4, 5, 7])), x=0.5)
    found = log_density(built.model.parameters[-1].law, cuts, scope)
    assert found == pytest.approx(stats.norm.logpdf(cuts - 0.5 * shift, 0, 2))


@pytest.mark.parametrize(
    ("formula", "parameters", "message"),
    [
        ([], {}, "the list is empty"),
        (["y ~ x", "sigma"], {}, "formula.1: expected a formula"),
        (["y ~ x", "z ~ x"], {}, "only the first formula has a response.* has sigma"),
        (["y ~ x", "sigma ~ x", "sigma ~ z"], {}, "has a formula already"),
        (["y ~ x", "sigma ~ y"], {}, "its own predictors"),
        (["y | se(x) ~ z", "sigma ~ z"], {}, "leaves no sigma"),
        (["y ~ x", "sigma ~ x"], {"sigma": "half_normal(1)"}, "such as sigma_Intercept"),
        ("y ~ x", {"Intercept": "flat()", "Intercept_at_mean": "flat()"}, "one of the two"),
        ("y ~ x", {"Intercept_at_mean": "gamma(1, 1)"}, "must be on the line"),
        ("y ~ 0 + x", {"Intercept_at_mean": "flat()"}, "no parameter 'Intercept_at_mean'"),
        (
            "y ~ x",
            {"Intercept_at_mean": "flat()", "x": "normal(Intercept_at_mean, 1)"},
            "only names",
        ),
    ],
)
def test_a_misuse_is_refused(formula, parameters, message):
    with pytest.raises(InputError, match=message):
        problem(FRAME, formula=formula, parameters=parameters)


@pytest.mark.parametrize(
    "asked", [{"effects": "z"}, {"curves": {"x": "z"}}, {"contrasts": {"gap": {"z": [0, 1]}}}]
)
def test_a_column_that_only_moves_the_spread_is_said_to_have_no_effect(asked):
    frame = {"y": [1, 2, 4, 3], "x": [0, 1, 3, 5], "z": [0, 1, 1, 0]}
    with pytest.raises(InputError, match="z does not move the expected response"):
        read_requests(problem(frame, formula=["y ~ x", "sigma ~ z"], analysis=asked))
