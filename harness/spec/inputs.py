"""Collects a model's dimensions and inputs, and remembers how each came from the table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from harness.arrays import Array
from harness.data.table import Labels
from harness.model.distributions import Domain
from harness.model.expressions import Ref
from harness.model.tree import Input, unused
from harness.spec.columns import Columns
from harness.spec.syntax import Node, slug

type Encoder = Callable[[Columns], Array]


@dataclass(frozen=True, eq=False)
class Axis:
    """What an expression runs along: some of the table's rows, or the levels of a group."""

    dim: str
    rows: Array
    group: Node | None = None


class Inputs:
    def __init__(self, columns: Columns, reserved: set[str]) -> None:
        self.columns, self.table = columns, columns.table
        self.taken = set(reserved)
        self.sizes: dict[str, int] = {}
        self.labels: dict[str, tuple[str, ...]] = {}
        self.items: dict[str, Input] = {}
        self.encoders: dict[str, Encoder] = {}
        self.axes: dict[str, Axis] = {}
        self._known: dict[tuple[str, ...], str] = {}

    def claim(self, name: str) -> str:
        self.taken.add(name := unused(name, self.taken))
        return name

    def add(self, name: str, item: Input, encoder: Encoder | None = None) -> Ref:
        self.items[name := self.claim(name)] = item
        if encoder:
            self.encoders[name] = encoder
        return Ref(item.dims, name)

    def scalar(self, name: str, value: float) -> Ref:
        return self.add(name, Input(np.array(float(value))))

    def prior_number(self, name: str) -> Ref:
        self.columns.used_numbers.add(name)
        self.items[name] = Input(np.array(self.columns.spec.prior[name]))
        return Ref((), name)

    def dimension(self, name: str, labels: tuple[str, ...]) -> str:
        dim = unused(name, {*self.sizes, "row"})
        self.sizes[dim], self.labels[dim] = len(labels), labels
        return dim

    def rows(self, response: str, where: Node | None) -> Axis:
        chosen = self.columns.kept.copy()
        if where:
            chosen[self.columns.kept] = self.columns.complete(where, self.columns.kept) != 0
            if not chosen.any():
                raise where.error("no row of the data meets this condition.")
        dim = unused(f"{slug(response)}_row", self.sizes) if where else "row"
        self.sizes[dim] = int(chosen.sum())
        return self.axes.setdefault(dim, Axis(dim, chosen))

    def group(self, node: Node) -> Axis:
        """Return the axis of a grouping column: its levels that occur, and any declared ones."""
        if (key := ("group", node.text)) not in self._known:
            labels = self.columns.labels(node)
            rows = self.columns.kept & (labels.codes >= 0)
            if not rows.any():
                self.columns.complete(node, self.columns.kept, as_labels=True)
            self.columns.uses.setdefault((node.text, True), (node, rows))
            levels = labels.levels if self.columns.declared(node) else seen(labels, rows)
            dim = self._known[key] = self.dimension(node.text, levels)
            self.axes[dim] = Axis(dim, rows, node)
        return self.axes[self._known[key]]

    def _along(self, node: Node, values: Array, axis: Axis) -> Array:
        """Reduce the values of an axis's rows to one for each of its levels, if it has levels."""
        if axis.group is None:
            return values
        codes = self._codes(self.columns, axis.group, axis.dim)[axis.rows]
        by_level = np.zeros(self.sizes[axis.dim], dtype=values.dtype)
        by_level[codes] = values
        differs = by_level[codes] != values
        if differs.any() or len(np.unique(codes)) < len(by_level):
            level = (
                codes[differs][0] if differs.any() else np.setdiff1d(range(len(by_level)), codes)[0]
            )
            raise node.error(
                f"{node.text!r} must have one value for each {axis.dim}, but"
                f" {self.labels[axis.dim][level]!r} has {'several' if differs.any() else 'none'}."
            )
        return by_level

    def _codes(self, columns: Columns, node: Node, dim: str) -> Array:
        labels = columns.labels(node)
        return labels.regrouped(labels.levels, self.labels[dim]).codes

    def index(self, node: Node, target: str, axis: Axis) -> str:
        if (key := ("index", node.text, target, axis.dim)) not in self._known:
            self.columns.complete(node, axis.rows, as_labels=True)
            codes = self._codes(self.columns, node, target)
            if (stray := (codes < 0) & axis.rows).any():
                labels = self.columns.labels(node)
                raise self.table.error(
                    node.text,
                    stray,
                    f"{labels.levels[labels.codes[stray][0]]!r} is not a level of {target!r}. "
                    f"List all of them under `levels.{target}`.",
                )
            item = Input(self._along(node, codes[axis.rows], axis), (axis.dim,), "index", target)
            encoder = None if axis.group else lambda c: self._codes(c, node, target)[axis.rows]
            self._known[key] = self.add(f"{slug(node.text)}_idx", item, encoder).name
        return self._known[key]

    def column(self, node: Node, axis: Axis, domain: Domain, role: str = "") -> Ref:
        """Return the input that holds an expression of the data, checked against a domain."""
        values = self.columns.complete(node, axis.rows, infinite=domain.infinite)
        self.check(node, axis, domain.contains(values), f"{role} must be {domain.description}")
        kind: Literal["count", "real"] = "count" if domain.whole else "real"
        if (key := (kind, node.text, axis.dim)) not in self._known:
            values = self._along(node, values.astype(int) if domain.whole else values, axis)

            def encoder(columns: Columns) -> Array:
                return np.broadcast_to(columns.numbers(node), len(axis.rows))[axis.rows]

            name = node.text if node.kind == "name" else slug(node.text)
            item = Input(values, (axis.dim,), kind)
            self._known[key] = self.add(name, item, None if axis.group else encoder).name
        return Ref((axis.dim,), self._known[key])

    def check(self, node: Node, axis: Axis, valid: Array, rule: str) -> None:
        if not valid.all():
            where = np.flatnonzero(axis.rows)[~valid]
            value = np.broadcast_to(self.columns.numbers(node), len(axis.rows))[where[0]]
            raise self.table.error(node.text, where, f"{rule}, but is {value:.15g}.")


def seen(labels: Labels, rows: Array) -> tuple[str, ...]:
    return tuple(labels.levels[code] for code in np.unique(labels.codes[rows]) if code >= 0)
