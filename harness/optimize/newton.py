"""Newton's method on a model's log density, with some coordinates held fixed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.model.derivatives import Curvature, Derivatives, Partition
from harness.model.evaluate import log_posterior
from harness.optimize.gaussian import Gaussian

MAX_STEPS = 200
TOLERANCE = 1e-3


class NoMode(ArithmeticError):
    """The search found no point where the density is finite, level and curved downwards."""


class Quadratic:
    """A factored curvature. `free` marks the shared coordinates that are not held fixed.

    With `mend`, any direction that curves upwards is taken to curve downwards as much.
    """

    def __init__(
        self, curvature: Curvature, partition: Partition, free: Array, mend: bool = False
    ) -> None:
        self.partition, self.free = partition, free
        local_root = np.linalg.cholesky(_mended(curvature.local) if mend else curvature.local)
        self._local_inverse = np.linalg.inv(local_root)
        self._cross = self._local_inverse @ curvature.cross
        flat = self._cross.reshape(partition.local.size, len(free))
        # The curvature of the shared coordinates once the local ones follow them.
        self.shared = curvature.shared - flat.T @ flat
        among_free = self.shared[free][:, free]
        root = np.linalg.cholesky(_mended(among_free) if mend else among_free)
        self._inverse_root = np.linalg.inv(root)
        diagonals = (root.diagonal(), local_root.diagonal(axis1=1, axis2=2))
        self.log_determinant = 2 * sum(float(np.log(diagonal).sum()) for diagonal in diagonals)
        if not np.isfinite(self.log_determinant):
            raise np.linalg.LinAlgError

    def _solve_free(self, right: Array) -> Array:
        return np.asarray(self._inverse_root.T @ (self._inverse_root @ right))

    def _spread(self, shared: Array, pull: Array | float = 0.0) -> Array:
        step = np.empty(len(shared) + self.partition.local.size)
        step[self.partition.shared] = shared
        local = (pull - self._cross @ shared)[:, None, :] @ self._local_inverse
        step[self.partition.local] = local[:, 0]
        return step

    def step(self, gradient: Array) -> Array:
        pull = (self._local_inverse @ gradient[self.partition.local][:, :, None])[:, :, 0]
        reduced = gradient[self.partition.shared] - np.einsum("lk,lks->s", pull, self._cross)
        shared = np.zeros(len(reduced))
        shared[self.free] = self._solve_free(reduced[self.free])
        return self._spread(shared, pull)

    def along_fixed(self) -> tuple[Array, Array]:
        """Return how the mode moves with each fixed coordinate, and the curvature that way."""
        moves = np.eye(len(self.free))[:, ~self.free]
        moves[self.free] = -self._solve_free(self.shared[self.free][:, ~self.free])
        directions = np.array([self._spread(move) for move in moves.T])
        return directions, moves.T @ self.shared @ moves

    def gaussian(self, mean: Array, fixed_precision: Array) -> Gaussian:
        """Return the Gaussian with this curvature, and this marginal for the fixed coordinates."""
        shared, local = self.partition.shared, self.partition.local
        root, free = np.zeros(self.shared.shape), np.flatnonzero(self.free)
        root[np.ix_(free, free)] = self._inverse_root.T
        if len(fixed_precision):
            directions = self.along_fixed()[0][:, shared]
            root[:, ~self.free] = (
                directions.T @ np.linalg.inv(np.linalg.cholesky(fixed_precision)).T
            )
        blocks = self._local_inverse.transpose(0, 2, 1)
        loading = np.empty((len(mean), len(shared)))
        loading[shared], loading[local] = root, -blocks @ self._cross @ root
        return Gaussian(mean, shared, local, loading, blocks)


def _mended(matrices: Array) -> Array:
    """Give each eigenvalue its absolute size (Dauphin and others 2014), whatever the units."""
    size = np.sqrt(np.abs(matrices.diagonal(axis1=-2, axis2=-1)))
    size = np.where(size > 0, size, 1)
    units = size[..., None] * size[..., None, :]
    values, vectors = np.linalg.eigh(matrices / units)
    values = np.maximum(np.abs(values), 1e-10 * np.abs(values).max(initial=1))
    return np.asarray(units * ((vectors * values[..., None, :]) @ vectors.swapaxes(-1, -2)))


@dataclass(frozen=True, eq=False)
class Summit:
    point: Array
    value: float
    gradient: Array
    curvature: Curvature
    quadratic: Quadratic

    @property
    def log_mass(self) -> float:
        """The log of the density's integral over the free coordinates, up to a constant."""
        return self.value - self.quadratic.log_determinant / 2


def climb(derivatives: Derivatives, point: Array, free: Array) -> Summit:
    value, gradient, curvature = derivatives.at(point)
    for _ in range(MAX_STEPS):
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            raise NoMode
        quadratic, is_exact = _factored(curvature, derivatives.partition, free)
        step = quadratic.step(gradient)
        slope = float(step @ gradient)
        if slope < TOLERANCE:
            break
        trial = derivatives.at(point + step)
        length = _step_length(derivatives, point, step, value, trial[0], slope)
        if not length:
            break  # At a kink, such as a Laplace prior's.
        point = point + length * step
        value, gradient, curvature = trial if length == 1 else derivatives.at(point)
    else:
        raise NoMode
    if not is_exact:
        raise NoMode
    return Summit(point, value, gradient, curvature, quadratic)


def _factored(curvature: Curvature, partition: Partition, free: Array) -> tuple[Quadratic, bool]:
    for mend in (False, True):
        try:
            return Quadratic(curvature, partition, free, mend), not mend
        except np.linalg.LinAlgError:
            continue
    raise NoMode


def _step_length(
    derivatives: Derivatives, point: Array, step: Array, value: float, at_one: float, slope: float
) -> float:
    def height(length: float) -> float:
        return float(log_posterior(derivatives.model, point + length * step))

    length = 1.0
    if np.isfinite(at_one) and at_one > value:
        # Far from the mode, an exponential wall makes Newton's steps much too short.
        while (
            slope > 1 and at_one - value > 0.6 * slope and (further := height(2 * length)) > at_one
        ):
            length, at_one = 2 * length, further
        return length
    while (length := length / 3) * slope > 1e-3 * TOLERANCE:
        if height(length) > value:
            return length
    return 0.0
