"""The formulas after the first, each of which models another parameter of the family."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from harness.arrays import Array
from harness.errors import listed
from harness.model.expressions import call
from harness.spec import laws
from harness.spec.builder import Builder
from harness.spec.defaults import FurtherDefaults
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.pilot import Response
from harness.spec.predictor import Predictor
from harness.spec.syntax import Node


def typical(builder: Builder, prior: Node) -> float:
    """Return the middle of a parameter's default prior, which has the response's units."""
    law = laws.law_of(builder, prior, None, None, [])
    middle = call("exp", law["location"]) if law.distribution.is_logarithmic else law.mean
    value = laws.fixed(builder, middle) if middle else None
    assert value is not None
    return float(value)


def prepare(predictor: Predictor, rows: Array, response: Response, level: float) -> None:
    """Centre a predictor's default priors on a typical value of it."""
    level -= float(predictor.offset(rows).mean())
    predictor.prepare(rows, partial(FurtherDefaults, response, level=level))


def by_parameter(naming: Naming, axis: Axis, names: Mapping[str, str]) -> dict[str, Predictor]:
    """Return the later formulas' predictors, under the keys that `names` gives the parameters."""
    found: dict[str, Predictor] = {}
    for formula in naming.spec.further:
        left = formula.children[0]
        if left.kind != "name" or left.value not in names:
            others = listed(list(names), 20) or "none"
            raise left.error(
                "only the first formula has a response. A later one models another parameter, "
                f"and this family has {others}."
            )
        if (key := names[left.value]) in found:
            raise left.error(f"{left.value} has a formula already.")
        for name in (x for x in naming.stated if names.get(x) == key):
            raise naming.stated[name].error(
                f"{name} has a formula, so state the priors of its coefficients instead, such as "
                f"{left.value}_Intercept."
            )
        found[key] = Predictor(naming.within(left.value), axis, formula)
    return found
