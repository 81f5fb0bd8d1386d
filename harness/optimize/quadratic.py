"""Factored curvatures: Newton's steps, determinants and Gaussians, for many points at once."""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from harness.arrays import Array
from harness.model.derivatives import Curvature, Partition
from harness.optimize.gaussian import Gaussian

# Matrices up to this size are factored side by side, and larger ones by LAPACK in turn.
_SMALL = 4


def _inverse_roots(matrices: Array) -> Array:
    """Return the inverses of the Cholesky factors, with NaN where a matrix has none."""
    size, inverses = matrices.shape[-1], np.zeros(matrices.shape)
    if size > _SMALL and matrices.ndim < 4:
        for at in np.ndindex(matrices.shape[:-2]):
            root, failed = lapack.dpotrf(matrices[at], lower=True)
            inverses[at] = np.nan if failed else lapack.dtrtri(root, lower=True)[0]
        return inverses
    for k in range(size):
        pivot = matrices[..., k, k]
        if k:
            known = inverses[..., :k, :k]
            row = np.einsum("...ij,...j->...i", known, matrices[..., k, :k])
            pivot = pivot - np.einsum("...i,...i->...", row, row)
            inverses[..., k, :k] = -np.einsum("...i,...ij->...j", row, known)
        inverses[..., k, k] = 1
        inverses[..., k, : k + 1] /= np.sqrt(pivot)[..., None]
    return inverses


def _log_determinants(inverse_roots: Array) -> Array:
    return np.asarray(-2 * np.log(inverse_roots.diagonal(axis1=-2, axis2=-1)).sum(axis=-1))


def _mended(matrices: Array) -> Array:
    """Give each eigenvalue its absolute size (Dauphin and others 2014), whatever the units."""
    size = np.sqrt(np.abs(matrices.diagonal(axis1=-2, axis2=-1)))
    size = np.where(size > 0, size, 1)
    units = size[..., None] * size[..., None, :]
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices / units, posinf=0, neginf=0))
    values = np.abs(values)
    values = np.maximum(values, 1e-10 * values.max(axis=-1, keepdims=True, initial=1))
    return np.asarray(units * ((vectors * values[..., None, :]) @ vectors.swapaxes(-1, -2)))


def _factored(matrices: Array, free: Array) -> tuple[Array, Array, Array]:
    """Return inverse roots over the free coordinates, log determinants, and which are unmended."""
    if not (are_all_free := free.all()):
        both = free[..., None] & free[..., None, :]
        matrices = np.where(both, matrices, np.eye(free.shape[-1]))
    roots = _inverse_roots(matrices)
    logs = _log_determinants(roots)
    is_exact = np.isfinite(logs)
    if not is_exact.all():
        roots[~is_exact] = _inverse_roots(_mended(matrices[~is_exact]))
        logs = _log_determinants(roots)
    return roots if are_all_free else np.where(both, roots, 0), logs, is_exact


class Quadratic:
    """Curvatures, factored over the coordinates that `free` marks. The rest are held fixed.

    Any direction that curves upwards is taken to curve downwards as much, and `is_exact` says
    where none did. Leading axes, of `free` too if it has any, run along points.
    """

    def __init__(self, curvature: Curvature, partition: Partition, free: Array) -> None:
        self.curvature, self.partition, self.free = curvature, partition, free
        with np.errstate(all="ignore"):
            self._local, logs, exact = _factored(curvature.local, free[..., partition.local])
            cross = self._local @ curvature.cross
            self._cross = cross.reshape(*cross.shape[:-3], partition.local.size, cross.shape[-1])
            # The curvature of the shared coordinates once the local ones follow them.
            reduced = curvature.shared - self._cross.swapaxes(-1, -2) @ self._cross
            self._shared, log, is_exact = _factored(reduced, free[..., partition.shared])
        self.log_determinant: Array = log + logs.sum(axis=-1)
        self.is_exact: Array = is_exact & exact.all(axis=-1)

    def _whitened(self, gradient: Array) -> Array:
        shared, local = self.partition.shared, self.partition.local
        z = np.empty(gradient.shape)
        z[..., local] = np.einsum("...ij,...j->...i", self._local, gradient[..., local])
        reduced = gradient[..., shared] - np.vecmat(z[..., local.ravel()], self._cross)
        z[..., shared] = np.matvec(self._shared, reduced)
        return z

    def colour(self, z: Array) -> Array:
        """Turn unit normals into offsets that have this precision. Held coordinates get 0."""
        shared, local = self.partition.shared, self.partition.local
        offset = z.copy()
        offset[..., shared] = np.vecmat(z[..., shared], self._shared)
        offset[..., local.ravel()] -= np.matvec(self._cross, offset[..., shared])
        offset[..., local] = np.einsum("...i,...ij->...j", offset[..., local], self._local)
        return offset

    def step(self, gradient: Array) -> Array:
        return self.colour(self._whitened(gradient))

    def squared_length(self, offset: Array) -> Array:
        """Measure offsets that are 0 where held, by curvatures that needed no mending."""
        shared, local = offset[..., self.partition.shared], offset[..., self.partition.local]
        pulled = np.matvec(self.curvature.local, local)
        pulled += 2 * np.matvec(self.curvature.cross, shared[..., None, :])
        own = np.vecdot(shared, np.matvec(self.curvature.shared, shared))
        return np.asarray(own + (local * pulled).sum(axis=(-2, -1)))

    def columns(self, held: Array) -> Array:
        """Return the curvature's columns for some shared coordinates, along a new first axis."""
        shared, local = self.partition.shared, self.partition.local
        columns = np.empty((len(held), *self.log_determinant.shape, self.free.shape[-1]))
        for column, at in zip(columns, np.searchsorted(shared, held), strict=True):
            column[..., shared] = self.curvature.shared[..., at]
            column[..., local] = self.curvature.cross[..., at]
        return columns

    def along(self, held: Array) -> tuple[Array, Array]:
        """Return how the mode moves with some held, shared coordinates, and the curvature so."""
        columns = self.columns(held)
        directions = np.moveaxis(-self.step(columns), 0, -2)
        directions[..., np.arange(len(held)), held] = 1
        return directions, directions @ np.moveaxis(columns, 0, -1)

    def gaussian(self, mean: Array, held: Array, held_precision: Array) -> Gaussian:
        """For one point: the Gaussian with this curvature, and this marginal where it is held."""
        shared, local = self.partition.shared, self.partition.local
        blocks = self._local.swapaxes(1, 2)
        loading = np.empty((len(mean), len(shared)))
        loading[shared] = self._shared.T
        loading[local] = -blocks @ (self._cross @ self._shared.T).reshape(*local.shape, len(shared))
        if len(held):
            spread = np.linalg.inv(np.linalg.cholesky(held_precision)).T
            loading[:, np.searchsorted(shared, held)] = self.along(held)[0].T @ spread
        return Gaussian(mean, shared, local, loading, blocks)
