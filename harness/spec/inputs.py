"""Collects a model's dimensions and inputs, and the recipe of each that comes from the table."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from harness.arrays import Array
from harness.errors import InputError
from harness.model.dimensions import size_of
from harness.model.distributions import Domain
from harness.model.expressions import Ref
from harness.model.names import unused
from harness.model.tree import Input
from harness.spec import lags
from harness.spec.columns import Columns
from harness.spec.design import Design, Entry, Identity, one_for_each_level
from harness.spec.recipes import Codes, Numbers, Recipe
from harness.spec.syntax import Node, slug

MAX_ELEMENTS = 100_000


@dataclass(frozen=True, eq=False)
class Axis:
    """What an expression runs along: some of the table's rows, or the levels of a group."""

    dim: str
    rows: Array
    group: Node | None = None
    # A second group, for the columns of a matrix.
    across: str | None = None
    # The calls to lag() that the expression is inside, the innermost first.
    lags: tuple[Node, ...] = ()

    @property
    def is_each_row(self) -> bool:
        """A parameter for each row runs along a group that has one level for each."""
        return self.group is None or self.group.is_call("row")

    def shifted(self, data: Node) -> Node:
        for call in self.lags:
            data = lags.applied(call, data)
        return data


class Inputs:
    def __init__(self, columns: Columns, reserved: set[str]) -> None:
        self.columns, self.table = columns, columns.table
        self.taken = set(reserved)
        self.sizes: dict[str, int] = {}
        self.labels: dict[str, tuple[str, ...]] = {}
        self.items: dict[str, Input] = {}
        self.axes: dict[str, Axis] = {}
        self.identities: list[Identity] = []
        # The stated dimensions that have no labels but 1, 2, 3, ...
        self.numbered: set[str] = set()
        self._entries: dict[str, Entry] = {}
        self._counts: dict[str, str] = {}
        self._conditions: dict[str, Node | None] = {}
        self._known: dict[tuple[str, ...], str] = {}

    def claim(self, name: str) -> str:
        self.taken.add(name := unused(name, self.taken))
        return name

    def add(self, name: str, item: Input) -> Ref:
        """Add an input that stays as it is, whatever the table."""
        self.items[name := self.claim(name)] = item
        return Ref(item.dims, name)

    def declare(
        self,
        name: str,
        recipe: Recipe,
        axis: Axis,
        across: str | None = None,
        kind: Literal["real", "count"] = "real",
    ) -> Ref:
        """Add an input that follows from the table. A matrix has its columns along `across`."""
        entry = Entry(recipe, axis.dim, is_count=kind == "count")
        values = entry.values(self.columns, axis.rows, self.labels)
        if axis.group:
            codes = Codes(axis.group, axis.dim).values(self.columns, axis.rows, self.labels)
            values = one_for_each_level(entry, codes, values, self.labels[axis.dim])
            entry = replace(entry, fitted=values)
        item = Input(values, (axis.dim, across) if across else (axis.dim,), kind)
        if isinstance(recipe, Codes):
            item = replace(item, kind="index", target=recipe.target)
        ref = self.add(name, item)
        self._entries[ref.name] = entry
        return ref

    def count(self, name: str, dim: str) -> Ref:
        """Add an input that holds the size of a dimension."""
        ref = self.scalar(name, self.size(dim))
        self._counts[ref.name] = dim
        return ref

    def scalar(self, name: str, value: float, is_literal: bool = False) -> Ref:
        return self.add(name, Input(np.array(float(value)), is_literal=is_literal))

    def prior_number(self, name: str) -> Ref:
        self.columns.used_numbers.add(name)
        self.items[name] = Input(np.array(self.columns.vocabulary.numbers[name]))
        return Ref((), name)

    def dimension(self, name: str, labels: tuple[str, ...]) -> str:
        dim = unused(name, {*self.sizes, "row"})
        self.sizes[dim], self.labels[dim] = len(labels), labels
        return dim

    def size(self, *dims: str | None) -> int:
        return size_of(self.sizes, *dims)

    def stated(self, extent: int | tuple[str, ...]) -> str:
        """Return the one dimension that has this size and no labels, or that has these labels."""
        labels = tuple(map(str, range(1, extent + 1))) if isinstance(extent, int) else extent
        if (key := ("stated", *labels)) not in self._known:
            is_numbered = labels == tuple(map(str, range(1, len(labels) + 1)))
            name = f"one_to_{len(labels)}" if is_numbered else slug(f"{labels[0]}_to_{labels[-1]}")
            self._known[key] = self.dimension(name, labels)
            self.numbered |= {self._known[key]} if is_numbered else set()
        return self._known[key]

    def extent(self, node: Node) -> str:
        """Return the dimension that `by=` names: a size, some labels, the rows or a group."""
        if node.kind == "list":
            labels = tuple(item.literal for item in node.children)
            is_plain = all(item.kind in ("name", "text", "number") for item in node.children)
            if not (labels and is_plain) or len(set(labels)) < len(labels) or node.keywords:
                raise node.error("expected a list of different labels, as in [low, high].")
            return self.stated(labels)
        if node.text == "row" and not self.columns.knows("row"):
            node = lags.ROW
        if (value := None if any(self.columns.sources(node)) else self._number(node)) is None:
            return self.group(node).dim
        if not (value.is_integer() and 0 < value <= MAX_ELEMENTS):
            raise node.error(f"a size must be a whole number from 1 to {MAX_ELEMENTS:,}.")
        return self.stated(int(value))

    def _number(self, node: Node) -> float | None:
        value = None if self.columns.is_categorical(node) else self.columns.numbers(node)
        return None if value is None or value.ndim else float(value)

    def rows(self, response: str, where: Node | None) -> Axis:
        chosen = self.columns.meeting(where)
        if where and not chosen.any():
            raise where.error("no row of the data meets this condition.")
        dim = unused(f"{slug(response)}_row", self.sizes) if where else "row"
        self.sizes[dim], self._conditions[dim] = int(chosen.sum()), where
        return self.axes.setdefault(dim, Axis(dim, chosen))

    def group(self, node: Node) -> Axis:
        """Return the axis of a grouping column: its levels that occur, and any declared ones."""
        if (key := ("group", node.text)) not in self._known:
            labels = self.columns.labels(node)
            rows = self.columns.kept & (labels.codes >= 0)
            if not rows.any():
                self.columns.complete(node, self.columns.kept, as_labels=True)
            self.columns.uses.setdefault((node.text, True), (node, rows))
            levels = labels.levels if self.columns.declared(node) else labels.seen(rows)
            dim = self._known[key] = self.dimension(node.text, levels)
            self.axes[dim] = Axis(dim, rows, node)
            vocabulary = self.columns.vocabulary
            vocabulary.groupings[dim] = tuple(sorted(vocabulary.ancestors(node)))
        return self.axes[self._known[key]]

    def index(self, node: Node, target: str, axis: Axis) -> str:
        """Return the input that holds the positions of some labels along a dimension."""
        if (key := ("index", node.text, target, axis.dim)) not in self._known:
            recipe = Codes(node, target)
            recipe.check(self.columns, axis.rows)
            if (stray := recipe.values(self.columns, axis.rows, self.labels) < 0).any():
                labels, where = self.columns.labels(node), np.flatnonzero(axis.rows)[stray]
                if target == "row()":
                    raise InputError(
                        f"{node.place}: a lag needs a parameter of a row that `missing: drop`"
                        " removed. Leave rows out with `where=` instead."
                    )
                raise self.table.error(
                    node.text,
                    where,
                    f"{labels.levels[labels.codes[where[0]]]!r} is not a level of {target!r}. "
                    f"List all of them under `levels.{target}`.",
                )
            self._known[key] = self.declare(f"{slug(node.text)}_idx", recipe, axis).name
        return self._known[key]

    def position(self, name: str, dim: str, position: int) -> str:
        """Return an input that holds one position. Those along a stated dimension are shared."""
        item = Input(np.array(position), (), "index", dim, is_literal=dim not in self.axes)
        if dim in self.axes or dim not in self.labels:
            return self.add(name, item).name
        if (key := ("position", dim, str(position))) not in self._known:
            self._known[key] = self.add(slug(f"at_{self.labels[dim][position]}"), item).name
        return self._known[key]

    def column(self, node: Node, axis: Axis, domain: Domain, role: str = "") -> Ref:
        """Return the input that holds an expression of the data, checked against a domain."""
        recipe = Numbers(node, ((domain, role or "it"),))
        recipe.check(self.columns, axis.rows)
        kind: Literal["count", "real"] = "count" if domain.whole else "real"
        if (name := self._known.get(key := (kind, node.text, axis.dim))) is None:
            wish = node.text if node.kind == "name" else slug(node.text)
            name = self._known[key] = self.declare(wish, recipe, axis, kind=kind).name
        entry = self._entries[name]
        assert isinstance(entry.recipe, Numbers)
        rules = tuple(dict.fromkeys([*entry.recipe.rules, *recipe.rules]))
        self._entries[name] = replace(entry, recipe=replace(entry.recipe, rules=rules))
        return Ref((axis.dim,), name)

    def has_lag_of(self, response: str, read: Collection[str]) -> bool:
        """Whether any of some inputs is made from a lag of the columns that a response is."""
        vocabulary = self.columns.vocabulary

        def sources(nodes: list[Node]) -> set[str]:
            return {header for node in nodes for header in self.columns.sources(node)}

        entries = [entry for name, entry in self._entries.items() if name in read]
        nodes = [node for entry in entries for node in entry.recipe.nodes]
        made_from = set[str]().union(*map(vocabulary.ancestors, nodes))
        nodes += [vocabulary.formulas[name] for name in made_from & vocabulary.formulas.keys()]
        for node in nodes:
            nodes += [*node.children, *node.keywords.values()]
        lagged = [lags.arguments(node)["x"] for node in nodes if node.is_call("lag")]
        own = self._entries[response].recipe.nodes if lagged and response in self._entries else []
        return bool(sources(lagged) & sources(own))

    def check(self, node: Node, axis: Axis, valid: Array, rule: str) -> None:
        self.columns.require(node, axis.rows, valid, rule)

    def design(self) -> Design:
        return Design(
            self.columns.vocabulary,
            self.table.codings(),
            self.table.decimal,
            self.table.case,
            self._conditions,
            {dim: axis.group for dim, axis in self.axes.items() if axis.group},
            self.labels,
            self._entries,
            self._counts,
            tuple(self.identities),
        )
