"""The one NumPy evaluator of a model: expressions, densities, transforms and random draws.

Values may carry leading batch axes. The last axis is the node's dimension, of length 1 for a
batched scalar. Given jets in place of arrays, the same code returns derivatives.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import special

from harness.arrays import Array, Values
from harness.model.expressions import Call, Expr, Number, Product, Ref, Take
from harness.model.jets import Jet, apply
from harness.model.tree import Law, Likelihood, Model, Parameter


def evaluate(expr: Expr, scope: Mapping[str, Any]) -> Any:
    if isinstance(expr, Call):
        return apply(expr.function, *[evaluate(argument, scope) for argument in expr.arguments])
    if isinstance(expr, Ref):
        return scope[expr.name]
    if isinstance(expr, Number):
        return np.float64(expr.value)
    if isinstance(expr, Take):
        vector, index = evaluate(expr.vector, scope), scope[expr.index]
        if isinstance(vector, Jet):
            return vector.take(expr.index, index)
        return vector[..., np.atleast_1d(index)]
    assert isinstance(expr, Product)
    vector, matrix = evaluate(expr.vector, scope), scope[expr.matrix]
    if isinstance(vector, Jet):
        return vector.product(expr.matrix, matrix)
    return vector @ np.atleast_2d(matrix).T


class Scope(dict[str, Any]):
    """A model's inputs and parameter values. Definitions are worked out when first read."""

    def __init__(self, model: Model, values: Mapping[str, Any] | None = None) -> None:
        super().__init__(model.data | dict(values or {}))
        self.model = model

    def __missing__(self, name: str) -> Any:
        self[name] = evaluate(self.model.definitions[name], self)
        return self[name]


def log_density(law: Law, x: Any, scope: Mapping[str, Any]) -> Any:
    """Return the elementwise log density. A truncation's normaliser is a factor of the model."""
    arguments = {name: evaluate(expr, scope) for name, expr in law.named.items()}
    return evaluate(law.distribution.formula, arguments | {"x": x})


def log_likelihood(likelihood: Likelihood, scope: Scope) -> Any:
    pointwise = log_density(likelihood.law, scope[likelihood.response.name], scope)
    if likelihood.weight is None:
        return pointwise
    return apply("multiply", evaluate(likelihood.weight, scope), pointwise)


def _bounds(parameter: Parameter, scope: Scope) -> list[Any]:
    return [None if bound is None else evaluate(bound, scope) for bound in parameter.law.bounds]


_U, _LOW, _HIGH = (Ref((), name) for name in ("u", "low", "high"))
_EXP, _LOGISTIC = Call((), "exp", (_U,)), Call((), "logistic", (_U,))
# For each pair (has a lower bound, has an upper bound): the value, and the log Jacobian.
TRANSFORMS: dict[tuple[bool, bool], tuple[Expr, Expr | None]] = {
    (False, False): (_U, None),
    (True, False): (_LOW + _EXP, _U),
    (False, True): (_HIGH - _EXP, _U),
    (True, True): (
        _LOW + (_HIGH - _LOW) * _LOGISTIC,
        Call((), "log", (_HIGH - _LOW,)) + _U - 2 * Call((), "softplus", (_U,)),
    ),
}


def constrain_each(model: Model, free: Mapping[str, Any]) -> tuple[Scope, dict[str, Any]]:
    """Return the parameters' values, and the log Jacobian of each one that has bounds."""
    scope, jacobians = Scope(model), {}
    for parameter in model.parameters:
        low, high = _bounds(parameter, scope)
        value, jacobian = TRANSFORMS[low is not None, high is not None]
        local = {"u": free[parameter.name], "low": low, "high": high}
        scope[parameter.name] = evaluate(value, local)
        if jacobian is not None:
            jacobians[parameter.name] = evaluate(jacobian, local)
    return scope, jacobians


def split(model: Model, points: Array) -> dict[str, Array]:
    return {name: points[..., where] for name, where in model.slices.items()}


def constrain(model: Model, points: Array) -> Scope:
    return constrain_each(model, split(model, points))[0]


def unconstrain(model: Model, values: Values) -> Array:
    scope, parts = Scope(model, values), []
    for parameter in model.parameters:
        x = scope[parameter.name]
        low, high = _bounds(parameter, scope)
        if low is not None and high is not None:
            parts.append(special.logit((x - low) / (high - low)))
        elif low is not None or high is not None:
            parts.append(np.log(x - low if high is None else high - x))
        else:
            parts.append(x)
    return np.concatenate(parts, axis=-1)


def density_terms(
    model: Model, free: Mapping[str, Any], jacobian: bool = True
) -> Iterator[tuple[Any, int]]:
    """Yield each elementwise term of the log density, with the number of its elements."""
    scope, jacobians = constrain_each(model, free)
    for parameter in model.parameters:
        term = log_density(parameter.law, scope[parameter.name], scope)
        if jacobian and parameter.name in jacobians:
            term = apply("add", term, jacobians[parameter.name])
        yield term, model.size(parameter.dim)
    for likelihood in model.likelihoods:
        yield log_likelihood(likelihood, scope), model.size(likelihood.response.dim)
    for factor in model.factors:
        yield evaluate(factor.expr, scope), model.size(factor.expr.dim)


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
    parts = min(len(points), 1 + len(points) * max(model.sizes.values(), default=0) // 50_000)
    return np.concatenate([log_posterior(model, part) for part in np.array_split(points, parts)])


def draw(
    law: Law, scope: Mapping[str, Any], shape: tuple[int, ...], rng: np.random.Generator
) -> Array:
    """Draw from a law. Elements that rejection cannot place inside a truncation are NaN."""
    sample = law.distribution.draw
    if sample is None:
        return np.full(shape, np.nan)
    arguments = [np.broadcast_to(evaluate(expr, scope), shape) for expr in law.arguments]
    low, high = (
        np.broadcast_to(default if bound is None else evaluate(bound, scope), shape)
        for bound, default in ((law.lower, -np.inf), (law.upper, np.inf))
    )
    result, pending = np.full(shape, np.nan), np.ones(shape, dtype=bool)
    for domain, argument in zip(law.distribution.arguments.values(), arguments, strict=True):
        pending &= domain.contains(argument)
    for _ in range(1000):
        tried = sample(rng, *(argument[pending] for argument in arguments), int(pending.sum()))
        inside = (tried >= low[pending]) & (tried <= high[pending])
        result[pending] = np.where(inside, tried, np.nan)
        pending[pending] = ~inside
        if not pending.any():
            break
    return result


def draw_prior(model: Model, count: int, rng: np.random.Generator) -> Scope:
    """Draw the parameters from their priors. Those with improper priors are NaN."""
    scope = Scope(model)
    for parameter in model.parameters:
        scope[parameter.name] = draw(parameter.law, scope, (count, model.size(parameter.dim)), rng)
    return scope


def outputs(scope: Scope, batch: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
    """Return each reported quantity, with shape `batch` plus its own size."""
    model, results = scope.model, {}
    for output in model.outputs:
        shape = (*batch, model.size(output.dim))
        with np.errstate(all="ignore"):
            if isinstance(output.source, Law):
                value = draw(output.source, scope, shape, rng)
            else:
                value = evaluate(output.source, scope)
        if output.element is not None:
            value = value[..., output.element, None]
        results[output.name] = scope[f"output {output.name}"] = np.broadcast_to(value, shape)
    return results
