"""95% predictive intervals cover 93% to 97% of new observations from the model itself.

PREDICTION_SETS=20 pytest -n0 -s tests/prediction/test_coverage.py prints the figures of the docs.
"""

import os

import numpy as np
import pandas as pd
import pytest

import harness
from tests.support import QUICK

SETS = int(os.environ.get("PREDICTION_SETS", "3"))
GROUPS, ROWS, NEW = 60, 600, 2000
MODELS = {
    "normal": {"formula": "y ~ x + (x | g) + (1 | h)"},
    "poisson": {"formula": "y ~ x + (1 | g)", "family": "poisson"},
}


def simulated(family, rng):
    """Return the training rows, more rows of their groups, and rows of groups that are new."""
    effects = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 0.36]], GROUPS + NEW)
    crossed = rng.normal(0, 0.5, GROUPS + NEW)

    def rows(g, h):
        x = rng.normal(2, 1, len(g))
        if family == "normal":
            y = rng.normal(1 + x + effects[g, 0] + effects[g, 1] * x + crossed[h])
        else:
            y = rng.poisson(np.exp(4 + 0.3 * x + 0.6 * effects[g, 0]))
        return pd.DataFrame({"y": y, "x": x, "g": g, "h": h})

    fitted = [rows(*rng.integers(GROUPS, size=(2, count))) for count in (ROWS, NEW)]
    return *fitted, rows(*[GROUPS + np.arange(NEW)] * 2)


@pytest.mark.parametrize("family", MODELS)
def test_predictive_intervals_cover(family):
    shares = []
    for seed in range(SETS):
        training, *tables = simulated(family, np.random.default_rng(seed))
        run = harness.fit(MODELS[family], training, seed=seed, **QUICK)
        assert run.exit_status == 0
        found = [(t["y"], run.predict(t.drop(columns="y"), draws=400)) for t in tables]
        shares.append(
            [y.between(p["predictive_q2.5"], p["predictive_q97.5"]).mean() for y, p in found]
        )
    mean, error = np.mean(shares, axis=0), np.std(shares, axis=0, ddof=1) / np.sqrt(SETS)
    print(f"\n{family}: fitted and new groups {mean.round(4)}, standard errors {error.round(4)}")
    # A few data sets leave an error of their own, from the sds that they happen to show.
    assert (abs(mean - 0.95) < (0.02 if SETS >= 10 else 0.03)).all()
