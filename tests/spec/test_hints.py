"""A hint never leads to another model, and what other packages have is named as such."""

import pytest

from harness.errors import InputError
from harness.spec.unwritable import hint
from tests.support import problem

FRAME = {"y": [1, 3, 2, 5], "x": [0.1, 0.4, 0.2, 0.9], "z": [2, 1, 4, 3], "g": list("aabb")}


def message(**config):
    with pytest.raises(InputError) as caught:
        problem(FRAME, **config)
    return str(caught.value)


@pytest.mark.parametrize(
    "formula",
    [
        *(f"y ~ {term}(x, z)" for term in ["te", "t2", "ti", "me", "car", "sar", "arma", "mmc"]),
        *(f"y ~ x + {term}" for term in ["mi(z)", "cs(z)", "ma()", "cosy(z, g)", "x:me(z, 1)"]),
        *(f"y ~ {term}" for term in ["(1 | mm(g, z))", "(1 | gr(g, by=z))", "(cs(1) | g)"]),
        *(f"y ~ {term}" for term in ["(1 | p | g)", "car(W, gr=g)", "fcor(V)", "s(x) + te(x, z)"]),
        *(f"y | {addition} ~ x" for addition in ["mi()", "rate(z)", "thres(4)", "resp_dec(z)"]),
        "mvbind(y, z) ~ x",
        "Surv(y, z) ~ x",
    ],
)
def test_a_term_of_brms_or_mgcv_is_said_to_be_beyond_us(formula):
    assert "cannot be written here" in message(formula=formula)


@pytest.mark.parametrize(
    "family",
    ["sratio", "acat()", "von_mises", "zero_inflated_beta", "negbinomial2", "quasipoisson"],
)
def test_so_is_a_family(family):
    assert "cannot be written here" in message(formula="y ~ x", family=family)


@pytest.mark.parametrize(
    "config",
    [
        {"formula": "y ~ x", "family": "neg_binom"},
        {"formula": "y ~ x", "family": "bernoulli", "link": "loglog"},
        {"formula": "y ~ x", "family": "cumulative", "link": "log"},
        {"formula": "y ~ logit(x)"},
        {"formula": "y ~ log1m(x)"},
        {"formula": "y ~ sinh(x)"},
        {"formula": "y ~ normal_lcdf(x)"},
        {"formula": "y ~ x", "parameters": {"sigma_Intercept": "normal(0, 1)"}},
        {"formula": "y ~ x", "parameters": {"sigma": "dgamma(1, 1)"}},
        {"parameters": {"a": "normal(0, 1)"}, "likelihood": {"y": "negbinomial(exp(a), 2)"}},
        {"parameters": {"a": "normal(0, 1)"}, "likelihood": {"y": "poisson_log(a)"}},
        {"parameters": {"a": "normal(0, 1)"}, "likelihood": {"y": "normal(logit(a), 1)"}},
    ],
)
def test_another_thing_is_never_offered(config):
    assert "Did you mean" not in message(**config)


@pytest.mark.parametrize("typed", ["poison", "Poisson", "posison", "poissonn"])
def test_a_slip_is_mended(typed):
    assert "Did you mean 'poisson'?" in message(formula="y ~ x", family=typed)


def test_a_slip_that_could_be_for_two_names_is_not():
    assert "choices" in hint("abcdxf", ["abcdef", "abcdgf"])
