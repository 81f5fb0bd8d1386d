"""The one NumPy evaluator of a model: expressions, densities and transforms.

Values may carry leading batch axes. The last axis runs along the node's elements: a matrix's row by
row, and just one for a batched scalar. Given jets in place of arrays, the same code returns
derivatives.
"""

import math
from collections.abc import Callable, Container, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from harness.arrays import Array, Values
from harness.model.dimensions import Dims, size_of
from harness.model.distributions.declaration import Distribution, formula_along
from harness.model.distributions.nesting import SIDES, seen_as
from harness.model.duals import Dual
from harness.model.expressions import Call, Expr, Number, Op, Product, Ref, Take, names_in
from harness.model.jets import Jet, NotSparse, apply
from harness.model.law import Law
from harness.model.operations import OPERATIONS, Shape, flattened, unflattened
from harness.model.transforms import Interval, Transform
from harness.model.tree import Likelihood, Model, Parameter

_CELLS, _SMALL_MATRIX = 500_000, 200


class Frame(dict[str, Any]):
    """Values with the sizes of their dimensions, which a matrix or an operation needs."""

    def __init__(
        self, values: Mapping[str, Any], size: Callable[..., int], inputs: Container[str] = ()
    ) -> None:
        super().__init__(values)
        # An input, alone among matrices, keeps both of its axes.
        self.size, self.inputs = size, inputs

    def shape(self, dims: Dims) -> Shape:
        return self.size(*dims[:-1]), self.size(*dims[-1:])


