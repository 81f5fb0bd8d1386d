"""How an input follows from a table's columns, as plain data.

`values` covers every row of the table, with NaN or -1 where it has none. `check` refuses the rows
of a new table that the fit would have refused, or that it knows nothing about.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.model.distributions import Domain
from harness.spec.columns import Columns
from harness.spec.syntax import Node, slug

# A number (None), one level of a factor (its label), or one column of a basis (its position).
type Part = tuple[Node, str | int | None]
type Levels = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a design: the product of its parts."""

    parts: tuple[Part, ...]
    # What each part is called. A yes/no column's two levels are the numbers `x` and `!x`, so that
    # predictions can set it or average it as they do in any other term.
    titles: tuple[tuple[str, str | None], ...] = ()

    @property
    def label(self) -> str:
        texts = [title if level is None else f"{title}[{level}]" for title, level in self.titles]
        return ":".join(texts) or "Intercept"

    @property
    def name(self) -> str:
        def spelt(level: str) -> str:
            return re.sub(r"^-|-$", "_minus_", level).replace("+", "_plus_").strip("_")

        names = [slug(f"{title}_{spelt(level or '')}") for title, level in self.titles]
        return "__".join(names) or "Intercept"

    def values(self, columns: Columns, rows: Array) -> Array:
        product = np.ones(int(rows.sum()))
        for node, level in self.parts:
            if isinstance(level, str):
                labels = columns.labels(node)
                x = labels.codes == labels.levels.index(level)
            elif level is not None:
                x = columns.basis(node)[:, level]
            elif node.is_unary("!"):
                # At its average a yes/no column is a share, and the noes are the rest.
                x = 1 - columns.numbers(node.children[0])
            else:
                x = columns.numbers(node)
            product = product * np.broadcast_to(x, len(rows))[rows]
        return product


@dataclass(frozen=True, eq=False)
class Matrix:
    """The matrix of some columns, times `weights` if it has any. A vector of them gives one."""

    columns: tuple[Column, ...]
    weights: Array | None = None

    @classmethod
    def vector(cls, column: Column) -> Matrix:
        return cls((column,), np.ones(1))

    @property
    def nodes(self) -> list[Node]:
        return list({node.text: node for x in self.columns for node, _ in x.parts}.values())

    def values(self, columns: Columns, rows: Array, levels: Levels) -> Array:
        matrix = np.column_stack([column.values(columns, rows) for column in self.columns])
        return matrix if self.weights is None else matrix @ self.weights

    def check(self, columns: Columns, rows: Array) -> None:
        parts = {node.text: (node, x) for column in self.columns for node, x in column.parts}
        for node, level in parts.values():
            columns.complete(node, rows, as_labels=isinstance(level, str))
            if isinstance(level, str):
                columns.require_levels(node, rows, columns.vocabulary.levels[node.text])


@dataclass(frozen=True, eq=False)
class Numbers:
    """An expression of the data."""

    node: Node
    # The domains that it must lie in, each with what the model uses it as.
    rules: tuple[tuple[Domain, str], ...]

    @property
    def nodes(self) -> list[Node]:
        return [self.node]

    def values(self, columns: Columns, rows: Array, levels: Levels) -> Array:
        return np.asarray(np.broadcast_to(columns.numbers(self.node), len(rows))[rows])

    def check(self, columns: Columns, rows: Array) -> None:
        for domain, role in self.rules:
            values = columns.complete(self.node, rows, infinite=domain.infinite)
            rule = f"{role} must be {domain.description}"
            columns.require(self.node, rows, domain.contains(values), rule)


@dataclass(frozen=True, eq=False)
class Codes:
    """The positions of labels among the levels of the dimension `target`."""

    node: Node
    target: str

    @property
    def nodes(self) -> list[Node]:
        return [self.node]

    def values(self, columns: Columns, rows: Array, levels: Levels) -> Array:
        labels = columns.labels(self.node)
        return np.asarray(labels.regrouped(labels.levels, levels[self.target]).codes[rows])

    def check(self, columns: Columns, rows: Array) -> None:
        columns.complete(self.node, rows, as_labels=True)


type Recipe = Matrix | Numbers | Codes
