"""Estimates, effective sample sizes and R-hat, for all quantities at once.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and tests
hold them to ArviZ's. ArviZ takes one quantity at a time, which would outlast the sampling.
"""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from harness.arrays import Array

INTERVAL = 0.95
TAILS = (0.05, 0.95)
_CHUNK = 120_000
_SHORT = 16


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """One entry for each quantity. `tails` and what belongs to them have a column for each tail."""

    mean: Array
    sd: Array
    kurtosis: Array
    median: Array
    quartile_range: Array
    interval: Array
    hdi: Array
    tails: Array
    is_discrete: Array
    is_binary: Array
    ess_bulk: Array
    ess_mean: Array
    ess_square: Array
    ess_tails: Array
    tail_error: Array
    rhat: Array

    @property
    def ess_tail(self) -> Array:
        return np.asarray(self.ess_tails.min(axis=1))

    @property
    def mcse_mean(self) -> Array:
        return np.asarray(self.sd / np.sqrt(self.ess_mean))

    @property
    def sd_error(self) -> Array:
        """The Monte Carlo error of the sd's logarithm."""
        return np.asarray(np.sqrt(np.maximum(self.kurtosis - 1, 0) / (4 * self.ess_square)))

    def select(self, rows: Array) -> Diagnostics:
        return Diagnostics(*(getattr(self, f.name)[rows] for f in fields(self)))

    def overwrite(self, rows: Array, other: Diagnostics) -> None:
        for f in fields(self):
            getattr(self, f.name)[rows] = getattr(other, f.name)


def _halves(x: Array) -> Array:
    """Split each chain in time: (quantity, chain, walker, step) gains twice the chains."""
    half = x.shape[-1] // 2
    return np.concatenate([x[..., :half], x[..., -half:]], axis=1) if half else x