class Scope(Frame):
    """A model's inputs and parameter values. Definitions are worked out when first read."""

    def __init__(self, model: Model, values: Mapping[str, Any] | None = None) -> None:
        super().__init__(model.data | dict(values or {}), model.size, model.inputs)
        self.model = model
        # Other inputs may have been put in, with another number of rows.
        lengths: dict[str, int] = {}
        for name in model.inputs.keys() & (values or ()):
            for dim, length in zip(model.inputs[name].dims[:1], np.shape(self[name]), strict=False):
                lengths[dim] = max(length, lengths.get(dim, 0))
        if lengths:
            self.size = partial(size_of, {**model.sizes, **lengths})

    def __missing__(self, name: str) -> Any:
        expr, width = self.model.definitions[name], self.model.widths[name]
        found = self._in_parts(expr, _CELLS // width + 1) if width > _SMALL_MATRIX else None
        self[name] = evaluate(expr, self) if found is None else found
        return self[name]

    def _in_parts(self, expr: Expr, step: int) -> Array | None:
        """A kernel for each of thousands of draws would not fit in memory."""
        given = {x: self[x] for x in self.model.reads(expr) & self.keys()}
        batched = {x: v for x, v in given.items() if x not in self.inputs and np.ndim(v) > 1}
        if any(isinstance(value, Jet) for value in given.values()):
            return None
        batch = np.broadcast_shapes(*(value.shape[:-1] for value in batched.values()))
        if (count := math.prod(batch)) <= step:
            return None
        flat = {
            x: np.broadcast_to(v, (*batch, v.shape[-1])).reshape(count, -1)
            for x, v in batched.items()
        }
        parts = []
        for start in range(0, count, step):
            part = Scope(self.model, given | {x: v[start : start + step] for x, v in flat.items()})
            parts.append(np.atleast_2d(evaluate(expr, part)))
        return np.concatenate(parts).reshape(*batch, -1)


def _framed(scope: Mapping[str, Any]) -> Frame:
    if not isinstance(scope, Frame):
        raise TypeError("A matrix or an operation needs a Frame, which knows the sizes.")
    return scope


def _beside(scope: Mapping[str, Any], values: dict[str, Any]) -> Mapping[str, Any]:
    return Frame(values, scope.size) if isinstance(scope, Frame) else values


def picked(take: Take, scope: Mapping[str, Any]) -> Array:
    """Return the positions of the elements that are taken."""
    index: Array = np.atleast_1d(scope[take.index])
    if len(take.vector.dims) < 2:
        return index
    width = _framed(scope).size(take.vector.dims[1])
    return np.ravel(index[:, None] * width + np.arange(width))


def operate(expr: Op, operands: list[Any], scope: Mapping[str, Any]) -> Any:
    if any(isinstance(operand, Jet) for operand in operands):
        raise NotSparse(f"a jet cannot follow {expr.operation}")
    frame = _framed(scope)
    shape, pairs = frame.shape(expr.dims), zip(operands, expr.arguments, strict=True)
    matrices = [unflattened(Dual(x), frame.shape(node.dims)) for x, node in pairs]
    return flattened(OPERATIONS[expr.operation].forward(shape, *matrices), shape).value


def evaluate(expr: Expr, scope: Mapping[str, Any]) -> Any:
    if isinstance(expr, Call):
        return apply(expr.function, *[evaluate(argument, scope) for argument in expr.arguments])
    if isinstance(expr, Ref):
        is_data_matrix = len(expr.dims) > 1 and expr.name in _framed(scope).inputs
        return scope[expr.name].ravel() if is_data_matrix else scope[expr.name]
    if isinstance(expr, Number):
        return np.float64(expr.value)
    if isinstance(expr, Op):
        return operate(expr, [evaluate(argument, scope) for argument in expr.arguments], scope)
    if isinstance(expr, Take):
        vector = evaluate(expr.vector, scope)
        if isinstance(vector, Jet):
            return vector.take(expr.index, scope[expr.index])
        return vector[..., picked(expr, scope)]
    assert isinstance(expr, Product)
    vector, matrix = evaluate(expr.vector, scope), scope[expr.matrix]
    if isinstance(vector, Jet):
        return vector.product(expr.matrix, matrix)
    return vector @ np.atleast_2d(matrix).T


def log_density(law: Law, x: Any, scope: Mapping[str, Any], dims: Dims = ()) -> Any:
    """Return each term of the log density. A truncation's normaliser is a factor of the model.

    `dims` are those of x, which a law of vectors or with vectors for arguments must be told.
    """
    values = {name: evaluate(expr, scope) for name, expr in law.named.items()} | {"x": x}
    if law.distribution.nesting == "censored" and law.distribution.is_elementwise:
        return _by_side(law.distribution, values)
    if law.distribution.is_elementwise:
        return evaluate(law.distribution.formula, values)
    formula = formula_along(law.distribution, (dims, *(expr.dims for expr in law.arguments)))
    return evaluate(formula, _beside(scope, values))


@cache
def _side_formula(censored: Distribution, side: str) -> Expr:
    (base,) = censored.parts
    x, *inner = (Ref((), name) for name in ("x", *censored.signature))
    return seen_as(base, side, x, inner[-1], *inner[: len(base.signature)])


def _by_side(censored: Distribution, values: Mapping[str, Any]) -> Any:
    """Work out each tail only on the rows that need it."""
    codes = values[list(censored.signature)[len(censored.parts[0].signature)]]
    result: Any = 0.0
    for side, code in SIDES.items():
        if (rows := np.atleast_1d(codes == code)).all():
            return evaluate(_side_formula(censored, side), values)
        if rows.any():
            own = {name: _changed(x, partial(_gathered, rows)) for name, x in values.items()}
            term = evaluate(_side_formula(censored, side), own)
            result = apply("add", result, _changed(term, partial(_scattered, rows)))
    return result


def _changed(x: Any, change: Callable[[Any], Any]) -> Any:
    return x.map(change) if isinstance(x, Jet) else change(x)


def _gathered(rows: Array, x: Any) -> Any:
    return x[..., rows] if np.shape(x)[-1:] > (1,) else x


def _scattered(rows: Array, x: Any) -> Array:
    whole = np.zeros((*np.shape(x)[:-1], len(rows)))
    whole[..., rows] = x
    return whole


def log_likelihood(likelihood: Likelihood, scope: Scope) -> Any:
    response = likelihood.response
    pointwise = log_density(likelihood.law, evaluate(response, scope), scope, response.dims)
    if likelihood.weight is None:
        return pointwise
    weight = evaluate(likelihood.weight, scope)
    if likelihood.repeats and not (repeats := scope[likelihood.repeats.name]).all():
        pointwise = apply("where", repeats > 0, pointwise, 0.0)
    return apply("multiply", weight, pointwise)


@cache
def _forward(transform: Transform, dims: Dims) -> tuple[Expr, Expr | None]:
    return transform.forward(Ref(transform.free_dims(dims), " free"), dims)


_INTERVALS = {
    (bool(low), bool(high)): Interval(low, high).forward(Ref((), "free"), ())
    for low in (None, Ref((), "low"))
    for high in (None, Ref((), "high"))
}


def _constrained(parameter: Parameter, free: Any, scope: Scope) -> tuple[Any, Any]:
    local: Mapping[str, Any]
    if parameter.law.is_free_by_element:
        low, high = (bound and evaluate(bound, scope) for bound in parameter.law.bounds)
        local = {"free": free, "low": low, "high": high}
        value, jacobian = _INTERVALS[low is not None, high is not None]
    else:
        value, jacobian = _forward(parameter.law.transform, parameter.dims)
        read = {name: scope[name] for name in names_in(value) - {" free"}}
        local = _beside(scope, read | {" free": free})
    return evaluate(value, local), jacobian and evaluate(jacobian, local)


def constrain_each(model: Model, free: Mapping[str, Any]) -> tuple[Scope, dict[str, Any]]:
    """Return the parameters' values, and the log Jacobian's term for each of their elements."""
    scope, jacobians = Scope(model), {}
    for parameter in model.parameters:
        scope[parameter.name], jacobian = _constrained(parameter, free[parameter.name], scope)
        if jacobian is not None:
            jacobians[parameter.name] = jacobian
    return scope, jacobians


def shaped(model: Model, values: Array, dims: Dims) -> Array:
    """Give values the axes that a library expects, in place of the last one."""
    return values.reshape(*values.shape[:-1], *map(model.size, dims))


def split(model: Model, points: Array) -> dict[str, Array]:
    return {name: points[..., where] for name, where in model.slices.items()}


def constrain(model: Model, points: Array) -> Scope:
    return constrain_each(model, split(model, points))[0]


def unconstrain(model: Model, values: Values) -> Array:
    scope = Scope(model, values)
    parts = [
        p.law.transform.inverse(
            scope[p.name], model.size(*p.dims[-1:]), lambda x: evaluate(x, scope)
        )
        for p in model.parameters
    ]
    return np.concatenate(parts, axis=-1)


def density_terms(
    model: Model, free: Mapping[str, Any], jacobian: bool = True
) -> Iterator[tuple[Any, int]]:
    """Yield each elementwise term of the log density, with the number of its elements."""
    scope, jacobians = constrain_each(model, free)
    for parameter in model.parameters:
        term = log_density(parameter.law, scope[parameter.name], scope, parameter.dims)
        if jacobian and parameter.name in jacobians:
            if parameter.law.distribution.event:
                yield jacobians[parameter.name], model.size(*parameter.dims)
            else:
                term = apply("add", term, jacobians[parameter.name])
        yield term, model.size(*parameter.term_dims)
    for likelihood in model.likelihoods:
        yield log_likelihood(likelihood, scope), model.size(*likelihood.term_dims)
    for factor in model.factors:
        yield evaluate(factor.expr, scope), model.size(*factor.expr.dims)


def sum_rows(term: Any, size: int) -> Any:
    """Sum the last axis, counting a value that all rows share once for each row."""
    term = np.atleast_1d(term)
    return term.sum(axis=-1) * (size // term.shape[-1])


def log_posterior(model: Model, points: Array, jacobian: bool = True) -> Array:
    """Return the log density at unconstrained points; -inf where it is undefined."""
    with np.errstate(all="ignore"):
        terms = density_terms(model, split(model, points), jacobian)
        result = sum(sum_rows(term, size) for term, size in terms)
    return np.where(np.isfinite(result), result, -np.inf)


def log_posterior_in_parts(model: Model, points: Array) -> Array:
    """Return the log density at each row of `points`, in little memory however long the data."""
    parts = min(len(points), 1 + len(points) * model.widest // 50_000)
    return np.concatenate([log_posterior(model, part) for part in np.array_split(points, parts)])
