"""Ranks among autocorrelated draws whose law is exactly right."""

import numpy as np
from scipy import signal

from harness.calibration import uniformity


def p_values(ranks):
    law = uniformity.uniformity(ranks.shape[1])
    return np.array([law.p_value(row) for row in ranks])


def _chains(rho, length, count, rng):
    """Return the spaced draws of stationary AR(1) chains, which are such a chain again."""
    rho **= length / (size := uniformity.FINER * uniformity.DRAWS)
    noise = rng.standard_normal((size, count))
    noise[1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=0)


def ranks(rho, count, rng):
    """Each chain starts at 1,000 draws, and is doubled until its ESS is enough."""
    found, length = [], 1000
    while count:
        size, pieces, count = count, 1 + count // 5000, 0
        for part in np.array_split(np.arange(size), pieces):
            draws = _chains(rho, length, len(part), rng)
            is_enough = uniformity.effective_sizes(draws) >= uniformity.LEAST_ESS
            found += [*uniformity.ranks_of(rng.standard_normal(len(part)), draws, rng)[is_enough]]
            count += int((~is_enough).sum())
        length *= 2
    return rng.permutation(found)
