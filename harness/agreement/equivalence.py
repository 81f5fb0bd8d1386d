"""Whether draws show that posteriors are the same, to within stated margins.

A difference is *inside* when its 90% interval lies within the margin. That is two one-sided tests
at 5%, and asking it of every difference needs no correction. A difference is *outside* when its
estimate exceeds the margin and it differs from zero at a level corrected for every comparison
and every look.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from harness.agreement.diagnostics import Diagnostics, diagnose
from harness.agreement.posterior import Posterior
from harness.arrays import Array
from harness.settings import Margins

FALSE_ALARM_RATE = 0.002
CONFIDENCE = float(special.ndtri(0.95))
MAX_CORRELATED = 200
# Above this kurtosis, an sd takes too many draws to estimate, if it exists at all.
HEAVY = 10.0
_WORST_KEPT = 12


@dataclass(frozen=True)
class Gap:
    """The difference first - second in one statistic, in the units of its margin."""

    first: str
    second: str
    quantity: str
    statistic: str
    difference: float
    error: float
    margin: float
    state: str

    @property
    def reach(self) -> float:
        """How far the 90% interval goes, as a share of the margin."""
        return (abs(self.difference) + CONFIDENCE * self.error) / self.margin

    def describe(self) -> str:
        if self.statistic == "sd":
            size = (
                f"{math.expm1(min(abs(self.difference), 700)):.0%} (margin"
                f" {math.expm1(self.margin):.0%})"
            )
        else:
            unit = "" if self.statistic == "correlation" else " posterior sd"
            size = f"{abs(self.difference):.3g}{unit} (± {self.error:.2g}, margin {self.margin:g})"
        high, low = (self.first, self.second) if self.difference > 0 else (self.second, self.first)
        return (
            f"the {self.statistic} of {self.quantity} is higher in {high} than in {low}, by {size}"
        )


@dataclass
class Comparison:
    statistics: int = 0
    # The worst gaps of each pair and statistic, those outside their margins first.
    gaps: list[Gap] = field(default_factory=list)
    # Contenders whose Monte Carlo error keeps some difference undecided.
    noisy: set[str] = field(default_factory=set)
    heavy_tailed: list[str] = field(default_factory=list)
    not_finite: list[str] = field(default_factory=list)
    correlated: int = 0
    eligible: int = 0
    posteriors: Mapping[str, Posterior] = field(default_factory=dict, repr=False)

    def having(self, state: str) -> list[Gap]:
        return [gap for gap in self.gaps if gap.state == state]

    @property
    def verdict(self) -> str:
        if self.having("outside"):
            return "disagree"
        return "inconclusive" if self.having("undecided") or not self.statistics else "agree"


@dataclass(frozen=True, eq=False)
class _Estimates:
    values: Array
    errors: Array
    # Degrees of freedom of the errors.
    degrees: Array


class _Side:
    """One contender's estimates of the compared quantities, NaN for those that it lacks."""

    def __init__(self, posterior: Posterior, keys: list[tuple[str, int]]) -> None:
        position = {key: row for row, key in enumerate(posterior.keys)}
        self.posterior, self.has = posterior, np.array([key in position for key in keys])
        self.rows = np.array([position.get(key, 0) for key in keys])
        self.d: Diagnostics = posterior.diagnostics.select(self.rows)
        self.is_finite = np.isfinite(self.d.sd)
        self._tamed: dict[int, Array] = {}

    def tame(self, columns: Array, centre: Array, scale: Array) -> None:
        x = self.posterior.draws[self.rows[columns]]
        x = np.arcsinh((x - centre[:, None, None, None]) / scale[:, None, None, None])
        self._tamed = dict(zip(columns.tolist(), x, strict=True))
        self.d.overwrite(columns, diagnose(x, self.posterior.coupled, self.posterior.threads))

    def correlations(self, columns: Array) -> _Estimates:
        """Estimate each correlation, and its error from batch means of its influence function."""
        x = np.stack(
            [self._tamed.get(c, self.posterior.draws[self.rows[c]]) for c in columns.tolist()]
        )
        x = x.swapaxes(2, 3) if self.posterior.coupled else x
        x = (x.reshape(len(x), -1) - self.d.mean[columns, None]) / self.d.sd[columns, None]
        slowest = np.nanmin(
            np.minimum(self.d.ess_mean, self.d.ess_square)[columns], initial=x.shape[1]
        )
        count = int(np.clip(slowest / 40, 8, 128))
        batches = x[:, : x.shape[1] // count * count].reshape(len(x), count, -1).swapaxes(0, 1)
        products = batches @ batches.swapaxes(1, 2) / batches.shape[2]
        i, j = np.triu_indices(len(x), 1)
        squares, products = products.diagonal(axis1=1, axis2=2), products[:, i, j]
        variances = squares.mean(axis=0)
        rho = products.mean(axis=0) / np.sqrt(variances[i] * variances[j])
        influence = products - rho / 2 * (squares[:, i] + squares[:, j])
        return _Estimates(
            rho, influence.std(axis=0, ddof=1) / math.sqrt(count), np.full(len(rho), count - 1)
        )


def _marginals(d: Diagnostics, unit: Array) -> Iterator[tuple[str, _Estimates]]:
    # An event that one contender never saw still has the other's Monte Carlo error.
    spread = np.where(d.is_discrete, np.maximum(d.sd / unit, 1), d.sd / unit)
    yield "mean", _Estimates(d.mean / unit, spread / np.sqrt(d.ess_mean), d.ess_mean / 20)
    log_sd = np.log(np.maximum(d.sd, 1e-12 * unit))
    yield "sd", _Estimates(log_sd, d.sd_error, d.ess_square / 30)
    for k, name in enumerate(["5% quantile", "95% quantile"]):
        yield (
            name,
            _Estimates(d.tails[:, k] / unit, d.tail_error[:, k] / unit, np.sqrt(d.ess_tails[:, k])),
        )


def shared_keys(posteriors: Mapping[str, Posterior]) -> list[tuple[str, int]]:
    """Return the quantities that two or more contenders have."""
    counts = Counter(key for p in posteriors.values() for key in dict.fromkeys(p.keys))
    return [key for key, count in counts.items() if count > 1]


def compare(
    posteriors: Mapping[str, Posterior], margins: Margins, looks: int, seed: int
) -> Comparison:
    keys, result = shared_keys(posteriors), Comparison(posteriors=posteriors)
    if not keys:
        return result
    sides = {name: _Side(posterior, keys) for name, posterior in posteriors.items()}
    with np.errstate(all="ignore"):
        tests = list(_tests(sides, [label for label, _ in keys], margins, seed, result))
    result.statistics = sum(int(test.counts.sum()) for test in tests)
    for test in tests:
        test.judge(FALSE_ALARM_RATE / (looks * max(result.statistics, 1)), result)
    order = {"outside": 0, "undecided": 1, "inside": 2}
    result.gaps.sort(
        key=lambda g: (
            order[g.state],
            -abs(g.difference) / g.margin if g.state == "outside" else -g.reach,
        )
    )
    return result


def is_precise(posterior: Posterior, margins: Margins) -> bool:
    """Whether these draws and as good a set from the same posterior would almost surely agree."""
    found = compare({"first": posterior, "second": posterior}, margins, 1, 0)
    luck = -special.ndtri(FALSE_ALARM_RATE / max(found.statistics, 1))
    return all((CONFIDENCE + luck) * gap.error < gap.margin for gap in found.gaps)


@dataclass(frozen=True, eq=False)
class _Test:
    names: tuple[str, str]
    statistic: str
    # One label for each estimate, or two for a correlation.
    labels: tuple[Array, ...]
    margin: float
    first: _Estimates
    second: _Estimates
    counts: Array

    def judge(self, level: float, result: Comparison) -> None:
        a, b = self.first, self.second
        difference, error = a.values - b.values, np.hypot(a.errors, b.errors)
        size = np.abs(difference)
        inside = size + CONFIDENCE * error < self.margin
        outside = (size > self.margin) & self.counts
        degrees = np.maximum(np.minimum(a.degrees, b.degrees)[outside], 2)
        outside[outside] = size[outside] > -special.stdtrit(degrees, level / 2) * error[outside]
        undecided = self.counts & ~inside & ~outside
        for name, own, other in zip(self.names, (a, b), (b, a), strict=True):
            if (undecided & ~(own.errors < 0.5 * other.errors)).any():
                result.noisy.add(name)
        rank = np.nan_to_num(size + CONFIDENCE * error, nan=np.inf, posinf=1e9) + 1e10 * outside
        for i in np.argsort(np.where(self.counts, -rank, np.inf))[
            : min(_WORST_KEPT, self.counts.sum())
        ]:
            state = "outside" if outside[i] else "inside" if inside[i] else "undecided"
            quantity = " and ".join(str(labels[i]) for labels in self.labels)
            result.gaps.append(
                Gap(
                    *self.names,
                    quantity,
                    self.statistic,
                    float(difference[i]),
                    float(error[i]),
                    self.margin,
                    state,
                )
            )


def _tests(
    sides: dict[str, _Side], labels: list[str], margins: Margins, seed: int, result: Comparison
) -> Iterator[_Test]:
    def across(name: str) -> Array:
        return np.ma.masked_invalid(
            [np.where(s.has, getattr(s.d, name), np.nan) for s in sides.values()]
        )

    names = np.array(labels)
    lost = np.any([side.has & ~side.is_finite for side in sides.values()], axis=0)
    everywhere = np.all([~side.has | ~side.is_finite for side in sides.values()], axis=0)
    result.not_finite = names[everywhere].tolist()
    scale = np.ma.filled(across("quartile_range").mean(axis=0), 0)
    is_heavy = np.ma.filled(across("kurtosis").min(axis=0) > HEAVY, False) & (scale > 0) & ~lost
    if is_heavy.any():
        result.heavy_tailed = names[is_heavy].tolist()
        centre = np.ma.filled(across("median").mean(axis=0), 0)
        for side in sides.values():
            side.tame(np.flatnonzero(is_heavy), centre[is_heavy], scale[is_heavy])
    # What one contender samples, another may work out from its own parameters.
    is_sampled = np.any([s.has & s.posterior.sampled[s.rows] for s in sides.values()], axis=0)
    usable = [s.has & is_sampled & (s.d.sd > 0) & ~s.d.is_discrete for s in sides.values()]
    columns = np.flatnonzero(np.sum(usable, axis=0) >= 2)
    result.eligible = len(columns)
    if len(columns) > MAX_CORRELATED:
        # Scalars come first, since group effects would crowd them out.
        keys = np.random.default_rng(seed).random(len(columns)) + np.char.endswith(
            names[columns], "]"
        )
        columns = np.sort(columns[keys.argsort()[:MAX_CORRELATED]])
    result.correlated = len(columns)
    correlations = (
        [side.correlations(columns) for side in sides.values()] if len(columns) > 1 else []
    )
    i, j = (columns[k] for k in np.triu_indices(len(columns), 1))
    limits = {"mean": margins.mean, "sd": math.log1p(margins.sd)}
    for (m, (first, a)), (n, (second, b)) in itertools.combinations(enumerate(sides.items()), 2):
        both, unit = a.has & b.has & ~everywhere, np.sqrt((a.d.sd**2 + b.d.sd**2) / 2)
        # Constants, and quantities that are constant but for rounding, must match to 7 digits.
        floor = 1e-12 * np.maximum(np.abs(a.d.mean), np.abs(b.d.mean))
        is_constant = unit <= floor
        unit = np.where(is_constant, np.maximum(1e6 * floor, 1e-300), unit)
        is_rare = a.d.is_binary & b.d.is_binary | (a.d.is_discrete & b.d.is_discrete & (scale == 0))
        applies = {"mean": both, "sd": both & ~is_rare & ~is_constant}
        smooth = applies["sd"] & ~(a.d.is_discrete & b.d.is_discrete)
        for (statistic, x), (_, y) in zip(
            _marginals(a.d, unit), _marginals(b.d, unit), strict=True
        ):
            margin = limits.get(statistic, margins.quantile)
            yield _Test(
                (first, second), statistic, (names,), margin, x, y, applies.get(statistic, smooth)
            )
        if correlations:
            counts = usable[m][i] & usable[m][j] & usable[n][i] & usable[n][j]
            yield _Test(
                (first, second),
                "correlation",
                (names[i], names[j]),
                margins.correlation,
                correlations[m],
                correlations[n],
                counts,
            )
