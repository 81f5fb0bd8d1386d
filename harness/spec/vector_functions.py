"""The functions of whole vectors and matrices: sums, lags, covariances and kernels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from harness.model import algebra, kernels
from harness.model.distributions import REAL
from harness.model.expressions import Expr, Take, call
from harness.model.tree import Input
from harness.spec import lags
from harness.spec.inputs import Axis
from harness.spec.shapes import Compiler, aligned, described, matched, within
from harness.spec.syntax import Node, bind

type Function = Callable[[Compiler, Node, Axis | None, str | None], Expr]


def _whole(builder: Compiler, node: Node, literal: str | None) -> Expr:
    """Compile a call's one argument along its own dimensions."""
    x = bind(node, ["x"], [], [])["x"]
    value = builder.compile(x, builder.own_axis(x), literal)
    if not value.dims:
        raise x.error(f"{node.value}() needs several values, but this is one. Is `by=` missing?")
    return value


def _reduced(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    value = _whole(builder, node, literal)
    for dim in reversed(value.dims):
        value = algebra.summed(value)
        if node.value == "mean":
            value = value / builder.inputs.count(f"{dim}_count", dim)
    return value


def _cumsum(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    value = _whole(builder, node, literal)
    if len(value.dims) > 1:
        raise node.error("cumsum() needs a vector, not a matrix.")
    return builder.placed(algebra.cumulative(value), node, axis)


def _matrix(builder: Compiler, node: Node, x: Node, axis: Axis | None, literal: str | None) -> Expr:
    value = builder.compile(x, axis, literal)
    if len(value.dims) < 2:
        found = described(builder.inputs, value.dims)
        raise x.error(f"{node.value}() needs a matrix, but this has {found}.")
    return value


def _of_matrix(operation: Callable[[Expr], Expr]) -> Function:
    return lambda builder, node, axis, literal: operation(
        _matrix(builder, node, bind(node, ["x"], [], [])["x"], axis, literal)
    )


def square(builder: Compiler, value: Expr, node: Node) -> Expr:
    """Return a matrix with the same dimension on both sides."""
    inputs, dims = builder.inputs, value.dims
    if len(dims) == 2 and inputs.sizes[dims[0]] == inputs.sizes[dims[1]]:
        named = [dim for dim in dict.fromkeys(dims) if dim not in inputs.numbered] or [dims[0]]
        if len(named) == 1:
            return algebra.renamed(value, (named[0], named[0]))
    raise node.error(f"a square matrix is needed, but this has {described(inputs, dims)}.")


def root_of(builder: Compiler, matrix: Expr) -> Expr:
    """Return the Cholesky factor of a square matrix."""
    if (inner := algebra.unnamed(matrix)) in builder.roots:
        return algebra.renamed(builder.roots[inner], matrix.dims)
    return algebra.cholesky(matrix)


def _cholesky(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    x = bind(node, ["x"], [], [])["x"]
    return root_of(builder, square(builder, builder.compile(x, axis, literal), x))


def _covariance(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    given = bind(node, ["sd", "correlation"], [], [])
    sd = builder.compile(given["sd"], axis, literal)
    matrix = builder.compile(given["correlation"], axis, literal)
    matrix = square(builder, matrix, given["correlation"])
    if matrix.dim in builder.inputs.numbered:
        matrix = matched(builder.inputs, matrix, sd.dims)
    sd = within(builder.inputs, sd, matrix.dims[:1], given["sd"])
    builder.require_positive(sd, given["sd"], "an sd")
    by_row = algebra.as_columns(sd, matrix.dims[0])
    builder.roots[result := by_row * matrix * sd] = by_row * root_of(builder, matrix)
    return result


def diagonal(
    builder: Compiler, node: Node, axis: Axis | None, literal: str | None, dim: str | None = None
) -> Expr:
    """A matrix with these values on its diagonal. One value is repeated along `dim` or the axis."""
    value = builder.compile(x := bind(node, ["x"], [], [])["x"], axis, literal)
    if len(value.dims) > 1:
        return algebra.diagonal(square(builder, value, x))
    if not (dim := value.dim or dim or (axis.dim if axis else None)):
        raise node.error("the size of this matrix is not known. Give it a list, or use `by=`.")
    return algebra.identity(dim) * value


def _kernel(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    scales = ["length", *["period"] * (node.value == "periodic")]
    given = bind(node, ["x", "sd", *scales], [], [])
    points = given["x"].children if given["x"].kind == "list" else (given["x"],)
    xs = [builder.compile(x, axis) for x in points]
    if not xs or any(len(x.dims) != 1 or x.dims != xs[0].dims for x in xs):
        raise given["x"].error("a kernel's points are a column, or a list of columns.")

    def positive(name: str, dims: tuple[str, ...]) -> Expr:
        value = builder.compile(given[name], axis, literal)
        builder.require_positive(value, given[name], f"the {name} of {node.value}")
        return within(builder.inputs, value, dims, given[name])

    def for_each(name: str) -> list[Expr]:
        value = positive(name, (builder.inputs.stated(len(xs)),) * (len(xs) > 1))
        if not value.dims:
            return [value] * len(xs)
        return [builder.element(value, i, f"{name}_position") for i in range(len(xs))]

    kernel = kernels.STATIONARY.get(node.value, kernels.periodic)
    return positive("sd", ()) ** 2 * kernel([*map(kernels.gaps, xs)], *map(for_each, scales))


def _lag(builder: Compiler, node: Node, axis: Axis | None, literal: str | None) -> Expr:
    """Along the rows, an expression's lag is the same expression of the lagged data."""
    given, inputs = lags.arguments(node), builder.inputs
    x, own = given["x"], builder.own_axis(given["x"])
    if own is None or not own.is_each_row:
        return builder.placed(_along_levels(builder, node, own, literal), node, axis)
    if axis is None or not axis.is_each_row:
        raise node.error("this has a value for each row, but one number is needed.")
    for name in filter(given.__contains__, ("by", "order")):
        if not builder.is_data(given[name]):
            raise given[name].error(f"the `{name}` of lag() must come from the data.")
    lagged = builder.compile(x, replace(axis, lags=(node, *axis.lags)), literal)
    if "first" not in given:
        return lagged
    is_later: Expr = inputs.column(axis.shifted(lags.is_later(node)), axis, REAL)
    first = builder.compile(given["first"], axis, literal)
    is_later, lagged, first = aligned(inputs, [is_later, lagged, first], node)
    return is_later * lagged + (1 - is_later) * first


def _along_levels(builder: Compiler, node: Node, own: Axis | None, literal: str | None) -> Expr:
    given, inputs = lags.arguments(node), builder.inputs
    value = builder.compile(given["x"], own, literal)
    if len(value.dims) != 1 or given.keys() - {"k"} != {"x", "first"}:
        raise node.error(
            "lag() takes what varies by row, or a vector with `first=` and no `by=` or `order=`."
        )
    dim, steps = value.dims[0], lags.steps(node)
    earlier = Input(np.maximum(np.arange(inputs.sizes[dim]) - steps, 0), (dim,), "index", dim)
    is_later = call("positive", algebra.positions(dim) - steps)
    first = within(inputs, builder.compile(given["first"], own, literal), (), given["first"])
    lagged = Take((dim,), value, inputs.add("earlier", earlier).name)
    return is_later * lagged + (1 - is_later) * first


KERNELS = (*kernels.STATIONARY, "periodic")
# These give a vector or a matrix, even of the data alone.
SHAPING: dict[str, Function] = {
    "cumsum": _cumsum,
    "row_sums": _of_matrix(algebra.summed),
    "t": _of_matrix(algebra.transposed),
    "cholesky": _cholesky,
    "covariance": _covariance,
    "diagonal": diagonal,
    **dict.fromkeys(KERNELS, _kernel),
}
FUNCTIONS: dict[str, Function] = {"sum": _reduced, "mean": _reduced, "lag": _lag, **SHAPING}
