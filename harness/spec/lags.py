"""Finds the row that comes before each row: lag(x, k, by=, order=, first=)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.data.table import Labels
from harness.spec.syntax import Node, bind, parse

ROW = parse("row()", "the model")


def arguments(call: Node) -> dict[str, Node]:
    return bind(call, ["x"], ["k"], ["by", "order", "first"])


def steps(call: Node) -> int:
    k = arguments(call).get("k")
    if k and not (k.kind == "number" and k.value.isdigit() and 0 < int(k.value) < 10**9):
        raise k.error("the k of lag() must be a whole number above 0.")
    return int(k.value) if k else 1


def _code(node: Node) -> str:
    return f"`{node.value}`" if node.kind == "name" and not node.value.isidentifier() else node.text


def _like(call: Node, x: Node, first: Node | None) -> Node:
    keywords = {key: node for key, node in arguments(call).items() if key not in ("x", "first")}
    keywords |= {"first": first} if first else {}
    written = [_code(x), *(f"{key}={_code(node)}" for key, node in keywords.items())]
    text = f"lag({', '.join(written)})"
    return replace(call, source=text, start=0, end=len(text), children=(x,), keywords=keywords)


def applied(call: Node, x: Node) -> Node:
    """Return the same lag of some data. A first row that gets another value keeps its own here."""
    return _like(call, x, x if "first" in call.keywords else None)


def is_later(call: Node) -> Node:
    """Return the data that are 1 where the lag finds a row, and otherwise 0."""
    return _like(call, parse("1", call.place), parse("0", call.place))


def earlier_rows(
    call: Node, size: int, labels: Callable[[Node], Labels], order: Callable[[Node], Array]
) -> Array:
    """Return the position of each row's earlier one: -1 for none, and -2 if it is not known."""
    given, k = arguments(call), steps(call)
    groups = labels(given["by"]).codes if "by" in given else np.zeros(size, dtype=int)
    times = np.broadcast_to(order(given["order"]), size) if "order" in given else np.arange(size)
    rows = np.flatnonzero((groups >= 0) & ~np.isnan(times))
    rows = rows[np.lexsort((times[rows], groups[rows]))]
    ties = (np.diff(groups[rows]) == 0) & (np.diff(times[rows]) == 0)
    if ties.any():
        a, b = rows[np.argmax(ties) :][:2] + 1
        hint = "" if "by" in given else " If there are several series, add by=."
        raise given["order"].error(f"rows {a} and {b} tie, so their order is not known.{hint}")
    earlier = np.full(size, -2)
    earlier[rows] = -1
    earlier[rows[k:]] = np.where(groups[rows[k:]] == groups[rows[:-k]], rows[:-k], -1)
    return earlier
