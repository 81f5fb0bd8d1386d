"""The horseshoe's density against SciPy, its errors, and who samples it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from harness import api
from harness.errors import InputError
from harness.model.evaluate import log_posterior, unconstrain
from tests.support import problem

RNG = np.random.default_rng(0)
X = RNG.normal(size=(25, 8))
FRAME = pd.DataFrame(X, columns=list("abcdefgh")).assign(y=RNG.poisson(np.exp(X[:, 0])))


@pytest.mark.parametrize(
    ("family", "arguments", "numbers"),
    [
        ("normal", "", (1, 0.7, 1, 2, 4)),
        ("normal", "3, 0.2, 2, 5, 7", (3, 0.2 * 0.7, 2, 5, 7)),
        ("normal", "par_ratio=0.5, autoscale=FALSE", (1, 0.1, 1, 2, 4)),
        ("poisson", "scale_global=0.3", (1, 0.3, 1, 2, 4)),
    ],
)
def test_the_density_is_the_regularised_horseshoes(family, arguments, numbers):
    df, scale_global, df_global, scale_slab, df_slab = numbers
    priors = {"coefficients": f"horseshoe({arguments})"}
    priors |= {"sigma": "half_flat()"} if family == "normal" else {}
    model = problem(FRAME, formula="y ~ 0 + a + b + c", family=family, parameters=priors).model
    beta, local = RNG.normal(size=(6, 3)), np.exp(2 * RNG.normal(size=(6, 3)))
    overall, slab = np.exp(2 * RNG.normal(size=(2, 6, 1)))
    values = {"beta": beta, "hs_local": local, "hs_global": overall, "hs_slab": slab}
    points = unconstrain(model, values | {"sigma": np.full((6, 1), 0.7)})
    c2, eta = scale_slab**2 * slab, beta @ X[:, :3].T
    sds = overall * np.sqrt(c2 * local**2 / (c2 + overall**2 * local**2))
    y = FRAME["y"].to_numpy()
    terms = [
        stats.norm.logpdf(y, eta, 0.7)
        if family == "normal"
        else stats.poisson.logpmf(y, np.exp(eta)),
        stats.norm.logpdf(beta, 0, sds) + stats.t.logpdf(local, df),
        stats.t.logpdf(overall, df_global, scale=scale_global),
        stats.invgamma.logpdf(slab, df_slab / 2, scale=df_slab / 2),
    ]
    expected = sum(term.sum(axis=1) for term in terms)
    assert np.ptp(log_posterior(model, points, False) - expected) < 1e-6


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"coefficients": "horseshoe(df=0)"}, "df of horseshoe must be a number above 0"),
        ({"coefficients": "horseshoe(a)"}, "df of horseshoe must be a number above 0"),
        ({"coefficients": "horseshoe(autoscale=2)"}, "TRUE or FALSE"),
        ({"coefficients": "horseshoe(scale_global=1, par_ratio=1)"}, "only one of them"),
        ({"coefficients": "horseshoe()", "hs_slab": "exponential(1)"}, "set the prior of hs_slab"),
        ({"a": "horseshoe()"}, "`coefficients` together"),
    ],
)
def test_misuse_gets_one_clear_error(priors, message):
    with pytest.raises(InputError, match=message):
        problem(FRAME, formula="y ~ a + b", parameters=priors)


def test_emcee_sits_out_a_wide_horseshoe_unless_it_is_named():
    config = {"formula": "y ~ .", "parameters": {"coefficients": "horseshoe()"}}
    job = api.job(config, FRAME, ["all"], {}, {})
    assert [contender.name for contender in job.live] == ["stan", "numpyro", "pymc"]
    assert "8 coefficients" in job.sat_out["emcee"]
    assert api.job(config, FRAME, ["emcee"], {}, {}).live[0].name == "emcee"


def test_a_stock_sampler_gets_the_non_centred_form():
    config = {"formula": "y ~ a + b", "parameters": {"coefficients": "horseshoe()"}}
    job = api.job(config, FRAME, ["stan"], {}, {"sampler": {"name": "stock"}})
    assert job.tuning.rewrite.weights == {"beta": 0}
