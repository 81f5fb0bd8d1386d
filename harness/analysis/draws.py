"""Posterior draws in the form that the evaluator takes, and their summaries."""

from collections.abc import Iterable

import numpy as np

from harness.agreement.diagnostics import INTERVAL
from harness.agreement.posterior import Posterior
from harness.arrays import Array, Values
from harness.formats.findings import Band, Summary
from harness.model.evaluate import Scope, constrain
from harness.model.recovery import recover
from harness.model.tree import Model

MAX_DRAWS = 4000


def gather(model: Model, named: Values) -> dict[str, Array]:
    """Return the parameters and the quantities among draws with axes (draw, element)."""
    own = {f"output {item.name}": named[item.name] for item in model.outputs if item.name in named}
    return own | recover(model, named)


def values_of(model: Model, posterior: Posterior) -> dict[str, Array]:
    """Return all the draws, or evenly spaced ones where those come to MAX_DRAWS or more."""
    step = max(1, posterior.count // MAX_DRAWS)
    return gather(model, {name: x[::step] for name, x in posterior.named().items()})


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
    return model.widest


def defined(model: Model, names: Iterable[str], draws: Values) -> dict[str, Array]:
    """Return some definitions' values, with a few draws' matrices in memory at a time."""
    found: dict[str, list[Array]] = {
        x: [] for x in names if model.parameters_in(model.definitions[x])
    }
    for part in in_parts(draws, widest(model)) if found else ():
        scope = Scope(model, part)
        for name, values in found.items():
            values.append(scope[name])
    return {name: np.concatenate(values) for name, values in found.items()}


def affordable(width: int, cells: int, least: int = 100) -> int:
    """Return how many draws can be pushed through `width` rows for about this much work."""
    return int(np.clip(cells // width, least, MAX_DRAWS))


def describe(draws: Array) -> dict[str, Array]:
    low, high = np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis=0)
    return {"mean": draws.mean(axis=0), "sd": draws.std(axis=0, ddof=1), "low": low, "high": high}


def summary_of(draws: Array) -> Summary:
    x = {key: float(value) for key, value in describe(draws).items()}
    return {"mean": x["mean"], "sd": x["sd"], "low": x["low"], "high": x["high"]}


def band_of(draws: Array) -> Band:
    """Summarise each column of draws."""
    x = {key: value.tolist() for key, value in describe(draws).items()}
    return {"mean": x["mean"], "sd": x["sd"], "low": x["low"], "high": x["high"]}
