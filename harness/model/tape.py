"""Exact derivatives of any model: gradients in reverse, and their rates of change forwards.

This costs a pass for each direction, so `derivatives` keeps it for what jets cannot follow. Each
elementwise stretch of an expression is one step, whose own derivatives do come from jets.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.duals import Dual
from harness.model.evaluate import Scope, evaluate, picked, sum_rows
from harness.model.expressions import Call, Expr, Op, Product, Ref, Take
from harness.model.jets import Jet, View, apply
from harness.model.operations import OPERATIONS, flattened, unflattened
from harness.model.tree import Model


def totals(positions: Array, by_row: Array, size: int) -> Array:
    """Add up the last axis, by each row's position."""
    flat = by_row.reshape(-1, by_row.shape[-1])
    cells = positions + size * np.arange(len(flat))[:, None]
    sums = np.bincount(cells.ravel(), flat.ravel(), size * len(flat))
    return sums.reshape(*by_row.shape[:-1], size)


@dataclass(eq=False, slots=True)
class _Node:
    dual: Dual
    # Passes the gradient in this node on to those that it reads. A constant has none.
    backward: Callable[[Dual], Iterable[tuple[_Node, Dual]]] | None = None
    gradient: Dual | None = None

    def receive(self, gradient: Dual) -> None:
        if self.backward:
            gradient = gradient.fitted(self.dual.value.shape[-1])
            self.gradient = gradient if self.gradient is None else self.gradient + gradient


def _free_name(name: str) -> str:
    return f"free {name}"


class Tape:
    def __init__(self, model: Model) -> None:
        self.model, self._definitions = model, dict(model.definitions)
        self._terms = model.terms()
        for p in model.parameters:
            value, jacobian = p.law.transform.forward(Ref(p.free_dims, _free_name(p.name)), p.dims)
            self._definitions[p.name] = value
            self._terms += [(jacobian, model.size(*p.dims))] if jacobian else []

    def run(
        self, points: Array, directions: Mapping[str, Array | None]
    ) -> tuple[Array, dict[str, Dual]]:
        """Return the log densities, and the gradient in each parameter that `directions` names.

        That gives, with axes (direction, 1, coordinate), how the parameter moves, if it does.
        """
        run, free = _Pass(self.model, self._definitions), {}
        for name, where in self.model.slices.items():
            node = _Node(Dual(points[:, where], directions.get(name)))
            run.named[_free_name(name)] = node
            if name in directions:
                node.backward, free[name] = lambda gradient: (), node
        values = np.zeros(len(points))
        for term, size in self._terms:
            node = run.trace(term)
            values += sum_rows(node.dual.value, size)
            width = np.shape(node.dual.value)[-1:] or (1,)
            node.receive(Dual(np.full((len(points), *width), size // width[0], dtype=float)))
        for node in reversed(run.steps):
            if node.backward and node.gradient is not None:
                for operand, gradient in node.backward(node.gradient):
                    operand.receive(gradient)
                node.gradient = None
        return values, {name: node.gradient or Dual(0.0) for name, node in free.items()}


class _Pass:
    def __init__(self, model: Model, definitions: Mapping[str, Expr]) -> None:
        self.scope, self.definitions = Scope(model), definitions
        self.named: dict[str, _Node] = {}
        self.steps: list[_Node] = []
        self._known: dict[int, _Node] = {}

    def trace(self, expr: Expr) -> _Node:
        if isinstance(expr, Ref) and expr.name in self.named:
            return self.named[expr.name]
        if isinstance(expr, Ref) and expr.name in self.definitions:
            return self.trace(self.definitions[expr.name])
        if id(expr) not in self._known:
            self.steps.append(node := self._step(expr))
            self._known[id(expr)] = node
        return self._known[id(expr)]

    def _step(self, expr: Expr) -> _Node:
        match expr:
            case Call():
                return self._elementwise(expr)
            case Op():
                return self._operation(expr)
            case Take():
                at, size = picked(expr, self.scope), self.scope.size(*expr.vector.dims)
                return self._linear(
                    expr.vector, lambda x: x[..., at], lambda g: totals(at, g, size)
                )
            case Product():
                matrix = np.atleast_2d(self.scope[expr.matrix])
                return self._linear(expr.vector, lambda x: x @ matrix.T, lambda g: g @ matrix)
        return _Node(Dual(evaluate(expr, self.scope)))

    def _linear(
        self, operand: Expr, forward: Callable[[Any], Any], backward: Callable[[Any], Any]
    ) -> _Node:
        node = self.trace(operand)
        return _Node(
            node.dual.linear(forward), node.backward and (lambda g: [(node, g.linear(backward))])
        )

    def _operation(self, expr: Op) -> _Node:
        operation, shape = OPERATIONS[expr.operation], self.scope.shape(expr.dims)
        nodes = [self.trace(argument) for argument in expr.arguments]
        shapes = [self.scope.shape(argument.dims) for argument in expr.arguments]
        operands = [unflattened(node.dual, own) for node, own in zip(nodes, shapes, strict=True)]
        result = operation.forward(shape, *operands)

        def backward(gradient: Dual) -> Iterable[tuple[_Node, Dual]]:
            gradients = operation.backward(unflattened(gradient, shape), result, *operands)
            for node, each, own in zip(nodes, gradients, shapes, strict=True):
                yield node, flattened(each.fitted(*own), own)

        is_traced = any(node.backward for node in nodes)
        return _Node(flattened(result, shape), backward if is_traced else None)

    def _elementwise(self, expr: Call) -> _Node:
        leaves: dict[View, _Node] = {}
        views: dict[_Node, View] = {}
        found: dict[int, Any] = {}

        def jet_of(part: Expr) -> Any:
            if isinstance(part, Call):
                if id(part) not in found:
                    found[id(part)] = apply(part.function, *map(jet_of, part.arguments))
                return found[id(part)]
            node = self.trace(part)
            if not node.backward:
                return node.dual.value
            leaves[view := views.setdefault(node, View(str(len(views)), True))] = node
            return Jet(node.dual.value, {view: 1.0}, {})

        if not isinstance(jet := jet_of(expr), Jet):
            return _Node(Dual(jet))

        def carried(slopes: Iterable[tuple[View, Any]]) -> Any:
            tangents = [(slope, leaves[view].dual.tangent) for view, slope in slopes]
            parts = [slope * tangent for slope, tangent in tangents if tangent is not None]
            return sum(parts[1:], parts[0]) if parts else None

        def backward(gradient: Dual) -> Iterable[tuple[_Node, Dual]]:
            for view, slope in jet.first.items():
                bends = [
                    (b if a == view else a, x) for (a, b), x in jet.second.items() if view in (a, b)
                ]
                yield leaves[view], gradient * Dual(slope, carried(bends))

        dual = Dual(jet.value, carried(jet.first.items()))
        return _Node(dual.spread(jet.value.shape[-1]), backward)
