"""The laws of a whole vector or matrix. Each acts along a value's last dimension."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness.model import algebra
from harness.model.dimensions import Dims
from harness.model.distributions import multivariate
from harness.model.expressions import Expr, spread
from harness.model.law import Law
from harness.spec.builder import Builder
from harness.spec.inputs import Axis
from harness.spec.shapes import matched, shown, within
from harness.spec.syntax import Node, bind
from harness.spec.vector_functions import root_of, square

# Each of its products and decompositions takes the cube of this.
MAX_SIDE = 1000


class Joint(NamedTuple):
    """A law's call, less the keywords that any law takes, and the dimensions that were stated."""

    builder: Builder
    node: Node
    axis: Axis | None
    dims: Dims
    owner: str | None

    def compile(self, node: Node, name: str) -> Expr:
        value = self.builder.compile(node, self.axis, self.owner and f"{self.owner}_{name}")
        stated = tuple(dim for dim in self.dims if dim not in self.builder.inputs.axes)
        return matched(self.builder.inputs, value, stated)

    def ending_in(self, dim: str | None) -> Dims:
        """Return the value's dimensions, given the last one that an argument has."""
        dims, inputs = self.dims, self.builder.inputs
        if dim and dims[-1:] != (dim,):
            if len(dims) > 1 or (dims and dims[0] not in inputs.axes):
                raise self.node.error(
                    f"its arguments run along {shown(inputs, dim)}, but its value along"
                    f" {shown(inputs, dims[-1])}."
                )
            dims = (*dims, dim)
        if not dims or inputs.size(dims[-1]) < 2:
            raise self.node.error(f"{self.node.value}() needs two or more elements, as with by=3.")
        return dims


def _dirichlet(call: Joint) -> tuple[Law, Dims]:
    node = bind(call.node, ["concentration"], [], [])["concentration"]
    value, inputs = call.compile(node, "concentration"), call.builder.inputs
    call.builder.require_positive(value, node, "the concentration of dirichlet")
    is_for_each = len(call.dims) == 2 and value.dims == call.dims[:1]
    dims = call.ending_in(None if is_for_each or not value.dims else value.dims[-1])
    return Law(multivariate.DIRICHLET, (_whole(within(inputs, value, dims, node), dims),)), dims


def _whole(value: Expr, dims: Dims) -> Expr:
    """Give an argument all the elements of one value."""
    return spread(value, dims if {*value.dims} - {dims[-1]} else dims[-1:])


def _lkj(call: Joint) -> tuple[Law, Dims]:
    node = bind(call.node, ["eta"], [], [])["eta"]
    eta = within(call.builder.inputs, call.compile(node, "eta"), (), node)
    call.builder.require_positive(eta, node, "the eta of lkj")
    dim, *others = call.ending_in(None)
    if others:
        raise call.node.error("a correlation matrix is square, so it takes `by=` alone.")
    return Law(multivariate.LKJ_CHOLESKY, (eta, algebra.positions(dim))), (dim, dim)


def _normal(call: Joint) -> tuple[Law, Dims]:
    builder, given = call.builder, bind(call.node, ["loc", "covariance"], [], [])
    inputs, node = builder.inputs, given["covariance"]
    loc, matrix = (
        call.compile(given["loc"], "loc"),
        square(builder, call.compile(node, "cov"), node),
    )
    if matrix.dim in inputs.numbered and matrix.dim not in call.dims:
        matrix = matched(inputs, matrix, tuple(x for x in loc.dims if x not in inputs.axes))
    dims = call.ending_in(matrix.dim)
    if inputs.sizes[dims[-1]] > MAX_SIDE:
        raise node.error(f"this has {inputs.sizes[dims[-1]]:,} rows; the limit is {MAX_SIDE:,}.")
    _require_covariance(builder, matrix, node)
    root = builder.add_definition(f"{call.owner or 'covariance'}_root", root_of(builder, matrix))
    loc = _whole(within(inputs, loc, dims, given["loc"]), dims)
    return Law(multivariate.NORMAL_CHOLESKY, (loc, root)), dims


def _require_covariance(builder: Builder, matrix: Expr, node: Node) -> None:
    """Libraries read different halves of a matrix, and rounding decides about a singular one."""
    size = builder.inputs.size(matrix.dims[0])
    tried = builder.tried(matrix, 20 if size < 200 else 4).reshape(-1, size, size)
    tried = tried[np.isfinite(tried).all(axis=(1, 2))]
    if not np.allclose(tried, tried.mT, rtol=1e-9, atol=1e-12 * np.abs(tried).max(initial=0)):
        raise node.error("a covariance matrix must be symmetric.")
    with np.errstate(all="ignore"):
        sds = np.sqrt(np.linalg.diagonal(tried))
        correlations = np.nan_to_num(tried / sds[:, None] / sds[..., None], posinf=0, neginf=0)
    if len(tried) and not (np.linalg.eigvalsh(correlations)[:, 0] > 1e-14).any():
        raise node.error(
            "this matrix is not positive definite at any value tried. A kernel needs a diagonal"
            " beside it, as in K + diagonal(sigma^2), or K + diagonal(1e-8) for a latent one."
        )


JOINT: dict[str, Callable[[Joint], tuple[Law, Dims]]] = {
    "dirichlet": _dirichlet,
    "lkj": _lkj,
    "multivariate_normal": _normal,
}
