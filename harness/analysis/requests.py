"""The `interest` and `analysis` keys of a model, checked before anything is fitted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.analysis.predictor import Predictor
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

type Setting = Mapping[str, Any]


@dataclass(frozen=True)
class Requests:
    interest: list[str]
    effects: list[str]
    predictions: dict[str, Setting]
    contrasts: dict[str, tuple[Setting, Setting]]
    curves: Mapping[str, str]
    tests: dict[str, list[str]]
    unpooled: list[str]
    densities: list[str]


def _names(given: Any, known: Mapping[str, str], place: str) -> list[str]:
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    return [known[choice(item, known, place)] for item in items]


def read_requests(problem: Problem) -> Requests:
    spec, outputs = problem.spec, problem.model.outputs
    place = spec.place("analysis")
    given = check_keys(spec.config.get("analysis"), _KEYS, place)
    scalars = {text: o.name for o in outputs if o.dim is None for text in (o.name, o.label)}
    vectors = {
        p.name: p.name
        for p in problem.model.parameters
        if p.dim in problem.model.labels and p.name in {o.name for o in outputs}
    }
    predictor = Predictor.of(problem)
    if predictor is None and given.keys() & {"effects", "predictions", "contrasts", "curves"}:
        raise InputError(
            f"{place}: predictions need a first likelihood with a p, a mean or a loc that varies by"
            " row."
        )
    variables = {name: name for name in predictor.variables} if predictor else {}

    def setting(values: Any, where: str) -> Setting:
        checked = check_keys(values, variables, where)
        assert predictor is not None
        predictor.inputs(checked, at_average=True)
        return checked

    contrasts = {}
    for title, values in as_mapping(given.get("contrasts"), f"{place}.contrasts").items():
        where = f"{place}.contrasts.{title}"
        pairs = {k: x for k, x in as_mapping(values, where).items() if isinstance(x, list | tuple)}
        if not pairs or any(len(pair) != 2 for pair in pairs.values()):
            raise InputError(f"{where}: give what changes as [from, to], as in black: [0, 1].")
        before, after = (
            setting({**values, **{k: x[i] for k, x in pairs.items()}}, where) for i in (0, 1)
        )
        contrasts[title] = before, after
    curves = check_keys(given.get("curves"), ("x", "by"), f"{place}.curves")
    if curves and predictor:
        choice(curves.get("x"), predictor.numeric, f"{place}.curves.x")
        if (
            "by" in curves
            and not 1
            < len(predictor.levels(choice(curves["by"], variables, f"{place}.curves.by")))
            <= 6
        ):
            raise InputError(f"{place}.curves.by: expected a column with 2 to 6 different values.")
    if given.get("tests") and (not problem.terms or any(o.dim for o in outputs if o.sampled)):
        raise InputError(f"{place}.tests: Wald tests need a formula with no group terms.")
    effects = _names(given.get("effects"), variables, f"{place}.effects")
    for name in effects:
        if (
            predictor
            and name in predictor.numeric
            and predictor.levels(name) != [0, 1]
            and not predictor.enters_smoothly(name)
        ):
            raise InputError(
                f"{place}.effects: {name} enters through a comparison, cut() or factor(), so it has"
                f" no slope. Ask for a contrast, as in contrasts: {{change: {{{name}: [from,"
                " to]}}."
            )
    terms = {text: name for name, column in problem.terms.items() for text in (name, column.label)}
    interest = _names(spec.config.get("interest"), scalars, spec.place("interest"))
    return Requests(
        interest=interest or list(dict.fromkeys(scalars.values()))[:MAX_INTEREST],
        effects=effects,
        predictions={
            title: setting(values, f"{place}.predictions.{title}")
            for title, values in as_mapping(
                given.get("predictions"), f"{place}.predictions"
            ).items()
        },
        contrasts=contrasts,
        curves=curves,
        tests={
            title: _names(names, terms, f"{place}.tests.{title}")
            for title, names in as_mapping(given.get("tests"), f"{place}.tests").items()
        },
        unpooled=_names(given.get("unpooled"), vectors, f"{place}.unpooled"),
        densities=_names(given.get("densities"), scalars, f"{place}.densities"),
    )
