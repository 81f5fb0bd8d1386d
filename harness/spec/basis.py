"""The geometry of a design: its aliased columns, and coefficients that no origin affects.

Moving a variable's origin adds to each column only multiples of columns of a lower tier: x:z gains
some x and z, and x gains a constant. So a column less its projection on the lower tiers stays as
it was, and so do the coefficients of such centred columns.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from harness.arrays import Array
from harness.model import weighted
from harness.spec import splines
from harness.spec.columns import Columns
from harness.spec.recipes import Column
from harness.spec.syntax import Node

# A column is aliased if the earlier ones leave less of its spread than R's lm() asks for, or less
# of its size than rounding explains.
_TOLERANCE, _ROUNDING = 1e-7, 1e-13
# The variance inflation factor above which columns count as collinear.
COLLINEAR = 5
_ROWS_AT_ONCE = 4096


class _Variables:
    """Measures each variable of a design once."""

    def __init__(self, columns: Columns, rows: Array) -> None:
        self.columns, self.rows = columns, rows
        self._degrees: dict[str, int] = {}
        self._numeric: dict[Node, tuple[int, float]] = {}

    def _degree(self, node: Node) -> int:
        """Return an expression's degree as a polynomial. Any other function is a new variable."""
        if node.kind == "name" and node.value in self.columns.formulas:
            if node.value not in self._degrees:
                self._degrees[node.value] = 1  # Inside its own formula it is the file's column.
                self._degrees[node.value] = self._degree(self.columns.formulas[node.value])
            return self._degrees[node.value]
        if node.is_call("mean", "sd") or not any(self.columns.sources(node)):
            return 0
        degrees = [self._degree(child) for child in node.children]
        if node.kind == "sum" or node.is_unary("-") or node.is_call("I", "scale"):
            return max(degrees, default=1)
        if node.is_binary("*") or (node.is_binary("/") and not degrees[1]):
            return sum(degrees)
        if node.is_binary("**") and node.children[1].kind == "number":
            power = float(node.children[1].value)
            return degrees[0] * int(power) if power in range(1, 20) else 1
        return 1

    def numeric(self, column: Column) -> list[tuple[int, float]]:
        """Return the degree of each part that is a number, and its size in sds."""
        nodes = [x for x, level in column.parts if level is None and not self.columns.yes_no(x)]
        # Unless it is a plain power, a basis's column is a variable that needs no centring.
        bases = [(x, level + 1) for x, level in column.parts if isinstance(level, int)]
        raw = [(splines.raw_variable(x, self.columns.state(x)), power) for x, power in bases]
        powers = [(x, 1) for x in nodes] + [(x, power) for x, power in raw if x]
        for node in {x for x, _ in powers} - self._numeric.keys():
            x = self.columns.complete(node, self.rows)
            self._numeric[node] = (
                (self._degree(node), math.hypot(1, x.mean() / x.std())) if np.ptp(x) else (0, 1.0)
            )
        found = [(power * self._numeric[x][0], self._numeric[x][1]) for x, power in powers]
        return found + [(1, 1.0) for x, _ in raw if not x]


def _compressed(values: list[Array], weights: Array) -> Array:
    """Return a few rows with the columns' mean cross-products. The first holds their means."""
    count, means = len(values[0]), np.array([weighted.mean(x, weights) for x in values])
    triangle, step = np.empty((0, len(values) + 1)), max(_ROWS_AT_ONCE, 8 * len(values))
    for start in range(0, count, step):
        part = np.array([x[start : start + step] for x in values]).T - means
        part = np.column_stack([np.ones(len(part)), part])
        part *= np.sqrt(weights[start : start + step, None])
        triangle = np.linalg.qr(np.vstack([triangle, part]), "r")
    result = triangle[:, 1:] / triangle[0, 0]
    result[0] += means
    return np.asarray(result)


