"""Posterior draws in the form that the evaluator takes, and their summaries."""

from typing import Any

import numpy as np

from harness.agreement.diagnostics import INTERVAL
from harness.agreement.posterior import Posterior
from harness.arrays import Array, Values
from harness.model.expressions import Ref
from harness.model.tree import Model


def gather(model: Model, reported: Values) -> dict[str, Array]:
    """Return the parameters' values, given the reported quantities with axes (draw, element)."""
    values: dict[str, Array] = {}
    for output in filter(lambda o: o.name in reported, model.outputs):
        x = values[f"output {output.name}"] = reported[output.name]
        if output.sampled and isinstance(output.source, Ref) and output.source.name in model.slices:
            if output.element is None:
                values[output.source.name] = x
            else:
                size = model.size(output.source.dim)
                values.setdefault(output.source.name, np.empty((len(x), size)))[
                    :, output.element
                ] = x[:, 0]
    return values


def values_of(model: Model, posterior: Posterior, most: int) -> dict[str, Array]:
    """Return at most this many draws, evenly spaced."""
    step = -(-posterior.count // most)
    return gather(
        model, {variable.name: posterior.flat(variable)[::step] for variable in posterior.variables}
    )


def affordable(model: Model, cells: int) -> int:
    """Return how many draws can be pushed through every row for about this much work."""
    return int(np.clip(cells // max(model.sizes.values(), default=1), 100, 4000))


def describe(draws: Array) -> dict[str, Any]:
    low, high = np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
    return {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "low": low, "high": high}
