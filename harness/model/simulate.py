"""Random draws from a model's laws, and the quantities that it reports."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.distributions.between import draw_between
from harness.model.evaluate import Frame, Scope, evaluate
from harness.model.law import Law
from harness.model.tree import Model, Parameter

_ORDERING_TRIES = 1000


def _own_shapes(law: Law, scope: Mapping[str, Any]) -> list[tuple[int, ...]]:
    """Return the shape that each argument has for one value."""
    if law.distribution.is_elementwise:
        return [()] * len(law.arguments)
    assert isinstance(scope, Frame)
    ranks = (argument.rank for argument in law.distribution.signature.values())
    return [
        tuple(map(scope.size, expr.dims[len(expr.dims) - rank :]))
        for expr, rank in zip(law.arguments, ranks, strict=True)
    ]


def _for_each(value: Any, values: tuple[int, ...], own: tuple[int, ...]) -> Array:
    """Return an argument with a first axis that runs along all the values."""
    *batch, length = np.shape(value) or (1,)
    value = np.reshape(value, (*batch, length // math.prod(own), *own))
    return np.broadcast_to(value, (*values, *own)).reshape(math.prod(values), *own)


def draw(
    law: Law, scope: Mapping[str, Any], shape: tuple[int, ...], rng: np.random.Generator
) -> Array:
    """Draw from a law, with all of a value's elements on the last axis.

    A value is NaN if an argument is out of its domain, or it cannot be placed inside its bounds.
    """
    distribution, shapes = law.distribution, _own_shapes(law, scope)
    if distribution.draw is None:
        return np.full(shape, np.nan)
    width = max(shapes, key=len)[-1] ** distribution.event if distribution.event else 1
    values = (*shape[:-1], shape[-1] // width)
    arguments = [
        _for_each(evaluate(expr, scope), values, own)
        for expr, own in zip(law.arguments, shapes, strict=True)
    ]
    result = np.full((math.prod(values), width), np.nan)
    is_valid = np.ones(len(result), dtype=bool)
    for domain, argument in zip(distribution.arguments.values(), arguments, strict=True):
        is_valid &= domain.contains(argument).all(axis=tuple(range(1, argument.ndim)))
    arguments = [x[is_valid] for x in arguments]
    if law.truncated:
        low, high = (
            _for_each(default if bound is None else evaluate(bound, scope), values, ())[is_valid]
            for bound, default in ((law.lower, -np.inf), (law.upper, np.inf))
        )
        drawn = draw_between(distribution, rng, arguments, low, high)
    else:
        drawn = distribution.draw(rng, *arguments, int(is_valid.sum()))
    result[is_valid] = np.reshape(drawn, (int(is_valid.sum()), width))
    return result.reshape(shape)


def draw_prior(model: Model, count: int, rng: np.random.Generator) -> Scope:
    """Draw the parameters from their priors. Those with improper priors are NaN."""
    scope = Scope(model)
    for parameter in model.parameters:
        scope[parameter.name] = draw_parameter(parameter, scope, count, rng)
    return scope


def draw_parameter(
    parameter: Parameter, scope: Scope, count: int, rng: np.random.Generator
) -> Array:
    drawn = draw(parameter.law, scope, (count, scope.size(*parameter.dims)), rng)
    if not parameter.law.ordered:
        return drawn
    last, shape = parameter.dims[-1], drawn.shape
    rows = drawn.reshape(-1, scope.size(last))
    if not any(last in expr.dims for expr in parameter.law.exprs):
        return np.sort(rows).reshape(shape)
    # Sorting would be wrong for elements with laws of their own.
    for _ in range(_ORDERING_TRIES):
        if not (pending := (np.diff(rows) <= 0).any(axis=1)).any():
            return rows.reshape(shape)
        rows[pending] = draw(parameter.law, scope, shape, rng).reshape(rows.shape)[pending]
    rows[(np.diff(rows) <= 0).any(axis=1)] = np.nan
    return rows.reshape(shape)


def outputs(scope: Scope, batch: tuple[int, ...], rng: np.random.Generator) -> dict[str, Array]:
    """Return each reported quantity, with shape `batch` plus its own size."""
    model, results = scope.model, {}
    for output in model.outputs:
        shape = (*batch, model.size(*output.dims))
        with np.errstate(all="ignore"):
            if isinstance(output.source, Law):
                value = draw(output.source, scope, shape, rng)
            else:
                value = evaluate(output.source, scope)
        if output.element is not None:
            value = value[..., output.element, None]
        results[output.name] = scope[f"output {output.name}"] = np.broadcast_to(value, shape)
    return results
