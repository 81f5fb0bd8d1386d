"""Chooses where to climb from, and which of the modes that are found matter."""

from __future__ import annotations

import itertools

import numpy as np

from harness.arrays import Array
from harness.model.evaluate import Scope, constrain, evaluate, log_posterior_in_parts, unconstrain
from harness.model.simulate import draw_parameter, draw_prior
from harness.model.tree import Model
from harness.optimize import scan, structure
from harness.optimize.laplace import Landscape, Mode
from harness.optimize.newton import climb_each

MAX_SHARED, MAX_SCALES = 2_500, 250
# The number of dispersed starts follows from the work that one step of them all may take.
FEWEST_STARTS, MOST_STARTS, WORK = 4, 64, 4e6
# The search goes on from each new heaviest mode, this many times at most.
MOST_PASSES = 5
# How far a start moves the logarithm of a scale from where the first mode has it.
SHIFT, FAR_SHIFT = 4.0, 14.0
# A lesser mode matters if it could add this share to some parameter's variance.
MATTERS = 0.1
# It never does with less of the mass than this, which an exact sampler's run would seldom visit.
UNSEEN = 1e-4


def central_point(model: Model, rng: np.random.Generator) -> Array:
    """Return a point in the middle of the priors."""
    scope = Scope(model)
    for parameter in model.parameters:
        law, size = parameter.law, model.size(*parameter.dims)
        if law.distribution.is_location_scale and law.is_plain:
            scope[parameter.name] = np.broadcast_to(evaluate(law["location"], scope), size)
        else:
            scope[parameter.name] = np.median(draw_parameter(parameter, scope, 15, rng), axis=0)
    return np.nan_to_num(unconstrain(model, scope), posinf=0, neginf=0)


def prior_points(model: Model, count: int, rng: np.random.Generator) -> Array:
    """Return draws from the priors. Where a prior is improper, they are of any size."""
    shape = (count, model.dimension)
    anywhere = rng.uniform(-2, 2, shape) * 10 ** rng.uniform(0, 2, (count, 1))
    from_priors = unconstrain(model, draw_prior(model, count, rng))
    return np.where(np.isfinite(from_priors), from_priors, anywhere)


def dispersed_points(model: Model, count: int, rng: np.random.Generator) -> Array:
    """Return draws from the priors and from around zero, those of the highest density first."""
    points = prior_points(model, count, rng)
    points[::3] = rng.uniform(-2, 2, points[::3].shape)
    heights = log_posterior_in_parts(model, points)
    order = np.argsort(-heights)
    return np.asarray(points[order][np.isfinite(heights[order])])


def _loosenings(model: Model) -> Array:
    """Return moves of the scales, each of which lets other terms of the density have their way.

    Modes compete when terms conflict, and each mode gives up on one of them by widening its
    scale. So the first move tightens the data and loosens the priors, the second does the
    opposite, and each later one sets a single scale against the rest.
    """
    of_data, of_priors = structure.likelihood_spreads(model), structure.prior_spreads(model)
    signs = []
    for parameter in model.parameters:
        if parameter.name in of_data | of_priors:
            signs.append(sign := np.zeros(model.dimension))
            sign[model.slices[parameter.name]] = -1 if parameter.name in of_data else 1
    together = np.sum([np.zeros(model.dimension), *signs], axis=0)
    singly = [together - 2 * sign for sign in signs] if len(signs) > 1 else []
    singly += [-move for move in singly] if len(signs) > 2 else []
    return np.asarray(SHIFT * np.array([together, -together, *singly]))


def _disowning(landscape: Landscape, is_free: Array, count: int) -> Array:
    """Return starts in which one scale, or each, is so wide that its terms count for nothing.

    The rest settle without those terms, and the scale then shrinks to just what excuses them.
    """
    model, point, masks = landscape.model, landscape.modes[0].point, []
    for parameter in model.parameters:
        mask = np.zeros(model.dimension, dtype=bool)
        mask[model.slices[parameter.name]] = True
        # The usual shift may already take a bounded scale most of the way.
        is_spent = None not in parameter.law.bounds and (point[mask] > -SHIFT).all()
        masks += [mask] * (not is_spent and not is_free[mask].any())
    widened = np.array([*masks[:count], np.any(masks, axis=0)] if len(masks) > 1 else masks)
    if not masks or not is_free.any():
        return np.empty((0, model.dimension))
    starts = point + FAR_SHIFT * widened
    for free in (is_free, widened):
        starts = climb_each(landscape.derivatives, starts, free, tolerance=0.3, steps=20).point
    # Effects that the data do not need would draw their scale down to nothing.
    return np.asarray(np.where(widened, np.maximum(starts, point), starts))


