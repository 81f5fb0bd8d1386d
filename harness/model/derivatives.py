"""The exact gradient and curvature of a model's log density, in the unconstrained layout."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.evaluate import density_terms, sum_rows
from harness.model.jets import Jet, View, value_of
from harness.model.sparsity import is_sparse, local_parameters
from harness.model.tape import Tape, totals
from harness.model.tree import Model

# Points are taken together only while their temporaries stay in the processor's cache.
_WORK_AT_ONCE, _CELLS_AT_ONCE, _GRADIENT_CELLS = 5e6, 1_000_000, 20_000


@dataclass(frozen=True, eq=False)
class Partition:
    """Coordinates split into local ones, which meet only within one group level, and the rest."""

    shared: Array  # (S,)
    local: Array  # (levels, K)


@dataclass(eq=False)
class Curvature:
    """Minus the Hessian, stored by the blocks of a partition. Leading axes run along points."""

    shared: Array  # (..., S, S)
    cross: Array  # (..., levels, K, S)
    local: Array  # (..., levels, K, K)

    def __getitem__(self, points: Any) -> Curvature:
        return Curvature(self.shared[points], self.cross[points], self.local[points])

    def __setitem__(self, points: Any, other: Curvature) -> None:
        self.shared[points], self.cross[points] = other.shared, other.cross
        self.local[points] = other.local

    def dense(self, partition: Partition) -> Array:
        """For one point: the whole matrix, in the order of the coordinates."""
        shared, local = partition.shared, partition.local
        matrix = np.zeros((len(shared) + local.size,) * 2)
        matrix[np.ix_(shared, shared)] = self.shared
        matrix[local[..., None], shared] = matrix[shared, local[..., None]] = self.cross
        matrix[local[..., None], local[:, None]] = self.local
        return matrix


@dataclass(frozen=True, eq=False)
class _Map:
    """A view as a linear map from a parameter's coordinates to a term's rows."""

    coordinates: slice
    size: int
    # Its place among the local parameters, or else its slice of the shared coordinates.
    slot: int | slice
    positions: Array | None
    matrix: Array | None

    def pull(self, by_row: Array) -> Any:
        """Take amounts with axes (point, row) to axes (point, coordinate)."""
        if self.matrix is not None:
            return by_row @ self.matrix
        if self.positions is None:
            return by_row.sum(axis=1, keepdims=True)
        return totals(self.positions, by_row, self.size)

    def pull_pair(self, other: _Map, by_row: Array) -> Any:
        if other.positions is None and other.matrix is None:
            return self.pull(by_row)[:, :, None]
        if self.positions is None and self.matrix is None:
            return other.pull(by_row)[:, None, :]
        if self.matrix is not None and other.matrix is not None:
            return (self.matrix.T * by_row[:, None, :]) @ other.matrix
        if self.matrix is not None:
            return other.pull_pair(self, by_row).swapaxes(1, 2)
        if other.matrix is not None:
            return np.stack([self.pull(by_row * column) for column in other.matrix.T], axis=-1)
        assert self.positions is not None
        pairs = self.positions * other.size + other.positions
        return totals(pairs, by_row, self.size * other.size).reshape(-1, self.size, other.size)


class Derivatives:
    """Differentiates one model, at one point or at many."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._local = local_parameters(model)
        self._tape = None if is_sparse(model) else Tape(model)
        self._maps: dict[tuple[View, int], _Map] = {}

    @cached_property
    def partition(self) -> Partition:
        coordinates = np.arange(self.model.dimension)
        columns = [coordinates[self.model.slices[name]] for name in self._local]
        local = np.column_stack(columns) if columns else np.empty((0, 0), dtype=int)
        return Partition(np.delete(coordinates, local.ravel()), local)

    @cached_property
    def work(self) -> float:
        """Roughly the nanoseconds that one point's curvature takes to find and to factor."""
        model, shared = self.model, len(self.partition.shared)
        widths = [item.value.shape[1] for item in model.inputs.values() if item.value.ndim > 1]
        rows = model.dimension + sum(model.size(item.response.dim) for item in model.likelihoods)
        by_row = 100 + 30 * len(model.parameters) + sum(widths) * (5 + sum(widths) / 10)
        work = rows * by_row + model.dimension * shared * (20 + shared / 10)
        if self._tape:
            directions = shared + self.partition.local.shape[1]
            work += self._cells * (150 + 20 * directions)
            work += (
                sum(
                    model.size(n.dim) ** 3
                    for n in model.nodes
                    if n.dims and n.dims[1:] == n.dims[:1]
                )
                * 5
            )
        return work

    @cached_property
    def _cells(self) -> int:
        """The most elements that an expression has, beside the data."""
        shaped = (*self.model.parameters, *self.model.nodes)
        return max(self.model.size(*item.dims) for item in shaped)

    def _map(self, view: View, rows: int) -> _Map:
        if (view, rows) not in self._maps:
            where = self.model.slices[view.parameter]
            size = where.stop - where.start
            slot: int | slice
            if view.parameter in self._local:
                slot = self._local.index(view.parameter)
            else:
                start = int(np.searchsorted(self.partition.shared, where.start))
                slot = slice(start, start + size)
            positions = matrix = None
            if view.matrix:
                matrix = self.model.data[view.matrix]
                for index in view.indexes:
                    matrix = matrix[self.model.data[index]]
                matrix = np.broadcast_to(matrix, (rows, size))
            elif size > 1:
                positions = np.arange(size)
                for index in view.indexes:
                    positions = positions[self.model.data[index]]
                positions = np.broadcast_to(positions, (rows,))
            self._maps[view, rows] = _Map(where, size, slot, positions, matrix)
        return self._maps[view, rows]

    def at(self, point: Array, curved: bool = True) -> tuple[float, Array, Curvature]:
        """Return the log density, its gradient and (unless `curved` is off) its curvature."""
        values, gradients, curvature = self.at_each(point[None], curved)
        return float(values[0]), gradients[0], curvature[0]

    def at_each(self, points: Array, curved: bool = True) -> tuple[Array, Array, Curvature]:
        """Do as `at` does for each row of `points`, in little more time than for one."""
        count, (levels, width) = len(points), self.partition.local.shape
        shared = len(self.partition.shared) if curved else 0
        curvature = Curvature(
            np.zeros((count, shared, shared)),
            np.zeros((count, levels, width, shared)),
            np.zeros((count, levels, width, width)),
        )
        values, gradients = np.zeros(count), np.zeros(points.shape)
        at_once = max(1, int(_WORK_AT_ONCE / self.work))
        if not (curved or self._tape):
            at_once = max(
                at_once, _GRADIENT_CELLS // max([self.model.dimension, *self.model.sizes.values()])
            )
        with np.errstate(all="ignore"):
            for start in range(0, count, at_once):
                part = slice(start, start + at_once)
                bent = curvature[part] if curved else None
                add = self._add_taped if self._tape else self._add_terms
                add(points[part], values[part], gradients[part], bent)
        return values, gradients, curvature

    def _add_taped(
        self, points: Array, values: Array, gradients: Array, curvature: Curvature | None
    ) -> None:
        """Move the scalars and each group effect, and then the other vectors with scalars held.

        A scalar is often all that moves a large matrix, which the second step then skips.
        """
        model, (shared, local) = self.model, (self.partition.shared, self.partition.local)
        is_scalar = np.zeros(model.dimension, dtype=bool)
        is_scalar[[model.slices[p.name].start for p in model.parameters if not p.dims]] = True
        scalars, vectors = np.flatnonzero(is_scalar[shared]), np.flatnonzero(~is_scalar[shared])
        moved = [*shared[scalars], *local.T] if curvature else []
        values[:], gradients[:], bends = self._along(points, moved, list(model.slices))
        if curvature is None:
            return
        curvature.local[:] = bends[:, local][..., len(scalars) :]
        columns, names = [(scalars, bends)], [p.name for p in model.parameters if p.dims]
        at_once = max(1, _CELLS_AT_ONCE // (len(points) * self._cells))
        for part in (
            np.split(vectors, range(at_once, len(vectors), at_once)) if len(vectors) else ()
        ):
            columns.append((part, self._along(points, list(shared[part]), names)[2]))
        for part, bends in reversed(columns):
            block = bends[..., : len(part)]
            curvature.shared[:, :, part], curvature.cross[..., part] = (
                block[:, shared],
                block[:, local],
            )
        curvature.shared[:, scalars] = curvature.shared[:, :, scalars].mT

    def _along(
        self, points: Array, moved: list[Any], names: list[str]
    ) -> tuple[Array, Array, Array]:
        """Return values, gradients, and the gradients' fall as each set of coordinates rises."""
        assert self._tape is not None
        steps = np.zeros((len(moved), 1, points.shape[1]))
        for step, coordinates in zip(steps, moved, strict=True):
            step[0, coordinates] = 1
        parts = {name: steps[..., self.model.slices[name]] for name in names}
        values, found = self._tape.run(
            points, {k: x if x.any() else None for k, x in parts.items()}
        )
        gradients, rises = np.zeros(points.shape), np.zeros((len(moved), *points.shape))
        for name, dual in found.items():
            gradients[:, self.model.slices[name]] = dual.value
            rises[..., self.model.slices[name]] = 0 if dual.tangent is None else dual.tangent
        return values, gradients, -np.moveaxis(rises, 0, -1)

    def _add_terms(
        self, points: Array, values: Array, gradients: Array, curvature: Curvature | None
    ) -> None:
        free = {
            p.name: Jet(
                points[:, self.model.slices[p.name]], {View(p.name, p.dim is not None): 1.0}, {}
            )
            for p in self.model.parameters
        }
        for term, rows in density_terms(self.model, free):
            values += sum_rows(value_of(term), rows)
            if not isinstance(term, Jet):
                continue
            shape = (len(points), rows)
            for view, slope in term.first.items():
                linear = self._map(view, rows)
                gradients[:, linear.coordinates] += linear.pull(_spread(slope, shape))
            for (a, b), amount in term.second.items() if curvature else ():
                assert curvature is not None
                _subtract(curvature, self._map(a, rows), self._map(b, rows), _spread(amount, shape))


def _spread(amount: Any, shape: tuple[int, int]) -> Any:
    return amount if getattr(amount, "shape", ()) == shape else np.full(shape, amount)


def _subtract(curvature: Curvature, a: _Map, b: _Map, by_row: Array) -> None:
    if isinstance(b.slot, int):
        a, b = b, a
    if isinstance(b.slot, int):
        amount = a.pull(by_row)
        curvature.local[:, :, a.slot, b.slot] -= amount
        if a is not b:
            curvature.local[:, :, b.slot, a.slot] -= amount
    elif isinstance(a.slot, int):
        curvature.cross[:, :, a.slot, b.slot] -= a.pull_pair(b, by_row)
    else:
        block = a.pull_pair(b, by_row)
        curvature.shared[:, a.slot, b.slot] -= block
        if a is not b:
            curvature.shared[:, b.slot, a.slot] -= block.swapaxes(1, 2)
