"""Newton's method on a model's log density, from many starts at once."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Curvature, Derivatives
from harness.model.evaluate import log_posterior_in_parts
from harness.optimize.quadratic import Quadratic

MAX_STEPS = 200
TOLERANCE = 1e-3
# The multiples of a step that are tried together.
_LONGER, _SHORTER = 2.0 ** np.arange(1, 5), 3.0 ** -np.arange(1, 5)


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
    count, points = len(starts), starts.copy()
    values, gradients, curvature = derivatives.at_each(points)
    found = Summits(
        *(points, values, gradients, curvature),
        *(np.zeros(starts.shape), np.full(count, np.nan), np.zeros(count, dtype=bool)),
    )
    active, tolerances = np.arange(count), np.broadcast_to(tolerance, count)
    with np.errstate(all="ignore"):
        for left in range(steps, -1, -1):
            quadratic = Quadratic(
                curvature, derivatives.partition, free[active] if free.ndim > 1 else free
            )
            step = found.step[active] = quadratic.step(gradients)
            found.log_determinant[active] = quadratic.log_determinant
            slope = np.vecdot(step, gradients)
            is_sound = np.isfinite(slope + values + quadratic.log_determinant)
            is_rising, lengths = is_sound & (slope >= tolerances[active]), np.zeros(len(active))
            if left and is_rising.any():
                lengths[is_rising] = _step_lengths(
                    derivatives, *(x[is_rising] for x in (points[active], step, values, slope))
                )
            # A rising climb that cannot move is at a kink, such as a Laplace prior's.
            is_stuck = is_rising & (lengths == 0)
            found.step[active[is_stuck]] = 0
            found.is_mode[active] = is_sound & quadratic.is_exact & (~is_rising | bool(left))
            active, moves = active[lengths > 0], (lengths[:, None] * step)[lengths > 0]
            if not len(active):
                break
            points[active] += moves
            values, gradients, curvature = derivatives.at_each(points[active])
            found.value[active], found.gradient[active] = values, gradients
            found.curvature[active] = curvature
    return found


def climb(derivatives: Derivatives, start: Array, free: Array) -> Summits:
    """Climb from one start. The result has no axis along climbs."""
    summit = climb_each(derivatives, start[None], free)[0]
    if not summit.is_mode:
        raise NoMode
    return summit


def _step_lengths(
    derivatives: Derivatives, points: Array, steps: Array, values: Array, slopes: Array
) -> Array:
    """Return a multiple of each step that leads higher, or 0 if none does."""
    heights = log_posterior_in_parts(derivatives.model, points + steps)
    has_risen = heights > values
    lengths, best = has_risen * 1.0, np.where(has_risen, heights, values)
    # Far from the mode, an exponential wall makes Newton's steps much too short.
    pending = np.flatnonzero(~has_risen | ((slopes > 1) & (heights - values > 0.6 * slopes)))
    last = np.ones(len(points))
    while len(pending):
        tried = last[pending, None] * np.where(has_risen[pending, None], _LONGER, _SHORTER)
        ends = points[pending, None] + tried[..., None] * steps[pending, None]
        heights = log_posterior_in_parts(derivatives.model, ends.reshape(-1, ends.shape[-1]))
        heights = heights.reshape(tried.shape)
        is_higher = heights.max(axis=1) > best[pending]
        lengths[pending[is_higher]] = tried[np.arange(len(tried)), heights.argmax(axis=1)][
            is_higher
        ]
        best[pending], last[pending] = np.maximum(best[pending], heights.max(axis=1)), tried[:, -1]
        is_too_long = ~is_higher & (tried[:, -1] * slopes[pending] > 1e-3 * TOLERANCE)
        pending = pending[
            np.where(has_risen[pending], lengths[pending] == last[pending], is_too_long)
        ]
    return lengths
