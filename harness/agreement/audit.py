"""Looks for mass that the draws have missed, with no help from the search for modes.

Scouts start from the priors, and evolve towards high density far from the draws. Importance
sampling around them bounds the mass there from below, and the draws bound the whole from above.
So an alarm rests on the model's own density, and on no approximation of it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from harness.agreement.equivalence import HEAVY
from harness.agreement.posterior import Posterior
from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.evaluate import constrain, log_posterior_in_parts
from harness.model.simulate import outputs
from harness.model.tree import Model
from harness.optimize import search, structure
from harness.optimize.newton import climb_each
from harness.optimize.quadratic import Quadratic

# Far mass raises the alarm if it would add this share to a variance, beyond what far draws add.
ALARM = 0.25
# It must do so in each of these batches, which makes a lucky weight harmless.
BATCHES = 3
# Islands of scouts look in turn for another mode and for a long tail, beyond this many sds.
REACHES = (8.0, 3.0)
# A point counts as this many sds out at most, so a mode too light to be fitted raises no alarm.
FURTHEST = (ALARM / search.UNSEEN / 2) ** 0.5
SCOUTS, MOST_ISLANDS, WORK = 10, 12, 3e6


class _Yardstick:
    """Measures the sampled quantities in the draws' sds."""

    def __init__(self, model: Model, posterior: Posterior) -> None:
        self.model = replace(model, outputs=tuple(o for o in model.outputs if o.sampled))
        places = {variable.name: rows for variable, rows in posterior.rows.items()}
        self.rows = np.r_[tuple(places[output.name] for output in self.model.outputs)]
        self.posterior, self.d = posterior, posterior.diagnostics.select(self.rows)

    def values(self, points: Array) -> Array:
        found = outputs(constrain(self.model, points), (len(points),), np.random.default_rng(0))
        return np.concatenate(list(found.values()), axis=1)

    def squares(self, values: Array, reach: Array | float, at: Any = slice(None)) -> Array:
        """Return the squares of the distances that exceed `reach`, and 0 for the others."""
        z = np.abs(values - self.d.mean[at]) / self.d.sd[at]
        # Where the variance may not exist, only the order of magnitude can be asked for.
        counted = np.where(self.d.kurtosis[at] > HEAVY, np.arcsinh(z), np.minimum(z, FURTHEST))
        return np.where(z > reach, counted**2, 0)

    def drawn(self, at: int, reach: float) -> float:
        return float(self.squares(self.posterior.draws[self.rows[at]], reach, at).mean())

    def describe(self, at: int, point: Array) -> str:
        label, value = self.posterior.labels[self.rows[at]], self.values(point[None])[0, at]
        return (
            f"the posterior has mass towards {label} = {value:.4g}, which the draws (around"
            f" {self.d.median[at]:.4g}) miss. Look for a second mode, or a prior in conflict with"
            " the data."
        )


