"""All that a model learnt from its table, as plain data that turns any table into its inputs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from harness.arrays import Array
from harness.data.coding import CodedTable
from harness.data.files import Source
from harness.data.table import Coding, label_of
from harness.errors import InputError, listed, suggestion
from harness.model.tree import Data
from harness.spec.columns import Columns
from harness.spec.recipes import Codes, Levels, Matrix, Recipe
from harness.spec.syntax import Node
from harness.spec.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Entry:
    """One input of the model."""

    recipe: Recipe
    # Its first dimension: some of the rows, or the levels of a group.
    dim: str
    # Along a group, its fitted values. A new table need not have every level.
    fitted: Array | None = None
    is_count: bool = False

    def values(self, columns: Columns, rows: Array, levels: Levels) -> Array:
        values = self.recipe.values(columns, rows, levels)
        return values.astype(int) if self.is_count else values


@dataclass(frozen=True, eq=False)
class Identity:
    """What let a formula drop a column: a combination of columns was 0 in every training row."""

    label: str
    combination: Matrix
    tolerance: float


@dataclass(frozen=True, eq=False)
class Design:
    vocabulary: Vocabulary
    # How each of the table's columns was read, and the config's keys that decided that.
    codings: Mapping[str, Coding]
    decimal: str | None
    letter_case: str | None
    # The dimensions along rows, each with the condition that its rows meet, if any.
    conditions: Mapping[str, Node | None]
    # The dimensions along groups, each with the labels that say which level a row is in.
    groups: Mapping[str, Node]
    levels: Levels
    entries: Mapping[str, Entry]
    # The inputs that hold the size of a dimension.
    counts: Mapping[str, str]
    identities: tuple[Identity, ...] = ()

    def read(self, source: Source, decimal: str | None = None) -> Columns:
        """Return another table's columns, with the training levels, centres and scalings."""
        table = CodedTable(source, decimal or self.decimal, self.letter_case, self.codings)
        return Columns(self.vocabulary, table, np.ones(len(table), dtype=bool), is_training=False)

    def by_row(self, name: str, columns: Columns, rows: Array) -> Array:
        """Return an input's values on some rows, unchecked. A group's are repeated on its rows."""
        return self.entries[name].recipe.values(columns, rows, self.levels)

    def codes(self, name: str, columns: Columns, levels: Levels) -> Array:
        """Return each row's level of the group that an input runs along, or -1."""
        dim = self.entries[name].dim
        codes = Codes(self.groups[dim], dim).values(columns, np.ones_like(columns.kept), levels)
        return np.where(columns.kept, codes, -1)

    def by_level(self, name: str, columns: Columns, codes: Array, levels: Levels) -> Array:
        """Return a group's input, with its fitted value at each level that has none of the rows."""
        entry, rows = self.entries[name], codes >= 0
        values = entry.values(columns, rows, levels)
        return one_for_each_level(entry, codes[rows], values, levels[entry.dim])

    def headers(self, names: Iterable[str], with_axes: bool = True) -> list[str]:
        """Return the columns that these inputs are made from, and that choose their rows."""
        entries, axes = [self.entries[name] for name in names], {**self.conditions, **self.groups}
        nodes = [node for entry in entries for node in entry.recipe.nodes]
        nodes += filter(None, (axes[entry.dim] for entry in entries if with_axes))
        return self._headers(nodes)

    def _headers(self, nodes: list[Node]) -> list[str]:
        leaves = dict.fromkeys(x.value for node in nodes for x in self.vocabulary.leaves(node))
        known = {header.casefold() for header in self.codings}
        numbers = self.vocabulary.numbers
        return [x for x in leaves if label_of(x).casefold() in known and x not in numbers]

    def data(
        self,
        columns: Columns,
        names: Collection[str] | None = None,
        growing: Collection[str] = (),
        deferred: Collection[str] = (),
    ) -> Data:
        """Return a table's inputs, or those among `names`, once its values are checked.

        The groups in `growing` gain the table's new levels. Any other new level is an error.
        The inputs in `deferred` are only checked.
        """
        wanted = [name for name in self.entries if names is None or name in names]
        by_row = [name for name in wanted if self.entries[name].dim in self.conditions]
        self._require_columns(columns, by_row)
        dims = {self.entries[name].dim for name in by_row}
        rows = {dim: columns.meeting(self.conditions[dim]) for dim in dims}
        levels = dict(self.levels)
        for entry in map(self.entries.__getitem__, by_row):
            _admit(entry.recipe, columns, rows[entry.dim], levels, growing)
        given = self._given(columns, [x for x in wanted if x not in by_row], levels, growing)
        values: dict[str, Array] = {}
        for name in (name for name in wanted if name not in deferred):
            entry = self.entries[name]
            if entry.fitted is None:
                values[name] = entry.values(columns, rows[entry.dim], levels)
            elif name in given:
                values[name] = self.by_level(name, columns, given[name], levels)
            else:
                values[name] = entry.fitted
        sizes = {dim: int(own.sum()) for dim, own in rows.items()}
        sizes |= {dim: len(labels) for dim, labels in levels.items()}
        values |= {
            name: np.array(float(sizes[dim])) for name, dim in self.counts.items() if dim in sizes
        }
        return Data(values, sizes, levels)

    def unidentified(self, columns: Columns, rows: Array) -> dict[str, Array]:
        """Mark, among some rows, those that would need each dropped column's coefficient."""
        found: dict[str, Array] = {}
        for item in self.identities:
            # A table that lacks the dropped column says nothing against the identity.
            if all(map(columns.table.find, self._headers(item.combination.nodes))):
                broken = np.abs(item.combination.values(columns, rows, {})) > item.tolerance
                found |= {item.label: broken} if broken.any() else {}
        return found

    def _given(
        self,
        columns: Columns,
        names: list[str],
        levels: dict[str, tuple[str, ...]],
        growing: Collection[str],
    ) -> dict[str, Array]:
        """Check the groups' inputs that a table has or that new levels need, and return `codes`."""
        codes, before = dict[str, Array](), None
        # A new county may lie in a new state.
        while levels != before:
            before = dict(levels)
            for name in names:
                entry = self.entries[name]
                has_grown = len(levels[entry.dim]) > len(self.levels[entry.dim])
                if has_grown or all(map(columns.table.find, self.headers([name]))):
                    self._require_columns(columns, [name], f" for a new {entry.dim}")
                    codes[name] = self.codes(name, columns, levels)
                    _admit(entry.recipe, columns, codes[name] >= 0, levels, growing)
        return codes

    def _require_columns(self, columns: Columns, names: list[str], purpose: str = "") -> None:
        table = columns.table
        if absent := [header for header in self.headers(names) if table.find(header) is None]:
            noun = "columns" if len(absent) > 1 else "column"
            raise InputError(
                f"{table.source.name} has no {noun} {listed([repr(x) for x in absent], 20)}, which"
                f" the model needs{purpose}.{suggestion(absent[0], table.names)}"
            )


