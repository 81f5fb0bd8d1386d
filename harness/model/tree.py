"""The model: an immutable tree over named inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from harness.arrays import Array
from harness.model.dimensions import Dims, Shaped, along, base_of, size_of
from harness.model.expressions import Call, Expr, Ref, names_in, transform, walk
from harness.model.law import Law
from harness.model.names import unused


@dataclass(frozen=True, eq=False)
class Input:
    """Numbers that a program reads: data, a prior number or a tuning value."""

    value: Array
    dims: tuple[str, ...] = ()
    kind: Literal["real", "count", "index"] = "real"
    # The dimension that an index points into.
    target: str | None = None
    # Whether the spec has it as a bare number. It is an input so that another compiles nothing.
    is_literal: bool = False


@dataclass(frozen=True, eq=False)
class Data:
    """Other values for some of a model's inputs, with the dimensions that they run along."""

    values: Mapping[str, Array]
    sizes: Mapping[str, int]
    labels: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Parameter(Shaped):
    name: str
    dims: Dims
    law: Law
    # If a definition is reported in its place: the name of that, and this in terms of it.
    behind: tuple[str, Expr] | None = None

    @property
    def ref(self) -> Expr:
        return Ref(self.dims, self.name)

    @property
    def free_dims(self) -> Dims:
        """The dimensions of its coordinates."""
        return self.dims if self.law.is_free_by_element else self.law.transform.free_dims(self.dims)

    @property
    def term_dims(self) -> Dims:
        return self.law.term_dims(self.dims)


@dataclass(frozen=True)
class Definition:
    name: str
    expr: Expr


@dataclass(frozen=True)
class Likelihood:
    response: Ref
    law: Law
    # How many times each row counts.
    weight: Expr | None = None
    # The factor of the weight that the user stated. The rest only masks rows.
    repeats: Ref | None = None
    # Whether some of the inputs that its law reads are made from earlier rows' responses.
    has_lagged_response: bool = False

    @property
    def exprs(self) -> tuple[Expr, ...]:
        return (self.response, *self.law.exprs, *filter(None, [self.weight]))

    @property
    def term_dims(self) -> Dims:
        return self.law.term_dims(self.response.dims)

    @property
    def density(self) -> Expr:
        term = self.law.density(self.response)
        return self.weight * term if self.weight else term


@dataclass(frozen=True)
class Factor:
    """A term whose sum is added to the log density, such as a truncation's normaliser."""

    name: str
    expr: Expr
    # The parameter or response whose density it completes.
    owner: str
    # A guard is 0 where the parameters are possible, and -inf elsewhere.
    role: Literal["normaliser", "guard", "term"] = "term"


@dataclass(frozen=True)
class Quantity(Shaped):
    """A quantity that is reported. `name` is the one that configs and overrides use."""

    name: str
    label: str
    dims: Dims
    source: Expr | Law
    sampled: bool
    description: str = ""
    # Set when the quantity is one element of a vector of coefficients.
    element: int | None = None
    # False where the model's form shows that its posterior has none.
    has_variance: bool = True


@dataclass(frozen=True)
class Correlated:
    """Says that some scalar parameters are the pieces of one matrix with an LKJ prior."""

    name: str
    effects: tuple[str, ...]
    eta: float
    # The partial correlations, mapped to between 0 and 1, row by row.
    units: tuple[str, ...]
    # The rows of the matrix's lower triangular root.
    root: tuple[tuple[Expr, ...], ...]


