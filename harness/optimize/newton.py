"""Newton's method on a model's log density, from many starts at once."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.ascent import ascend
from harness.model.derivatives import Curvature, Derivatives
from harness.model.evaluate import log_posterior_in_parts
from harness.optimize.quadratic import Quadratic

MAX_STEPS = 200
TOLERANCE = 1e-3


class NoMode(ArithmeticError):
    """The search found no point where the density is finite, level and curved downwards."""


@dataclass(eq=False)
class Summits:
    """Where climbs ended. The first axis of each field runs along the climbs."""

    point: Array
    value: Array
    gradient: Array
    curvature: Curvature
    # Newton's next step.
    step: Array
    log_determinant: Array
    # Whether the density there is finite, level and curved downwards.
    is_mode: Array

    def __getitem__(self, climbs: Any) -> Summits:
        return Summits(*(getattr(self, f.name)[climbs] for f in fields(self)))

    def __setitem__(self, climbs: Any, other: Summits) -> None:
        for f in fields(self):
            getattr(self, f.name)[climbs] = getattr(other, f.name)

    @property
    def settled(self) -> Array:
        return np.asarray(self.point + self.step)

    @property
    def log_mass(self) -> Array:
        """The log of the density's integral over the free coordinates, up to a constant."""
        rise = np.where(self.is_mode, np.vecdot(self.step, self.gradient) / 2, 0)
        mass = self.value + np.minimum(rise, 10) - self.log_determinant / 2
        return np.where(np.isfinite(mass), mass, -np.inf)


def climb_each(
    derivatives: Derivatives,
    starts: Array,
    free: Array,
    tolerance: Array | float = TOLERANCE,
    steps: int = MAX_STEPS,
) -> Summits:
    """Climb over the coordinates that `free` marks, for all starts alike or for each."""
    surveyed: list[Summits] = []

    def survey(points: Array, climbs: Array) -> tuple[Array, Array, Array]:
        values, gradients, curvature = derivatives.at_each(points)
        own = free[climbs] if free.ndim > 1 else free
        quadratic = Quadratic(curvature, derivatives.partition, own)
        step, volume = quadratic.step(gradients), quadratic.log_determinant
        slopes = np.where(np.isfinite(values + volume), np.vecdot(step, gradients), np.nan)
        is_mode = np.isfinite(slopes) & quadratic.is_exact
        latest = Summits(points, values, gradients, curvature, step, volume, is_mode)
        if surveyed:
            surveyed[0][climbs] = latest
        else:
            surveyed.append(latest)
        return values, step, slopes

    def heights(points: Array, climbs: Array) -> Array:
        flat = points.reshape(-1, points.shape[-1])
        return log_posterior_in_parts(derivatives.model, flat).reshape(points.shape[:2])

    ascent, found = ascend(survey, heights, starts, tolerance, steps), surveyed[0]
    # A rising climb that cannot move is at a kink, such as a Laplace prior's.
    found.step[ascent.is_stuck] = 0
    found.is_mode[ascent.is_unfinished] = False
    return found


def climb(
    derivatives: Derivatives, start: Array, free: Array, tolerance: float = TOLERANCE
) -> Summits:
    """Climb from one start. The result has no axis along climbs."""
    summit = climb_each(derivatives, start[None], free, tolerance)[0]
    if not summit.is_mode:
        raise NoMode
    return summit
