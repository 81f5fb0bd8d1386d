"""Default priors, scaled to the data, after Gelman, Hill and Vehtari (2020, section 9.5)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from harness.arrays import Array
from harness.model import weighted
from harness.spec.basis import Basis
from harness.spec.families import FAMILIES, LINKS
from harness.spec.pilot import Groups, Pilot, Response
from harness.spec.unseen import widening

WIDTH = 2.5


def normal(mean: float, sd: float) -> str:
    """Write a prior in few digits. What is shown is what is in force, so a port can copy it."""
    decimals = 2 - math.floor(math.log10(sd / WIDTH))
    return f"normal({round(float(mean), decimals) + 0.0:.15g}, {sd:.3g})"


def _spread(values: Array, weights: Array) -> float:
    """Return the sd; for constant values their size, and for zeros 1."""
    return (
        float(weighted.sd(values, weights) or np.ptp(values))
        if np.ptp(values)
        else abs(float(values[0])) or 1.0
    )


def _true_spread(response: Response, offset: Array | float) -> float:
    """Return the response's spread about its recorded mean, with what bounds hide of it."""
    values, weights = response.y / response.trials - offset, response.weights
    # A few estimates can lie far closer together than their errors, by chance.
    spread = max(_spread(values, weights), response.error)
    if response.ends is None:
        return spread
    ends, limits = (response.ends - offset - weighted.mean(values, weights)) / spread
    return spread * widening(ends, limits, weights)


def _bulk(values: Array, weights: Array) -> tuple[float, float]:
    """Return the median, and by what factor over WIDTH the sd exceeds that of the bulk."""
    middle, sd = (
        float(weighted.quantiles(values, 0.5, weights)),
        float(weighted.sd(values, weights)),
    )
    gaps = np.abs(values - middle)
    if not (apart := gaps > 1e-9 * max(sd, 1e-4 * abs(middle))).any():
        return middle, 1
    # The median gap of a normal is two thirds of its sd.
    return middle, max(
        1, sd / (WIDTH * 1.5 * float(weighted.quantiles(gaps[apart], 0.5, weights[apart])))
    )


@dataclass(frozen=True, eq=False)
class Defaults:
    """Works out the numbers only when a prior is left to them."""

    response: Response
    # The population's columns and their values, if there are any.
    basis: Basis | None
    values: list[Array]
    groups: list[Groups]

    @cached_property
    def _simplified(self) -> tuple[Response, Array]:
        return self.response.simplified()

    @property
    def _plain(self) -> Response:
        return self._simplified[0]

    @cached_property
    def _centre(self) -> float:
        """The link of the mean response, less the offset."""
        response = self._plain
        y, offset, link, weights = response.y, response.offset, response.link, response.weights
        if response.kind == "p":
            mean = (weights @ y + 0.5) / (weights @ response.trials + 1)
        else:
            mean = weighted.mean(y if link == "identity" else np.abs(y), weights)
            mean = mean if link == "identity" else mean or 1 / weights.sum()
        shift = weighted.mean(offset, weights)
        if link == "log":
            shift = special.logsumexp(offset, b=weights) - math.log(weights.sum())
        return float(LINKS[link].forward(mean) - shift)

    @cached_property
    def _level(self) -> Array | None:
        return self.basis.centred.level if self.basis else None

    @cached_property
    def _usual_unit(self) -> float:
        response, unit = self._plain, 1.0
        if response.link == "identity":
            unit = _true_spread(response, response.offset)
        if self.response.kind == "size" and self.response.link != "identity":
            unit = max(unit, 1.0)
        # Where no columns make a constant, any effect may have to carry the response's level too.
        return math.hypot(unit, self._centre) if self._level is None else unit

    @cached_property
    def _shown(self) -> tuple[Array, float]:
        """The effects that the data leave in no doubt, and the groups' sd, on the link's scale."""
        response, rows = self._simplified
        if response.link == "identity" and not self.groups:
            return np.zeros(len(self.values)), 0.0
        columns, width = np.empty((0, len(self.response.y))), WIDTH * self._usual_unit
        if self.basis:
            centred = self.basis.centred
            scaling = centred.unmixing * (width / centred.spreads)
            scaling[:, list(self.basis.aliases)] = 0
            columns = scaling.T @ np.array(self.values)
        pilot = Pilot(
            response.totalled(), columns[:, rows], 0.0 if self._level is None else self._centre
        )
        groups = [Groups(x.codes[rows], [c[rows] for c in x.columns]) for x in self.groups]
        effects, spreads = zip((pilot.effects, 0.0), *map(pilot.within, groups), strict=True)
        return width * np.max(effects, axis=0), max(spreads)

    @cached_property
    def unit(self) -> float:
        """What counts as a large change of the linear predictor."""
        spread = self._shown[1]
        return spread if spread > WIDTH * self._usual_unit else self._usual_unit

    @cached_property
    def coefficients(self) -> tuple[Array, Array]:
        """The means and sds of the centred columns' coefficients."""
        assert self.basis
        spreads, effects = self.basis.centred.spreads, self._shown[0]
        sizes = np.where(effects > WIDTH * self._usual_unit, effects, 0)
        means = np.zeros(len(spreads)) if self._level is None else self._centre * self._level
        sds = WIDTH * np.maximum(self.unit, sizes) / spreads
        distribution = FAMILIES[self.response.family].distribution
        if distribution.is_gaussian and self.response.link == "identity":
            return means, sds
        # Other families can write off a few far-out rows, and follow the slope among the rest.
        middles, factors = np.transpose(
            [
                _bulk(x, self.response.weights)
                for x in self.basis.centred.unmixing.T @ np.array(self.values)
            ]
        )
        wide = np.maximum(sds, WIDTH * self.unit * factors / spreads)
        # The predictors' means then lie outside the bulk, where that slope moves the level.
        shift = np.linalg.norm(middles * np.sqrt(wide**2 - sds**2))
        return means, wide if self._level is None else np.hypot(wide, shift * self._level)

    def group_sd(self, size: float) -> str:
        """Return the prior of an effect's sd, given the effect that moves the predictor by 1."""
        return f"exponential({1 / (self.unit * size):.3g})"

    def curve_sd(self, size: float) -> str:
        """As `group_sd`, with a heavy tail: a curve with sharp bends needs far more than others."""
        return f"half_student_t(3, {WIDTH * self.unit * size:.3g})"

    def other(self, template: str) -> str:
        is_identity = self._plain.link == "identity"
        size = self._usual_unit if is_identity else _true_spread(self._plain, 0.0)
        return template.format(rate=f"{1 / size:.3g}")


@dataclass(frozen=True, eq=False)
class FurtherDefaults(Defaults):
    """For the predictor of another parameter. Its link takes out the units, and it has no pilot."""

    # A typical value of the predictor, less its offset.
    level: float

    @cached_property
    def _centre(self) -> float:
        return self.level

    @cached_property
    def _usual_unit(self) -> float:
        return math.hypot(1, self.level) if self._level is None else 1.0

    @cached_property
    def _shown(self) -> tuple[Array, float]:
        return np.zeros(len(self.values)), 0.0
