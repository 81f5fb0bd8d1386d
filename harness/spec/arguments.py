"""Reads the arguments of a call to a function of the data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from harness.arrays import Array
from harness.data.table import Labels, Table
from harness.errors import listed
from harness.spec.syntax import Node

# Arrays of numbers or of text, by name. They are stored with a run.
type State = Mapping[str, Array]


class Reader(Protocol):
    """The part of `Columns` that a function reads its arguments with."""

    table: Table
    # The rows in use. The others have been dropped for a missing value.
    kept: Array

    def numbers(self, node: Node) -> Array: ...

    def labels(self, node: Node) -> Labels: ...

    def is_categorical(self, node: Node) -> bool: ...

    def has_order(self, node: Node) -> bool: ...

    def yes_no(self, node: Node) -> tuple[str, str] | None: ...

    def complete(
        self, node: Node, rows: Array, as_labels: bool = False, infinite: bool = False
    ) -> Array: ...


def per_row(columns: Reader, node: Node) -> Array:
    return np.broadcast_to(columns.numbers(node), columns.kept.shape)


def seen(columns: Reader, node: Node) -> Array:
    """Return a variable's values. As in R, a row dropped for a gap in another column counts."""
    columns.complete(node, columns.kept)
    x = per_row(columns, node)
    return np.asarray(x[np.isfinite(x)])


def constant(columns: Reader, node: Node) -> float:
    value = columns.numbers(node)
    if value.ndim or not np.isfinite(value):
        raise node.error("expected one finite number here.")
    return float(value)


def numbers_in(columns: Reader, node: Node) -> Array:
    """Read one number, or a list of them."""
    return np.array(
        [constant(columns, x) for x in (node.children if node.kind == "list" else [node])]
    )


def whole(
    columns: Reader, given: Mapping[str, Node], name: str, default: int, least: int, most: int
) -> int:
    if name not in given:
        return default
    value = constant(columns, given[name])
    if value != int(value) or not least <= value <= most:
        raise given[name].error(f"{name} must be a whole number from {least} to {most:,}.")
    return int(value)


def flag(columns: Reader, given: Mapping[str, Node], name: str, default: bool = False) -> bool:
    if name not in given:
        return default
    node = given[name]
    value = {"T": 1.0, "F": 0.0}[node.text] if node.text in ("T", "F") else constant(columns, node)
    if value not in (0, 1):
        raise node.error(f"{name} must be TRUE or FALSE.")
    return bool(value)


def variables_of(
    call: Node, most: int, options: list[str]
) -> tuple[tuple[Node, ...], dict[str, Node]]:
    """Return a call's variables, and its options, which go by name."""
    usage = f"{call.value}() takes 1 to {most} variables, and {listed([f'{x}=' for x in options])}."
    if not 0 < len(call.children) <= most:
        raise call.error(usage)
    for name in (name for name in call.keywords if name not in options):
        raise call.keywords[name].error(f"unknown argument {name!r}. {usage}")
    for node in (node for node in call.children if not any(node.names())):
        raise node.error(f"expected a column here. {usage}")
    return call.children, call.keywords


def points_of(columns: Reader, variables: tuple[Node, ...]) -> Array:
    return np.column_stack([per_row(columns, node) for node in variables])
