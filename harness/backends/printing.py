"""What every printer shares: safe names, operator precedence and a program's inputs."""

from __future__ import annotations

import keyword
import re
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

from harness.arrays import Values
from harness.backends.declaration import Unsupported
from harness.backends.protocol import Program
from harness.model.evaluate import TRANSFORMS
from harness.model.expressions import (
    Call,
    Expr,
    Number,
    Product,
    Ref,
    Take,
    call,
    number,
    transform,
)
from harness.model.tree import Law, Model, Parameter, unused

# One list for all backends, so that a quantity has the same name in all the programs.
_KEYWORDS = """
    for in while repeat until if then else true false target struct typedef export auto extern
    var static int real complex vector row_vector matrix complex_vector complex_row_vector
    complex_matrix array tuple simplex unit_vector sum_to_zero_vector sum_to_zero_matrix ordered
    positive_ordered cholesky_factor_corr cholesky_factor_cov corr_matrix cov_matrix
    row_stochastic_matrix column_stochastic_matrix functions model data parameters quantities
    transformed generated lower upper offset multiplier jacobian print reject fatal_error profile
    return break continue void get_lp chain draw np jnp jax numpyro dist constraints pm pt special
    range sum dict coords point values log_prob constrain dimension lp log_Phi log_ndtr ndtr
    softplus log1m_exp is_positive
"""
_RESERVED = frozenset([*_KEYWORDS.split(), *keyword.kwlist])

SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
_OPERATORS = {
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
}


