"""A model's config, checked key by key and parsed."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from harness.errors import InputError, suggestion
from harness.spec.syntax import Node, parse

_SECTIONS = ("columns", "parameters", "define", "likelihood", "derived")
_KEYS = (
    *("name", "title", "note", "data", "sheet", "decimal", "letter_case", "missing", "totals"),
    *("levels", "prior", "formula", "family", "link", "correlated", "interest", "analysis"),
    *_SECTIONS,
)
_QUOTE = "YAML reads words such as no, on and 010 as other things: put it in quotes."


def check_keys(given: Any, known: Collection[str], place: str) -> Mapping[str, Any]:
    """Return a mapping, once it is known to be one and to hold only known keys."""
    mapping = as_mapping(given, place)
    for key in mapping:
        if key not in known:
            raise InputError(f"{place}: unknown key {key!r}.{suggestion(key, known)}")
    return mapping


def as_mapping(given: Any, place: str) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{place}: expected lines of the form `name: value`, found {given!r}.")
    for key in given:
        if not isinstance(key, str):
            raise InputError(f"{place}: the key {key!r} is not a name. {_QUOTE}")
    return {key: value for key, value in given.items() if value is not None}


def choice(given: Any, choices: Collection[str], place: str) -> str:
    if not isinstance(given, str) or given not in choices:
        raise InputError(f"{place}: {given!r} is not known.{suggestion(str(given), choices)}")
    return given


def expression(given: Any, place: str) -> Node:
    if isinstance(given, bool) or not isinstance(given, str | int | float):
        hint = _QUOTE if isinstance(given, bool) else "Write it as one string."
        raise InputError(f"{place}: expected an expression, found {given!r}. {hint}")
    return parse(str(given), place)


def _formulas(given: Any, place: str) -> list[Node]:
    if not isinstance(given, list | tuple):
        found = [expression(given, place)]
    elif not (found := [expression(x, f"{place}.{i}") for i, x in enumerate(given)]):
        raise InputError(f"{place}: the list is empty.")
    for node in (node for node in found if not node.is_binary("~")):
        raise node.error("expected a formula, such as y ~ x + (1 | group).")
    return found


def _number(given: Any, place: str) -> float:
    try:
        if not isinstance(given, bool) and math.isfinite(value := float(given)):
            return value
    except (TypeError, ValueError):
        pass
    raise InputError(f"{place}: expected a finite number, found {given!r}.")


def _levels(given: Any, place: str) -> tuple[str | int | float, ...]:
    if not isinstance(given, list | tuple) or not given:
        raise InputError(f"{place}: expected a list of labels, found {given!r}.")
    for level in given:
        if isinstance(level, bool) or not isinstance(level, str | int | float):
            raise InputError(f"{place}: the level {level!r} is not a label. {_QUOTE}")
    return tuple(given)


@dataclass(frozen=True, eq=False)
class Spec:
    config: Mapping[str, Any]
    origin: str
    prior: dict[str, float]
    levels: dict[str, tuple[str | int | float, ...]]
    columns: dict[str, Node]
    parameters: dict[str, Node]
    define: dict[str, Node]
    likelihood: dict[str, Node]
    derived: dict[str, Node]
    # Each set of correlated effects, with the prior of their correlation matrix.
    correlated: list[tuple[Node, Node]]
    formula: Node | None
    # The formulas after the first, each for another parameter of the family.
    further: tuple[Node, ...] = ()

    @property
    def formula_texts(self) -> list[str]:
        return [" ".join(x.text.split()) for x in filter(None, [self.formula, *self.further])]

    @property
    def name(self) -> str:
        return str(self.config.get("name", "model"))

    def place(self, key: str) -> str:
        return f"{self.origin}, {key}"

    def option(self, key: str, choices: Collection[str]) -> str | None:
        return choice(self.config[key], choices, self.place(key)) if key in self.config else None

    def mentioned(self) -> Iterator[str]:
        """Yield every name that could be a column of the data."""
        sections = (self.columns, self.parameters, self.define, self.likelihood)
        nodes = [node for section in sections for node in section.values()]
        yield from self.likelihood
        yield from (name.strip() for key in self.likelihood for name in key.split(","))
        for node in filter(None, [*nodes, self.formula, *(x.children[1] for x in self.further)]):
            yield from (name.value for name in node.names())


def read_spec(given: Mapping[str, Any], origin: str) -> Spec:
    config = check_keys(given, _KEYS, origin)

    def entries(key: str) -> Iterator[tuple[str, Any, str]]:
        for name, value in as_mapping(config.get(key), f"{origin}, {key}").items():
            yield name, value, f"{origin}, {key}.{name}"

    sections = {
        key: {name: expression(value, place) for name, value, place in entries(key)}
        for key in _SECTIONS
    }
    formulas = _formulas(config["formula"], f"{origin}, formula") if "formula" in config else []
    formula = formulas[0] if formulas else None
    if formula and sections["likelihood"]:
        raise InputError(f"{origin}: give a `formula` or a `likelihood`, not both.")
    if not formula and not sections["parameters"]:
        raise InputError(f"{origin}: a model needs a `formula`, or `parameters`.")
    for key in ("family", "link") if not formula else ("correlated",):
        if key in config:
            raise InputError(
                f"{origin}: `{key}` does not go {'with' if formula else 'without'} a `formula`."
            )
    prior = {name: _number(value, place) for name, value, place in entries("prior")}
    owner: dict[str, str] = {}
    for key, names in ({"prior": prior} | sections).items():
        # A formula's priors are filed under their columns' names.
        for name in () if key == "likelihood" or (formula and key == "columns") else names:
            if owner.setdefault(name, key) != key:
                raise InputError(f"{origin}: {name!r} is in both `{owner[name]}` and `{key}`.")
    return Spec(
        config=config,
        origin=origin,
        prior=prior,
        levels={name: _levels(value, place) for name, value, place in entries("levels")},
        correlated=[
            (parse(f"[{names}]", place), expression(value, place))
            for names, value, place in entries("correlated")
        ],
        formula=formula,
        further=tuple(formulas[1:]),
        **sections,
    )
