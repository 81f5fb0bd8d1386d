"""Pareto-smoothed importance weights, for many sets of ratios at once.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), and tests hold it to ArviZ's.
ArviZ takes one set at a time, and importing it takes longer than most fits.
"""

import math

import numpy as np
from scipy import special

from harness.arrays import Array


def _fit(excess: Array) -> tuple[Array, Array]:
    """Return each sorted row's generalised Pareto shape and scale (Zhang and Stephens 2009)."""
    n = excess.shape[1]
    size, quartile = 30 + math.isqrt(n), excess[:, int(n / 4 + 0.5) - 1, None]
    grid = 1 / excess[:, -1:] + (1 - np.sqrt(size / np.arange(0.5, size))) / (3 * quartile)
    shapes = np.column_stack([np.log1p(-rate[:, None] * excess).mean(axis=1) for rate in grid.T])
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    rate = (grid * special.softmax(profile, axis=1)).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    # A weak prior draws the shape towards 1/2. Ties leave no tail to fit.
    return np.where(quartile > excess[:, :1], (n * shape + 5) / (n + 10), np.nan), -shape / rate


def smoothed(log_ratios: Array) -> tuple[Array, Array]:
    """Return each row's normalised log weights and its Pareto k, which is NaN if it has no tail."""
    count = log_ratios.shape[1]
    length = max(min(count // 5, math.isqrt(9 * count)), 5)
    logs = log_ratios - log_ratios.max(axis=1, keepdims=True)
    rows, top = np.arange(len(logs))[:, None], logs.argpartition(-length - 1)[:, -length - 1 :]
    top = top[rows, logs[rows, top].argsort()]
    cutoff, tail = np.exp(logs[rows, top[:, :1]]), top[:, 1:]
    with np.errstate(all="ignore"):
        shape, scale = _fit(np.exp(logs[rows, tail]) - cutoff)
        survival = np.log1p(-np.arange(0.5, length) / length)
        quantiles = np.log(cutoff + scale * np.expm1(-shape * survival) / shape)
    logs[rows, tail] = np.where(np.isfinite(quantiles), np.minimum(quantiles, 0), logs[rows, tail])
    return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True)), shape[:, 0]
