"""Keeps infinities out of a density and its gradient, where the data hold zeros.

At a dose of 0, (dose / k) ** h is 0 for any k and h, but the chain rule multiplies 0 by infinity.
So such rows get a harmless operand, and their result is then replaced by its limit. Rows whose
response is certain, such as no events in no exposure, are left out or get a weight of 0.
"""

import contextlib
from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.model.dimensions import along
from harness.model.expressions import (
    Call,
    Expr,
    Number,
    Op,
    Product,
    Ref,
    Take,
    call,
    number,
    total,
)
from harness.model.law import Law
from harness.model.limits import IGNORES, NO_ROWS, Limit, Limits, TooManyCases, without_idle_cases
from harness.model.sparsity import is_mixed
from harness.model.tree import Definition, Factor, Input, Likelihood, Model, Parameter

_LINEAR = ("add", "subtract", "negate", "multiply")
# A value that lies inside the domain of every argument.
_INSIDE = 0.5
# A linear predictor at which every inverse link is at its top, to within rounding.
_FAR = 100.0
_FAR = 1e100


def without_infinities(model: Model) -> Model:
    try:
        return _Rewriter(model).rewritten()
    except TooManyCases:
        return model


def without_certain_rows(model: Model) -> Model:
    """Leave out the rows that say nothing, where a likelihood has its rows to itself."""
    dims = [likelihood.response.dim for likelihood in model.likelihoods]
    for likelihood in model.likelihoods:
        is_count = likelihood.law.distribution.support.whole
        if (
            is_count
            and dims.count(dim := likelihood.response.dim) == 1
            and not is_mixed(model, dim)
        ):
            with contextlib.suppress(TooManyCases):
                model = _Rewriter(model).shortened(likelihood)
    return model


def _is_singular(expr: Call, position: int, operand: Limit, result: Limit) -> Array:
    """Mark the rows in which a function has no finite value or derivative at this operand."""
    last = expr.arguments[-1]
    is_polynomial = isinstance(last, Number) and last.value.is_integer() and last.value >= 2
    match expr.function, position:
        case ("power", 0) if is_polynomial:
            return operand.is_not_finite
        case ("power", 0) | ("sqrt", 0) | ("divide", 1):
            return operand.is_not_finite | operand.equals(0)
    return operand.is_not_finite | (result.is_not_finite if len(expr.arguments) == 1 else NO_ROWS)


