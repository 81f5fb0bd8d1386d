"""Posterior draws in the form that the evaluator takes, and their summaries."""

from typing import Any

import numpy as np

from harness.agreement.diagnostics import INTERVAL
from harness.agreement.posterior import Posterior
from harness.arrays import Array, Values
from harness.model.evaluate import Scope, constrain, evaluate
from harness.model.expressions import Expr, Ref
from harness.model.tree import Model, Quantity

MAX_DRAWS = 4000


def stand_ins(model: Model) -> dict[str, Quantity]:
    """Return, for each parameter that is not reported itself, the output that gives it away.

    These are the pieces of a correlation matrix. Each correlation is linear in its own piece.
    """
    sources = [(o, o.source) for o in model.outputs if o.sampled and isinstance(o.source, Expr)]
    known = {source.name for _, source in sources if isinstance(source, Ref)}
    found: dict[str, Quantity] = {}
    for name in (p.name for p in model.parameters if p.name not in known):
        found[name] = next(
            output for output, source in sources if model.parameters_in(source) - known == {name}
        )
        known.add(name)
    return found


def line_through(model: Model, name: str, output: Quantity, values: Values) -> tuple[Array, Array]:
    """Return the intercept and the slope of an output in the parameter that it stands in for."""
    assert isinstance(output.source, Expr)
    at_0, at_1 = (
        evaluate(output.source, Scope(model, {**values, name: np.float64(x)})) for x in (0, 1)
    )
    return at_0, at_1 - at_0


def gather(model: Model, reported: Values) -> dict[str, Array]:
    """Return the parameters' values, given the reported quantities with axes (draw, element)."""
    values: dict[str, Array] = {}
    for output in filter(lambda o: o.name in reported, model.outputs):
        x = values[f"output {output.name}"] = reported[output.name]
        if output.sampled and isinstance(output.source, Ref) and output.source.name in model.slices:
            if output.element is None:
                values[output.source.name] = x
            else:
                if output.source.name not in values:
                    values[output.source.name] = np.empty((len(x), model.size(output.source.dim)))
                values[output.source.name][:, output.element] = x[:, 0]
    for name, output in stand_ins(model).items():
        intercept, slope = line_through(model, name, output, values)
        values[name] = (reported[output.name] - intercept) / slope
    return values


def values_of(model: Model, posterior: Posterior) -> dict[str, Array]:
    """Return all the draws, or evenly spaced ones where those come to MAX_DRAWS or more."""
    step = max(1, posterior.count // MAX_DRAWS)
    return gather(
        model, {variable.name: posterior.flat(variable)[::step] for variable in posterior.variables}
    )


def trial_values(model: Model) -> dict[str, Array]:
    """Return one made-up draw, with which a request can be tried before there is a fit."""
    scope = constrain(model, np.full((1, model.dimension), 1e-9))
    return {name: scope[name] for name in model.slices}


def count_of(draws: Values) -> int:
    return len(next(iter(draws.values())))


def thinned(draws: Values, most: int) -> Values:
    """Return at most this many draws, evenly spaced."""
    if (count := count_of(draws)) <= most:
        return draws
    chosen = np.arange(most) * count // most
    return {name: x[chosen] for name, x in draws.items()}


def in_parts(draws: Values, width: int) -> list[Values]:
    """Split draws so that a part fits in the processor's cache, at `width` numbers a draw."""
    step = max(1, 100_000 // width)
    return [
        {name: x[i : i + step] for name, x in draws.items()}
        for i in range(0, count_of(draws), step)
    ]


def widest(model: Model) -> int:
    return max(model.sizes.values(), default=1)


def affordable(width: int, cells: int, least: int = 100) -> int:
    """Return how many draws can be pushed through `width` rows for about this much work."""
    return int(np.clip(cells // width, least, MAX_DRAWS))


def describe(draws: Array) -> dict[str, Any]:
    low, high = np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
    return {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "low": low, "high": high}
