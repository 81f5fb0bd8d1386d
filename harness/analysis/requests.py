"""The `interest` and `analysis` keys of a model, checked before anything is fitted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.analysis import classical
from harness.analysis.effects import Quantity, curve_settings, partial_effects
from harness.analysis.predictor import Predictor
from harness.analysis.unpooled import has_rows_of_its_own
from harness.errors import InputError
from harness.spec.build import Problem
from harness.spec.schema import as_mapping, check_keys, choice

_KEYS = (
    "effects",
    "predictions",
    "contrasts",
    "curves",
    "tests",
    "unpooled",
    "densities",
    "by_group",
)
MAX_INTEREST = 20


@dataclass(frozen=True)
class Requests:
    interest: list[str]
    # Those whose sensitivity is worked out: all the scalars, unless `interest` names some.
    watched: list[str]
    predictor: Predictor | None
    quantities: list[Quantity]
    curves: Mapping[str, str]
    tests: dict[str, list[str]]
    unpooled: list[str]
    densities: list[str]


def _items(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def _names(given: Any, known: Mapping[str, str], place: str) -> list[str]:
    return [known[choice(item, known, place)] for item in _items(given)]


def _of_interest(problem: Problem, scalars: Mapping[str, str]) -> list[str]:
    given, place = problem.spec.config.get("interest"), problem.spec.place("interest")
    vectors = {output.name for output in problem.model.outputs if output.dim}
    for item in given if isinstance(given, list | tuple) else [given]:
        if str(item) not in scalars and (name := str(item).partition("[")[0]) in vectors:
            raise InputError(
                f"{place}: {name} has several values. Name one under `derived`, and list that."
            )
    return _names(given, scalars, place)


def predictor_for(problem: Problem, place: str) -> Predictor:
    if (predictor := Predictor.of(problem)) is None:
        raise InputError(
            f"{place}: predictions need a first likelihood with a p, a mean or a loc that"
            " varies by row. If it is truncated, its mean between the bounds must be known too."
        )
    return predictor


def _refuse_idle(predictor: Predictor, names: Iterable[Any], place: str) -> None:
    for name in (x for x in names if isinstance(x, str) and x in predictor.variables.idle):
        raise InputError(
            f"{place}: {name} does not move the expected response, since it only models another"
            " parameter. See its coefficients, or the predictive intervals of new rows."
        )


def quantities_of(predictor: Predictor, given: Mapping[str, Any], place: str) -> list[Quantity]:
    variables = {name: name for name in predictor.variables.nodes}
    for key in ("predictions", "contrasts"):
        for title, x in as_mapping(given.get(key), f"{place}.{key}").items():
            where = f"{place}.{key}.{title}"
            _refuse_idle(predictor, as_mapping(x, where), where)
    _refuse_idle(predictor, _items(given.get("effects")), f"{place}.effects")
    found = [
        Quantity("prediction", title, (check_keys(x, variables, f"{place}.predictions.{title}"),))
        for title, x in as_mapping(given.get("predictions"), f"{place}.predictions").items()
    ]
    for title, values in as_mapping(given.get("contrasts"), f"{place}.contrasts").items():
        where = f"{place}.contrasts.{title}"
        values = check_keys(values, variables, where)
        pairs = {k: x for k, x in values.items() if isinstance(x, list | tuple)}
        if not pairs or any(len(pair) != 2 for pair in pairs.values()):
            raise InputError(f"{where}: give what changes as [from, to], as in black: [0, 1].")
        ends = tuple({**values, **{k: x[i] for k, x in pairs.items()}} for i in (0, 1))
        found.append(Quantity("contrast", title, ends))
    for name in _names(given.get("effects"), variables, f"{place}.effects"):
        found += partial_effects(predictor, name, f"{place}.effects")
    return found


def curves_of(predictor: Predictor, given: Any, place: str) -> Mapping[str, str]:
    curves, variables = check_keys(given, ("x", "by"), place), predictor.variables
    _refuse_idle(predictor, curves.values(), place)
    if curves:
        x, by = choice(curves.get("x"), variables.numeric, f"{place}.x"), curves.get("by")
        others = [name for name in variables.nodes if name != x]
        if by is not None and not 1 < len(variables.levels(choice(by, others, f"{place}.by"))) <= 6:
            raise InputError(f"{place}.by: expected a column with 2 to 6 different values.")
        for points in curve_settings(predictor, x, by).values():
            predictor.scenario(points[1], at_average=True)
    return curves


def _tests(problem: Problem, given: Any, place: str) -> dict[str, list[str]]:
    if given and not (problem.terms and classical.applies(problem)):
        raise InputError(
            f"{place}: Wald tests need a formula with no group terms, no terms with priors of their"
            " own, and no categories, weights, censoring or further formulas."
        )
    terms = {text: name for name, column in problem.terms.items() for text in (name, column.label)}
    tests = {
        title: _names(names, terms, f"{place}.{title}")
        for title, names in as_mapping(given, place).items()
    }
    for title in (title for title, names in tests.items() if not names):
        raise InputError(f"{place}.{title}: list the coefficients to test.")
    return tests


def _unpooled(problem: Problem, given: Any, place: str) -> list[str]:
    model, reported = problem.model, {output.name for output in problem.model.outputs}
    vectors = [p.name for p in model.parameters if p.dim in model.labels and p.name in reported]
    names = _names(given, {name: name for name in vectors}, place)
    for name in (name for name in names if not has_rows_of_its_own(model, name)):
        raise InputError(
            f"{place}: the levels of {name} do not each have rows of their own in the likelihood,"
            " so they have no separate estimates."
        )
    return names


def read_requests(problem: Problem) -> Requests:
    spec, outputs = problem.spec, problem.model.outputs
    place = spec.place("analysis")
    given = check_keys(spec.config.get("analysis"), _KEYS, place)
    scalars = {text: o.name for o in outputs if o.dim is None for text in (o.name, o.label)}
    predictor, quantities = Predictor.of(problem), []
    curves: Mapping[str, str] = {}
    if any(given.get(key) for key in ("effects", "predictions", "contrasts", "curves")):
        predictor = predictor or predictor_for(problem, place)
        with np.errstate(all="ignore"):
            quantities = quantities_of(predictor, given, place)
            curves = curves_of(predictor, given.get("curves"), f"{place}.curves")
    interest = _of_interest(problem, scalars)
    watched = interest or list(dict.fromkeys(scalars.values()))
    return Requests(
        interest=interest or watched[:MAX_INTEREST],
        watched=watched,
        predictor=predictor,
        quantities=quantities,
        curves=curves,
        tests=_tests(problem, given.get("tests"), f"{place}.tests"),
        unpooled=_unpooled(problem, given.get("unpooled"), f"{place}.unpooled"),
        densities=_names(given.get("densities"), scalars, f"{place}.densities"),
    )
