"""Scans a parameter that enters a curve, such as a peak's position, for narrow modes.

Such a mode may draw in almost none of the starts, and a climb cannot see it from outside.
"""

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.evaluate import constrain, unconstrain
from harness.model.simulate import draw_parameter
from harness.model.tree import Model, Parameter
from harness.optimize import structure
from harness.optimize.laplace import Landscape
from harness.optimize.newton import climb_each

# The values that are tried, for all coordinates together, follow from this much work.
FEWEST, MOST, WORK = 300, 3_000, 1e9
MOST_COORDINATES, PEAKS = 12, 6
_AT_ONCE = 2e7


def _values(
    model: Model, parameter: Parameter, point: Array, count: int, rng: np.random.Generator
) -> Array:
    """Return values of its coordinates: from its prior, and from the columns that it may meet."""
    scope, size = constrain(model, point), model.size(*parameter.dims)
    read = model.reads(*(expr for item in model.likelihoods for expr in item.law.exprs))
    columns = [x.value.ravel() for name, x in model.inputs.items() if name in read and x.dims]
    evenly = np.linspace(0, 1, count // max(len(columns), 1))
    from_data = np.ravel([np.quantile(np.unique(column), evenly) for column in columns])
    tried = np.vstack(
        [draw_parameter(parameter, scope, count, rng), np.outer(from_data, np.ones(size))]
    )
    values = {name: np.tile(scope[name], (len(tried), 1)) for name in model.slices}
    return unconstrain(model, values | {parameter.name: tried})[:, model.slices[parameter.name]]


def _heights(derivatives: Derivatives, points: Array, inner: Array) -> tuple[Array, Array]:
    """Take one Newton step of the inner coordinates. Return where to, and the height foreseen."""
    ends, heights = [], []
    for part in np.array_split(
        points, min(1 + int(len(points) * derivatives.work / _AT_ONCE), len(points))
    ):
        summits = climb_each(derivatives, part, inner, steps=0)
        ends.append(summits.settled)
        heights.append(summits.value + np.vecdot(summits.step, summits.gradient) / 2)
    return np.concatenate(ends), np.nan_to_num(np.concatenate(heights), nan=-np.inf, posinf=-np.inf)


def promising_starts(landscape: Landscape, base: Array, rng: np.random.Generator) -> Array:
    """Move one coordinate of `base` at a time, and return the highest peaks."""
    model, mode, names = landscape.model, landscape.modes[0], structure.nonlinear(landscape.model)
    starts = [np.empty((0, model.dimension))]
    chosen = sorted(
        (p for p in model.parameters if p.name in names), key=lambda p: model.size(*p.free_dims)
    )
    places = [(p, k) for p in chosen for k in range(model.size(*p.free_dims))][:MOST_COORDINATES]
    if not places:
        return starts[0]
    inner = structure.all_but(model, structure.bent(model))
    count = int(np.clip(WORK / landscape.derivatives.work, FEWEST, MOST)) // (3 * len(places))
    sds = np.sqrt(mode.gaussian.variances())
    for parameter, element in places:
        at = model.slices[parameter.name].start + element
        nearby = mode.point[at] + sds[at] * np.sinh(np.linspace(-8, 8, count // 2))
        values = np.append(_values(model, parameter, base, count, rng)[:, element], nearby)
        values = np.unique(values[np.isfinite(values)])
        points = np.tile(base, (len(values), 1))
        points[:, at] = values
        ends, heights = _heights(landscape.derivatives, points, inner)
        peaks = 1 + np.flatnonzero((heights[1:-1] > heights[:-2]) & (heights[1:-1] > heights[2:]))
        starts.append(ends[peaks[np.argsort(-heights[peaks])[:PEAKS]]])
    return np.concatenate(starts)