@dataclass(frozen=True, eq=False)
class Model:
    sizes: Mapping[str, int]
    labels: Mapping[str, tuple[str, ...]]
    inputs: Mapping[str, Input]
    # Parameters and definitions, each after all that it reads.
    steps: tuple[Parameter | Definition, ...]
    likelihoods: tuple[Likelihood, ...]
    factors: tuple[Factor, ...] = ()
    outputs: tuple[Quantity, ...] = field(default=())
    correlated: tuple[Correlated, ...] = ()

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(step for step in self.steps if isinstance(step, Parameter))

    @cached_property
    def definitions(self) -> dict[str, Expr]:
        return {step.name: step.expr for step in self.steps if isinstance(step, Definition)}

    @cached_property
    def data(self) -> dict[str, Array]:
        return {name: item.value for name, item in self.inputs.items()}

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each parameter lies in the unconstrained vector that all backends share."""
        slices, start = {}, 0
        for parameter in self.parameters:
            slices[parameter.name] = slice(start, start := start + self.size(*parameter.free_dims))
        return slices

    @cached_property
    def dimension(self) -> int:
        return sum(where.stop - where.start for where in self.slices.values())

    def size(self, *dims: str | None) -> int:
        return size_of(self.sizes, *dims)

    @cached_property
    def widest(self) -> int:
        """The most numbers in one dimension, or in a matrix that the density defines."""
        read = self.reads(*self.density_exprs)
        sizes = (self.size(*x.dims) for name, x in self.definitions.items() if name in read)
        return max([1, *self.sizes.values(), *sizes, *self.widths.values()])

    @cached_property
    def nodes(self) -> tuple[Expr, ...]:
        """Every node of the density's expressions, and of the definitions that it reads."""
        read = self.reads(*self.density_exprs)
        roots = [*self.density_exprs, *(x for name, x in self.definitions.items() if name in read)]
        return tuple(node for root in roots for node in walk(root))

    @cached_property
    def widths(self) -> dict[str, int]:
        """For each definition, the size of the largest square matrix on the way to it."""
        found: dict[str, int] = {}
        for name, expr in self.definitions.items():
            own = (self.size(*x.dims) for x in walk(expr) if len(x.dims) > len(set(x.dims)))
            found[name] = max([0, *own, *(found.get(x, 0) for x in names_in(expr))])
        return found

    def reads(self, *exprs: Expr) -> set[str]:
        """Return every name that the expressions read, through definitions too."""
        found = names_in(*exprs)
        for name, expr in reversed(self.definitions.items()):
            if name in found:
                found |= names_in(expr)
        return found

    def parameters_in(self, *exprs: Expr) -> set[str]:
        return self.reads(*exprs) & self.slices.keys()

    def resolved(self, expr: Expr) -> Expr:
        """Return what a definition's name stands for, or any other expression as it is."""
        while isinstance(expr, Ref) and expr.name in self.definitions:
            expr = self.definitions[expr.name]
        return expr

    def factors_of(self, expr: Expr) -> list[Expr]:
        """Return what an expression is a product of, looking through definitions."""
        node = self.resolved(expr)
        if isinstance(node, Call) and node.function == "multiply":
            return [part for argument in node.arguments for part in self.factors_of(argument)]
        return [expr]

    def inlined(self, expr: Expr) -> Expr:
        def expand(node: Expr) -> Expr:
            meaning = self.resolved(node)
            return node if meaning is node else self.inlined(meaning)

        return transform(expr, expand)

    @property
    def density_exprs(self) -> list[Expr]:
        return [
            *(expr for parameter in self.parameters for expr in parameter.law.exprs),
            *(expr for likelihood in self.likelihoods for expr in likelihood.exprs),
            *(factor.expr for factor in self.factors),
        ]

    def terms(self) -> list[tuple[Expr, int]]:
        """Return the log density's terms but the Jacobians, each with its number of elements."""
        terms = [(p.law.density(p.ref), p.term_dims) for p in self.parameters]
        terms += [(item.density, item.term_dims) for item in self.likelihoods]
        terms += [(factor.expr, factor.expr.dims) for factor in self.factors]
        return [(term, self.size(*dims)) for term, dims in terms]

    def mapped(self, change: Callable[[Expr], Expr]) -> Model:
        """Return the model with each definition, law and factor passed through `change`."""
        return replace(
            self,
            steps=tuple(
                replace(step, expr=change(step.expr))
                if isinstance(step, Definition)
                else replace(step, law=step.law.map(change))
                for step in self.steps
            ),
            likelihoods=tuple(replace(item, law=item.law.map(change)) for item in self.likelihoods),
            factors=tuple(replace(factor, expr=change(factor.expr)) for factor in self.factors),
        )

    def with_data(self, data: Data) -> Model:
        """Return the model on other data, less any input that no longer fits its dimensions."""
        sizes = {**self.sizes, **data.sizes}
        inputs = {
            name: replace(item, value=data.values[name]) if name in data.values else item
            for name, item in self.inputs.items()
            if name in data.values or all(sizes[dim] == self.sizes[dim] for dim in item.dims)
        }
        return replace(self, sizes=sizes, labels={**self.labels, **data.labels}, inputs=inputs)

    def fresh(self, name: str, also: Iterable[str] = ()) -> str:
        return unused(name, {*self.inputs, *self.sizes, *(s.name for s in self.steps), *also})

    def density_only(self) -> Model:
        """Return the model without the inputs and definitions that its density never reads."""
        needed = self.reads(*self.density_exprs) | self.slices.keys()
        inputs = {name: item for name, item in self.inputs.items() if name in needed}
        dims = {dim for item in inputs.values() for dim in along(*item.dims, item.target)}
        dims |= {dim for item in (*self.parameters, *self.nodes) for dim in item.dims}
        dims |= set(map(base_of, dims))
        return replace(
            self,
            sizes={dim: size for dim, size in self.sizes.items() if dim in dims},
            inputs=inputs,
            steps=tuple(step for step in self.steps if step.name in needed),
            outputs=(),
        )
