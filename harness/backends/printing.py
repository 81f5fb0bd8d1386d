"""What every printer shares: safe names, operator precedence and a program's inputs."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from harness.arrays import Values
from harness.backends.declaration import Unsupported
from harness.backends.declared import kind_of
from harness.backends.naming import RESERVED, safe
from harness.backends.protocol import Program
from harness.model.expressions import (
    SPREADS,
    Call,
    Expr,
    Number,
    Op,
    Product,
    Ref,
    Take,
    call,
    number,
)
from harness.model.functions import FUNCTIONS
from harness.model.law import Law
from harness.model.names import unused
from harness.model.routines import ROUTINES, Routine, T
from harness.model.transforms import Interval
from harness.model.tree import Likelihood, Model, Parameter
from harness.optimize.flatten import flattened
from harness.optimize.subsets import on_needed_rows

SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
_OPERATORS = {
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
}


def _is_zero(count: Expr) -> Expr:
    match count:
        case Call(function="subtract", arguments=(Number(value=1), Call(function="positive") as x)):
            return x
        case Call(function="positive"):
            return 1 - count
    return 1 - call("positive", count)


class Printer(ABC):
    backend: ClassVar[str]
    filename: ClassVar[str]
    # The library's name for each function, and its form of each distribution that it has, with
    # `{argument}` fields. The density of any other is written out.
    functions: ClassVar[dict[str, str]] = {}
    distributions: ClassVar[dict[str, str]] = {}
    # The form of each operation, perhaps under its name and its operands' ranks, as "inner 12".
    # The fields are the operands by number or {all}, the result's {rows} and {columns}, and the
    # first operand's last size, {inner}. A form named "... lazily" serves where it is broadcast.
    operations: ClassVar[dict[str, str]] = {}
    # Words that only this language reserves.
    reserved: ClassVar[tuple[str, ...]] = ()
    # Functions that a program defines for itself when it uses them.
    helpers: ClassVar[dict[str, str]] = {}
    first_index: ClassVar[int] = 0
    # Whether it writes each `declared.Kind` of parameter. If not, those come as flat vectors.
    declares: ClassVar[bool] = False
    # A script that samples the program without the harness.
    driver: ClassVar[str | None] = None

    def __init__(self, model: Model) -> None:
        self.model = self.printable(model)
        self._taken = {*RESERVED, *self.reserved}
        self._used_helpers: set[str] = set()
        self._routines: dict[str, str] = {}
        self.names, self.dims, self.sizes = self.named()

    def printable(self, model: Model) -> Model:
        model = flattened(on_needed_rows(model), self.is_spelled, self.is_declared).density_only()
        derived = {
            dim: model.size(dim) for node in (*model.nodes, *model.parameters) for dim in node.dims
        }
        return replace(model, sizes={**model.sizes, **derived})

    def named(self, earlier: Printer | None = None) -> tuple[dict[str, str], ...]:
        """Name the values, the dimensions and their sizes, as `earlier` does where it has them."""
        model = self.model
        values = [*model.slices, *model.inputs, *model.definitions]
        wishes = (
            {name: name for name in (*values, *(f.name for f in model.factors))},
            {dim: dim for dim in model.sizes},
            {dim: "N" if dim == "row" else f"N_{dim}" for dim in model.sizes},
        )
        known = (earlier.names, earlier.dims, earlier.sizes) if earlier else ({}, {}, {})
        self._taken.update(name for table in known for name in table.values())
        return tuple(
            {key: table.get(key) or self.claim(wish) for key, wish in own.items()}
            for own, table in zip(wishes, known, strict=True)
        )

    def is_spelled(self, likelihood: Likelihood) -> bool:
        """Whether the library has a form of this law, for a value of this shape."""
        distribution = likelihood.law.distribution
        shares = likelihood.law.having("share") if distribution.unlinked is distribution else []
        # A share that differs by row may be 0 in some, where the libraries' gradients are NaN.
        if distribution.has_atom and any(share.dims for share in shares):
            return False
        return distribution.name in self.distributions and not (
            likelihood.weight or len(likelihood.term_dims) > 1 or distribution.event > 1
        )

    def is_declared(self, parameter: Parameter) -> bool:
        is_known = parameter.law.distribution.name in self.distributions
        return self.declares and is_known and kind_of(parameter) is not None

    def claim(self, wish: str) -> str:
        self._taken.add(name := unused(safe(wish), self._taken))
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
        return Interval(low, high).forward(Ref(parameter.dims, key), parameter.dims)

    def helper_sources(self) -> list[str]:
        used = [source for name, source in self.helpers.items() if name in self._used_helpers]
        return [*used, *self._routines.values()]

    def routine(self, name: str, routine: Routine) -> str:
        """Return the definition of one of the functions that are written as expressions."""
        raise Unsupported(f"{self.backend} has no function {name}.")

    def function(self, function: str) -> str:
        """Return a function's name, and see that the program defines it if the library does not."""
        if function in ROUTINES and function not in self.functions:
            if function not in self._routines:
                routine, names = ROUTINES[function], self.names
                self.names = {x: x.strip() for x in (*routine.arguments, *routine.steps, T.name)}
                self._routines[function], self.names = self.routine(function, routine), names
            return function
        if not (name := self.functions.get(function)):
            raise Unsupported(f"{self.backend} has no function {function}.")
        self._used_helpers.add(name)
        return name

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
            case Op():
                return self.operation(expr)
        assert isinstance(expr, Call)
        if plainly := FUNCTIONS[expr.function].plainly:
            return self._node(plainly(*expr.arguments))
        return self.call(self._broadcasting(expr))

    def _broadcasting(self, expr: Call) -> Call:
        """Leave operands unrepeated, where the others give the result its shape."""
        kinds = {getattr(x, "operation", "") for x in expr.arguments if x.dims}
        if not (kinds - {*SPREADS} or kinds >= {"as_rows", "as_columns"}):
            return expr

        def lazy(x: Expr) -> Expr:
            if not isinstance(x, Op) or x.operation not in SPREADS:
                return x
            if (name := f"{x.operation} lazily") in self.operations and len(x.dims) > 1:
                return replace(x, operation=name)
            return x if x.arguments[0].dims else x.arguments[0]

        return replace(expr, arguments=tuple(map(lazy, expr.arguments)))

    def operation(self, expr: Op) -> tuple[str, int]:
        name, ranks = expr.operation, "".join(str(len(x.dims)) for x in expr.arguments[:2])
        if name == "rename" or (name == "reshape" and len(expr.dims) == 1):
            return self._node(expr.arguments[0])
        key = f"{name} {len(expr.dims) if name in ('fill', 'stack') else ranks}"
        if not (form := self.operations.get(key) or self.operations.get(name)):
            raise Unsupported(f"{self.backend} has no form of {name}, which this model needs.")
        self._used_helpers.update(re.findall(r"(?<![\w.])\w+(?=\()", form))
        is_bare = [
            bool(re.search(rf"(\(|, )\{{{i}\}}[,)]", form)) and form.count(f"{{{i}}}") == 1
            for i in range(len(expr.arguments))
        ]
        parts = [
            self.expr(x, SUM if bare else ATOM)
            for x, bare in zip(expr.arguments, is_bare, strict=True)
        ]
        sizes = [self.sizes[dim] for dim in expr.dims] or [""]
        inner = [self.sizes[dim] for x in expr.arguments[:1] for dim in x.dims] or [""]
        text = form.format(
            *parts, all=self.listed(expr, parts), rows=sizes[0], columns=sizes[-1], inner=inner[-1]
        )
        outside = form
        for _ in range(form.count("(") + form.count("[")):
            outside = re.sub(r"[(\[][^()\[\]]*[)\]]", "", outside)
        return text, SUM if " + " in outside else PRODUCT if " " in outside else ATOM

    def listed(self, expr: Op, parts: list[str]) -> str:
        return ", ".join(parts)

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
            return self._node(a * call("log", b + _is_zero(a)))
        name = self.function(expr.function)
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
        if not template:
            return None
        # An operand that is bracketed in the template needs no brackets if it is a name.
        for name in (name for name, x in law.named.items() if isinstance(x, Ref)):
            template = re.sub(rf"(?<![\w)])\((\{{{name}\}})\)", r"\1", template)
        fields = {k: self.argument(e) for k, e in law.named.items() if f"{{{k}}}" in template}
        sizes = [self.sizes.get(x.dims[-1]) for x in law.arguments if x.dims]
        return template.format(**fields, size=next(reversed(sizes), ""))
