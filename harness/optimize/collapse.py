"""Replaces rows by sufficient statistics, so that cost stops growing with their number.

Whether one of these rewrites applies depends on the model's form and not on its numbers, so it
gives new data the same program.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from pandas.util import hash_array

from harness.arrays import Array
from harness.model.distributions import BINARY, Total
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Call, Expr, Product, Ref, Take, call, number, total
from harness.model.law import Law
from harness.model.sparsity import is_mixed
from harness.model.tree import Factor, Input, Likelihood, Model


def collapsed(model: Model) -> Model:
    for position in range(len(model.likelihoods)):
        rows = _Rows(model, position)
        rule = rows.law.distribution.rows
        if not rule or rows.likelihood.weight or not rows.are_its_own():
            continue
        if any(expr.dims for expr in rows.law.having("scale", "shape")):
            continue
        if isinstance(rule, Total):
            model = rows.summed(rule)
        elif rule == "squares":
            model = rows.rotated() or rows.averaged()
        else:
            model = rows.weighted()
    return model


def _triangle_by_cell(columns: Array, own: int, cell: Array) -> tuple[Array, Array]:
    """Return rows with the columns' cross-products, and the cell of each. This uses `columns` up.

    The first `own` columns stand for a separate one in each cell, and modified Gram-Schmidt
    takes them out of the rest.
    """
    sizes = [np.sqrt(np.bincount(cell, column**2)) for column in columns[:own]]
    rows, cells = [], []
    for j, size in enumerate(sizes):
        left = np.sqrt(np.bincount(cell, columns[j] ** 2))
        is_kept = left > 1e-13 * size
        unit = columns[j] / np.where(is_kept, left, np.inf)[cell]
        block = np.zeros((len(left), len(columns)))
        for k in range(j, len(columns)):
            block[:, k] = np.bincount(cell, unit * columns[k])
            columns[k] -= unit * block[cell, k]
        rows.append(block[is_kept])
        cells.append(np.flatnonzero(is_kept))
    pooled = np.pad(np.linalg.qr(columns[own:].T, "r"), ((0, 0), (own, 0)))
    return np.concatenate([*rows, pooled]), np.concatenate([*cells, np.zeros(len(pooled), int)])


class _Rows:
    """One likelihood's rows, and the rewritten inputs as they accumulate."""

    def __init__(self, model: Model, position: int) -> None:
        self.model, self.position = model, position
        self.likelihood = model.likelihoods[position]
        self.law, self.response = self.likelihood.law, self.likelihood.response
        self.dim = str(self.response.dim)
        self.y = model.data[self.response.name]
        self.inputs, self.sizes = dict(model.inputs), dict(model.sizes)

    def are_its_own(self) -> bool:
        model = self.model
        others = [item.response for item in model.likelihoods if item is not self.likelihood]
        shared = any(expr.dim == self.dim for expr in (*others, *(f.expr for f in model.factors)))
        counts = [self.response, *self.law.having("trials")]
        rest = [
            self.law.named[name]
            for name in self.law.named.keys() - self.law.distribution.having("trials")
        ]
        names = [getattr(count, "name", "") for count in counts]
        reused = len(set(names)) < len(names) or model.reads(*rest) & set(names)
        return not (shared or reused or self.law.truncated or is_mixed(model, self.dim))

    def _add(self, name: str, value: Array, dims: tuple[str, ...] | None = None) -> Ref:
        dims = (self.dim,) if dims is None else dims
        name = self.model.fresh(name, self.inputs)
        self.inputs[name] = Input(value, dims, "count" if value.dtype.kind == "i" else "real")
        return Ref(dims, name)

    def _set(self, name: str, value: Array) -> None:
        self.inputs[name] = replace(self.inputs[name], value=value)

    def _by_row(self, *exprs: Expr) -> list[str]:
        """Return the inputs along these rows that the expressions read."""
        read = sorted(self.model.reads(*exprs) & self.inputs.keys())
        return [name for name in read if self.inputs[name].dims[:1] == (self.dim,)]

    def _merge(self, *exprs: Expr) -> Array:
        """Keep one row for each distinct input of the expressions; return each row's cell."""
        names, key = self._by_row(*exprs), np.zeros(len(self.y), dtype=np.uint64)
        for name in names:
            for column in self.inputs[name].value.reshape(len(key), -1).T:
                key = hash_array(key ^ (column + 0.0).view(np.uint64))
        # Sorting by the hash also makes the result independent of the order of the rows.
        _, first, cell = np.unique(key, return_index=True, return_inverse=True)
        for name in names:
            self._set(name, self.inputs[name].value[first])
        return cell

    def _finish(self, law: Law, weight: Expr | None = None, factor: Expr | None = None) -> Model:
        model, owner = self.model, self.response.name
        likelihoods = list(model.likelihoods)
        likelihoods[self.position] = Likelihood(self.response, law, weight)
        extra = (
            [Factor(model.fresh(f"{owner}_remainder", self.inputs), factor, owner)]
            if factor
            else []
        )
        return replace(
            model,
            sizes={**self.sizes, self.dim: len(self.inputs[owner].value)},
            inputs=self.inputs,
            likelihoods=tuple(likelihoods),
            factors=(*model.factors, *extra),
        )

    def weighted(self) -> Model:
        cell = self._merge(*self.likelihood.exprs)
        return self._finish(self.law, self._add("repeats", np.bincount(cell).astype(float)))

    def summed(self, rule: Total) -> Model:
        law, form = self.law, rule.form or self.law.distribution
        trials, level, shapes = law.first("trials"), law["level"], law.having("shape")
        counts = [self.response.name, *([trials.name] if isinstance(trials, Ref) else [])]
        if max(self.model.data[count].sum() for count in counts) >= 2**31:
            return self.model
        cell = self._merge(level, *shapes)
        for count in counts:
            self._set(count, np.bincount(cell, self.model.data[count]).astype(int))
        if not form.having("trials"):
            level *= self._add("repeats", np.bincount(cell) + 0.0)
        elif trials is None:
            name = "trials" if law.distribution.support is BINARY else "repeats"
            trials = self._add(name, np.bincount(cell))
        summed = Law(form, (*filter(None, [trials]), level, *shapes))
        return self._finish(
            summed, factor=rule.remainder and self._by_value(rule.remainder, shapes)
        )

    def _by_value(self, term: Callable[..., Expr], shapes: list[Expr]) -> Expr:
        """Return a term of each row's response, once for each count that occurs."""
        values, frequency = np.unique(self.y, return_counts=True)
        self.sizes[dim := self.model.fresh(f"{self.response.name}_value")] = len(values)
        distinct = self._add(f"{self.response.name}_distinct", values + 0.0, (dim,))
        return self._add("frequency", frequency + 0.0, (dim,)) * term(distinct, *shapes)

    def _normal(self, y: Array, mean: Expr, squares: float | None = None) -> Model:
        scale = self.law["scale"]
        self._set(self.response.name, y)
        removed = self._add("rows_removed", np.array(float(len(self.y) - len(y))), ())
        factor = -removed * call("log", scale)
        if squares is not None:
            factor -= self._add("within_squares", np.array(squares), ()) / (2 * scale**2)
        return self._finish(self.law.replacing(location=mean), factor=factor)

    def averaged(self) -> Model:
        mean = self.law["location"]
        cell = self._merge(mean)
        repeats = np.bincount(cell)
        averages = np.bincount(cell, self.y) / repeats
        squares = float(np.sum((self.y - averages[cell]) ** 2))
        root = np.sqrt(repeats)
        return self._normal(root * averages, self._add("root_repeats", root) * mean, squares)

    def rotated(self) -> Model | None:
        """Replace a linear model's rows by the triangle of a QR decomposition.

        Each group keeps a row for each of its effects. What is left of all groups is pooled.
        """
        parts = self._linear(self.law["location"])
        if parts is None or all(weight is None for weight, _ in parts):
            return None
        rest = self.y - sum(column for weight, column in parts if weight is None)
        terms = [(weight, column) for weight, column in parts if weight is not None]
        terms.sort(key=lambda term: term[0].dim != self.dim)
        varying = [weight for weight, _ in terms if weight.dim == self.dim]
        columns = np.vstack([*(column.T for _, column in terms), rest])
        if varying:
            triangle, cells = _triangle_by_cell(columns, len(varying), self._merge(*varying))
            for name in self._by_row(*varying):
                self._set(name, self.inputs[name].value[cells])
        else:
            triangle = np.linalg.qr(columns.T, "r")
        mean: list[Expr] = []
        start = 0
        for weight, column in terms:
            if column.ndim > 1:
                block = triangle[:, start : (start := start + column.shape[1])]
                matrix = self._add("R", np.ascontiguousarray(block), (self.dim, str(weight.dim)))
                mean.append(Product((self.dim,), matrix.name, weight))
            else:
                named = weight.vector if isinstance(weight, Take) else weight
                name = f"R_{named.name}" if isinstance(named, Ref) else "R_column"
                mean.append(weight * self._add(name, triangle[:, start].copy()))
                start += 1
        return self._normal(triangle[:, -1].copy(), total(mean))

    def _linear(self, expr: Expr) -> list[tuple[Expr | None, Array]] | None:
        """Write an expression as a sum of weights times data; an offset has no weight."""
        if not self.model.parameters_in(expr):
            return [(None, np.broadcast_to(evaluate(expr, Scope(self.model)), self.y.shape))]
        if expr.dim is None or isinstance(expr := self.model.resolved(expr), Take):
            return [(expr, np.ones(len(self.y)))]
        if isinstance(expr, Product):
            return [(expr.vector, self.model.data[expr.matrix])]
        if not isinstance(expr, Call):
            return None
        a, b = expr.arguments[0], expr.arguments[-1]
        if expr.function in ("add", "subtract"):
            left, right = self._linear(a), self._linear(b if expr.function == "add" else -b)
            return None if left is None or right is None else left + right
        # The ways to read it as something that may be linear, times a factor.
        products = {
            "negate": [(a, number(-1))],
            "divide": [(a, call("divide", 1, b))],
            "multiply": [(a, b), (b, a)],
        }
        for scaled, by in products.get(expr.function, []):
            is_data = not self.model.parameters_in(by)
            parts = (
                self._linear(scaled) if is_data or by.dim is None or isinstance(by, Take) else None
            )
            if parts is not None and is_data:
                values = evaluate(by, Scope(self.model))
                return [(weight, (column.T * values).T) for weight, column in parts]
            if parts is not None and all(column.ndim == 1 for _, column in parts):
                return [(by if weight is None else weight * by, column) for weight, column in parts]
        return None
