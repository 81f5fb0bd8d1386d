"""Lines up vectors and matrices by their dimensions.

A dimension is the table's (some rows, or a group's levels) or is stated in the spec. A stated one
that is only numbered, as a list's is, matches any other of its size but the rows.
"""

from __future__ import annotations

from typing import Protocol

from harness.model import algebra
from harness.model.dimensions import Dims
from harness.model.expressions import Expr, spread
from harness.spec.columns import Columns
from harness.spec.inputs import Axis, Inputs
from harness.spec.syntax import Node


class Compiler(Protocol):
    """The part of `Builder` that its helpers use."""

    columns: Columns
    inputs: Inputs
    # The Cholesky factors that are known without a decomposition.
    roots: dict[Expr, Expr]

    def compile(self, node: Node, axis: Axis | None, literal: str | None = None) -> Expr: ...

    def is_data(self, node: Node) -> bool: ...

    def natural_axis(self, node: Node) -> Axis | None: ...

    def own_axis(self, node: Node) -> Axis | None: ...

    def placed(self, expr: Expr, node: Node, axis: Axis | None) -> Expr: ...

    def add_definition(self, name: str, expr: Expr) -> Expr: ...

    def element(self, vector: Expr, position: int, name: str) -> Expr: ...

    def require_positive(self, expr: Expr, node: Node, role: str) -> None: ...


def shown(inputs: Inputs, dim: str) -> str:
    labels = inputs.labels.get(dim, ())
    return (
        dim if dim in inputs.axes else f"[{', '.join([*labels[:6], *['...'] * (len(labels) > 6)])}]"
    )


def described(inputs: Inputs, dims: Dims) -> str:
    def extent(dim: str) -> str:
        return dim if dim in inputs.axes else f"of {shown(inputs, dim)}"

    if len(dims) == 2:
        return f"a row for each {extent(dims[0])} and a column for each {extent(dims[1])}"
    return f"a value for each {extent(dims[0])}" if dims else "one value"


def is_square(expr: Expr) -> bool:
    return len(expr.dims) == 2 and expr.dims[0] == expr.dims[1]


def matched(inputs: Inputs, expr: Expr, dims: Dims) -> Expr:
    """Give an expression's dimensions the names of those among `dims` that they match."""

    def match(dim: str) -> str:
        for other in () if dim in dims else reversed(dims):
            pair = {dim, other}
            is_free = pair & inputs.numbered and pair <= inputs.labels.keys()
            if is_free and other not in expr.dims and inputs.sizes[dim] == inputs.sizes[other]:
                return other
        return dim

    return algebra.renamed(expr, tuple(map(match, expr.dims)))


def aligned(inputs: Inputs, parts: list[Expr], node: Node) -> list[Expr]:
    """Prepare operands for elementwise work. The table's dimension crosses a stated one."""
    if len({part.dims for part in parts} - {()}) < 2:
        return parts
    dims: Dims = ()
    # The stated dimensions are matched among themselves, since a group may have their size.
    for part in sorted(parts, key=lambda x: (-len(x.dims), bool(inputs.numbered & {*x.dims}))):
        own = matched(inputs, part, _stated(inputs, dims)).dims
        dims += tuple(dim for dim in own if dim not in dims)
    parts = [matched(inputs, part, _stated(inputs, dims)) for part in parts]
    shapes = {part.dims for part in parts} - {()}
    if len(shapes) == 1:
        return parts
    is_crossed = all(len(shape) == 1 for shape in shapes)
    if len(dims) > 2 or dims[0] == dims[1] or (is_crossed and _stated(inputs, dims) == dims):
        found = dict.fromkeys(described(inputs, part.dims) for part in parts if part.dims)
        hint = " For a product of matrices, write @." * (not is_crossed)
        raise node.error(f"these do not line up: {', and '.join(found)}.{hint}")
    if is_crossed:
        dims = tuple(sorted(dims, key=lambda dim: dim not in inputs.axes))
    return [spread(part, dims) if part.dims else part for part in parts]


def _stated(inputs: Inputs, dims: Dims) -> Dims:
    return tuple(dim for dim in dims if dim not in inputs.axes)


def within(inputs: Inputs, expr: Expr, dims: Dims, node: Node) -> Expr:
    """Return an expression that runs along no dimension but these."""
    expr = matched(inputs, expr, dims)
    if not {*expr.dims} <= {*dims} or (is_square(expr) and expr.dims != dims):
        raise node.error(
            f"this has {described(inputs, expr.dims)}, but {described(inputs, dims)} is needed."
            " Pick an element, as in x[1], or check `by=`."
        )
    return expr
