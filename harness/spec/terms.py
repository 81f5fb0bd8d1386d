"""Expands the right side of a formula into terms, and terms into columns, by R's rules."""

from __future__ import annotations

import itertools
import math
import re
from dataclasses import dataclass, field, replace

from harness.arrays import Array
from harness.spec.columns import Columns, is_basis
from harness.spec.recipes import Column, Part
from harness.spec.syntax import Node

MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000
# The terms that stand alone, with parameters of their own.
SPECIAL = ("s", "gp", "ar")

# The variables that are multiplied together, by their text with the spaces left out.
type Term = dict[str, Node]
# One of a column's parts, and its title.
type _Choice = tuple[Part, tuple[str, str | None]]


@dataclass
class Terms:
    intercept: bool = True
    terms: list[Term] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)
    # Each (effects | group) or (effects || group).
    grouped: list[Node] = field(default_factory=list)
    special: Term = field(default_factory=dict)
    # The variables, in the order in which they are first written.
    variables: Term = field(default_factory=dict)


def key_of(variable: Node) -> str:
    return "".join(variable.text.split())


def expand(node: Node) -> Terms:
    result = Terms()
    result.terms = sorted(_products(node, result, is_added=True, stands_alone=True), key=len)
    return result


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


def _is_difference(part: Node) -> bool:
    """Whether a sum's part is the b of a - b. That of a + -b removes nothing."""
    return part.is_unary("-") and not part.source[: part.start].rstrip(" \t\n(").endswith("+")


def _products(node: Node, found: Terms, is_added: bool, stands_alone: bool) -> list[Term]:
    """Return the terms of an expression, and note its intercept, offsets and groups in `found`."""
    terms: list[Term] = []
    if node.kind == "sum":
        for part in node.children:
            removed = _is_difference(part)
            item = part.children[0] if removed else part
            others = _products(item, found, is_added != removed, stands_alone)
            terms = _combine(terms, others, removed)
    elif node.is_unary("-"):
        _products(node.children[0], found, not is_added, stands_alone)
    elif node.kind == "number":
        if node.value not in ("0", "1"):
            raise node.error("only 0 and 1 can stand alone in a formula. For arithmetic, use I().")
        found.intercept = (node.value == "1") == is_added
    elif node.is_binary("**", ":", "*", "/", "%in%"):
        terms = _operate(node, found, is_added)
    elif node.is_binary("|", "||") or (node.is_call("offset") and len(node.children) == 1):
        if not (is_added and stands_alone):
            raise node.error("an offset or a group term can only be added, with +.")
        if node.kind == "operator":
            found.grouped.append(node)
        elif key_of(node.children[0]) not in map(key_of, found.offsets):
            found.offsets.append(node.children[0])
    elif node.is_call(*SPECIAL):
        if not (is_added and stands_alone):
            hint = " For a curve in each group, write s(x, by=group)." * node.is_call("s")
            raise node.error(f"{node.value}() can only be added, with +.{hint}")
        found.special[key_of(node)] = found.variables[key_of(node)] = node
    elif node.kind in ("name", "call") and not node.is_call("offset"):
        terms = [{key_of(node): found.variables.setdefault(key_of(node), node)}]
    else:
        raise node.error("this is not a term. Put arithmetic inside I(), and a group term in ().")
    return terms


def _operate(node: Node, found: Terms, is_added: bool) -> list[Term]:
    def side(operand: Node) -> list[Term]:
        if terms := _products(operand, found, is_added, stands_alone=False):
            return terms
        raise operand.error(f"this has no term for {node.value} to use. Put arithmetic in I().")

    first, second = node.children
    left = side(first)
    if node.value == "**":
        if first.kind in ("name", "call") or not second.value.isdigit() or not int(second.value):
            raise node.error(f"in a formula, ^ crosses terms. For a power, write I({node.text}).")
        terms = left
        for _ in range(min(int(second.value), len(left)) - 1):
            terms = _cross(node, left, terms)
        return terms
    right = side(second)
    if node.value == "/":
        return _combine(left, _cross(node, [_merged(left)], right))
    crossed = _cross(node, left, [_merged(right)] if node.value == "%in%" else right)
    return _combine(left, [*right, *crossed]) if node.value == "*" else crossed


def _merged(terms: list[Term]) -> Term:
    return {key: variable for term in terms for key, variable in term.items()}


def _title(node: Node) -> str:
    is_wrapper = node.is_call("factor", "as.factor", "C", "relevel", "cut") and node.children
    return _title(node.children[0]) if is_wrapper else node.text