class _Rewriter:
    """Each rewritten expression is finite in all rows, and exact in those where it was finite."""

    def __init__(self, model: Model) -> None:
        self.model, self.limits = model, Limits(model)
        self.inputs = dict(model.inputs)
        self.steps: list[Parameter | Definition] = []
        self.guards: list[Factor] = []
        self._renamed: dict[str, Expr] = {}
        self._added: dict[tuple[str | None, bytes], Ref] = {}

    def rewritten(self) -> Model:
        model = self.model
        needed = model.reads(*model.density_exprs)
        sources = [output.source for output in model.outputs]
        reported = model.reads(*(e for s in sources for e in getattr(s, "exprs", [s])))
        for step in model.steps:
            if isinstance(step, Parameter):
                self.steps.append(replace(step, law=self._law(step.law, step.ref)[0]))
            elif step.name not in needed:
                self.steps.append(step)
            elif step.name in reported and (expr := self._finite(step.expr)) != step.expr:
                # What is reported keeps its infinities.
                name = self._fresh(f"{step.name}_finite")
                self.steps += [step, Definition(name, expr)]
                self._renamed[step.name] = Ref(expr.dims, name)
            else:
                self.steps.append(Definition(step.name, self._finite(step.expr)))
        likelihoods = tuple(map(self._likelihood, model.likelihoods))
        factors = [replace(f, expr=self._required(f.expr, f.owner)) for f in model.factors]
        return replace(
            model,
            inputs=self.inputs,
            steps=tuple(self.steps),
            likelihoods=likelihoods,
            factors=(*factors, *self.guards),
        )

    def shortened(self, likelihood: Likelihood) -> Model:
        model, response, dim = self.model, likelihood.response, str(likelihood.response.dim)
        _, certain, impossible = self.limits.settled(likelihood.law, model.data[response.name])
        if not certain.any():
            return model
        settled = certain | impossible
        kept = ~settled.reshape(-1, settled.shape[-1]).all(axis=0)
        if kept.all() or not kept.any() or self.limits.varies_by_row(impossible):
            return model
        # Such a row may be certain only if a parameter has the right sign, which it then must.
        self._forbid(impossible & ~kept, dim, response.name)
        inputs = {
            name: replace(item, value=item.value[kept]) if item.dims[:1] == (dim,) else item
            for name, item in self.inputs.items()
        }
        sizes = {**model.sizes, dim: int(kept.sum())}
        return replace(model, sizes=sizes, inputs=inputs, factors=(*model.factors, *self.guards))

    def _fresh(self, name: str) -> str:
        named = (*self.steps, *self.model.factors, *self.guards)
        return self.model.fresh(name, [*self.inputs, *(item.name for item in named)])

    def _by_row(self, values: Array, dim: str | None, name: str) -> Expr:
        """Return an expression with these values, in each row and each case of the switches."""
        values = without_idle_cases(values + 0.0)
        if 2 in values.shape[:-1]:
            axis = values.shape.index(2)
            above = call("positive", self._finite(self.limits.switches[values.ndim - 2 - axis]))
            cases = zip((above, 1 - above), np.split(values, 2, axis), strict=True)
            return total([on * self._by_row(part, dim, name) for on, part in cases if part.any()])
        return self._input(values, dim, name) if np.ptp(values) else number(values.flat[0])

    def _input(self, values: Array, dim: str | None, name: str) -> Expr:
        if (key := (dim, values.tobytes())) not in self._added:
            item = Input(values.ravel(), (dim,)) if dim else Input(values.reshape(()))
            self.inputs[name := self._fresh(name)] = item
            self._added[key] = Ref(along(dim), name)
        return self._added[key]

    def _where(self, rows: Array, value: Array | float, expr: Expr, is_zero: bool = False) -> Expr:
        """Put a value in some rows of a finite expression, which may be known to be 0 in them."""
        if not rows.any():
            return expr
        if isinstance(expr, Ref) and expr.name in self.inputs and rows.size == rows.shape[-1]:
            values = np.where(rows, value, self.inputs[expr.name].value)
            return self._input(values, expr.dim, f"{expr.name}_safe")
        kept = expr if is_zero else self._by_row(~rows, expr.dim, "is_regular") * expr
        filler = np.where(rows, value, 0.0)
        return kept + self._by_row(filler, expr.dim, "filler") if filler.any() else kept

    def _finite(self, expr: Expr) -> Expr:
        if isinstance(expr, Ref) and expr.name in self.model.inputs:
            return self._where(self.limits.of(expr).is_not_finite, 1.0, expr)
        if isinstance(expr, Ref):
            return self._renamed.get(expr.name, expr)
        if isinstance(expr, Take | Product):
            return replace(expr, vector=self._finite(expr.vector))
        if isinstance(expr, Op):
            return replace(expr, arguments=tuple(map(self._finite, expr.arguments)))
        if not isinstance(expr, Call):
            return expr
        if expr.function == "where":
            return self._chosen(*expr.arguments)
        result, operands, inexact = self.limits.of(expr), [], NO_ROWS
        for position, argument in enumerate(expr.arguments):
            limit, operand = self.limits.of(argument), self._finite(argument)
            rows = _is_singular(expr, position, limit, result)
            if expr.function in IGNORES:
                ignored = IGNORES[expr.function]
                operand = self._where(limit.equals(ignored), np.sign(ignored) * _FAR, operand)
                rows = rows & ~limit.equals(ignored)
            elif expr.function not in _LINEAR and (expr.function, position) != ("divide", 0):
                harmless = -1.0 if expr.function == "log1m_exp" else 1.0
                operand = self._where(rows, harmless, operand, not (rows & ~limit.equals(0)).any())
            operands.append(operand)
            inexact = inexact | rows
        changed = call(expr.function, *operands)
        if not inexact.any():
            return changed
        return self._where(inexact & np.isfinite(result.value), result.value, changed)

    def _chosen(self, condition: Expr, taken: Expr, other: Expr) -> Expr:
        """A branch with no finite value is undefined, in rows where parameters may choose it."""
        wild = self.limits.of(taken).is_not_finite & ~self.limits.of(condition).known
        value = self._finite(taken)
        if wild.any():
            value += call("log", self._by_row(1.0 - 2 * wild, taken.dim, "is_defined"))
        return call("where", self._finite(condition), value, other)

    def _forbid(self, impossible: Array, dim: str | None, owner: str) -> None:
        """Give zero density to the cases in which some row is impossible."""
        if impossible.any():
            if not self.limits.varies_by_row(impossible):
                impossible = impossible.any(axis=-1, keepdims=True)
            term = call("log", self._by_row(~impossible, dim, "is_possible"))
            self.guards.append(Factor(self._fresh(f"{owner}_possible"), term, owner, "guard"))

    def _required(self, expr: Expr, owner: str) -> Expr:
        self._forbid(self.limits.of(expr).is_not_finite, expr.dim, owner)
        return self._finite(expr)

    def _inside(self, law: Law, name: str) -> Array | float:
        """Return an argument's value for the rows in which it is at the edge of its domain."""
        distribution = law.distribution
        if not (distribution.has_atom and name in distribution.having("level")):
            return _INSIDE
        # Beside added zeros, such a row may still count, so it is left as good as at the top.
        top = distribution.arguments[name].high
        is_top = self.limits.of(law.named[name]).equals(top)
        return np.where(is_top, np.nextafter(1, 0) if top == 1 else _FAR, _INSIDE)

    def _law(self, law: Law, x: Expr) -> tuple[Law, Array]:
        """Return the law of a parameter or a response, and the rows that the data settle."""
        assert isinstance(x, Ref)
        edges, certain, impossible = self.limits.settled(law, self.model.data.get(x.name))
        self._forbid(impossible, x.dim, x.name)
        arguments = {
            name: self._where(edges.get(name, NO_ROWS), self._inside(law, name), self._finite(expr))
            for name, expr in law.named.items()
        }
        low, high = (bound and self._required(bound, x.name) for bound in (law.lower, law.upper))
        # With no trials, any probability that is not at an edge already adds nothing.
        idle = certain | impossible if edges else NO_ROWS
        return replace(law, arguments=tuple(arguments.values()), lower=low, upper=high), idle

    def _likelihood(self, likelihood: Likelihood) -> Likelihood:
        law, idle = self._law(likelihood.law, response := likelihood.response)
        if not idle.any():
            return replace(likelihood, law=law)
        weight = self._by_row(~idle, response.dim, "is_regular")
        weight = weight * likelihood.weight if likelihood.weight else weight
        return replace(likelihood, law=law, weight=weight)
