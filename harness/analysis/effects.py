"""Predictions, contrasts, partial effects and curves, from the posterior and from the MLE."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from harness.agreement.diagnostics import diagnose
from harness.analysis.classical import delta_method
from harness.analysis.draws import affordable, band_of, summary_of, thinned
from harness.analysis.predictor import Predictor, Scenario, Setting
from harness.analysis.rows import response_of
from harness.arrays import Array, Values
from harness.data.table import label_of
from harness.errors import InputError, listed
from harness.formats.findings import AtMaximum, Band, Curves, Effect, EffectSize, OfPopulation

MAX_POINTS = 1200
_CELLS, _LEAST_DRAWS = 2_500_000, 400


@dataclass(frozen=True, eq=False)
class Quantity:
    """The expected response at one setting, or its change from a first setting to a second."""

    kind: str
    label: str
    settings: tuple[Setting, ...]
    at_average: bool = True
    # For a slope, how far apart the settings are.
    step: float | None = None

    def scenarios(self, predictor: Predictor) -> list[Scenario]:
        return [predictor.scenario(setting, self.at_average) for setting in self.settings]

    def value(
        self, predictor: Predictor, scenarios: list[Scenario], draws: Values, new: bool = False
    ) -> Array:
        levels = [predictor.average(draws, scenario, new) for scenario in scenarios]
        return np.asarray(levels[-1] - sum(levels[:-1])) / (self.step or 1)


def _half_step(seen: Array) -> float:
    """Return a step that is small against a column's spread, and stays clear of 0 for its log."""
    sd = np.nanstd(seen) or 1
    room = np.min(seen[seen > 0], initial=np.inf) if np.nanmin(seen) >= 0 else np.inf
    return float(np.clip(room / 100, 1e-8 * sd, 1e-4 * sd))


def partial_effects(predictor: Predictor, name: str, place: str) -> Iterator[Quantity]:
    variables = predictor.variables
    levels, is_number = variables.levels(name), name in variables.numeric
    if not is_number and len(levels) < 2:
        raise InputError(f"{place}: {name} is {levels[0]!r} in every row of the likelihood.")
    if is_number and levels != [0, 1] and not variables.enters_smoothly(name):
        raise InputError(
            f"{place}: {name} enters through a comparison, cut() or factor(), so it has no slope."
            f" Ask for a contrast, as in contrasts: {{change: {{{name}: [from, to]}}}}."
        )
    for kind, at_average in (("effect at the average", True), ("effect on average", False)):
        if not is_number or levels == [0, 1] or variables.has_steps(name):
            for level in levels[1:]:
                label = name if is_number and levels == [0, 1] else f"{name}[{label_of(level)}]"
                yield Quantity(kind, label, ({name: levels[0]}, {name: level}), at_average)
        else:
            seen = variables.observed(name)
            x, h = (
                variables.average(seen) if at_average else variables.numeric[name],
                _half_step(seen),
            )
            yield Quantity(kind, name, ({name: x - h}, {name: x + h}), at_average, 2 * h)


def _whom(predictor: Predictor, setting: Setting, new_groups: bool = False) -> str:
    """Return whose expected response it is, where that is not simply anyone's."""
    model, variables = predictor.model, predictor.variables
    redrawn = {parameter.dim for parameter in predictor.population} if new_groups else set()
    reached: dict[str, set[int]] = {}
    for item in (model.inputs[name] for name in predictor.indexes):
        if item.dims == (predictor.likelihood.response.dim,):
            reached.setdefault(str(item.target), set()).update(np.unique(item.value))
    named = [name for name in variables.groups if name in setting]
    parts = [f"the given {listed(named)}"] * bool(named)
    for dim, levels in reached.items():
        if dim in redrawn:
            parts.append(f"the population of {dim}")
        elif not set(dim.split(":")) <= set(named) and len(named) < len(variables.groups):
            parts.append(f"the {len(levels):,} fitted levels of {dim}")
    if variables.where:
        parts.append(f"rows where {variables.where.text}")
    return "; ".join(parts)


