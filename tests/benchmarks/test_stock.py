"""The tuned path beside `sampler=stock`

Both go through the harness, with four chains. An unconverged stock fit's speed is an upper bound.
"""

import pytest

import harness
from tests.benchmarks.test_speed import measure
from tests.support import BACKENDS, QUICK


@pytest.mark.parametrize("sampler", ["tuned", "stock"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_sampler(benchmark, backend, sampler):
    def fit(seed):
        settings = {"name": sampler, "draws": 1000}
        run = harness.fit("boston_full_6", backend=backend, seed=seed, sampler=settings, **QUICK)
        return {"speed": run.result["backends"][backend]["speed"], "converged": not run.exit_status}

    variant = "harness" if sampler == "tuned" else sampler
    measure(benchmark, fit, model="boston_full_6", draws=1000, library=backend, variant=variant)
