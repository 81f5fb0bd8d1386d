"""A rough fit of a regression, which shows whether its effects outgrow the usual priors.

An effect counts only as far as it lies beyond its errors. Under separation the errors outgrow the
estimates, so it counts for nothing and the usual prior holds it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from harness.arrays import Array
from harness.model.ascent import ascend
from harness.spec.families import FAMILIES, LINKS

# The pilot's own priors have this precision, where the usual ones have 1.
_RIDGE = 1e-10
_MAX_STEPS = 40
_EDGE = 1e-12


def _beyond_doubt(estimates: Array, doubts: Array) -> Array:
    return np.asarray(np.nan_to_num(np.maximum(np.abs(estimates) - doubts, 0), posinf=0))


def _covariance(columns: Array, weights: Array) -> Array:
    information = np.nan_to_num((columns * weights) @ columns.T, posinf=0, neginf=0)
    values, vectors = np.linalg.eigh(information)
    floor = max(_RIDGE, 1e-14 * values.max(initial=0))
    return np.asarray((vectors / np.maximum(values, floor)) @ vectors.T)


class Groups(NamedTuple):
    # Each row's group, and the columns whose slopes vary by group.
    codes: Array
    columns: list[Array]


def _spread_of_slopes(codes: Array, x: Array, residuals: Array, weights: Array) -> float:
    """Return the sd that the groups' slopes must have, for a column in units of its sd."""
    x = (x - (np.bincount(codes, weights * x) / np.bincount(codes, weights))[codes]) / x.std()
    information = np.bincount(codes, weights * x**2)
    varies = information > _EDGE * np.bincount(codes, weights)
    if not varies.any():
        return 0.0
    slopes = np.where(varies, np.bincount(codes, weights * x * residuals) / information, 0)
    freedom = len(codes) - len(varies) - varies.sum()
    dispersion = np.fmax(weights @ (residuals - slopes[codes] * x) ** 2 / freedom, _EDGE)
    doubts = special.stdtrit(freedom, 0.975) * np.sqrt(dispersion / information)
    # The median is deaf to flukes, and that of a normal's size is two thirds of its sd.
    return 1.5 * float(np.median(_beyond_doubt(slopes, doubts)[varies]))


@dataclass(frozen=True, eq=False)
class Response:
    y: Array
    trials: Array
    offset: Array
    family: str
    link: str
    # How many times each row counts.
    weights: Array
    # Under censoring or truncation, with axes (2, 2, row): the least and the greatest that each
    # true value can be, and then those that could have entered the table.
    ends: Array | None = None
    # The root mean square of any known standard errors.
    error: float = 0.0

    @property
    def kind(self) -> str:
        """`p` for a probability, `mean` for a count and `loc` for a measurement, or another."""
        return FAMILIES[self.family].kind

    def simplified(self) -> tuple[Response, Array]:
        """Return one of those three kinds that has about the same predictor, and its rows."""
        y, trials, rows = self.y, self.trials, np.ones(len(self.y), dtype=bool)
        distribution = FAMILIES[self.family].distribution
        # After a count's first event, the rest follow the inner law, whatever zeros are added.
        fewer = trials - (self.kind == "p")
        if distribution.has_atom and (telling := (y > 0) & (fewer > 0)).any():
            y, trials, rows = y - distribution.support.whole, fewer, telling
        plain = replace(
            self,
            y=y[rows],
            trials=trials[rows],
            offset=self.offset[rows],
            weights=self.weights[rows],
        )
        if self.kind in ("size", "logarithm"):
            link, y = LINKS["log" if self.kind == "logarithm" else self.link], plain.y
            # A censored value may lie at an end of the support, where the link is infinite.
            if (inside := y[distribution.support.contains(y) & (y > 0)]).size:
                y = np.clip(y, inside.min(), inside.max())
            else:
                y = link.mean(np.zeros(len(y)))
            with np.errstate(divide="ignore"):
                ends = None if self.ends is None else link.forward(self.ends)
            plain = replace(plain, y=link.forward(y), link="identity", family="normal", ends=ends)
        return plain, rows

    def totalled(self) -> Response:
        """Return each row as the total of its cases, which is how the pilot takes a weight."""
        y, trials, ones = self.y * self.weights, self.trials * self.weights, np.ones(len(self.y))
        return replace(self, y=y, trials=trials, weights=ones)

    @property
    def variation(self) -> str:
        """The kind that the pilot takes it for. Under the identity link least squares will do."""
        return "loc" if self.link == "identity" else self.kind

    def mean(self, eta: Array) -> Array:
        low = -np.inf if self.variation == "loc" else 1e-300
        high = 1 - _EDGE if self.variation == "p" else np.inf
        return np.asarray(np.clip(LINKS[self.link].mean(eta), low, high))

    def variance(self, mean: Array) -> Array:
        return mean * (1 - mean) if self.variation == "p" else mean ** int(self.variation == "mean")

    def dispersion(self, mean: Array) -> float:
        if self.variation != "loc":
            return 1.0
        return float(np.mean((self.y - self.trials * mean) ** 2 / self.trials))

    def loss(self, mean: Array) -> float:
        if self.variation == "loc":
            return self.dispersion(mean) * len(mean) / 2
        rest = (
            special.xlog1py(self.trials - self.y, -mean)
            if self.kind == "p"
            else -self.trials * mean
        )
        return -float(np.sum(special.xlogy(self.y, mean) + rest))

    def linearised(self, eta: Array, mean: Array) -> tuple[Array, Array]:
        """Return each row's residual on the scale of the link, and its weight."""
        slope = LINKS[self.link].slope(eta)
        residuals = np.nan_to_num((self.y / self.trials - mean) / slope, posinf=0, neginf=0)
        return residuals, self.trials * slope**2 / self.variance(mean) / self.dispersion(mean)