def run_together(*texts: str) -> str:
    """Join texts as brms does in a parameter's name, so that s(log(x)) gives slogx."""
    return re.sub(r"[\W]", "", "".join(texts).replace("-", "M").replace("+", "P"))


def _levels(node: Node, columns: Columns, rows: Array) -> tuple[str, ...] | None:
    """Return the levels of what R takes for a factor: labels, yes/no or a logical value."""
    is_categorical = columns.is_categorical(node)
    columns.complete(node, rows, as_labels=is_categorical)
    if not is_categorical:
        return columns.yes_no(node)
    levels = columns.vocabulary.levels[node.text] = columns.labels(node).seen(rows)
    if len(levels) < 2:
        raise node.error(f"this has only the level {levels[0]!r}, so it explains nothing.")
    return levels


def _choices(
    node: Node, levels: tuple[str, ...] | None, is_contrast: bool, columns: Columns
) -> list[_Choice]:
    title = _title(node)
    if node.is_call("mo"):
        return [((node, 0), (run_together(node.text), None))]
    if is_basis(node):
        return [((node, j), (title, str(j + 1))) for j in range(columns.basis(node).shape[1])]
    if levels and columns.is_categorical(node):
        if is_contrast:
            columns.references[node.text] = levels[0]
        return [((node, level), (title, level)) for level in levels[is_contrast:]]
    if not levels or is_contrast:
        return [((node, None), (title, None))]
    negated = replace(node, kind="operator", value="!", children=(node,), keywords={})
    return [((negated, None), (title, levels[0])), ((node, None), (title, levels[1]))]


def indicators(node: Node, columns: Columns, rows: Array) -> list[_Choice]:
    """Return a column for each of a factor's levels, or just the one of a number."""
    if is_basis(node):
        raise node.error("expected one column here.")
    return _choices(node, _levels(node, columns, rows), False, columns)


def design(terms: Terms, columns: Columns, rows: Array) -> list[Column]:
    """Return the columns of the terms, the intercept's first, coded as model.matrix codes them."""
    levels = {key: _levels(node, columns, rows) for key, node in _merged(terms.terms).items()}
    result = [Column(())] * terms.intercept
    has_constant = terms.intercept
    for position, term in enumerate(terms.terms):
        factors = [key for key in terms.variables if key in term and levels[key]]
        # A factor loses its first level when the rest of its term lies within an earlier one.
        contrasts = [
            key
            for key in factors
            if len(term) == 1
            or any(term.keys() - {key} <= other.keys() for other in terms.terms[:position])
        ]
        if factors and not has_constant:
            # The first factor of all stands in for the intercept.
            contrasts, has_constant = [key for key in contrasts if key != factors[0]], True
        choices = [_choices(term[key], levels[key], key in contrasts, columns) for key in term]
        width = len(result) + math.prod(map(len, choices))
        if width > MAX_COLUMNS or width * rows.sum() > MAX_CELLS:
            node = term[max(term, key=lambda key: len(levels[key] or ()))]
            raise node.error(
                f"the design would have {width:,} columns and {rows.sum():,} rows; the limits are "
                f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. A factor with many levels fits "
                f"better as (1 | {node.text})."
            )
        cells = [
            Column(*zip(*cell[::-1], strict=True)) for cell in itertools.product(*choices[::-1])
        ]
        # The cells of a:b alone sum to the intercept, so the first one gives way to it.
        result += cells[terms.intercept and len(factors) == len(term) and not contrasts :]
    return result


def blocks(term: Node) -> list[Terms]:
    """Return a group term's sets of correlated effects. As in lme4, || parts terms, not levels."""
    if term.children[0].is_binary("|"):
        raise term.error(
            "an ID that correlates effects between formulas cannot be written here. Without it, "
            "as in (1 | group), they are independent."
        )
    inner = expand(term.children[0])
    for node in (x for x in inner.variables.values() if x.is_call("mo", *SPECIAL)):
        raise node.error(f"{node.value}() cannot be part of a group term.")
    if inner.grouped or inner.offsets or not (inner.terms or inner.intercept):
        raise term.error("a group term takes one or more ordinary terms, as in (1 + x | group).")
    if term.value == "|":
        return [inner]
    alone = [replace(inner, intercept=False, terms=[own]) for own in inner.terms]
    return [Terms()] * inner.intercept + alone


def groupings(node: Node) -> dict[frozenset[str], Node]:
    """Return the grouping factors after `|`, by their variables: a/b stands for a and a:b."""
    result = {}
    terms = _products(node, Terms(), is_added=True, stands_alone=False)
    if not terms:
        raise node.error("expected a column to group by.")
    for term in terms:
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
        result[frozenset(term)] = first
    return result
