"""A written parameter's shape and order, and the form in which it is sampled."""

from dataclasses import replace

from harness.model import algebra
from harness.model.dimensions import Dims
from harness.model.distributions import WRITABLE
from harness.model.expressions import Expr, Op, Ref, number, operands
from harness.model.law import Law
from harness.model.tree import Parameter
from harness.spec import laws
from harness.spec.builder import Builder
from harness.spec.inputs import Axis
from harness.spec.syntax import Node

SHAPE = ["by", "across"]
KEYWORDS = [*SHAPE, "ordered", "centred"]


def shape_of(builder: Builder, node: Node) -> tuple[Axis | None, Dims]:
    """Return the axis that a law's data run along, and the dimensions that it states."""
    if "across" in node.keywords and "by" not in node.keywords:
        raise node.keywords["across"].error("`across` gives a matrix's columns, so it needs `by`.")
    inputs = builder.inputs
    dims = tuple(inputs.extent(node.keywords[key]) for key in SHAPE if key in node.keywords)
    axes = [inputs.axes[dim] for dim in dims if dim in inputs.axes]
    if len(axes) == 2:
        return replace(axes[0], across=dims[1]), dims
    return next(iter(axes), None), dims


def _flag(node: Node, name: str) -> bool:
    given = node.keywords.get(name)
    if given and given.text.lower() not in ("true", "false"):
        raise given.error(f"`{name}` is true or false.")
    return bool(given and given.text.lower() == "true")


def _unspread(expr: Expr) -> Expr:
    is_repeated = isinstance(expr, Op) and expr.operation in ("fill", "as_columns")
    return operands(expr)[0] if is_repeated and len(set(expr.dims)) == len(expr.dims) else expr


def _ordered(builder: Builder, law: Law, node: Node, dims: Dims) -> Law:
    """The law is kept where its elements rise. The mass that is kept must be a constant."""
    if not dims or law.distribution.event:
        raise node.error("only independent elements can be ordered, as in normal(0, 1, by=3).")
    low, high = law.limits
    if high or (low and low.dims):
        raise node.error("an ordered vector may have one lower bound, and no upper bound.")
    is_unlike = any(dims[-1] in _unspread(expr).dims for expr in law.exprs)
    if is_unlike and any(builder.fixed(expr) is None for expr in law.exprs):
        raise node.error(
            "the elements of an ordered vector must share one law, or have fixed arguments, since"
            " otherwise the chance that they are in order depends on parameters. Build it from"
            " positive gaps, as in first + cumsum(gaps)."
        )
    return replace(law, ordered=True)


def add(builder: Builder, name: str, law: Law, node: Node, dims: Dims) -> Expr:
    """Add a parameter, and return its value."""
    distribution = law.distribution
    law = _ordered(builder, law, node, dims) if _flag(node, "ordered") else law
    is_normal = distribution.is_joint_normal
    if "centred" in node.keywords and not is_normal:
        raise node.keywords["centred"].error("only multivariate_normal takes `centred`.")
    if distribution.event == 2:
        return _from_root(builder, name, law, dims)
    if is_normal and not _flag(node, "centred"):
        return _from_white_noise(builder, name, law, dims)
    return laws.add_parameter(builder, name, law, node, *dims)


def _from_root(builder: Builder, name: str, law: Law, dims: Dims) -> Expr:
    inverse = algebra.cholesky(Ref(dims, name))
    own = builder.inputs.claim(f"{name}_cholesky")
    root = builder.add_parameter(Parameter(own, dims, law, (name, inverse)))
    # Its diagonal is then exactly 1.
    ones = algebra.identity(dims[0])
    builder.roots[value := ones + (1 - ones) * algebra.inner(root, root)] = root
    return builder.add_definition(name, value, is_claimed=True)


def _from_white_noise(builder: Builder, name: str, law: Law, dims: Dims) -> Expr:
    """A smooth process leaves its values almost no freedom, which no sampler could follow."""
    loc, root = law.arguments
    inverse = algebra.solved(root, Ref(dims, name) - loc)
    unit = Law(WRITABLE["normal"], (number(0), number(1)))
    own = builder.inputs.claim(f"{name}_white")
    white = builder.add_parameter(Parameter(own, dims, unit, (name, inverse)))
    value = algebra.inner(white, root)
    is_zero = getattr(loc, "arguments", ()) == (number(0),)
    return builder.add_definition(name, value if is_zero else loc + value, is_claimed=True)
