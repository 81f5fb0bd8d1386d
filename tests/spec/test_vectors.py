"""Vectors, matrices, lags, kernels and mixtures, as a spec writes them."""

import numpy as np
import pytest
import yaml

from harness.model.evaluate import constrain, log_posterior
from harness.optimize.stable import for_sampling
from tests.support import problem
from tests.vector_specs import SPECS, table


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("reference", SPECS)
def test_the_density_is_scipys(reference, seed):
    model = for_sampling(problem(table(seed), **yaml.safe_load(SPECS[reference])).model)
    points = np.random.default_rng(seed).normal(size=(3, model.dimension))
    scope = constrain(model, points)
    expected = [
        sum(map(np.sum, reference(table(seed), **{name: scope[name][i] for name in model.slices})))
        for i in range(len(points))
    ]
    np.testing.assert_allclose(log_posterior(model, points, jacobian=False), expected, rtol=1e-9)
