"""Expression nodes. Each runs along a tuple of named dimensions: none, one or two."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from harness.model.dimensions import Dims, Shaped

# The operations that only repeat their operand.
SPREADS = ("fill", "as_rows", "as_columns")


@dataclass(frozen=True)
class Expr(Shaped):
    dims: Dims

    def __add__(self, other: Expr | float) -> Expr:
        return call("add", self, other)

    def __radd__(self, other: float) -> Expr:
        return call("add", other, self)

    def __sub__(self, other: Expr | float) -> Expr:
        return call("subtract", self, other)

    def __rsub__(self, other: float) -> Expr:
        return call("subtract", other, self)

    def __mul__(self, other: Expr | float) -> Expr:
        return call("multiply", self, other)

    def __rmul__(self, other: float) -> Expr:
        return call("multiply", other, self)

    def __truediv__(self, other: Expr | float) -> Expr:
        return call("divide", self, other)

    def __pow__(self, other: Expr | float) -> Expr:
        return call("power", self, other)

    def __neg__(self) -> Expr:
        return call("negate", self)


@dataclass(frozen=True)
class Number(Expr):
    value: float


@dataclass(frozen=True)
class Ref(Expr):
    """An input, a parameter or a definition."""

    name: str


@dataclass(frozen=True)
class Call(Expr):
    """An elementwise function from `functions.FUNCTIONS`. Make one with `call`."""

    function: str
    arguments: tuple[Expr, ...]


@dataclass(frozen=True)
class Op(Expr):
    """One of `operations.OPERATIONS`, which mix elements. Make one with `algebra`."""

    operation: str
    arguments: tuple[Expr, ...]


@dataclass(frozen=True)
class Take(Expr):
    """`vector[index]`, or a matrix's rows, where `index` names an input of zero-based positions."""

    vector: Expr
    index: str


@dataclass(frozen=True)
class Product(Expr):
    """An input matrix (or, if the result is a scalar, an input vector) times a vector."""

    matrix: str
    vector: Expr


def number(value: float) -> Expr:
    return Number((), float(value))


def call(function: str, *arguments: Expr | float) -> Expr:
    nodes = tuple(a if isinstance(a, Expr) else number(a) for a in arguments)
    dims = max((node.dims for node in nodes), key=len)
    if len(dims) == 2 or any(node.dims not in ((), dims) for node in nodes):
        nodes = tuple(n if isinstance(n, Number) else spread(n, dims) for n in nodes)
    return Call(dims, function, nodes)


def spread(expr: Expr, dims: Dims) -> Expr:
    """Repeat an expression along the dimensions that it lacks, or swap the two that it has.

    In a square matrix, a vector runs along the second dimension.
    """
    if expr.dims == dims:
        return expr
    if not expr.dims:
        return Op(dims, "fill", (expr,))
    for own, name in ((dims[1:], "as_rows"), (dims[:-1], "as_columns"), (dims[::-1], "transpose")):
        if expr.dims == own:
            return Op(dims, name, (expr,))
    raise ValueError(f"An expression along {expr.dims} cannot be spread along {dims}.")


def operands(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, Call | Op):
        return expr.arguments
    return (expr.vector,) if isinstance(expr, Take | Product) else ()


def total(terms: list[Expr]) -> Expr:
    """Return the sum, as a tree whose depth grows only with the logarithm of a long list."""
    if len(terms) > 16:
        return total(terms[: len(terms) // 2]) + total(terms[len(terms) // 2 :])
    result = terms[0] if terms else number(0)
    for term in terms[1:]:
        is_negated = isinstance(term, Call) and term.function == "negate"
        result = (
            result - term.arguments[0] if isinstance(term, Call) and is_negated else result + term
        )
    return result


def walk(expr: Expr) -> Iterator[Expr]:
    yield expr
    for operand in operands(expr):
        yield from walk(operand)


def names_in(*exprs: Expr) -> set[str]:
    """Return every name that the expressions read directly."""
    found = set()
    for node in (node for expr in exprs for node in walk(expr)):
        match node:
            case Ref(name=name) | Take(index=name) | Product(matrix=name):
                found.add(name)
    return found


def transform(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Rebuild a tree from its leaves up, passing each node through `change`."""
    if isinstance(expr, Call):
        expr = call(expr.function, *(transform(a, change) for a in expr.arguments))
    elif isinstance(expr, Op):
        expr = replace(expr, arguments=tuple(transform(a, change) for a in expr.arguments))
    elif isinstance(expr, Take | Product):
        expr = replace(expr, vector=transform(expr.vector, change))
    return change(expr)