def _admit(
    recipe: Recipe,
    columns: Columns,
    rows: Array,
    levels: dict[str, tuple[str, ...]],
    growing: Collection[str],
) -> None:
    """Check a recipe on some rows, and add any new levels that it may bring to `levels`."""
    recipe.check(columns, rows)
    if isinstance(recipe, Codes) and recipe.target in growing:
        found = columns.labels(recipe.node).seen(rows)
        levels[recipe.target] = tuple(dict.fromkeys([*levels[recipe.target], *found]))
    elif isinstance(recipe, Codes):
        columns.require_levels(recipe.node, rows, levels[recipe.target])


def one_for_each_level(entry: Entry, codes: Array, values: Array, levels: tuple[str, ...]) -> Array:
    """Reduce the values on a group's rows, whose levels are `codes`, to one for each level."""
    by_level = np.zeros((len(levels), *values.shape[1:]), dtype=values.dtype)
    known = 0
    if entry.fitted is not None:
        by_level[: (known := len(entry.fitted))] = entry.fitted
    by_level[codes] = values
    several = codes[np.nonzero(by_level[codes] != values)[0]]
    for level in (*several[:1], *np.setdiff1d(np.arange(known, len(levels)), codes)):
        node = entry.recipe.nodes[0]
        raise node.error(
            f"{node.text!r} must have one value for each {entry.dim}, but"
            f" {levels[level]!r} has {'several' if len(several) else 'none'}."
        )
    return by_level
