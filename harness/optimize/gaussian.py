"""A Gaussian whose local coordinates are independent across levels, given the shared ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.optimize.bend import Bend, bent, times

# The files that decide what `coloured` does, for the keys of code that is compiled from it.
SOURCES = (Path(__file__), Path(__file__).with_name("bend.py"))


def coloured(
    z: Any, arrays: Sequence[Any], is_bent: bool, library: Any, linalg: Any = None
) -> tuple[Any, Any]:
    """Return points and the log Jacobian, up to a constant, in NumPy, JAX or PyTensor.

    `arrays` are a Gaussian's. They are inputs, so that compiled code serves any of their shapes.
    A bend needs `linalg`, the library's counterpart of SciPy's.
    """
    mean, shared, loading, *rest = arrays
    count = len(rest) - is_bent * len(Bend._fields)
    gathers, bend = rest[:count], rest[count:]
    common = z[..., shared] if gathers else z
    point = mean + times(loading, common)
    for weights, positions in zip(gathers[::2], gathers[1::2], strict=True):
        point += weights * z[..., positions]
    return bent(point, bend, library, linalg) if is_bent else (point, 0.0)


@dataclass(frozen=True, eq=False)
class Gaussian:
    """point = mean + loading @ z[shared], plus blocks[level] @ z[local[level]] for local ones."""

    mean: Array  # (D,)
    shared: Array  # (S,) coordinates
    local: Array  # (levels, K) coordinates
    loading: Array  # (D, S)
    blocks: Array  # (levels, K, K)
    # If there is one, points pass through it afterwards, and the rest describes what enters it.
    bend: Bend | None = None

    @property
    def step_size(self) -> float:
        """The leapfrog step that is accepted about four times in five, once whitened."""
        return float(min(1.0, 1.5 * len(self.mean) ** -0.25))

    def standard(self) -> Gaussian:
        """Return independent unit normals, held in arrays of the same shapes."""
        loading = np.zeros(self.loading.shape)
        loading[self.shared] = np.eye(len(self.shared))
        blocks = np.broadcast_to(np.eye(self.local.shape[1]), self.blocks.shape)
        bend = self.bend and self.bend.straight()
        return Gaussian(np.zeros(len(self.mean)), self.shared, self.local, loading, blocks, bend)

    @cached_property
    def arrays(self) -> tuple[Array, ...]:
        """What `coloured` reads: mean, shared, loading, each gather's pair, and any bend."""
        loading, gathers = self.loading, []
        if self.local.size:
            gathers = [array for pair in zip(*self.gathers(), strict=True) for array in pair]
        elif (np.diff(self.shared) < 0).any():
            loading = loading[:, np.argsort(self.shared)]
        return self.mean, self.shared, loading, *gathers, *(self.bend or ())

    def forward(self, z: Array) -> tuple[Array, Array | float]:
        """Return the points, and the log Jacobian up to a constant."""
        point = self._linear(z)
        return self.bend.forward(point) if self.bend else (point, 0.0)

    def colour(self, z: Array) -> Array:
        return self.forward(z)[0]

    def _linear(self, z: Array) -> Array:
        arrays = self.arrays[: len(self.arrays) - len(self.bend or ())]
        return np.asarray(coloured(z, arrays, False, np)[0])

    def dense(self) -> Gaussian:
        """Return the same map as one matrix, which is quicker for many points of a small model."""
        everything, none = np.arange(len(self.mean)), np.zeros((0, 0), dtype=int)
        return Gaussian(self.mean, everything, none, self.factor(), np.zeros((0, 0, 0)), self.bend)

    def whiten(self, points: Array) -> Array:
        points = self.bend.inverse(points) if self.bend else points
        offset, z = points - self.mean, np.empty(points.shape)
        z[..., self.shared] = offset[..., self.shared] @ np.linalg.inv(self.loading[self.shared]).T
        rest = offset - z[..., self.shared] @ self.loading.T
        z[..., self.local] = _apply(np.linalg.inv(self.blocks), rest[..., self.local])
        return z

    def gathers(self) -> tuple[Array, Array]:
        """Return the local part of `colour` as (weights * z[positions]).sum(axis=0)."""
        shape = (self.local.shape[1], len(self.mean))
        weights, positions = np.zeros(shape), np.zeros(shape, dtype=int)
        for k in range(shape[0]):
            weights[k, self.local] = self.blocks[:, :, k]
            positions[k, self.local] = self.local[:, k, None]
        return weights, positions

    def factor(self) -> Array:
        """Return the dense matrix that `colour` multiplies by."""
        return replace(self, mean=np.zeros(len(self.mean)))._linear(np.eye(len(self.mean))).T

    def variances(self) -> Array:
        variances = (self.loading**2).sum(axis=1)
        variances[self.local] += (self.blocks**2).sum(axis=2)
        return np.asarray(variances)

    def draw(self, count: int, rng: np.random.Generator, spread: float = 1.0) -> Array:
        return self.colour(spread * rng.standard_normal((count, len(self.mean))))

    def refitted(self, points: Array, effective: float) -> Gaussian:
        """Move towards the moments of draws, as far as their effective number allows."""
        z = self.whiten(points.reshape(-1, len(self.mean)))
        centre = z.mean(axis=0)
        z -= centre
        shared, local = z[:, self.shared], z[:, self.local]
        width, depth = len(self.shared), self.local.shape[1]

        def blend(sample: Array, prior: Array | float) -> Array:
            # Ledoit and Wolf's rule: keep the part of the departure that noise cannot explain.
            departure = float(np.mean((sample - prior) ** 2)) if sample.size else 0.0
            keep = np.clip(
                1 - 1.5 / effective / max(departure, 1e-300),
                0,
                1 - (width + depth) / (effective + width + depth) / 10,
            )
            return np.asarray(keep * sample + (1 - keep) * np.asarray(prior))

        root = np.linalg.cholesky(blend(shared.T @ shared / len(z), np.eye(width)))
        standard = shared @ np.linalg.inv(root).T
        slopes = blend(np.tensordot(local, standard, (0, 0)) / len(z), 0.0)
        residual = (local - np.tensordot(standard, slopes, (1, 2))).transpose(1, 2, 0)
        spread = blend(residual @ residual.transpose(0, 2, 1) / len(z), np.eye(depth))
        loading = self.loading @ root
        loading[self.local] += self.blocks @ slopes
        blocks = self.blocks @ np.linalg.cholesky(spread)
        return replace(self, mean=self._linear(centre), loading=loading, blocks=blocks)


def _apply(blocks: Array, vectors: Array) -> Array:
    result = np.zeros(vectors.shape)
    for k in range(blocks.shape[2]):
        result += blocks[:, :, k] * vectors[..., k, None]
    return result
