"""Climbs to modes, with the group effects integrated out of the scales' density."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.tree import Model
from harness.optimize import structure
from harness.optimize.gaussian import Gaussian
from harness.optimize.newton import TOLERANCE, Summits, climb_each
from harness.optimize.quadratic import Quadratic

MAX_MOVES = 60
# A mode covers the points within this many of its sds.
COVER = 3.0
_PROBE, _NUDGE = 0.05, 0.01
# With this many scales, a determinant for each pair of them costs too much.
_MANY = 12
# The longest move of a log scale, and the widest sd that one is taken to have.
_LONGEST, _WIDEST = 2.0, 2.0
# Far from a mode, the effects need only be near their best for the scales to find their way.
_LOOSE, _LOOSEST = 0.3, 20.0
# Rival modes differ by more than this in the logarithm of some scale.
_CLOSE = 0.5


@dataclass(frozen=True, eq=False)
class Mode:
    point: Array
    quadratic: Quadratic
    # The coordinates of the scales, and their precision with everything else integrated out.
    scales: Array
    scale_precision: Array
    log_mass: float

    @cached_property
    def gaussian(self) -> Gaussian:
        return self.quadratic.gaussian(self.point, self.scales, self.scale_precision)

    def covers(self, points: Array, by_scales: bool) -> Array:
        if not by_scales:
            return np.asarray(np.linalg.norm(self.gaussian.whiten(points), axis=-1) < COVER)
        offsets = (points - self.point)[..., self.scales]
        return np.asarray(np.vecdot(offsets @ self.scale_precision, offsets) < COVER**2)


class Landscape:
    """A model's density, and the modes that have been found on it."""

    def __init__(self, model: Model, scales: Array) -> None:
        self.model, self.derivatives, self.scales = model, Derivatives(model), scales
        self.free = ~np.isin(np.arange(model.dimension), scales)
        self.modes: list[Mode] = []

    @cached_property
    def _scales_decide(self) -> bool:
        """Whether each value of the scales has just one mode of the rest."""
        return structure.is_concave(self.model, structure.scales(self.model))

    def quadratic(self, points: Array) -> Quadratic:
        at = self.derivatives.at_each if points.ndim > 1 else self.derivatives.at
        return Quadratic(at(points)[2], self.derivatives.partition, self.free)

    def is_known(self, points: Array) -> Array:
        by_scales = bool(len(self.scales) and self._scales_decide)
        covered = [mode.covers(points, by_scales) for mode in self.modes]
        return np.any([np.zeros(points.shape[:-1], dtype=bool), *covered], axis=0)

    def explore(self, starts: Array) -> None:
        """Climb from all the starts at once, and add the modes that are new."""
        tolerance = _LOOSEST if len(self.scales) else TOLERANCE
        summits = climb_each(self.derivatives, starts, self.free, tolerance)
        if len(self.scales):
            self._climb_scales(summits[summits.is_mode])
        else:
            self._add(summits[summits.is_mode])

    def _add(self, summits: Summits) -> None:
        while len((summits := summits[~self.is_known(summits.settled)]).point):
            best = int(summits.log_mass.argmax())
            if (mode := self._mode(summits[[best]])) and not self.is_known(mode.point):
                self.modes.append(mode)
                self.modes.sort(key=lambda mode: -mode.log_mass)
            summits = summits[np.arange(len(summits.point)) != best]

    def _mode(self, summit: Summits) -> Mode | None:
        precision, move = np.empty((1, 0, 0)), np.zeros(summit.point.shape)
        if len(self.scales):
            summit = climb_each(self.derivatives, summit.settled, self.free)
            directions, gradient, precision = self._marginal(summit, is_thorough=True)
            move = np.vecmat(_newton_move(gradient, precision), directions)
        mass = float(summit.log_mass[0] - np.linalg.slogdet(precision[0])[1] / 2)
        if not (summit.is_mode[0] and np.isfinite(mass + move.sum())):
            return None
        quadratic = Quadratic(summit.curvature[0], self.derivatives.partition, self.free)
        return Mode((summit.settled + move)[0], quadratic, self.scales, precision[0], mass)

    def _climb_scales(self, summits: Summits) -> None:
        reach = np.ones(len(summits.point))
        for _ in range(MAX_MOVES):
            is_new = ~self.is_known(summits.settled)
            if not is_new.any():
                return
            summits, reach = summits[is_new], reach[is_new]
            directions, gradient, precision = self._marginal(summits, is_thorough=False)
            move = _newton_move(gradient, precision, reach)
            rise = np.vecdot(move, gradient)
            is_done = ~(rise > 0.05 * np.minimum(reach, 1)) | (reach < 0.02)
            self._add(summits[is_done])
            starts = summits.settled + np.vecmat(move, directions)
            goes_on = ~is_done & ~self._is_homing(summits.point, starts)
            if not goes_on.any():
                return
            summits = summits[goes_on]
            reach, starts, rise = (x[goes_on] for x in (reach, starts, rise))
            tried = climb_each(
                self.derivatives, starts, self.free, np.clip(rise / 2, _LOOSE, _LOOSEST)
            )
            gain = np.where(tried.is_mode, tried.log_mass - summits.log_mass, -np.inf)
            summits[gain > 0] = tried[gain > 0]
            # Up an exponential wall, a move gains more than its parabola promised.
            reach = np.select(
                [gain > 0.55 * rise, gain > 0.3 * rise, gain > 0],
                [np.minimum(2 * reach, 4), reach, np.minimum(reach, 1)],
                np.minimum(reach, 2) / 4,
            )

    def _is_homing(self, points: Array, targets: Array) -> Array:
        """Whether a climb is close to a known mode, and its next move is towards it."""
        is_homing = np.zeros(len(points), dtype=bool)
        for mode in self.modes if self._scales_decide and self._is_logarithm.all() else ():
            now, then = (
                np.abs(x - mode.point)[:, self.scales].max(axis=1) for x in (points, targets)
            )
            is_homing |= (then < _CLOSE) & (then < now)
        return is_homing

    def _marginal(self, summits: Summits, is_thorough: bool) -> tuple[Array, Array, Array]:
        """Return the ridge's directions, and the gradient and precision of its log mass."""
        quadratic = Quadratic(summits.curvature, self.derivatives.partition, self.free)
        directions, precision = quadratic.along(self.scales)
        # A scale with no bounds may be in any units.
        length = _PROBE / np.where(self._is_logarithm, 1, _sizes(precision))
        steps = directions * length[..., None]
        if len(self.scales) >= max(_MANY, self.free.sum() / 4):
            slope, bend = self._by_gradients(summits, quadratic, steps)
        else:
            slope, bend = self._by_determinants(summits, steps, is_thorough)
        gradient = np.matvec(directions, summits.gradient) - slope / length
        units = length[..., None] * length[:, None] / _PROBE**2
        scaled = np.nan_to_num(precision * units + bend / _PROBE**2, posinf=0, neginf=0)
        values, vectors = np.linalg.eigh(scaled)
        values = np.maximum(np.abs(values), _WIDEST**-2)
        return directions, gradient, (vectors * values[:, None]) @ vectors.swapaxes(1, 2) / units

    def _by_determinants(
        self, summits: Summits, steps: Array, is_thorough: bool
    ) -> tuple[Array, Array]:
        """Return the first and second differences of half the log determinant, over some steps."""
        size = len(self.scales)
        unit = np.eye(size)
        pairs = list(itertools.combinations(range(size), 2)) if is_thorough and size < _MANY else []
        # Most later climbs only lead back to a known mode, for which the slope is guide enough.
        back = -unit if is_thorough or not self.modes else unit[:0]
        probes = np.array([*unit, *back, *(unit[i] + unit[j] for i, j in pairs)])
        points = summits.point[:, None] + probes @ steps
        parts = 1 + int(points[..., 0].size * self.derivatives.work // 1e8)
        flat = np.array_split(points.reshape(-1, points.shape[-1]), parts)
        volumes = np.concatenate([self.quadratic(x).log_determinant for x in flat if len(x)])
        volumes = (volumes.reshape(points.shape[:2]) - summits.log_determinant[:, None]) / 2
        ahead = volumes[:, :size]
        behind = volumes[:, size : 2 * size] if len(back) else -ahead
        bend = (ahead + behind)[..., None] * unit
        for (i, j), volume in zip(pairs, volumes[:, 2 * size :].T, strict=True):
            bend[:, i, j] = bend[:, j, i] = volume - ahead[:, i] - ahead[:, j]
        return (ahead - behind) / 2, bend

    def _by_gradients(
        self, summits: Summits, quadratic: Quadratic, steps: Array
    ) -> tuple[Array, Array]:
        """Do as `_by_determinants` does, at a cost that does not grow with the number of scales.

        A vector's scales move together, and each is given its row's sum as its own curvature.
        """
        slope = np.matvec(steps, self._volume_gradient(summits.point, quadratic))
        lengths = steps[:, range(len(self.scales)), self.scales]
        bend = np.zeros((*slope.shape, len(self.scales)))
        places = (np.isin(self.scales, np.r_[where]) for where in self.model.slices.values())
        for own in sorted(filter(np.any, places), key=np.count_nonzero, reverse=True):
            moved = self.quadratic(points := summits.point + steps[:, own].sum(axis=1))
            there = moved.along(self.scales)[0] * lengths[..., None]
            change = np.matvec(there, self._volume_gradient(points, moved)) - slope
            at = np.flatnonzero(own)
            bend[:, at, at] = change[:, at]
            if len(at) == 1:
                bend[:, at[0]] = bend[:, :, at[0]] = change
        return slope, bend

    def _volume_gradient(self, points: Array, quadratic: Quadratic) -> Array:
        """Half the log determinant rises as the curvature does along each of its own axes."""
        units = np.eye(points.shape[1])[self.free, None] + 0 * points
        axes = _NUDGE * quadratic.colour(units)
        probes = np.concatenate([points[None], points + axes, points - axes])
        gradients = self.derivatives.at_each(probes.reshape(-1, points.shape[1]), curved=False)[1]
        gradients = gradients.reshape(probes.shape)
        return np.asarray((gradients[0] - gradients[1:]).sum(axis=0) / (2 * _NUDGE**2))

    @cached_property
    def _is_logarithm(self) -> Array:
        bounded = {p.name for p in self.model.parameters if p.law.bounds != (None, None)}
        return np.isin(self.scales, structure.coordinates(self.model, bounded))


def _sizes(precision: Array) -> Array:
    return np.sqrt(np.maximum(np.abs(precision.diagonal(axis1=1, axis2=2)), 1))


def _newton_move(gradient: Array, precision: Array, reach: Array | float = 1.0) -> Array:
    reach = np.reshape(reach, (-1, 1))
    move = np.linalg.solve(precision, gradient[..., None])[..., 0]
    longest = np.abs(move).max(axis=1, keepdims=True, initial=1e-9)
    return np.asarray(move * np.minimum(reach, _LONGEST * np.minimum(reach, 1) / longest))