def require_finite(predictor: Predictor, quantity: Quantity, values: Array) -> None:
    if not np.isfinite(values).all():
        cause = (
            "the model is not defined on both sides of some of its values, as with a power of 0."
            " Ask for a contrast."
            if quantity.step
            else "ask for values at which the model is defined."
        )
        place = predictor.problem.spec.place("analysis")
        raise InputError(f"{place}: {quantity.label} ({quantity.kind}) is not finite: {cause}")


def _found(
    predictor: Predictor, quantity: Quantity, draws: Values, stencil: Values | None
) -> Iterator[Effect]:
    scenarios, setting = quantity.scenarios(predictor), quantity.settings[0]
    draws = thinned(draws, affordable(max(map(predictor.width, scenarios)), _CELLS, _LEAST_DRAWS))

    def summaries(new_groups: bool) -> list[EffectSize]:
        values = quantity.value(predictor, scenarios, draws, new_groups)
        require_finite(predictor, quantity, values)
        return [summary(own, new_groups) for own in np.atleast_2d(values.T)]

    def summary(values: Array, new_groups: bool) -> EffectSize:
        error = diagnose(values[None, None, None]).mcse_mean[0]
        mle = AtMaximum()
        if stencil and not new_groups:
            mle = delta_method(quantity.value(predictor, scenarios, stencil))
        whom = _whom(predictor, setting, new_groups)
        return {"for": whom, **summary_of(values), "error": error, **mle}

    is_general = quantity.at_average and not predictor.names_a_group(setting)
    population = summaries(True) if is_general and predictor.population else []
    for k, own in enumerate(summaries(False)):
        others = OfPopulation(population=population[k]) if population else OfPopulation()
        label = _by_category(predictor, quantity.label)[k]
        yield {"kind": quantity.kind, "label": label, **own, **others}


def _by_category(predictor: Predictor, label: str) -> list[str]:
    return [f"{label}: P({name})".removeprefix(": ") for name in predictor.categories] or [label]


def effects(
    predictor: Predictor, quantities: list[Quantity], draws: Values, stencil: Values | None
) -> list[Effect]:
    return [x for quantity in quantities for x in _found(predictor, quantity, draws, stencil)]


def curve_settings(predictor: Predictor, x: str, by: str | None) -> dict[str, list[Setting]]:
    """Return the points of each curve, by its label."""
    seen = predictor.variables.observed(x)
    grid = np.linspace(np.nanmin(seen), np.nanmax(seen), 41)
    if not by:
        return {"": [{x: value} for value in grid]}
    return {
        f"{by} = {level:g}" if isinstance(level, float) else f"{by} = {level}": [
            {x: value, by: level} for value in grid
        ]
        for level in predictor.variables.levels(by)
    }


def curves(predictor: Predictor, x: str, by: str | None, draws: Values) -> Curves:
    settings, series = curve_settings(predictor, x, by), dict[str, Band]()
    first = next(iter(settings.values()))
    width = predictor.width(predictor.scenario(first[0], True)) * len(first)
    draws = thinned(draws, affordable(width, _CELLS, _LEAST_DRAWS))
    for label, points in settings.items():
        heights = [predictor.average(draws, predictor.scenario(point, True)) for point in points]
        each = np.reshape(heights, (len(points), len(heights[0]), -1)).T
        series |= dict(zip(_by_category(predictor, label), map(band_of, each), strict=True))
    seen, y = predictor.variables.observed(x), response_of(predictor.model)
    # The extremes are kept, since they set the range of the curves.
    shown = np.argsort(seen)[np.unique(np.linspace(0, len(seen) - 1, MAX_POINTS).astype(int))]
    shown = shown[:0] if predictor.categories else shown
    return {
        "x": x,
        "y": predictor.likelihood.response.name,
        "for": _whom(predictor, first[0]),
        "grid": [point[x] for point in first],
        "series": series,
        "points": [seen[shown].tolist(), y[shown].tolist()],
    }
