"""mixture(weights, law, ...), and the check that its components cannot change places."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from harness.model import algebra
from harness.model.distributions import PROBABILITY, nesting
from harness.model.expressions import Call, Expr, Op, call, operands, total
from harness.model.law import Law
from harness.model.tree import Model
from harness.spec.builder import Builder
from harness.spec.inputs import Axis
from harness.spec.syntax import Node

_TRIES = 40
# What makes two nodes the same, apart from their operands.
_KIND = ("function", "operation", "index", "matrix")


def mixture(
    builder: Builder,
    node: Node,
    axis: Axis | None,
    law: Callable[..., Law],
    argument: Callable[..., Expr],
) -> Law:
    """One law with vectors for arguments stands for as many as there are weights."""
    if len(node.children) < 2 or node.keywords:
        raise node.error(
            "expected mixture(weights, law, law, ...), with its arguments by position."
        )
    given, *nodes = node.children
    own = [dim for dim in builder.compile(given, axis).dims if dim not in builder.inputs.axes]
    dim = own[-1] if own else builder.inputs.stated(2)
    size = builder.inputs.size(dim)
    weights = argument(given, "weights", PROBABILITY, dim)
    if len(nodes) not in (1, size) or size < 2:
        found = f"there are {size} weights" if own else "one weight is for two laws"
        raise given.error(f"{found}, but the mixture has {len(nodes)}.")
    shares = (
        [_component(builder, weights, dim, i) for i in range(size)]
        if own
        else [weights, 1 - weights]
    )
    sums = builder.tried(total(shares), _TRIES)
    if (np.abs(sums - 1) > 1e-9).any():
        raise given.error("the weights must add up to 1, as those from dirichlet do.")
    if len(nodes) == 1:
        whole = law(nodes[0], dim)
        parts = [whole.map(partial(_component, builder, dim=dim, position=i)) for i in range(size)]
    else:
        parts = list(map(law, nodes))
    if len({part.first("trials") for part in parts}) > 1:
        raise node.error("the laws of a mixture must have the same trials.")
    if any(builder.fixed(x) is None for part in parts for x in part.having("lowest", "highest")):
        raise node.error("the bounds of a law in a mixture must not depend on parameters.")
    builder.checks.append(partial(_require_order, builder, node, shares, parts))
    form = nesting.mixture(*(part.distribution for part in parts))
    for part in parts:
        low, high = (builder.range_of(x) if x else None for x in part.limits)
        least, most = low[0] if low else -np.inf, high[1] if high else np.inf
        if least < form.support.low or most > form.support.high:
            raise node.error(
                "one law of a mixture, with no stated bounds, must allow all the values that the"
                " others do."
            )
    return Law(form, (*shares, *(x for part in parts for x in part.arguments)))


def _component(builder: Builder, expr: Expr, dim: str, position: int) -> Expr:
    """Return what an expression is at one place along a dimension, with no matrix in between."""
    if dim not in expr.dims:
        return expr
    if isinstance(expr, Call):
        return call(expr.function, *(_component(builder, x, dim, position) for x in expr.arguments))
    if isinstance(expr, Op) and expr.operation == "stack" and expr.dims[:-1] != (dim,):
        return expr.arguments[position]
    if isinstance(expr, Op) and expr.operation in ("fill", "as_rows", "as_columns"):
        return _component(builder, expr.arguments[0], dim, position)
    if (meaning := builder.so_far().resolved(expr)) is not expr and isinstance(meaning, Call):
        return _component(builder, meaning, dim, position)
    return builder.element(expr if expr.dim == dim else algebra.transposed(expr), position, "")


def _in_order(model: Model, expr: Expr) -> list[Expr]:
    """Return the operands, so that b * x and x * b compare alike."""

    def key(part: Expr) -> tuple[list[str], bool]:
        columns = [x for x in model.reads(part) if x in model.inputs and model.inputs[x].dims]
        return sorted(columns), bool(model.parameters_in(part))

    is_symmetric = isinstance(expr, Call) and expr.function in ("add", "multiply")
    return sorted(operands(expr), key=key) if is_symmetric else list(operands(expr))


def _differences(model: Model, a: Expr, b: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Yield the smallest parts in which two expressions differ."""
    a, b = model.resolved(a), model.resolved(b)
    kinds = {(type(x), *(getattr(x, key, "") for key in _KIND), x.dims) for x in (a, b)}
    if a != b and (len(kinds) > 1 or not operands(a)):
        yield a, b
    elif a != b:
        for pair in zip(_in_order(model, a), _in_order(model, b), strict=False):
            yield from _differences(model, *pair)


def _require_order(builder: Builder, node: Node, shares: list[Expr], parts: list[Law]) -> None:
    model = builder.so_far()
    # Other data may say which component is which.
    others = [x for x in builder.likelihoods if not x.law.distribution.parts]
    anchored = model.parameters_in(*(expr for item in others for expr in item.exprs))
    columns = {name for name, item in model.inputs.items() if item.dims}

    def is_always_apart(a: Expr, b: Expr) -> bool:
        gaps = builder.tried(a - b, _TRIES)
        gaps = np.where(np.isnan(gaps), 0, gaps)
        return bool(((gaps > 0).any(axis=0) != (gaps < 0).any(axis=0)).all())

    def tells_apart(a: Expr, b: Expr) -> bool:
        values = builder.fixed(a), builder.fixed(b)
        if values[0] is not None or values[1] is not None:
            return not np.array_equal(np.asarray(values[0]), np.asarray(values[1]))
        is_unlike = model.reads(a) & columns != model.reads(b) & columns
        is_anchored = bool(model.parameters_in(a, b) & anchored)
        return is_unlike or is_anchored or (a.dims == b.dims and is_always_apart(a, b))

    for (i, one), (j, other) in itertools.combinations(enumerate(parts), 2):
        if one.distribution is not other.distribution or is_always_apart(shares[i], shares[j]):
            continue
        pairs = zip(one.arguments, other.arguments, strict=True)
        if not any(tells_apart(*x) for pair in pairs for x in _differences(model, *pair)):
            raise node.error(
                f"components {i + 1} and {j + 1} can change places, so their parameters would mean"
                " nothing. Order one of them, as in mu: normal(0, 10, by=2, ordered=true)."
            )
