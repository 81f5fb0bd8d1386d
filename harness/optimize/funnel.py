"""Measures how the other coordinates' Gaussian moves with the scales, and makes a bend of that."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from harness.arrays import Array
from harness.model.derivatives import Derivatives
from harness.model.tree import Model
from harness.optimize import structure
from harness.optimize.bend import Bend
from harness.optimize.gaussian import Gaussian
from harness.optimize.monomials import Expansion, Monomial

# How far each scale's coordinate is moved to measure, and what is rounding in the result.
_REACH, _ROUNDING = 0.7, 1e-10
_AT_ONCE = 16


class Funnel:
    """Given the scales, the precision is `terms @ precisions` and the pull `terms @ pulls`.

    The model is the expansion's, except that effects under other scales may have been recentred.
    """

    def __init__(
        self, model: Model, expansion: Expansion, point: Array, rng: np.random.Generator
    ) -> None:
        self.expansion, self.point = expansion, point
        self.inner, self.followed = map(self._coordinates, (expansion.inner, expansion.followed))
        powers = np.vstack([self._powers(term) for term in sorted(expansion.terms)])
        self.offsets = powers @ self._logs(point)
        points = np.tile(point, (len(powers) * 3 // 2 + 2, 1))
        points[1:, self.followed] += _REACH * rng.normal(size=(len(points) - 1, len(self.followed)))
        terms = np.exp(self._logs(points) @ powers.T - self.offsets)
        weights = 1 / np.linalg.norm(terms, axis=1, keepdims=True)
        # A correlation's terms may repeat one another.
        span, triangle, order = linalg.qr(weights * terms, mode="economic", pivoting=True)
        rank = int((np.abs(triangle.diagonal()) > _ROUNDING * abs(triangle[0, 0])).sum())
        self.powers, self.offsets = powers[order[:rank]], self.offsets[order[:rank]]
        precisions, pulls = self._measured(Derivatives(model), points)
        # Moves are in these units, which give the mode's precision a diagonal of ones.
        self.units = precisions[0].diagonal() ** -0.5
        solver = linalg.solve_triangular(triangle[:rank, :rank], (weights * span[:, :rank]).T)
        self.precisions = np.tensordot(solver, precisions, 1) * np.outer(self.units, self.units)
        self.pulls = solver @ pulls * self.units

    def _coordinates(self, names: set[str]) -> Array:
        model = self.expansion.model
        return structure.coordinates(model, names)

    def _logs(self, points: Array) -> Array:
        scales = points[..., self.followed]
        return np.concatenate([scales, np.logaddexp(0, scales)], axis=-1)

    def _powers(self, monomial: Monomial) -> Array:
        """Return a row of powers, or one for each element if it holds a vector of scales."""
        model, count = self.expansion.model, len(self.followed)
        rows, unit = np.zeros((1, 2 * count)), np.eye(2 * count)
        for (name, is_from_above), power in monomial:
            at = np.searchsorted(self.followed, np.r_[model.slices[name]])
            has_top = any(p.name == name and p.law.bounds[1] for p in model.parameters)
            rows = rows + power * (unit[at] * (not is_from_above) - unit[count + at] * has_top)
        return rows

    def _measured(self, derivatives: Derivatives, points: Array) -> tuple[Array, Array]:
        """Return the precision of the inner coordinates at each point, and its pull on the mode."""
        moved, block = self._logs(points) - self._logs(self.point), np.ix_(self.inner, self.inner)
        for name, multipliers in self.expansion.multipliers.items():
            if len(multipliers) == 1:
                # This keeps the predictor, and so the weight of each row, as it is at the mode.
                growth = np.exp(moved @ self._powers(*multipliers).T)
                points[:, self.expansion.model.slices[name]] /= growth
        precisions, gradients = [], []
        for part in np.array_split(points, 1 + len(points) // _AT_ONCE):
            _, slopes, curvature = derivatives.at_each(part)
            precisions += [
                curvature[k].dense(derivatives.partition)[block] for k in range(len(part))
            ]
            gradients += list(slopes[:, self.inner])
        matrices = np.array(precisions)
        return matrices, gradients + np.matvec(matrices, (points - self.point)[:, self.inner])

    def _bend(self, axes: Array, entries: Array, places: Array) -> Bend:
        kept, basis = np.ones(len(self.point)), np.zeros((len(self.point), len(axes)))
        kept[self.inner], basis[self.inner] = 0, self.units[:, None] * axes
        pulls = self.pulls @ axes
        # Rounding, times a term that is huge far down a funnel, would swamp the other terms.
        pulls, entries = (
            np.ascontiguousarray((x * (np.abs(x) > _ROUNDING * max(1, np.abs(x).max()))).T)
            for x in (pulls, entries)
        )
        fixed = (self.inner, basis, self.followed, self.powers, self.offsets)
        return Bend(self.point * (1 - kept), kept, *fixed, pulls, entries, places)

    def coupled(self) -> Bend:
        """Return the bend that factors the whole precision at each point."""
        size = len(self.inner)
        rows, columns = np.tril_indices(size)
        places = np.empty((size, size), dtype=int)
        places[rows, columns] = places[columns, rows] = np.arange(len(rows))
        return self._bend(np.eye(size), self.precisions[:, rows, columns], places)

    def diagonal(self) -> Bend:
        """Return a cheaper bend, which moves along fixed axes.

        Under one scale, some axes keep the precision diagonal. Under a scale for each coefficient,
        the axes are the coefficients, and the rest follow them.
        """
        whole = self.precisions.sum(axis=0)
        if len(self.powers) == 2:
            axes = linalg.eigh(self.precisions[np.abs(self.powers).sum(axis=1).argmax()], whole)[1]
        else:
            sizes = np.abs(self.precisions) > _ROUNDING
            is_own = (sizes.diagonal(axis1=1, axis2=2).T * (sizes.sum(axis=(1, 2)) == 1)).any(
                axis=1
            )
            axes, rest = np.eye(len(whole)), np.ix_(~is_own, ~is_own)
            axes[rest] = np.linalg.inv(np.linalg.cholesky(whole[rest])).T
            across = np.ix_(~is_own, is_own)
            axes[across] = -np.linalg.solve(whole[rest], whole[across])
        entries = np.maximum((self.precisions @ axes * axes).sum(axis=1), 0)
        return self._bend(axes, entries, np.arange(len(axes)))


def behind(gaussian: Gaussian, bend: Bend) -> Gaussian:
    """Return the dense Gaussian behind a bend that matches this one near its mean."""
    steps, everything = 1e-3 * gaussian.factor().T, np.arange(len(gaussian.mean))
    ahead, back = (bend.inverse(gaussian.mean + step) for step in (steps, -steps))
    mean, loading = bend.inverse(gaussian.mean), np.ascontiguousarray((ahead - back).T / 2e-3)
    return Gaussian(mean, everything, np.empty((0, 0), int), loading, np.empty((0, 0, 0)), bend)
