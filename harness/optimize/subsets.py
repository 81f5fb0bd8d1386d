"""Gives a program each term only on the rows that need it.

A tail is then worked out only where a value is censored, the other rows keep the library's own
law, and a row with no weight cannot reach the gradient.
"""

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.model.distributions.nesting import SIDES, seen_as
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import (
    Call,
    Expr,
    Number,
    Ref,
    Take,
    call,
    names_in,
    number,
    transform,
)
from harness.model.law import Law
from harness.model.tree import Factor, Input, Likelihood, Model

_ZERO, _ONE = number(0), number(1)


def on_needed_rows(model: Model) -> Model:
    subsets = _Subsets(model)
    for likelihood in model.likelihoods:
        subsets.add(likelihood)
    factors = [
        replace(f, expr=subsets.tidied(f.expr)) if f.role == "normaliser" else f
        for f in subsets.factors
    ]
    return replace(
        model,
        sizes=subsets.sizes,
        inputs=subsets.inputs,
        likelihoods=tuple(subsets.likelihoods),
        factors=tuple(factors),
    )


class _Subsets:
    def __init__(self, model: Model) -> None:
        self.model, self.sizes, self.inputs = model, dict(model.sizes), dict(model.inputs)
        self.likelihoods: list[Likelihood] = []
        self.factors = list(model.factors)
        # For each new dimension: the one that it is part of, its rows, and a word for them.
        self._parts: dict[str, tuple[str, Array, str]] = {}
        self._taken: dict[tuple[str, str], str] = {}

    def _fresh(self, name: str) -> str:
        return self.model.fresh(name, [*self.inputs, *self.sizes, *(f.name for f in self.factors)])

    def add(self, item: Likelihood) -> None:
        law, name, dims = item.law, item.response.name, item.response.dims
        is_censored = law.distribution.nesting == "censored"
        if not (is_censored or item.repeats) or item.term_dims != dims[:1]:
            self.likelihoods.append(item)
            return
        data, whole = self.model.data, dims[0]
        counted = data[item.repeats.name] > 0 if item.repeats else np.ones(self.sizes[whole], bool)
        dim = self._dimension(whole, counted, "counted")
        self.factors = [
            replace(f, expr=self.tidied(self._on(dim, f.expr))) if f.owner == name else f
            for f in self.factors
        ]
        if not is_censored:
            self._add_seen(item, dim)
            return
        (base,) = law.distribution.parts
        count = len(base.signature)
        inner, (side, *until) = law.arguments[:count], law.arguments[count:]
        codes = evaluate(side, Scope(self.model))
        for word, code in SIDES.items():
            if not (rows := counted & (codes == code)).any():
                continue
            dim = self._dimension(whole, rows, word if code else "seen")
            if not code:
                self._add_seen(replace(item, law=Law(base, inner)), dim)
                continue
            term = seen_as(base, word, item.response, next(iter(until), None), *inner)
            term = self.tidied(self._on(dim, item.weight * term if item.weight else term))
            self.factors.append(Factor(self._fresh(f"{name}_{word}_censored"), term, name))

    def _add_seen(self, item: Likelihood, dim: str) -> None:
        response = self._on(dim, item.response)
        repeats = item.repeats and self._on(dim, item.repeats)
        assert isinstance(response, Ref)
        assert isinstance(repeats, Ref | None)
        law = item.law.map(lambda expr: self._on(dim, expr))
        weight = item.weight and self._on(dim, item.weight)
        self.likelihoods.append(Likelihood(response, law, weight, repeats))

    def _dimension(self, whole: str, rows: Array, word: str) -> str:
        if rows.all():
            return whole
        self.sizes[dim := self._fresh(word)] = int(rows.sum())
        self._parts[dim] = whole, np.flatnonzero(rows), word
        return dim

    def _on(self, dim: str, expr: Expr) -> Expr:
        """Return an expression on some rows. They are picked before any function is applied."""
        if dim not in self._parts or expr.dim != self._parts[dim][0]:
            return expr
        (whole, rows, word), dims = self._parts[dim], (dim, *expr.dims[1:])
        if isinstance(expr, Ref) and (item := self.inputs.get(expr.name)):
            part = replace(item, value=item.value[rows], dims=dims)
            return Ref(dims, self._input(f"{expr.name}_{word}", dim, part))
        if isinstance(inner := self.model.resolved(expr), Call) and not _is_sum(inner):
            return call(inner.function, *(self._on(dim, x) for x in inner.arguments))
        if isinstance(expr, Call):
            return call(expr.function, *(self._on(dim, x) for x in expr.arguments))
        index = self._input(f"{word}_rows", dim, Input(rows, (dim,), "index", whole))
        return Take(dims, expr, index)

    def _input(self, wish: str, dim: str, item: Input) -> str:
        if (wish, dim) not in self._taken:
            self._taken[wish, dim] = self._fresh(wish)
            self.inputs[self._taken[wish, dim]] = item
        return self._taken[wish, dim]

    def tidied(self, term: Expr) -> Expr:
        """Drop the cases that no row is in, such as a bound at the very end of the support."""
        data = {name: item.value for name, item in self.inputs.items()}

        def folded(node: Expr) -> Expr:
            if not isinstance(node, Call):
                return node
            a, b = node.arguments[0], node.arguments[-1]
            match node.function:
                case "positive" if names_in(node) <= data.keys() and _is_elementwise(node):
                    return _ONE if evaluate(node, data).all() else node
                case "where" if a == _ONE:
                    return node.arguments[1]
                case "multiply" if _ONE in (a, b):
                    return b if a == _ONE else a
                case "multiply" if _ZERO in (a, b):
                    return _ZERO
                case "add" | "subtract" if b == _ZERO:
                    return a
                case "subtract" if a == b:
                    return _ZERO
            return node

        tidy = transform(term, folded)
        return tidy if tidy.dims == term.dims else term


def _is_sum(node: Call) -> bool:
    return node.function in ("add", "subtract")


def _is_elementwise(node: Expr) -> bool:
    if isinstance(node, Call):
        return all(map(_is_elementwise, node.arguments))
    return isinstance(node, Number | Ref) and len(node.dims) < 2
