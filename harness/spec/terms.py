"""Expands the right side of a formula into terms, and terms into columns, by R's rules."""

from __future__ import annotations

import itertools
import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from harness.arrays import Array
from harness.spec.columns import Columns
from harness.spec.inputs import seen
from harness.spec.syntax import Node, slug

MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000

# The variables that are multiplied together, by their text with the spaces left out.
type Term = dict[str, Node]


@dataclass
class Terms:
    intercept: bool = True
    terms: list[Term] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)
    # Each (effects | group) or (effects || group).
    grouped: list[Node] = field(default_factory=list)


def expand(node: Node) -> Terms:
    result = Terms()
    for part in _summands(node):
        removed = part.is_unary("-")
        item = part.children[0] if removed else part
        if item.kind == "number":
            if item.value not in ("0", "1"):
                raise item.error(
                    "only 0 and 1 can stand alone in a formula. For arithmetic, use I()."
                )
            result.intercept = (item.value == "1") != removed
        elif item.is_binary("|", "||") and not removed:
            result.grouped.append(item)
        elif item.is_call("offset") and len(item.children) == 1 and not removed:
            result.offsets.append(item.children[0])
        else:
            result.terms = _combine(result.terms, products(item), removed)
    result.terms.sort(key=len)
    return result


def _summands(node: Node) -> list[Node]:
    return (
        [x for child in node.children for x in _summands(child)] if node.kind == "sum" else [node]
    )


def _combine(terms: list[Term], others: list[Term], remove: bool = False) -> list[Term]:
    by_variables = {frozenset(term): term for term in terms}
    for term in others:
        if remove:
            by_variables.pop(frozenset(term), None)
        else:
            by_variables.setdefault(frozenset(term), term)
    return list(by_variables.values())


def _cross(node: Node, left: list[Term], right: list[Term]) -> list[Term]:
    if len(left) * len(right) > 10 * MAX_COLUMNS:
        raise node.error(f"this expands to more than {MAX_COLUMNS:,} columns.")
    return _combine([], [a | b for a in left for b in right])


def products(node: Node) -> list[Term]:
    if node.kind == "sum":
        terms: list[Term] = []
        for part in node.children:
            removed = part.is_unary("-")
            terms = _combine(terms, products(part.children[0] if removed else part), removed)
        return terms
    if node.is_binary("**"):
        base, order = node.children
        if base.kind != "sum" or not order.value.isdigit():
            raise node.error(f"in a formula, ^ crosses terms. For a power, write I({node.text}).")
        terms = single = products(base)
        for _ in range(min(int(order.value), len(single)) - 1):
            terms = _combine(terms, _cross(node, terms, single))
        return terms
    if node.is_binary(":", "*", "/"):
        left, right = map(products, node.children)
        if node.value == "/":
            outer = {key: variable for term in left for key, variable in term.items()}
            return _combine(left, _cross(node, [outer], right))
        crossed = _cross(node, left, right)
        return crossed if node.value == ":" else _combine(left, [*right, *crossed])
    if node.kind not in ("name", "call") or node.is_call("offset"):
        raise node.error("this is not a term. Put arithmetic inside I(), and a group term in ().")
    return [{"".join(node.text.split()): node}]


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a design: a product of variables, each a number or one level of a factor."""

    parts: tuple[tuple[Node, str | None], ...]

    @property
    def label(self) -> str:
        texts = [
            _title(node) if level is None else f"{_title(node)}[{level}]"
            for node, level in self.parts
        ]
        return ":".join(texts) or "Intercept"

    @property
    def name(self) -> str:
        def spelt(level: str) -> str:
            return re.sub(r"^-|-$", "_minus_", level).replace("+", "_plus_").strip("_")

        names = [slug(f"{_title(node)}_{spelt(level or '')}") for node, level in self.parts]
        return "__".join(names) or "Intercept"

    def values(self, columns: Columns, rows: Array) -> Array:
        product = np.ones(int(rows.sum()))
        for node, level in self.parts:
            if level is None:
                product = product * np.broadcast_to(columns.numbers(node), len(rows))[rows]
            else:
                labels = columns.labels(node)
                product = product * (labels.codes[rows] == labels.levels.index(level))
        return product


def _title(node: Node) -> str:
    is_wrapper = node.is_call("factor", "as.factor", "C", "relevel", "cut") and node.children
    return _title(node.children[0]) if is_wrapper else node.text


def design(terms: Terms, columns: Columns, rows: Array) -> list[Column]:
    """Return the columns of the terms, without the intercept's."""
    variables = {key: node for term in terms.terms for key, node in term.items()}
    levels: dict[str, tuple[str, ...]] = {}
    for key, node in variables.items():
        if columns.is_categorical(node):
            columns.complete(node, rows, as_labels=True)
            levels[key] = seen(columns.labels(node), rows)
            if len(levels[key]) < 2:
                raise node.error(
                    f"this has only the level {levels[key][0]!r}, so it explains nothing."
                )
        else:
            columns.complete(node, rows)
    earlier: list[frozenset[str]] = [frozenset()] * terms.intercept
    result: list[Column] = []
    for term in terms.terms:
        choices: list[list[tuple[Node, str | None]]] = []
        for key, node in term.items():
            rest = frozenset(term) - {key}
            # A factor loses its first level when the rest of its term is already in the model.
            spanned = any(rest <= other and other - rest <= levels.keys() for other in earlier)
            choices.append(
                [(node, level) for level in levels[key][spanned:]]
                if key in levels
                else [(node, None)]
            )
        width = len(result) + math.prod(map(len, choices))
        if width > MAX_COLUMNS or width * rows.sum() > MAX_CELLS:
            raise node.error(
                f"the design would have {width:,} columns and {rows.sum():,} rows; the limits are "
                f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. A factor with many levels fits "
                f"better as (1 | {node.text})."
            )
        cells = [Column(parts[::-1]) for parts in itertools.product(*choices[::-1])]
        is_full = len(cells) == math.prod(len(levels.get(key, "1")) for key in term)
        # The cells of a:b alone sum to the intercept, so the first one gives way to it.
        result += cells[
            is_full and term.keys() <= levels.keys() and bool(earlier) and terms.intercept :
        ]
        earlier.append(frozenset(term))
    return result


def groupings(node: Node) -> list[Node]:
    """Return the grouping factors of the right side of `|`: a/b stands for a and a:b."""
    result = []
    for term in products(node):
        first, *others = term.values()
        for other in others:
            text = f"{first.text}:{other.text}"
            first = replace(
                node,
                kind="operator",
                value=":",
                children=(first, other),
                source=text,
                start=0,
                end=len(text),
            )
        result.append(first)
    return result
