"""Expression nodes. Each runs along a tuple of named dimensions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

type Dims = tuple[str, ...]


def along(*dims: str | None) -> Dims:
    return tuple(filter(None, dims))


class Shaped:
    dims: Dims

    @property
    def dim(self) -> str | None:
        """The first dimension; None for a scalar."""
        return self.dims[0] if self.dims else None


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
    """An elementwise function from `functions.FUNCTIONS`."""

    function: str
    arguments: tuple[Expr, ...]


@dataclass(frozen=True)
class Take(Expr):
    """`vector[index]`, where `index` names an input of zero-based positions."""

    vector: Expr
    index: str


@dataclass(frozen=True)
class Product(Expr):
    """An input matrix (or, if the result is a scalar, an input vector) times a parameter."""

    matrix: str
    vector: Expr


def number(value: float) -> Expr:
    return Number((), float(value))


def call(function: str, *arguments: Expr | float) -> Expr:
    nodes = tuple(a if isinstance(a, Expr) else number(a) for a in arguments)
    return Call(next((node.dims for node in nodes if node.dims), ()), function, nodes)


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
    if isinstance(expr, Call):
        for argument in expr.arguments:
            yield from walk(argument)
    elif isinstance(expr, Take | Product):
        yield from walk(expr.vector)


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
    elif isinstance(expr, Take | Product):
        expr = replace(expr, vector=transform(expr.vector, change))
    return change(expr)
