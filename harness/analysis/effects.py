"""Predictions, contrasts, partial effects and curves, from the posterior and from the MLE."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from harness.agreement.diagnostics import diagnose
from harness.analysis.classical import delta_method
from harness.analysis.draws import describe
from harness.analysis.predictor import Predictor
from harness.analysis.requests import Requests, Setting
from harness.arrays import Array, Values

type Quantity = Callable[[Values], Array]

MAX_POINTS = 1200


def _change(
    predictor: Predictor, before: Setting, after: Setting, at_average: bool, per: float = 1
) -> Quantity:
    return lambda values: (
        (
            predictor.average(values, after, at_average)
            - predictor.average(values, before, at_average)
        )
        / per
    )


def _partial_effects(predictor: Predictor, name: str) -> Iterator[tuple[str, str, Quantity]]:
    levels = predictor.levels(name)
    for kind, at_average in (("effect at the average", True), ("effect on average", False)):
        if name not in predictor.numeric:
            for level in levels[1:]:
                yield (
                    kind,
                    f"{name}[{level}]",
                    _change(predictor, {name: levels[0]}, {name: level}, at_average),
                )
        elif levels == [0, 1]:
            yield kind, name, _change(predictor, {name: 0}, {name: 1}, at_average)
        else:
            seen = predictor.observed(name)
            x, h = (
                np.nanmean(seen) if at_average else predictor.numeric[name],
                1e-4 * (np.nanstd(seen) or 1),
            )
            yield kind, name, _change(predictor, {name: x - h}, {name: x + h}, at_average, 2 * h)


def effects(
    predictor: Predictor, requests: Requests, draws: Values, stencil: Values | None
) -> list[dict[str, Any]]:
    def prediction(setting: Setting) -> Quantity:
        return lambda values: predictor.average(values, setting, True)

    quantities = [
        ("prediction", title, prediction(setting))
        for title, setting in requests.predictions.items()
    ]
    quantities += [
        ("contrast", title, _change(predictor, *pair, True))
        for title, pair in requests.contrasts.items()
    ]
    quantities += [item for name in requests.effects for item in _partial_effects(predictor, name)]
    found = []
    for kind, label, quantity in quantities:
        values = quantity(draws)
        error = diagnose(values[None, None, None]).mcse_mean[0]
        at_maximum = delta_method(quantity(stencil)) if stencil else {}
        found.append(
            {"kind": kind, "label": label, **describe(values), "error": error, **at_maximum}
        )
    return found


def curves(predictor: Predictor, x: str, by: str | None, draws: Values) -> dict[str, Any]:
    seen = predictor.observed(x)
    grid, series = np.linspace(np.nanmin(seen), np.nanmax(seen), 41), {}
    for level in predictor.levels(by) if by else [None]:
        fixed = {by: level} if by else {}
        heights = np.column_stack(
            [predictor.average(draws, {x: value, **fixed}, True) for value in grid]
        )
        series[
            f"{by} = {level:g}" if isinstance(level, float) else f"{by} = {level}" if by else ""
        ] = describe(heights)
    y = predictor.response()
    # The extremes are kept, since they set the range of the curves.
    shown = (
        np.argsort(seen)[np.unique(np.linspace(0, len(seen) - 1, MAX_POINTS).astype(int))]
        if len(seen) == len(y)
        else []
    )
    return {
        "x": x,
        "y": predictor.likelihood.response.name,
        "grid": grid,
        "series": series,
        "points": [seen[shown], y[shown]],
    }
