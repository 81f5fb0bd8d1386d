"""Says what a model took each column for: a number, yes/no, or a factor with its reference."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.data.cells import are_truth_words, truth_of
from harness.errors import listed
from harness.spec import lags
from harness.spec.columns import Columns
from harness.spec.factors import FACTORS
from harness.spec.syntax import Node

_SHOWN_LEVELS = 6


@dataclass(frozen=True)
class Role:
    column: str
    # number, yes/no or factor.
    kind: str
    # The level that coefficients are measured from, or the label that counts as 0.
    reference: str | None
    detail: str


class _Reader:
    def __init__(self, columns: Columns) -> None:
        self.columns, self.table = columns, columns.table
        self._followed: set[str] = set()

    def roles(self, node: Node, rows: Array, as_labels: bool, within: str = "") -> Iterator[Role]:
        """Yield the roles of the columns in an expression, which new column `within` may define."""
        if node.is_call("s", "mo", "gp"):
            # Each has had its own arguments read, as numbers or as labels.
            return
        inner = node
        while inner.is_call("cut", *FACTORS):
            inner = inner.keywords.get("x") or inner.children[0]
        if inner.is_call("lag"):
            for key, x in lags.arguments(inner).items():
                is_labels = key == "by" or self.columns.is_categorical(x)
                is_labels |= key in ("x", "first") and (as_labels or inner is not node)
                yield from self.roles(x, rows, is_labels, within)
            return
        if inner.kind != "name":
            if inner is not node and not within:
                yield self._factor(inner.text, node, rows)
            has_text = any(child.kind == "text" for child in inner.children)
            for child in (*inner.children, *inner.keywords.values()):
                is_labels = has_text or (as_labels and inner.is_binary(":"))
                is_labels |= inner.is_call("cens") and self.columns.is_categorical(child)
                yield from self.roles(child, rows, is_labels, within)
            return
        is_new = inner.value in self.columns.formulas
        name = inner.value if is_new else next(self.columns.sources(inner), None)
        # Where a new column has taken the name of the file's, the new one is shown.
        if name is None or inner.value == within:
            return
        if (as_labels or inner is not node) and not (within and node.is_call("cut")):
            yield self._factor(name, node, rows)
        else:
            yield self._number(name, inner, rows)
        if is_new and name not in self._followed:
            self._followed.add(name)
            formula = self.columns.formulas[name]
            yield from self.roles(formula, rows, self.columns.is_categorical(formula), name)

    def _factor(self, name: str, node: Node, rows: Array) -> Role:
        levels = self.columns.labels(node).seen(rows)
        reference = self.columns.references.get(node.text)
        if reference is None and len(levels) == 2 and are_truth_words(levels):
            return _yes_no(name, *sorted(levels, key=truth_of))
        count = f"{len(levels):,} level{'s' * (len(levels) != 1)}"
        return Role(name, "factor", reference, f"{count}: {listed(levels, _SHOWN_LEVELS)}")

    def _number(self, name: str, node: Node, rows: Array) -> Role:
        if pair := self.columns.yes_no(node):
            return _yes_no(name, *pair)
        values = np.broadcast_to(self.columns.numbers(node), len(rows))[rows]
        values = np.unique(values[~np.isnan(values)])
        shown = {} if name in self.columns.formulas else self.table.value_labels(name)
        codes = [f"{value:.10g}" for value in values[:_SHOWN_LEVELS]]
        if len(values) > _SHOWN_LEVELS:
            detail = f"{values[0]:.6g} to {values[-1]:.6g}"
        else:
            detail = listed(
                [f"{x} ({shown[x]})" if x in shown else x for x in codes], _SHOWN_LEVELS
            )
        if len(shown) >= len(values) > 2 and all(f"{value:.10g}" in shown for value in values):
            detail += f". Every value has a label: if they are categories, write factor({name})"
        return Role(name, "number", None, detail)


def _yes_no(name: str, no: str, yes: str) -> Role:
    return Role(name, "yes/no", no, "1 where it holds" if yes == "1" else f"{no} is 0, {yes} is 1")


def roles(columns: Columns) -> list[Role]:
    reader = _Reader(columns)
    found = [
        role
        for (_, as_labels), (node, rows) in list(columns.uses.items())
        for role in reader.roles(node, rows, as_labels)
    ]
    # One line for each way in which a column is read, and the one with a reference if there is one.
    chosen: dict[tuple[str, str], Role] = {}
    for role in found:
        known = chosen.setdefault((role.column, role.kind), role)
        if known.reference is None and role.reference is not None:
            chosen[role.column, role.kind] = role
    return list(chosen.values())