class Pilot:
    """The fit of columns, one to a row, whose usual priors are unit normals about `start`."""

    @np.errstate(all="ignore")
    def __init__(self, response: Response, columns: Array, start: float) -> None:
        base, point = start + response.offset, np.zeros(len(columns))
        errors = np.full(len(columns), np.inf)

        def survey(points: Array, _: Array) -> tuple[Array, Array, Array]:
            mean = response.mean(eta := base + points[0] @ columns)
            residuals, weights = response.linearised(eta, mean)
            covariance, score = _covariance(columns, weights), columns @ (weights * residuals)
            step, errors[:] = covariance @ score, np.sqrt(covariance.diagonal())
            return np.array([-response.loss(mean)]), step[None], step[None] @ score

        def heights(points: Array, _: Array) -> Array:
            return -np.array(
                [[response.loss(response.mean(base + x @ columns)) for x in points[0]]]
            )

        # Under the identity link, only groups can hide an effect that outgrows the response.
        if response.link != "identity":
            point = ascend(survey, heights, point[None], 1e-2, _MAX_STEPS).points[0]
        self._response, self._columns, self._point = response, columns, point
        self._eta = base + point @ columns
        self._mean = response.mean(self._eta)
        # How many sds of its usual prior each coefficient must lie from that prior's centre.
        self.effects = _beyond_doubt(point, 2 * errors)

    @np.errstate(all="ignore")
    def within(self, groups: Groups) -> tuple[Array, float]:
        """Return the `effects` inside groups, and the sd that the groups must then have."""
        codes = np.unique(groups.codes, return_inverse=True)[1]
        residuals, weights = self._response.linearised(self._eta, self._mean)
        rows, total = np.vstack([self._columns, residuals]), np.bincount(codes, weights)
        means = np.nan_to_num([np.bincount(codes, weights * x) / total for x in rows])
        rows -= means[:, codes]
        covariance = _covariance(rows[:-1], weights)
        step = covariance @ (rows[:-1] @ (weights * rows[-1]))
        freedom = len(codes) - len(total) - len(step)
        residuals = rows[-1] - step @ rows[:-1]
        dispersion = max(weights @ residuals**2 / freedom, _EDGE)
        # A column may hardly vary inside groups, so that a fluke would be huge: ask for more.
        doubts = special.stdtrit(freedom, 0.9995) * np.sqrt(dispersion * covariance.diagonal())
        effects = _beyond_doubt(self._point + step, doubts)
        spreads = [self._spread(codes, np.where(effects > 1, step, 0) @ means[:-1])]
        spreads += [_spread_of_slopes(codes, x, residuals, weights) for x in groups.columns]
        return effects, max(spreads)

    def _spread(self, codes: Array, explained: Array) -> float:
        """Return how far the groups must lie from the fit, as an sd on the scale of the link."""
        response, link = self._response, LINKS[self._response.link]
        trials, half = np.bincount(codes, response.trials), 0.5 * (response.variation != "loc")
        observed, expected = (
            (np.bincount(codes, x) + half) / (trials + 2 * half * (response.kind == "p"))
            for x in (response.y, response.trials * self._mean)
        )
        shifts = link.forward(observed) - link.forward(expected) - explained
        if not (known := np.isfinite(shifts)).any():
            return 0.0
        noise = response.dispersion(observed[codes]) * response.variance(observed) / trials
        errors = np.sqrt(noise) / link.slope(link.forward(observed))
        certain = _beyond_doubt(shifts - shifts[known].mean(), 2 * errors)
        return float(np.sqrt(np.mean(certain[known] ** 2)))