class Printer(ABC):
    backend: ClassVar[str]
    filename: ClassVar[str]
    # The library's name for each function, and its form of each distribution that it has, with
    # `{argument}` fields. `written_out` gives the density of any other.
    functions: ClassVar[dict[str, str]] = {}
    distributions: ClassVar[dict[str, str]] = {}
    # Words that only this language reserves.
    reserved: ClassVar[tuple[str, ...]] = ()
    # Functions that a program defines for itself when it uses them.
    helpers: ClassVar[dict[str, str]] = {}
    first_index: ClassVar[int] = 0
    # A script that samples the program without the harness.
    driver: ClassVar[str | None] = None

    def __init__(self, model: Model) -> None:
        self.model = model = model.density_only()
        self._taken = {*_RESERVED, *self.reserved}
        self._used_helpers: set[str] = set()
        named = [*model.slices, *model.inputs, *model.definitions, *(f.name for f in model.factors)]
        self.names = {name: self.claim(name) for name in named}
        self.dims = {dim: self.claim(dim) for dim in model.sizes}
        self.sizes = {dim: self.claim("N" if dim == "row" else f"N_{dim}") for dim in model.sizes}

    def claim(self, wish: str) -> str:
        name = re.sub(r"[^A-Za-z0-9_]", "_", wish).strip("_")[:80]
        name = name if name[:1].isalpha() else f"x{name}"
        if name in _RESERVED or re.search(r"_(lp|lu?p[dm]f|l?c?cdf|rng|jacobian|logp)$", name):
            name += "_"
        self._taken.add(name := unused(name, self._taken))
        return name

    @abstractmethod
    def _write(self) -> str: ...

    @cached_property
    def source(self) -> str:
        return self._write()

    def inputs(self) -> dict[str, Any]:
        inputs: dict[str, Any] = {name: self.model.sizes[dim] for dim, name in self.sizes.items()}
        for name, item in self.model.inputs.items():
            shift = self.first_index * (item.kind == "index")
            inputs[self.names[name]] = (item.value + shift)[...] if shift else item.value
        return inputs

    def program(self, options: dict[str, Any] | None = None) -> Program:
        names = {name: self.names[name] for name in self.model.slices}
        return Program(
            self.backend,
            self.source,
            self.inputs(),
            names,
            options=options or {},
            whitened=self.whitened(),
        )

    def sampled(self) -> dict[str, Expr]:
        """Return what the program samples, by its own names, for the values of a `Probe`."""
        return {self.names[p.name]: p.ref for p in self.model.parameters}

    def check(self, values: Values) -> None:  # noqa: B027
        """Raise BackendError if draws lie where the library cannot follow the program."""

    def whitened(self) -> str | None:
        """Return the program in whitened coordinates, if its runner cannot supply those itself."""
        return None

    def offset(self, count: int, first: int = 0) -> str:
        """Return the code for `first` plus the size of the first `count` parameters."""
        dims = [parameter.dim for parameter in self.model.parameters[:count]]
        sizes = [
            self.sizes[dim] if dims.count(dim) == 1 else f"{dims.count(dim)} * {self.sizes[dim]}"
            for dim in dict.fromkeys(dims)
            if dim
        ]
        scalars = first + dims.count(None)
        return " + ".join([*([str(scalars)] * bool(scalars or not sizes)), *sizes])

    def unpack(self, parameter: Parameter, free: str) -> tuple[Expr, Expr | None]:
        """Return a parameter's value and log Jacobian, given the code for its free value."""
        self.names[key := f"free {parameter.name}"] = free
        low, high = (bound and self.model.inlined(bound) for bound in parameter.law.bounds)
        return constrained(Ref(parameter.dims, key), low, high)

    def helper_sources(self) -> list[str]:
        return [source for name, source in self.helpers.items() if name in self._used_helpers]

    def expr(self, expr: Expr, context: int = SUM) -> str:
        text, precedence = self._node(expr)
        return f"({text})" if precedence < context else text

    def _node(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case Number(value=value):
                return self.number(value), SIGN if value < 0 else ATOM
            case Ref():
                return self.ref(expr), ATOM
            case Take(vector=vector, index=index):
                return self.take(self.expr(vector, ATOM), self.names[index], expr), ATOM
            case Product(matrix=matrix, vector=vector):
                return self.product(self.names[matrix], self.expr(vector, ATOM), expr)
        assert isinstance(expr, Call)
        return self.call(expr)

    def call(self, expr: Call) -> tuple[str, int]:
        a, b = expr.arguments[0], expr.arguments[-1]
        if expr.function == "negate":
            return f"-{self.expr(a, POWER)}", SIGN
        if expr.function == "power":
            return f"{self.expr(a, ATOM)} ** {self.expr(b, ATOM)}", POWER
        if expr.function in ("add", "subtract") and b == number(0):
            return self._node(a)
        if expr.function == "add" and a == number(0):
            return self._node(b)
        if expr.function in _OPERATORS:
            symbol, precedence = _OPERATORS[expr.function]
            left, right = self.expr(a, precedence), self.expr(b, precedence + 1)
            return f"{left} {self.operator(symbol, a, b)} {right}", precedence
        if expr.function == "xlogy" and "xlogy" not in self.functions:
            # The libraries' own forms have no gradient where both arguments are 0.
            return self._node(a * call("log", b + (1 - call("positive", a))))
        if not (name := self.functions.get(expr.function)):
            raise Unsupported(f"{self.backend} has no function {expr.function}.")
        self._used_helpers.add(name)
        return f"{name}({', '.join(map(self.expr, expr.arguments))})", ATOM

    def number(self, value: float) -> str:
        return repr(value)

    def ref(self, ref: Ref) -> str:
        return self.names[ref.name]

    def operator(self, symbol: str, left: Expr, right: Expr) -> str:
        return symbol

    def take(self, vector: str, index: str, expr: Take) -> str:
        return f"{vector}[{index}]"

    def product(self, matrix: str, vector: str, expr: Product) -> tuple[str, int]:
        return f"{matrix} @ {vector}", PRODUCT

    def argument(self, expr: Expr) -> str:
        return self.expr(expr)

    def native(self, law: Law) -> str | None:
        """Return the library's own spelling of a law, if it has one."""
        template = self.distributions.get(law.distribution.name)
        return template and template.format(**{k: self.argument(e) for k, e in law.named.items()})


def written_out(law: Law, x: Expr, weight: Expr | None = None) -> Expr:
    """Return a law's elementwise log density, for a library that has no exact form of it."""
    arguments = law.named | {"x": x}
    density = transform(
        law.distribution.formula, lambda e: arguments[e.name] if isinstance(e, Ref) else e
    )
    return weight * density if weight else density


def constrained(free: Expr, low: Expr | None, high: Expr | None) -> tuple[Expr, Expr | None]:
    """Return a free variable's value within bounds, and the log Jacobian."""
    parts = {"u": free, "low": low, "high": high}

    def fill(node: Expr) -> Expr:
        return (parts[node.name] or node) if isinstance(node, Ref) else node

    value, jacobian = TRANSFORMS[bool(low), bool(high)]
    return transform(value, fill), transform(jacobian, fill) if jacobian else None
