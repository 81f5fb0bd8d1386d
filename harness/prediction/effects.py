"""Effects, predictions, contrasts and curves that are asked of a finished run, as one table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis import effects, requests
from harness.analysis.draws import MAX_DRAWS
from harness.analysis.effects import Quantity
from harness.errors import InputError, listed
from harness.prediction.fit import Fit
from harness.spec.schema import choice

# Whether each is at the means, and its label.
_AVERAGES = {"means": (True, "at the means"), "rows": (False, "over the rows")}


def table(fit: Fit, asked: Mapping[str, Any], average: str, place: str) -> pd.DataFrame:
    wanted = [choice(average, [*_AVERAGES, "both"], f"{place}.average")]
    if not any(asked.values()):
        raise InputError(f"{place}: ask for one or more of {listed(list(asked))}.")
    predictor = requests.predictor_for(fit.problem, place)
    draws, rows = fit.draws(MAX_DRAWS), []
    with np.errstate(all="ignore"):
        points: list[tuple[Quantity, float]] = [
            (quantity, np.nan) for quantity in requests.quantities_of(predictor, asked, place)
        ]
        if curves := requests.curves_of(predictor, asked.get("curves"), f"{place}.curves"):
            x = curves["x"]
            points += [
                (Quantity("curve", f"{x}, {label}" if label else x, (setting,)), setting[x])
                for label, series in effects.curve_settings(predictor, x, curves.get("by")).items()
                for setting in series
            ]
        for name in _AVERAGES if wanted == ["both"] else wanted:
            at_average, averaged = _AVERAGES[name]
            for quantity, at in points:
                # A partial effect comes in both forms already.
                is_effect = quantity.kind.startswith("effect")
                if is_effect and quantity.at_average != at_average:
                    continue
                own = replace(quantity, at_average=at_average)
                found = effects.effects(predictor, [own], draws, None)
                kind = "effect" if is_effect else own.kind
                rows += [
                    {"kind": kind, "label": each["label"], "x": at}
                    | {"averaged": averaged, "for": part["for"]}
                    | {"mean": part["mean"], "sd": part["sd"], "q2.5": part["low"]}
                    | {"q97.5": part["high"], "mcse_mean": part["error"]}
                    for each in found
                    for part in filter(None, [each, each.get("population")])
                ]
    result = pd.DataFrame(rows)
    result.attrs = {"backend": fit.backend, "notes": fit.notes}
    return result
