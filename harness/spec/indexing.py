"""Lists, elements and matrix products."""

from harness.model import algebra
from harness.model.expressions import Expr, Product, Take
from harness.spec.factors import level_of
from harness.spec.inputs import Axis
from harness.spec.recipes import Column, Matrix
from harness.spec.shapes import Compiler, aligned, described, is_square
from harness.spec.syntax import Node


def listed(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    """Numbers make a vector, columns make a matrix, and lists are a matrix's rows."""
    inputs = builder.inputs
    if not node.children or node.keywords:
        raise node.error("a list holds one or more values, as in [a, b].")
    dim = inputs.stated(len(node.children))
    if axis and all(map(builder.is_data, node.children)):
        items = [builder.columns.numbers(x) for x in node.children if _is_known(builder, x)]
        if len(items) == len(node.children) and any(item.ndim for item in items):
            return _data_matrix(builder, node, axis, dim)
    parts = aligned(inputs, [builder.compile(x, axis, literal) for x in node.children], node)
    if any(len(part.dims) > 1 for part in parts):
        raise node.error("a list holds numbers or vectors, not matrices.")
    result = algebra.stacked(parts, dim)
    is_of_rows = len(result.dims) > 1 and result.dim not in inputs.axes
    return algebra.transposed(result) if is_of_rows else result


def _is_known(builder: Compiler, node: Node) -> bool:
    return all(builder.columns.knows(name.value) for name in node.names())


def _data_matrix(builder: Compiler, node: Node, axis: Axis, dim: str) -> Expr:
    recipe = Matrix(tuple(Column(((axis.shifted(x), None),)) for x in node.children))
    recipe.check(builder.columns, axis.rows)
    return builder.inputs.declare("X", recipe, axis, dim)


def product(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    left, right = node.children
    inputs = builder.inputs
    b = builder.compile(right, builder.own_axis(right), literal)
    along = inputs.axes.get(b.dim or "")
    own = builder.natural_axis(left) or along
    a = builder.compile(left, own or axis, literal)
    if a.dims and b.dims:
        inner = {a.dims[-1], b.dims[0]}
        is_free = inner & inputs.numbered and inner <= inputs.labels.keys()
        if len(inner) == 1 or (is_free and len({inputs.sizes[dim] for dim in inner}) == 1):
            if is_square(a) and a.dim in inputs.numbered:
                a = algebra.renamed(a, b.dims[:1] * 2)
            result = _multiplied(builder, a, b)
            return builder.placed(result, node, axis) if own else result
    raise node.error(
        f"the sides of @ do not line up. The left has {described(inputs, a.dims)}, and the right"
        f" has {described(inputs, b.dims)}."
    )


def _multiplied(builder: Compiler, a: Expr, b: Expr) -> Expr:
    name = getattr(a, "name", "")
    if name in builder.inputs.items and len(a.dims) > len(b.dims):
        return Product(a.dims[:1], name, b)
    b = algebra.renamed(b, (a.dims[-1], *b.dims[1:]))
    return algebra.inner(a, algebra.transposed(b) if len(b.dims) > 1 else b)


def indexed(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    base, *indexes = node.children
    own = builder.natural_axis(base)
    value = builder.compile(base, own or axis, literal)
    if not value.dims or (own is None and axis and value.dims == (axis.dim,)):
        raise base.error(f"{base.text!r} has one value, so it takes no index. Is `by=` missing?")
    if len(indexes) > len(value.dims):
        raise indexes[-1].error(f"{base.text!r} is a vector, so it takes one index.")
    first, second = (*(None if x.kind == "blank" else x for x in indexes), None)[:2]
    if first and second and not (_is_label(first) or _is_label(second)):
        rows = _taken(builder, value, first, base, axis)
        marks = _taken(builder, algebra.identity(value.dims[1]), second, base, axis)
        return algebra.summed(rows * marks)
    # A label goes first, since that leaves a vector.
    if second and _is_label(second):
        value, second = _taken(builder, algebra.transposed(value), second, base, axis), None
    if first:
        value = _taken(builder, value, first, base, axis)
    if second:
        value = _taken(builder, value if first else algebra.transposed(value), second, base, axis)
    return builder.placed(value, node, axis) if own and not first else value


def _is_label(index: Node) -> bool:
    return index.kind in ("text", "number")


def _taken(builder: Compiler, value: Expr, index: Node, base: Node, axis: Axis | None) -> Expr:
    inputs, dim = builder.inputs, value.dims[0]
    if dim not in inputs.labels:
        raise index.error("the rows take no index. For a column, write x[, 1].")
    if _is_label(index):
        return builder.element(value, _position(builder, dim, index), f"{base.text}_position")
    if axis is None or not builder.is_data(index):
        raise index.error('an index must be a column, on each row, or one label, as in x["A"].')
    return Take((axis.dim, *value.dims[1:]), value, inputs.index(axis.shifted(index), dim, axis))


def _position(builder: Compiler, dim: str, index: Node) -> int:
    """A number is a label along a group, and elsewhere a position if no label is the same."""
    labels = builder.inputs.labels[dim]
    if index.kind == "text" or dim in builder.inputs.axes or index.value in labels:
        return level_of(labels, index)
    if float(index.value) not in range(1, len(labels) + 1):
        raise index.error(f"there are {len(labels)} elements, counted from 1.")
    return int(float(index.value)) - 1
