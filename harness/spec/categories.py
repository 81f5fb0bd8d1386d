"""A response that is a category: which categories there are, and in what order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness.errors import listed
from harness.model import algebra
from harness.model.dimensions import less_one, size_of
from harness.model.expressions import Ref
from harness.model.law import Law
from harness.model.tree import Model
from harness.spec.columns import Columns
from harness.spec.factors import FACTORS
from harness.spec.inputs import Axis, Inputs
from harness.spec.recipes import Codes
from harness.spec.syntax import Node, slug

MAX_CATEGORIES = 100


def _origin(columns: Columns, node: Node) -> tuple[Node, bool]:
    """Return what a response's labels come from, and whether the spec lists their order."""
    followed: set[str] = set()
    while not (columns.declared(node) or node.is_call("cut")):
        if node.is_call(*FACTORS):
            if node.is_call("relevel") or "ref" in node.keywords:
                return node, False
            if "levels" in node.keywords or len(node.children) > 1:
                break
            node = node.keywords.get("x") or node.children[0]
        elif node.kind == "name" and node.value in columns.formulas.keys() - followed:
            followed.add(node.value)
            node = columns.formulas[node.value]
        else:
            return node, False
    return node, True


def _as_numbers(labels: Sequence[str]) -> list[float] | None:
    try:
        numbers = list(map(float, labels))
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def _codes(node: Node, numbers: list[float]) -> tuple[str, ...]:
    """Return every whole number from 1, as brms does, or from the lowest if that is less."""
    low, high = min(1, *numbers), max(numbers)
    if not all(map(float.is_integer, numbers)) or high - low >= 2 * len(numbers):
        raise node.error(
            f"expected codes such as 1, 2, 3, but found {listed([f'{x:g}' for x in numbers])}. "
            f"To make each value a category, in rising order, write factor({node.text})."
        )
    return tuple(map(str, range(int(low), int(high) + 1)))


def _in_order(columns: Columns, node: Node, origin: Node, seen: tuple[str, ...]) -> tuple[str, ...]:
    header = origin.kind == "name" and columns.table.find(origin.value)
    if header and columns.table.is_ordered(header):
        return seen
    if numbers := _as_numbers(seen):
        if columns.is_categorical(node) or columns.yes_no(node):
            return tuple(sorted(seen, key=float))
        return _codes(node, sorted(numbers))
    if pair := columns.yes_no(origin):
        return pair
    if not (columns.is_categorical(origin) or origin.is_binary(":")):
        return seen  # They are the labels of numbers.
    raise node.error(
        f"the order of {listed([repr(x) for x in seen])} is not known. List them from lowest to "
        f"highest under `levels.{origin.text if header else 'COLUMN'}`."
    )


def categories_of(columns: Columns, node: Node, axis: Axis, is_ordered: bool) -> tuple[str, ...]:
    """Return the categories. Those that the spec lists stay, even if no row has them."""
    if not any(columns.sources(node)):
        raise node.error("the response must come from a column of the data.")
    columns.complete(node, axis.rows, as_labels=True)
    labels = columns.labels(node)
    seen, (origin, is_listed) = labels.seen(axis.rows), _origin(columns, node)
    if len(seen) < 2:
        raise node.error(f"the response is {seen[0]!r} in every row.")
    if (count := len(labels.levels if is_listed else seen)) > MAX_CATEGORIES:
        raise node.error(f"the response has {count:,} categories; the limit is {MAX_CATEGORIES}.")
    if is_listed:
        return labels.levels
    return _in_order(columns, node, origin, seen) if is_ordered else seen


def dimension(inputs: Inputs, node: Node, axis: Axis, is_ordered: bool) -> str:
    """Add the dimension of a response's categories, and that of the thresholds between them."""
    dim = inputs.dimension("category", categories_of(inputs.columns, node, axis, is_ordered))
    inputs.sizes[less_one(dim)] = inputs.sizes[dim] - 1
    return dim


def matched(inputs: Inputs, node: Node, axis: Axis, law: Law) -> tuple[Ref, Law]:
    """Return the input of each row's category, and the law along those categories."""
    assert law.mean is not None
    dim, (*others, vector) = law.mean.dims[-1], law.arguments[:2]
    is_ordered = vector.dims[-1] != dim
    if dim not in inputs.labels or dim in inputs.numbered:
        size, dim = size_of(inputs.sizes, dim), dimension(inputs, node, axis, is_ordered)
        if size != inputs.sizes[dim]:
            raise node.error(
                f"its law has {size} categories{f', with {size - 1} thresholds' * is_ordered}, but "
                f"the response has {inputs.sizes[dim]}: {listed(inputs.labels[dim], 10)}."
            )
        vector = algebra.renamed(vector, (*vector.dims[:-1], less_one(dim) if is_ordered else dim))
        law = replace(law, arguments=(*others, vector))
    (recipe := Codes(node, dim)).check(inputs.columns, axis.rows)
    inputs.columns.require_levels(node, axis.rows, inputs.labels[dim])
    return inputs.declare(node.text if node.kind == "name" else slug(node.text), recipe, axis), law


def remarks(model: Model) -> Iterator[str]:
    """Name the categories that no row has."""
    for item in (x for x in model.likelihoods if x.law.distribution.has_categories):
        name, response = item.response.name, model.inputs[item.response.name]
        labels = model.labels[str(response.target)]
        if empty := [repr(x) for k, x in enumerate(labels) if k not in response.value]:
            yield f"No row has {name} = {listed(empty)}, so the priors decide how rare that is."
