"""Finds a posterior's modes, with the group effects integrated out of the scales' density."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.evaluate import (
    Scope,
    draw,
    draw_prior,
    evaluate,
    log_posterior_in_parts,
    unconstrain,
)
from harness.model.tree import Model
from harness.optimize import structure
from harness.optimize.gaussian import Gaussian
from harness.optimize.newton import NoMode, Quadratic, Summit, climb

MAX_SHARED = 2_500
DISPERSED_STARTS = 16
# Evaluations of the curvature in which the first mode, and each later one, must be found.
MAX_CALLS, MAX_CALLS_AGAIN = 1000, 300
_PROBE = 0.05


@dataclass(frozen=True, eq=False)
class Mode:
    summit: Summit
    point: Array
    # The precision of the scales, with everything else integrated out.
    scale_precision: Array

    def covers(self, point: Array) -> bool:
        return bool(np.linalg.norm(self.gaussian.whiten(point)) < 4)

    @cached_property
    def gaussian(self) -> Gaussian:
        return self.summit.quadratic.gaussian(self.point, self.scale_precision)

    @property
    def log_mass(self) -> float:
        return self.summit.log_mass - float(np.linalg.slogdet(self.scale_precision)[1]) / 2


def central_point(model: Model, rng: np.random.Generator) -> Array:
    """Return a point in the middle of the priors."""
    scope = Scope(model)
    for parameter in model.parameters:
        law, size = parameter.law, model.size(parameter.dim)
        if "loc" in law.named and law.bounds == (None, None):
            scope[parameter.name] = np.broadcast_to(evaluate(law.named["loc"], scope), size)
        else:
            scope[parameter.name] = np.median(draw(law, scope, (15, size), rng), axis=0)
    return np.nan_to_num(unconstrain(model, scope), posinf=0, neginf=0)


def dispersed_points(model: Model, count: int, rng: np.random.Generator) -> Array:
    """Return draws from the priors and from around zero, those of the highest density first."""
    near_zero = rng.uniform(-2, 2, (count, model.dimension))
    from_priors = unconstrain(model, draw_prior(model, count, rng))
    anywhere = near_zero[::-1] * 10 ** rng.uniform(0, 2, (count, 1))
    points = np.where(np.isfinite(from_priors), from_priors, anywhere)
    points[::3] = near_zero[::3]
    heights = log_posterior_in_parts(model, points)
    order = np.argsort(-heights)
    return np.asarray(points[order][np.isfinite(heights[order])])


class Search:
    def __init__(self, model: Model, scales: tuple[int, ...]) -> None:
        self.model, self.derivatives = model, Derivatives(model)
        self.scales, self.free = list(scales), ~np.isin(self.derivatives.partition.shared, scales)

    def quadratic(self, point: Array) -> Quadratic:
        try:
            return Quadratic(self.derivatives.at(point)[2], self.derivatives.partition, self.free)
        except np.linalg.LinAlgError:
            raise NoMode from None

    def mode(self, start: Array, known: list[Mode]) -> Mode | None:
        """Climb from a start. Return None as soon as that leads to a mode that is known."""
        if known:
            start = start.copy()
            start[self.scales] = known[0].point[self.scales]
        summit = climb(self.derivatives, start, self.free)
        if any(mode.covers(summit.point) for mode in known):
            return None
        limit = self.derivatives.calls + (MAX_CALLS_AGAIN if known else MAX_CALLS)
        if self.free.all():
            return Mode(
                summit, summit.point + summit.quadratic.step(summit.gradient), np.empty((0, 0))
            )
        while self.derivatives.calls < limit:
            directions, gradient, precision = self._marginal(summit)
            step = np.linalg.solve(precision, gradient)
            step *= min(1, 2 / np.abs(step).max(initial=1e-9))
            settled = summit.point + summit.quadratic.step(summit.gradient)
            if step @ gradient < 0.1:
                return Mode(summit, settled + step @ directions, precision)
            for length in (1, 0.3, 0.1):
                with contextlib.suppress(NoMode):
                    higher = climb(
                        self.derivatives, settled + length * step @ directions, self.free
                    )
                    if higher.log_mass > summit.log_mass:
                        break
            else:
                return Mode(summit, settled, precision)
            summit = higher
        raise NoMode

    def _marginal(self, summit: Summit) -> tuple[Array, Array, Array]:
        """Return the ridge's directions, and the gradient and precision of its log mass."""
        directions, precision = summit.quadratic.along_fixed()

        def volume(direction: Array) -> float:
            moved = self.quadratic(summit.point + _PROBE * direction)
            return (moved.log_determinant - summit.quadratic.log_determinant) / 2

        ahead, behind = (np.array([volume(sign * d) for d in directions]) for sign in (1, -1))
        bend = np.diag(ahead + behind)
        for i, j in (
            itertools.combinations(range(len(directions)), 2) if len(directions) < 12 else ()
        ):
            bend[i, j] = bend[j, i] = volume(directions[i] + directions[j]) - ahead[i] - ahead[j]
        values, vectors = np.linalg.eigh(precision + bend / _PROBE**2)
        gradient = directions @ summit.gradient - (ahead - behind) / (2 * _PROBE)
        return directions, gradient, (vectors * np.maximum(np.abs(values), 0.25)) @ vectors.T


def find_modes(model: Model, rng: np.random.Generator) -> list[Mode]:
    """Return the distinct modes that matter to the posterior's moments, the heaviest first."""
    search = Search(model, structure.coordinates(model, structure.scales(model)))
    if len(search.free) > MAX_SHARED:
        return []
    modes: list[Mode] = []

    def explore(start: Array) -> None:
        with contextlib.suppress(NoMode):
            modes.extend(filter(None, [search.mode(start, modes)]))

    explore(central_point(model, rng))
    if not modes or not structure.has_one_mode(model):
        for start in dispersed_points(model, DISPERSED_STARTS, rng):
            if search.derivatives.calls < 2 * MAX_CALLS:
                explore(start)
        if modes:
            explore(-max(modes, key=lambda mode: mode.log_mass).point)
    modes.sort(key=lambda mode: -mode.log_mass)
    kept = modes[:1]
    for mode in modes[1:]:
        distance = np.max((mode.point - kept[0].point) ** 2 / kept[0].gaussian.variances())
        matters = mode.log_mass - kept[0].log_mass + np.log1p(distance) > np.log(0.02)
        if matters and not any(
            mode.covers(other.point) or other.covers(mode.point) for other in kept
        ):
            kept.append(mode)
    return kept