def _short_lags(x: Array) -> Array:
    """Return the mean over chains of the sums of x[t] * x[t + lag], for the first few lags."""
    padded = np.zeros((*x.shape[:2], (x.shape[2] // _SHORT + 2) * _SHORT), np.float32)
    padded[..., : x.shape[2]] = x
    # Folded into rows, the products become two small matrix products, which are very fast.
    rows = padded.reshape(len(x), -1, _SHORT)
    left = rows[:, :-1].swapaxes(1, 2)
    products = np.concatenate([left @ rows[:, :-1], left @ rows[:, 1:]], axis=2)
    at = np.arange(_SHORT)[:, None]
    return np.asarray(products[:, at, at + at.T].sum(axis=1, dtype=float) / x.shape[1])


def _all_lags(x: Array) -> Array:
    n = x.shape[2]
    spectrum = np.fft.rfft(x, size := 2 ** (2 * n - 1).bit_length())
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1, dtype=float)
    return np.fft.irfft(power, size)[:, : max(n - 1 - (n - 1) % 2, 2)]


def _ess_of_chains(x: Array, briefly: bool = True) -> Array:
    """Geyer's initial monotone sequence, on axes (quantity, chain, draw)."""
    _, chains, n = x.shape
    briefly &= n > 2 * _SHORT
    means = x.mean(axis=2, dtype=float)
    centred = (x - means[..., None].astype(x.dtype)).astype(np.float32, copy=False)
    autocovariance = (_short_lags if briefly else _all_lags)(centred) / n
    variance = autocovariance[:, :1] + (means.var(axis=1, ddof=1)[:, None] if chains > 1 else 0)
    rho = 1 - (autocovariance[:, :1] * n / max(n - 1, 1) - autocovariance) / variance
    rho[:, 0] = 1
    pairs = rho[:, ::2] + rho[:, 1::2]
    goes_on = (pairs > 0).all(axis=1)
    pairs[:, -1] = -1
    end = (pairs <= 0).argmax(axis=1)
    kept = np.where(
        np.arange(pairs.shape[1]) < end[:, None], np.minimum.accumulate(pairs, axis=1), 0
    )
    time = -1 + 2 * kept.sum(axis=1) + np.maximum(rho[np.arange(len(x)), 2 * end], 0)
    ess = chains * n / np.maximum(time, 1 / np.log10(chains * n))
    if briefly and goes_on.any():
        ess[goes_on] = _ess_of_chains(x[goes_on], briefly=False)
    return np.asarray(np.where(variance[:, 0] > 0, ess, chains * n))


def _ess(x: Array, coupled: bool) -> Array:
    ess = _ess_of_chains(x.reshape(*x.shape[:2], -1))
    if not coupled or x.shape[-1] < 4:
        return ess
    # Walkers that steer one another share noise, which shows only in the ensemble's average.
    average = x.mean(axis=2)
    shrinkage = x.reshape(len(x), -1).var(axis=1) / average.reshape(len(x), -1).var(axis=1)
    return np.asarray(np.fmin(ess, _ess_of_chains(average) * shrinkage))


def _normal_scores(offsets: Array, table: Array) -> Array:
    """Return the normal scores of the ranks of the draws' offsets from their median."""
    # A sort is several times as fast as an argsort, so each number's last bits carry its place.
    low = (1 << max(offsets.size - 1, 1).bit_length()) - 1
    keys = (offsets.ravel().view(np.int64) & ~low) | np.arange(offsets.size)
    keys.view(float).reshape(len(offsets), -1).sort(axis=1)
    count, values = offsets[0].size, keys & ~low
    # Tied draws share their average rank.
    starts_run = np.empty(offsets.size, dtype=bool)
    starts_run[1:] = values[1:] != values[:-1]
    starts_run[::count] = True
    first = np.flatnonzero(starts_run)
    lengths = np.diff(first, append=offsets.size)
    scores = np.empty(offsets.size, dtype=table.dtype)
    ranks = 2 * (first - first // count * count) + lengths - 1
    scores[keys & low] = np.repeat(table[ranks], lengths)
    return scores.reshape(offsets.shape)


def _rhat(x: Array) -> Array:
    x = x.reshape(*x.shape[:2], -1)
    n = x.shape[2]
    ratio = x.mean(axis=2, dtype=float).var(axis=1, ddof=1) / x.var(axis=2, ddof=1).mean(axis=1)
    return np.asarray(np.sqrt(ratio + (n - 1) / n))


def _quantile(ordered: Array, probability: Array | float) -> Array:
    position = np.broadcast_to(np.clip(probability, 0, 1), len(ordered)) * (ordered.shape[1] - 1)
    rows, below = np.arange(len(ordered)), np.floor(position).astype(int)
    low, high = ordered[rows, below], ordered[rows, np.ceil(position).astype(int)]
    return np.asarray(low + (high - low) * (position - below))


def shortest_interval(ordered: Array) -> Array:
    span = math.floor(INTERVAL * ordered.shape[1])
    rows, start = np.arange(len(ordered)), (ordered[:, span:] - ordered[:, :-span]).argmin(axis=1)
    return np.column_stack([ordered[rows, start], ordered[rows, start + span]])


def _diagnose(x: Array, coupled: bool, table: Array) -> Diagnostics:
    def each(values: Array) -> Array:
        return values[:, None, None, None]

    x = np.array(x, order="C")
    is_finite = np.isfinite(x).all(axis=(1, 2, 3))
    x[~is_finite] = 0
    ordered, halves = np.sort(x.reshape(len(x), -1), axis=1), _halves(x)
    is_constant = ordered[:, 0] == ordered[:, -1]
    mean = np.where(is_constant, ordered[:, 0], ordered.mean(axis=1))
    sd, median = np.where(is_constant, 0, ordered.std(axis=1, ddof=1)), _quantile(ordered, 0.5)
    standard = ((halves - each(mean)) / each(np.where(sd > 0, sd, 1))).astype(np.float32)
    offsets = halves - each(median) + 0.0  # So that -0.0 has the bits of 0.0.
    squares, scores = standard * standard, _normal_scores(offsets, table)
    tails = np.column_stack([_quantile(ordered, p) for p in TAILS])
    ess_tails = np.column_stack(
        [_ess((halves <= each(q)).astype(np.float32), coupled) for q in tails.T]
    )
    # Two standard errors each way smooth the estimate of the density at the quantile.
    reach = 2 * np.sqrt(TAILS[0] * TAILS[1] / ess_tails)
    widths = [
        _quantile(ordered, p + r) - _quantile(ordered, p - r)
        for p, r in zip(TAILS, reach.T, strict=True)
    ]
    distinct = 1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
    is_whole = (ordered == np.rint(ordered)).all(axis=1)
    result = Diagnostics(
        mean=mean,
        sd=sd,
        kurtosis=(squares * squares).mean(axis=(1, 2, 3), dtype=float),
        median=median,
        quartile_range=_quantile(ordered, 0.75) - _quantile(ordered, 0.25),
        interval=np.column_stack([_quantile(ordered, (1 + s * INTERVAL) / 2) for s in (-1, 1)]),
        hdi=shortest_interval(ordered),
        tails=tails,
        is_discrete=is_whole | (distinct < ordered.shape[1] / 50),
        is_binary=distinct <= 2,
        ess_bulk=_ess(scores, coupled),
        ess_mean=_ess(standard, coupled),
        ess_square=_ess(squares, coupled),
        ess_tails=ess_tails,
        tail_error=np.column_stack(widths) / 4,
        rhat=np.fmax(_rhat(scores), _rhat(_normal_scores(np.abs(offsets), table))),
    )
    for f in fields(result):
        if (values := getattr(result, f.name)).dtype.kind == "f":
            values[~is_finite] = np.nan
    return result


def diagnose(draws: Array, coupled: bool = False, threads: int = 1) -> Diagnostics:
    """Diagnose draws with axes (quantity, chain, walker, step). Non-finite ones give NaN."""
    count = _halves(draws[:1]).size
    table = special.ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)).astype(
        np.float32
    )

    def work(part: Array) -> Diagnostics:
        with np.errstate(all="ignore"):
            return _diagnose(part, coupled, table)

    with ThreadPoolExecutor(threads) as pool:
        parts = list(
            pool.map(work, np.array_split(draws, min(len(draws), 1 + draws.size // _CHUNK)))
        )
    return Diagnostics(
        *(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Diagnostics))
    )