class _Terrain:
    """Scouts move the outer coordinates. The density is log-concave in the rest, which follow."""

    def __init__(self, model: Model, posterior: Posterior, sample: Array) -> None:
        self.model, self.derivatives = model, Derivatives(model)
        self.is_inner = structure.all_but(model, structure.bent(model))
        is_factored = any(getattr(node, "operation", "") == "cholesky" for node in model.nodes)
        if is_factored and self.is_inner.mean() < 0.2:
            # So few are cheaper to scout than to follow, which takes the whole curvature.
            self.is_inner[:] = False
        self.outer = np.flatnonzero(~self.is_inner)
        self.sample, self.centre = sample, sample.mean(axis=0)
        self.yardstick = _Yardstick(model, posterior)

    def placed(self, outer: Array, like: Array) -> Array:
        points = np.array(np.broadcast_to(like, (*outer.shape[:-1], self.model.dimension)))
        points[..., self.outer] = outer
        return points.reshape(-1, self.model.dimension)

    def excess(self, points: Array, reach: Array | float) -> Array:
        return self.yardstick.squares(self.yardstick.values(points), reach)

    def survey(self, points: Array, reaches: Array) -> tuple[Array, Array]:
        """Let the inner coordinates follow, and score each point by what it could add."""
        if self.is_inner.any():
            summits = climb_each(self.derivatives, points, self.is_inner, tolerance=1, steps=4)
            points, mass = (
                np.where(summits.is_mode[:, None], summits.settled, summits.point),
                summits.log_mass,
            )
        else:
            mass = log_posterior_in_parts(self.model, points)
        excess = self.excess(points, np.repeat(reaches, len(points) // len(reaches))[:, None])
        return points, mass + np.log(excess.max(axis=1) + 1e-9)

    def inner(self, points: Array) -> tuple[Array, Quadratic]:
        """Return a Gaussian for the inner coordinates, given each point's outer ones."""
        summits = climb_each(self.derivatives, points, self.is_inner, tolerance=0.1, steps=20)
        quadratic = Quadratic(summits.curvature, self.derivatives.partition, self.is_inner)
        return summits.settled, quadratic


class _Cloud:
    """A Gaussian fitted to some values of the outer coordinates, and widened."""

    def __init__(self, values: Array, widening: float) -> None:
        count, size = values.shape
        self.mean = values.mean(axis=0)
        self.sds = widening * values.std(axis=0) + 1e-300
        standard = widening * (values - self.mean) / self.sds
        self.root = np.eye(size)
        if count > 2 * size:
            self.root = np.linalg.cholesky(standard.T @ standard / count + 1e-9 * self.root)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        z = rng.standard_normal((count, len(self.mean)))
        return np.asarray(self.mean + z @ self.root.T * self.sds)

    def log_density(self, values: Array) -> Array:
        z = np.linalg.solve(self.root, ((values - self.mean) / self.sds).T)
        return np.asarray(-(z**2).sum(axis=0) / 2 - np.log(self.sds * self.root.diagonal()).sum())


def _evolve(terrain: _Terrain, reaches: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Differential evolution (Storn and Price 1997). Return points and scores, by island."""
    outer, islands = terrain.outer, len(reaches)
    each = np.arange(islands)[:, None]
    size = min(SCOUTS + 2 * len(outer), 4 * SCOUTS)
    # A narrow mode of a curve shows only to a scout that lands in it.
    crowd = islands * size * (2 + 24 // islands * bool(structure.nonlinear(terrain.model)))
    drawn = search.prior_points(terrain.model, crowd, rng)[:, outer]
    # The mass may lie where the priors have none, so some scouts start much further out.
    middle = np.median(drawn, axis=0)
    drawn[::3] = middle + (drawn[::3] - middle) * rng.uniform(1, 4, (len(drawn[::3]), 1))
    points, scores = terrain.survey(terrain.placed(drawn, terrain.centre), reaches)
    points, scores = points.reshape(islands, crowd // islands, -1), scores.reshape(islands, -1)
    for left in range(min(6 + 3 * len(outer), 40) * bool(len(outer)), -1, -1):
        # With this noise, the survivors stay spread over a peak, and do not gather at its top.
        fittest = np.argsort(-scores - rng.gumbel(size=scores.shape), axis=1)[:, :size]
        points, scores = points[each, fittest], scores[each, fittest]
        if left:
            parents = points[each, (size * rng.random((islands, size)) ** 2).astype(int)]
            a, b = points[each, rng.integers(size, size=(2, islands, size))][..., outer]
            moves = (a - b) * rng.uniform(0.1, 1.2, (islands, size, 1))
            born = terrain.placed(parents[..., outer] + moves, parents)
            born, earned = terrain.survey(born, reaches)
            points = np.concatenate([points, born.reshape(points.shape)], axis=1)
            scores = np.concatenate([scores, earned.reshape(scores.shape)], axis=1)
    return points, scores


def _log_mass_inside(terrain: _Terrain, count: int) -> float:
    """Bound from above the log of the mass that the draws stand for, by Gibbs's inequality."""
    points = terrain.sample[np.linspace(0, len(terrain.sample) - 1, count).astype(int)]
    outer = points[:, terrain.outer]
    means, quadratic = terrain.inner(terrain.placed(outer, terrain.centre))
    if not quadratic.is_exact.all():
        return np.inf
    inner = (quadratic.log_determinant - quadratic.squared_length(points - means)) / 2
    proposed = _Cloud(terrain.sample[:, terrain.outer], 1).log_density(outer) + inner
    ratios = log_posterior_in_parts(terrain.model, points) - proposed
    return float(ratios.mean() + 3 * ratios.std() / np.sqrt(count))


def _log_excess(
    terrain: _Terrain, scouts: Array, reach: float, count: int, rng: np.random.Generator
) -> Array:
    """Bound from below the log of each quantity's excess, integrated around some scouts."""
    cloud = _Cloud(scouts[:, terrain.outer], 1.5)
    outer = cloud.draw(BATCHES * count, rng)
    means, quadratic = terrain.inner(terrain.placed(outer, scouts[0]))
    z = rng.standard_normal(means.shape) * terrain.is_inner
    points = means + quadratic.colour(z)
    proposed = cloud.log_density(outer) + (quadratic.log_determinant - (z**2).sum(axis=1)) / 2
    weights = log_posterior_in_parts(terrain.model, points) - proposed
    terms = weights[:, None] + np.log(terrain.excess(points, reach) / count)
    terms = np.where(terms < np.inf, terms, -np.inf).reshape(BATCHES, count, -1)
    return np.asarray(special.logsumexp(terms, axis=1).min(axis=0))


def missed_mass(
    model: Model, posterior: Posterior, sample: Array, rng: np.random.Generator
) -> str | None:
    """Say where, if the draws miss enough mass to change the answer.

    `sample` holds some of them as points of the model.
    """
    with np.errstate(all="ignore"):
        terrain = _Terrain(model, posterior, sample)
        if len(terrain.derivatives.partition.shared) > search.MAX_SHARED:
            return None
        islands = int(np.clip(WORK / (SCOUTS * terrain.derivatives.work), 1, MOST_ISLANDS))
        reaches, count = np.resize(REACHES, islands), 8 * islands
        points, scores = _evolve(terrain, reaches, rng)
        whole = _log_mass_inside(terrain, count)
        for reach in REACHES[:islands]:
            scouts = points[np.where(reaches == reach, scores.max(axis=1), -np.inf).argmax()]
            excess = np.exp(_log_excess(terrain, scouts, reach, count, rng) - whole)
            for at in np.argsort(-excess)[: min((excess > ALARM).sum(), 20)]:
                if excess[at] > ALARM + terrain.yardstick.drawn(at, reach):
                    return terrain.yardstick.describe(at, scouts[0])
    return None
