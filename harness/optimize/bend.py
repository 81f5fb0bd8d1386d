"""A change of coordinates that straightens the funnels under a model's scales.

Given the scales, the other coordinates are close to a Gaussian whose precision and pull are sums
of fixed arrays, each times a product of powers of the scales. A bend turns unit normals into that
Gaussian, so each direction is centred just as far as the data inform it (Osmundsen, Kleppe and
Liesenfeld 2021). That is exact for a normal response. Any bend leaves the posterior as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from harness.arrays import Array

_CELLS_AT_ONCE = 500_000


class Bend(NamedTuple):
    """point = origin + kept * w + basis @ moves, where w[inner] are the moves' unit normals."""

    origin: Array  # (D,)
    kept: Array  # (D,) 0 at the inner coordinates, and 1 at the rest
    inner: Array  # (F,) coordinates
    basis: Array  # (D, F)
    followed: Array  # (T,) the coordinates u of the scales
    # The terms are exp(powers @ [u, softplus(u)] - offsets).
    powers: Array  # (K, 2T)
    offsets: Array  # (K,)
    pulls: Array  # (F, K)
    # The moves' precision is (entries @ terms)[places]: a diagonal, or else a matrix to factor.
    entries: Array  # (E, K)
    places: Array  # (F,) or (F, F)

    @property
    def is_coupled(self) -> bool:
        return self.places.ndim > 1

    def straight(self) -> Bend:
        """Return the bend that moves nothing, in arrays of the same shapes."""
        entries = np.zeros(self.entries.shape)
        entries[self.places.diagonal() if self.is_coupled else self.places, 0] = 1
        zeros = {key: 0 * getattr(self, key) for key in ("origin", "powers", "offsets", "pulls")}
        basis = np.eye(len(self.origin))[:, self.inner]
        return self._replace(basis=np.ascontiguousarray(basis), entries=entries, **zeros)

    def _parts(self, points: Array) -> list[Array]:
        flat = points.reshape(-1, len(self.origin))
        return np.array_split(flat, 1 + len(flat) * self.places.size // _CELLS_AT_ONCE)

    def forward(self, w: Array) -> tuple[Array, Array]:
        """Return the points, and the log Jacobian up to a constant."""
        points, logs = zip(*(bent(x, self, np, _InTurn) for x in self._parts(w)), strict=True)
        return np.concatenate(points).reshape(w.shape), np.concatenate(logs).reshape(w.shape[:-1])

    def inverse(self, points: Array) -> Array:
        unmixing, parts = np.linalg.inv(self.basis[self.inner]), []
        for part in self._parts(points):
            moves = (part - self.origin)[:, self.inner] @ unmixing.T
            precision, pull = _conditional(part, self, np)
            if self.is_coupled:
                root = _InTurn.cholesky(precision, lower=True)
                normals = np.vecmat(moves, root) - _InTurn.solve_triangular(root, pull, lower=True)
            else:
                normals = (moves - pull / precision) * np.sqrt(precision)
            parts.append(w := part.copy())
            w[:, self.inner] = normals
        return np.concatenate(parts).reshape(points.shape)


class _InTurn:
    """SciPy's two calls for a stack of matrices, with NaN for one that cannot be factored."""

    @staticmethod
    def cholesky(matrices: Array, lower: bool) -> Array:
        roots = np.empty(matrices.shape).mT
        for at, matrix in enumerate(matrices):
            root, failed = lapack.dpotrf(matrix.T, lower=lower)
            roots[at] = np.nan if failed else root
        return roots

    @staticmethod
    def solve_triangular(roots: Array, vectors: Array, lower: bool, trans: int = 0) -> Array:
        pairs = zip(roots, vectors, strict=True)
        solved = [lapack.dtrtrs(root, x, lower=lower, trans=trans)[0] for root, x in pairs]
        return np.reshape(solved, vectors.shape)


def times(matrix: Any, x: Any) -> Any:
    return matrix @ x if x.ndim == 1 else x @ matrix.T


def _conditional(w: Any, bend: Bend, library: Any) -> tuple[Any, Any]:
    """Return the precision of the moves, and that times their mean."""
    scales = w[..., bend.followed]
    logs = library.concatenate([scales, library.logaddexp(0.0, scales)], axis=-1)
    terms = library.exp(times(bend.powers, logs) - bend.offsets)
    entries = times(bend.entries, terms)
    return entries[..., bend.places] if bend.is_coupled else entries, times(bend.pulls, terms)


def bent(w: Any, arrays: Sequence[Any], library: Any, linalg: Any) -> tuple[Any, Any]:
    """Return points and the log Jacobian, up to a constant, in NumPy, JAX or PyTensor."""
    bend = Bend(*arrays)
    (precision, pull), normals = _conditional(w, bend, library), w[..., bend.inner]
    if bend.is_coupled:
        root = linalg.cholesky(precision, lower=True)
        shifted = linalg.solve_triangular(root, pull, lower=True) + normals
        moves = linalg.solve_triangular(root, shifted, lower=True, trans=1)
        diagonal = library.diagonal(root, axis1=-2, axis2=-1)
    else:
        diagonal = library.sqrt(precision)
        moves = (pull / diagonal + normals) / diagonal
    points = bend.origin + bend.kept * w + times(bend.basis, moves)
    return points, -library.log(diagonal).sum(axis=-1)
