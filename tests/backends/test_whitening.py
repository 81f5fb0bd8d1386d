"""Stan's text of the whitening, held to the function that the other backends share."""

import numpy as np
import pandas as pd
import pytest

from harness import api
from harness.backends.stan.data import Data
from harness.backends.stan.on_stanli import build, density
from harness.model.evaluate import log_posterior


@pytest.mark.parametrize(
    ("formula", "levels", "is_bent", "gathers"),
    [
        ("y ~ x", 4, False, 0),
        ("y ~ x + (1 | g)", 4, True, 0),
        ("y ~ x + (x | g)", 4, True, 0),
        ("y ~ x + (x | g)", 50, False, 2),
    ],
)
def test_stans_whitening_is_the_shared_one(formula, levels, is_bent, gathers):
    rng = np.random.default_rng(0)
    g, x = np.arange(6 * levels) % levels, rng.normal(size=6 * levels)
    frame = pd.DataFrame({"g": g, "x": x, "y": np.sin(g) + x * np.cos(g) + rng.normal(size=len(g))})
    (contender,) = api.job({"formula": formula}, frame, ["stan"], {}, {}).live
    program, gaussian = contender.program, contender.plan.gaussian
    assert (bool(gaussian.bend), gaussian.local.shape[1]) == (is_bent, gathers)
    model, _ = build(program.whitened, Data(program, program.inputs, False).text(gaussian))
    z = rng.normal(size=(5, len(gaussian.mean)))
    points, jacobians = gaussian.forward(z)
    expected = log_posterior(contender.model, points) + jacobians
    assert np.ptp([density(model, row)[0] for row in z] - expected) < 1e-8
    assert gaussian.whiten(points) == pytest.approx(z)
    assert gaussian.dense().colour(z) == pytest.approx(points)
    assert gaussian.colour(z[0]) == pytest.approx(points[0])
