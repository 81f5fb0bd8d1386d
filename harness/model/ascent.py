"""Newton's method with a line search, on many problems at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness.arrays import Array

# The multiples of a step that are tried together.
_LONGER, _SHORTER = 2.0 ** np.arange(1, 5), 3.0 ** -np.arange(1, 5)
# A step is not shortened once it promises less than this.
_LEAST_RISE = 1e-6

# Each takes points, and the numbers of the problems that they belong to.
# This returns their heights, Newton's steps, and the slopes along those: NaN ends a climb.
type Survey = Callable[[Array, Array], tuple[Array, Array, Array]]
# This one's points have axes (problem, try, coordinate). It returns their heights.
type Heights = Callable[[Array, Array], Array]


class Ascent(NamedTuple):
    # Each problem's last survey was of its point here.
    points: Array
    # Still rising but unable to move, as at a kink; and still rising when the steps ran out.
    is_stuck: Array
    is_unfinished: Array


@np.errstate(all="ignore")
def ascend(
    survey: Survey, heights: Heights, starts: Array, tolerance: Array | float, steps: int
) -> Ascent:
    """Climb from each start until the slope along its step is below the tolerance."""
    count, points = len(starts), starts.copy()
    found = Ascent(points, np.zeros(count, dtype=bool), np.zeros(count, dtype=bool))
    active, tolerances = np.arange(count), np.broadcast_to(tolerance, count)
    for left in range(steps, -1, -1):
        values, step, slopes = survey(points[active], active)
        is_rising = np.isfinite(values + slopes) & (slopes >= tolerances[active])
        active, values, step, slopes = (x[is_rising] for x in (active, values, step, slopes))
        if not left or not len(active):
            found.is_unfinished[active] = True
            break
        lengths = _step_lengths(heights, active, points[active], step, values, slopes)
        found.is_stuck[active] = lengths == 0
        active, moves = active[lengths > 0], (lengths[:, None] * step)[lengths > 0]
        if not len(active):
            break
        points[active] += moves
    return found


def _step_lengths(
    heights_at: Heights, problems: Array, points: Array, steps: Array, values: Array, slopes: Array
) -> Array:
    """Return a multiple of each step that leads higher, or 0 if none does."""
    heights = heights_at((points + steps)[:, None], problems)[:, 0]
    has_risen = heights > values
    lengths, best = has_risen * 1.0, np.where(has_risen, heights, values)
    # Far from the mode, an exponential wall makes Newton's steps much too short.
    pending = np.flatnonzero(~has_risen | ((slopes > 1) & (heights - values > 0.6 * slopes)))
    last = np.ones(len(points))
    while len(pending):
        tried = last[pending, None] * np.where(has_risen[pending, None], _LONGER, _SHORTER)
        ends = points[pending, None] + tried[..., None] * steps[pending, None]
        heights = np.fmax(heights_at(ends, problems[pending]), -np.inf)
        is_higher = heights.max(axis=1) > best[pending]
        highest = tried[np.arange(len(tried)), heights.argmax(axis=1)]
        lengths[pending[is_higher]] = highest[is_higher]
        best[pending], last[pending] = np.maximum(best[pending], heights.max(axis=1)), tried[:, -1]
        is_too_long = ~is_higher & (tried[:, -1] * slopes[pending] > _LEAST_RISE)
        pending = pending[
            np.where(has_risen[pending], lengths[pending] == last[pending], is_too_long)
        ]
    return lengths
