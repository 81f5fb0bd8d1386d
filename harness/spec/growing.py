"""A model while it grows, and what can already be told of its expressions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from harness.arrays import Array
from harness.errors import InputError
from harness.model.evaluate import Scope, constrain, evaluate
from harness.model.expressions import Expr, Ref, names_in, walk
from harness.model.ranges import Range, value_range
from harness.model.tree import (
    Correlated,
    Definition,
    Factor,
    Likelihood,
    Model,
    Parameter,
    Quantity,
)
from harness.spec.columns import Columns
from harness.spec.inputs import Inputs
from harness.spec.schema import Spec
from harness.spec.syntax import Node

MAX_NODES = 100_000


class Growing:
    def __init__(self, spec: Spec, columns: Columns) -> None:
        self.columns, self.spec = columns, spec
        self.inputs = Inputs(columns, {*spec.prior, *spec.parameters, *spec.define})
        self.steps: list[Parameter | Definition] = []
        self.likelihoods: list[Likelihood] = []
        self.factors: list[Factor] = []
        self.outputs: dict[str, Quantity] = {}
        self.correlated: list[Correlated] = []
        # The Cholesky factors that are known without a decomposition.
        self.roots: dict[Expr, Expr] = {}
        # What can only be checked once all the likelihoods are known.
        self.checks: list[Callable[[], None]] = []
        self._ranges: dict[str, Range] = {}
        self._expanded_size: dict[str, int] = {}

    def fixed(self, expr: Expr) -> Array | None:
        """Return an expression's value if it involves no parameter."""
        model = self.so_far()
        if model.reads(expr) - model.inputs.keys() - model.definitions.keys():
            return None
        with np.errstate(all="ignore"):
            return np.asarray(evaluate(expr, Scope(model)))

    def tried(self, expr: Expr, count: int) -> Array:
        """Return an expression's values at some parameters, of sizes near and far from 1."""
        model, shape = self.so_far(), (count, self.inputs.size(*expr.dims))
        if model.reads(expr) - model.inputs.keys() - {step.name for step in self.steps}:
            return np.empty((0, shape[1]))
        points = np.random.default_rng(0).normal(size=(count, model.dimension))
        with np.errstate(all="ignore"):
            scope = constrain(model, points * np.geomspace(0.3, 10, count)[:, None])
            return np.broadcast_to(evaluate(expr, scope), shape)

    def so_far(self) -> Model:
        inputs = self.inputs
        return Model(inputs.sizes, inputs.labels, inputs.items, tuple(self.steps), ())

    def require_positive(self, expr: Expr, node: Node, role: str) -> None:
        value = self.fixed(expr)
        if value is not None and not (value > 0).all():
            raise node.error(f"{role} must be above 0, but is {value.min():g}.")
        if value is None and self.range_of(expr)[0] < 0:
            raise node.error(
                f"{role} must be above 0, but the priors allow other values. Use a distribution"
                " such as half_normal, or add a bound with lower=."
            )

    def range_of(self, expr: Expr) -> Range:
        for name in names_in(expr) & self.inputs.items.keys() - self._ranges.keys():
            value = self.inputs.items[name].value
            self._ranges[name] = float(value.min()), float(value.max())
        return value_range(expr, self._ranges)

    def add_parameter(self, parameter: Parameter) -> Expr:
        low, high = parameter.law.limits
        self._ranges[parameter.name] = (
            self.range_of(low)[0] if low else -np.inf,
            self.range_of(high)[1] if high else np.inf,
        )
        self.steps.append(parameter)
        return parameter.ref

    def add_definition(self, name: str, expr: Expr, is_claimed: bool = False) -> Ref:
        if not is_claimed and (name not in self.spec.define or name in self._ranges):
            name = self.inputs.claim(name)
        size = sum(self._expanded_size.get(getattr(n, "name", ""), 1) for n in walk(expr))
        if size > MAX_NODES:
            raise InputError(
                f"{self.spec.origin}: {name!r} expands to over {MAX_NODES:,} operations."
            )
        self._expanded_size[name], self._ranges[name] = size, self.range_of(expr)
        self.steps.append(Definition(name, expr))
        if len(expr.dims) > 1 and expr in self.roots:
            self.roots[Ref(expr.dims, name)] = self.roots[expr]
        return Ref(expr.dims, name)
