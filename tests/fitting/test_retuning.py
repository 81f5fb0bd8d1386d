"""Divergences are counted and reported, and a fit that diverges or mixes badly starts again."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import harness
from tests.support import BACKENDS, QUICK, loaded

pytestmark = pytest.mark.xdist_group("retuning")
NUTS = ("stan", "numpyro", "pymc")
# No events: the prior rules on the left, and on the right the density falls as exp(-5 exp(b)).
CLIFF = {"parameters": {"b": "normal(0, 5)"}, "likelihood": {"y": "poisson(exp(b))"}}
# Below 0 there is no density, and no step is small enough to turn back in time.
WALL = {"parameters": {"b": "normal(1, 1)"}, "likelihood": {"y": "bernoulli(b / 1000)"}}
ZEROS = pd.DataFrame({"y": [0] * 5})


def assert_is_the_cliffs_posterior(posterior):
    b = np.linspace(-40, 5, 10_000)
    weights = np.exp(-(b**2) / 50 - 5 * np.exp(b))
    mean = np.average(b, weights=weights)
    sd = np.sqrt(np.average((b - mean) ** 2, weights=weights))
    found = posterior.diagnostics
    assert posterior.draws.mean() == pytest.approx(mean, abs=4.5 * sd / np.sqrt(found.ess_bulk[0]))
    assert posterior.draws.std() == pytest.approx(sd, rel=4.5 / np.sqrt(found.ess_tail[0]))


def first_attempt(contender):
    """Return the batch that `grow` will start with."""
    return contender.request("sample", replace(contender.plan, seed=contender.seed(1)))[0]


@pytest.mark.parametrize("backend", NUTS)
def test_retuning_mends_divergences_that_a_smaller_step_avoids(backend):
    (contender,) = loaded(CLIFF, ZEROS, [backend]).live
    # Steps this rough diverge in every library.
    contender.plan = replace(contender.plan, target_accept=0.5)
    assert first_attempt(contender).diverging.mean() > contender.settings.check.max_divergent
    contender.grow(1000)
    contender.grow(4000)
    record = contender.record()
    assert (record["status"], record["draws"]) == ("ok", 4000)
    assert record["retunings"] >= 1
    assert record["target_accept"] >= 0.95
    assert record["algorithm"].endswith("refitted to earlier draws")
    assert_is_the_cliffs_posterior(contender.posterior)


@pytest.mark.parametrize("backend", BACKENDS)
def test_retuning_mends_an_approximation_that_mixes_badly(backend):
    (contender,) = loaded(CLIFF, ZEROS, [backend], sampler={"target_accept": 0.95}).live
    gaussian = contender.plan.gaussian
    # Single steps, or else a narrow proposal that no warm-up widens, make a slow random walk.
    narrow = replace(gaussian, loading=gaussian.loading / 10)
    contender.plan = replace(contender.plan, gaussian=narrow, max_depth=1, warmup=0)
    contender.grow(1000)
    contender.grow(4000)
    record = contender.record()
    assert (record["status"], record["target_accept"]) == ("ok", 0.95 if backend in NUTS else None)
    assert record["retunings"] >= 1
    assert contender.plan.gaussian.loading > 2 * narrow.loading
    assert_is_the_cliffs_posterior(contender.posterior)


@pytest.mark.parametrize(
    ("backend", "sampler", "retunings", "target"),
    [
        *((backend, {}, 3, 0.998) for backend in NUTS),
        ("stan", {"name": "stock"}, 0, None),
        ("stan", {"target_accept": 0.7}, 0, 0.7),
    ],
)
def test_divergences_that_stay_are_counted_and_reported(backend, sampler, retunings, target):
    run = harness.fit(WALL, ZEROS, backend=backend, sampler=sampler | {"draws": 1000}, **QUICK)
    record = run.result["backends"][backend]
    assert (run.exit_status, record["status"]) == (4, "unconverged")
    assert (record["retunings"], record["target_accept"]) == (retunings, target)
    count = int(run.draws().sample_stats["diverging"].sum())
    assert record["divergences"] == count > 100
    assert f"{count:,} of 4,000 draws diverged" in " ".join(run.result["explanation"])