def _around(mode: Mode, count: int, rng: np.random.Generator) -> Array:
    """Return points from 3 to 1,000 sds out, along all coordinates or a few."""
    z = rng.standard_normal((count, len(mode.point))) * 10 ** rng.uniform(0.5, 3, (count, 1))
    z[::2] *= rng.random(z[::2].shape) < 2 / len(mode.point)
    return mode.gaussian.colour(z)


def _crossed(modes: list[Mode], count: int) -> Array:
    """Return the best mode with one group's effects from another, as groups choose separately."""
    best, local = modes[0], modes[0].gaussian.local
    sds, points = np.sqrt(best.gaussian.variances()), []
    for other in modes[1:]:
        gaps = np.abs((other.point - best.point) / sds)[local].max(axis=1, initial=0)
        for level in np.argsort(-gaps)[: min((gaps > 3).sum(), 4)]:
            points.append(point := best.point.copy())
            point[local[level]] = other.point[local[level]]
    return np.reshape(points[:count], (-1, len(best.point)))


def _look_elsewhere(landscape: Landscape, rng: np.random.Generator) -> None:
    model, derivatives, first = landscape.model, landscape.derivatives, landscape.modes[0]
    count = int(np.clip(WORK / derivatives.work, FEWEST_STARTS, MOST_STARTS))
    spreads = structure.likelihood_spreads(model) | structure.prior_spreads(model)
    is_free = structure.all_but(model, spreads)
    tries = max(count, 8) if len(landscape.scales) < MAX_SCALES / 5 else 1
    moves = _loosenings(model)[: max(tries, 2)]
    if structure.is_concave(model, spreads):
        drawn = np.where(is_free, first.point, prior_points(model, count // 48, rng))
        starts = np.concatenate([first.point + moves, drawn])
    else:
        count, tries = max(count, 16), max(tries, 16)
        starts = np.concatenate(
            [
                np.tile(first.point, (len(moves), 1)),
                dispersed_points(model, count // 2, rng),
                _around(first, count // 2, rng),
                -first.point[None],
            ]
        )
        shifts = itertools.cycle([*moves, moves[0] / 2, 0 * moves[0]])
        starts = np.array([np.where(is_free, x, first.point + next(shifts)) for x in starts])
    if (is_free != landscape.free).any() and is_free.any():
        # Left free at first, a scale would widen to excuse the start, and lead back.
        starts = climb_each(derivatives, starts, is_free, tolerance=0.3, steps=20).point
    landscape.explore(np.concatenate([starts, _disowning(landscape, is_free, tries)]))
    if not structure.is_concave(model, spreads):
        # The first mode's width, say, may be such that no position shows a narrow peak.
        bases = [np.where(is_free, central_point(model, rng), first.point)]
        for _ in range(MOST_PASSES):
            best = landscape.modes[0]
            scanned = [scan.promising_starts(landscape, x, rng) for x in (best.point, *bases)]
            landscape.explore(np.concatenate([*scanned, _crossed(landscape.modes, count)]))
            if landscape.modes[0] is best:
                break
            bases = []


def find_modes(model: Model, rng: np.random.Generator, starts: Array | None = None) -> list[Mode]:
    """Return the distinct modes that can be found, the heaviest first. `starts` lead to all."""
    landscape = Landscape(model, structure.coordinates(model, structure.scales(model)))
    if (
        len(landscape.derivatives.partition.shared) > MAX_SHARED
        or len(landscape.scales) > MAX_SCALES
    ):
        return []
    if starts is not None:
        landscape.explore(starts)
        if landscape.modes:
            return landscape.modes
    landscape.explore(central_point(model, rng)[None])
    if not landscape.modes:
        count = int(np.clip(10 * WORK / landscape.derivatives.work, FEWEST_STARTS, MOST_STARTS))
        landscape.explore(dispersed_points(model, count, rng))
    if landscape.modes and not structure.has_one_mode(model):
        _look_elsewhere(landscape, rng)
    return landscape.modes


def influence(model: Model, modes: list[Mode], rng: np.random.Generator) -> Array:
    """Return the most that each mode would add to a variance, as a share of the heaviest's."""
    if len(modes) < 2:
        return np.ones(len(modes))
    scope = constrain(model, np.array([mode.gaussian.draw(100, rng) for mode in modes]))
    clouds = np.concatenate([scope[name] for name in model.slices], axis=-1)
    low, middle, high = np.quantile(clouds, [0.16, 0.5, 0.84], axis=1)
    sds = (high - low) / 2
    squares = np.fmax.reduce(((middle - middle[0]) ** 2 + sds**2) / sds[0] ** 2, axis=1)
    masses = np.array([mode.log_mass for mode in modes])
    return np.asarray(np.exp(masses - masses[0]) * np.minimum(squares, 1e12))