@dataclass(frozen=True, eq=False)
class Basis:
    columns: list[Column]
    # The columns in few rows, where the constant is (1, 0, 0, ...).
    compressed: Array
    tiers: Array
    # How many times larger each column is than it would be if its variables were centred.
    remoteness: Array

    @classmethod
    def of(cls, design: list[Column], values: list[Array], columns: Columns, rows: Array) -> Basis:
        variables = _Variables(columns, rows)
        numeric = [variables.numeric(column) for column in design]
        orders = [
            (sum(degree for degree, _ in parts), len(column.parts) - len(parts))
            for column, parts in zip(design, numeric, strict=True)
        ]
        # Lowest comes what carries the constant, then all main effects, then the rest by degree.
        lowest = min(orders)
        keys = [
            (-2, 0) if o == lowest and not o[0] else (-1, 0) if sum(o) == 1 else o for o in orders
        ]
        tier_of = {key: tier for tier, key in enumerate(sorted(set(keys)))}
        remoteness = [
            np.prod([np.float64(x) ** degree for degree, x in parts]) for parts in numeric
        ]
        return cls(
            design,
            _compressed(values, columns.weights[rows]),
            np.array([tier_of[key] for key in keys]),
            np.array(remoteness),
        )

    def without(self, positions: list[int]) -> Basis:
        kept = np.delete(np.arange(len(self.columns)), positions)
        columns = [self.columns[j] for j in kept]
        return Basis(columns, self.compressed[:, kept], self.tiers[kept], self.remoteness[kept])

    @cached_property
    def aliases(self) -> dict[int, list[int]]:
        """For each column that is a combination of earlier ones, which those are."""
        sizes = np.linalg.norm(self.compressed, axis=0)
        height, width = self.compressed.shape
        units, inverse = np.zeros((width, height)), np.zeros((width, width))
        kept: list[int] = []
        found = {}
        for j, column in enumerate(self.compressed.T):
            count = len(kept)
            along = units[:count] @ column
            rest = column - along @ units[:count]
            rest -= (units[:count] @ rest) @ units[:count]
            weights, left = inverse[:count, :count] @ along, np.linalg.norm(rest)
            shares = np.abs(weights) * sizes[kept]
            least = max(_TOLERANCE * sizes[j] / self.remoteness[j], _ROUNDING * shares.sum())
            if left <= least:
                found[j] = [k for k, share in zip(kept, shares, strict=True) if share > 10 * least]
                continue
            units[count], inverse[: count + 1, count] = rest / left, np.append(-weights, 1) / left
            kept.append(j)
        return found

    @cached_property
    def centred(self) -> Centred:
        width = len(self.columns)
        order = np.array([j for j in np.argsort(self.tiers, stable=True) if j not in self.aliases])
        q, r = np.linalg.qr(self.compressed[:, order])
        mixing, level, spreads = np.eye(width), np.zeros(width), _spreads(self.compressed)
        for tier in np.unique(self.tiers[order]):
            among, higher = self.tiers[order] == tier, np.flatnonzero(self.tiers > tier)
            own, block = order[among], r[np.ix_(among, among)]
            inverse = linalg.solve_triangular(block, np.eye(len(own)))
            spreads[own] = _spreads(q[:, among] @ block)
            inflation = spreads[own] ** 2 * (inverse**2).sum(axis=1)
            spreads[own] /= np.sqrt(np.maximum(1, inflation - COLLINEAR + 1))
            mixing[np.ix_(own, higher)] = inverse @ q[:, among].T @ self.compressed[:, higher]
            level[own] = inverse @ q[0, among]
        is_noise = np.abs(mixing) * spreads[:, None] < 1e-10 * spreads
        has_constant = 1 - q[0] @ q[0] < _ROUNDING
        return Centred(
            np.where(is_noise, 0.0, mixing),
            spreads,
            np.where(np.abs(level) * spreads < 1e-10, 0.0, level) if has_constant else None,
        )


def _spreads(compressed: Array) -> Array:
    """Return each column's sd; for a constant one its size, and for zeros 1."""
    means, sds = np.abs(compressed[0]), np.linalg.norm(compressed[1:], axis=0)
    return np.where(sds > _ROUNDING * means, sds, np.where(means > 0, means, 1.0))


@dataclass(frozen=True, eq=False)
class Centred:
    # The coefficients of the centred columns are `mixing @ reported`.
    mixing: Array
    # The sd of each centred column, less where the others of its tier explain most of it.
    spreads: Array
    # The centred coefficients that make the predictor 1 in every row, if any do.
    level: Array | None

    @cached_property
    def unmixing(self) -> Array:
        """The inverse of `mixing`, with its exact zeros: a finite series, as tiers are ordered."""
        identity = np.eye(len(self.mixing))
        result = power = identity
        while (power := power @ (identity - self.mixing)).any():
            result = result + power
        return result

    def as_reported(self, scales: Array) -> Array:
        """Return the reported coefficients' sds, given those of independent centred ones."""
        return np.asarray(np.linalg.norm(self.unmixing * scales, axis=1))
