"""Summaries in which each row counts as often as its weight says."""

from typing import Any

import numpy as np

from harness.arrays import Array


def mean(x: Any, weights: Array) -> Any:
    """Average along the last axis."""
    return np.mean(x * weights, axis=-1) / np.mean(weights) if np.ptp(weights) else np.mean(x, -1)


def sd(x: Array, weights: Array) -> Any:
    return np.sqrt(mean((x - mean(x, weights)[..., None]) ** 2, weights))


def error_of_sum(x: Array, weights: Array) -> float:
    """Return the standard error of the weighted sum, from the sample variance, as ArviZ does."""
    if (count := max(weights.sum(), len(x))) < 2:
        return 0.0
    return float(np.sqrt(weights @ (x - mean(x, weights)) ** 2 * count / (count - 1)))


def quantiles(x: Array, probabilities: Any, weights: Array) -> Any:
    """Between two values, it takes the middle, as a median does."""
    if not np.ptp(weights):
        return np.quantile(x, probabilities)
    below = np.quantile(x, probabilities, weights=weights, method="inverted_cdf")
    return (below - np.quantile(-x, 1 - probabilities, weights=weights, method="inverted_cdf")) / 2
