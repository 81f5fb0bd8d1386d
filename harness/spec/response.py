"""The left side of a formula: the response, and what is said about it after `|`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.model import weighted
from harness.model.distributions import (
    COUNT,
    NON_NEGATIVE,
    POSITIVE,
    Distribution,
    Domain,
)
from harness.model.expressions import Expr, call
from harness.model.law import Law
from harness.spec import laws, unwritable
from harness.spec.builder import Builder
from harness.spec.columns import MATH
from harness.spec.data_functions import DATA_FUNCTIONS
from harness.spec.families import FAMILIES
from harness.spec.inputs import Axis
from harness.spec.observation import Observation
from harness.spec.pilot import Response
from harness.spec.syntax import Node, bind, parse

# What may follow the `|`: the arguments that each needs, and those that it may have.
_ADDITIONS = {
    "trials": (["x"], []),
    "weights": (["x"], ["scale"]),
    "se": (["x"], ["sigma"]),
    "cens": (["x"], ["y2"]),
    "trunc": ([], ["lb", "ub"]),
}
type Additions = dict[str, dict[str, Node]]


def _additions(right: Node) -> Additions:
    found: Additions = {}
    for node in right.children if right.kind == "sum" else (right,):
        name = node.value.removeprefix("resp_")
        if node.kind == "call" and (refusal := unwritable.refusal(name, "addition")):
            raise node.error(refusal)
        if node.kind != "call" or name not in _ADDITIONS:
            known = ", ".join(f"{name}()" for name in _ADDITIONS)
            raise node.error(f"after the `|` come any of {known}, joined with +.")
        if name in found:
            raise node.error(f"{name}() is given twice.")
        found[name] = bind(node, *_ADDITIONS[name], [])
        if not found[name]:
            raise node.error("trunc() needs lb, ub or both.")
    return found


def _is_on(flag: Node | None) -> bool:
    if flag and flag.text.upper() not in ("TRUE", "FALSE", "T", "F"):
        raise flag.error("expected TRUE or FALSE.")
    return flag is not None and flag.text.upper().startswith("T")


def _scaled(weight: Node, values: Array, rows: Array) -> Node:
    """Return weights whose mean is 1. Faulty ones stay as they are, to be refused by their name."""
    if values.min() < 0 or not values.any():
        return weight
    # Unlike mean(), sum() leaves out the rows that are dropped.
    by = "/ mean" if rows.all() else "* sum(1) / sum"
    return parse(f"({weight.written}) {by}({weight.written})", weight.place)


def _response(left: Node, family: str) -> tuple[Node, Node | None, Additions]:
    """Return the response, a binomial's number of trials, and all that follows the `|`."""
    stated: Additions = {}
    if left.is_binary("|"):
        right = left.children[1]
        # In `a > 0 | b > 0`, it means "or".
        first = right.children[0] if right.kind == "sum" else right
        if first.kind == "call" and first.value not in (*MATH, *DATA_FUNCTIONS.keys() - {"cens"}):
            left, stated = left.children[0], _additions(right)
    trials = stated.get("trials", {}).get("x")
    if left.is_call("cbind") and len(left.children) == 2:
        if trials:
            raise trials.error("cbind() already gives the number of trials.")
        left, trials = left.children[0], replace(left, kind="sum", value="+")
    has_trials = family in FAMILIES and FAMILIES[family].distribution.having("trials")
    if bool(has_trials) != (trials is not None):
        raise left.error(
            "trials need `family: binomial`."
            if trials
            else "a binomial response is written `r | trials(n)` or `cbind(successes, failures)`. "
            "For a yes/no response, use `family: bernoulli`."
        )
    return left, trials, stated


class LeftSide:
    def __init__(self, builder: Builder, formula: Node, family: str, axis: Axis) -> None:
        self.builder, self.formula, self.family, self.axis = builder, formula, family, axis
        self.response, self.trials, self._stated = _response(formula.children[0], family)
        weights, cens = (self._stated.get(name, {}) for name in ("weights", "cens"))
        if (weight := weights.get("x")) and _is_on(weights.get("scale")):
            weight = _scaled(weight, builder.columns.complete(weight, axis.rows), axis.rows)
        self.seen = Observation(builder, axis, self.response, weight, cens.get("x"), cens.get("y2"))
        builder.columns.weights[axis.rows] = self.seen.weights()[1]

    def arguments(self) -> dict[str, Expr]:
        """Check the response, and return the law's arguments that the data give."""
        inputs, distribution = self.builder.inputs, FAMILIES[self.family].distribution
        self.seen.column(distribution, self.family)
        if not any(self.builder.columns.sources(self.response)):
            raise self.response.error("the response must come from a column of the data.")
        if (error := self._error(distribution)) and not _is_on(self._stated["se"].get("sigma")):
            return {distribution.having("scale")[0]: error}
        if not self.trials:
            return {}
        return {"n": inputs.column(self.trials, self.axis, COUNT, "a number of trials")}

    def _error(self, distribution: Distribution) -> Expr | None:
        """Return the known standard errors."""
        if not (stated := self._stated.get("se")):
            return None
        if not distribution.is_location_scale:
            raise stated["x"].error("se() needs the family gaussian, student or skew_normal.")
        domain = NON_NEGATIVE if _is_on(stated.get("sigma")) else POSITIVE
        return self.builder.inputs.column(stated["x"], self.axis, domain, "a standard error")

    def informative_rows(self) -> Array:
        """Return the rows that say something. No other may sway a prior or hide an alias."""
        rows, numbers = self.axis.rows, self.builder.columns.numbers
        rows = rows & (self.builder.columns.weights > 0)
        if self.trials and not (rows := rows & (numbers(self.trials) > 0)).any():
            raise self.trials.error("every row has 0 trials.")
        return rows

    def _ends(self, rows: Array) -> Array | None:
        """Return what is known of each true value, and its truncation, if either hides anything."""
        stated, support = self._stated.get("trunc", {}), FAMILIES[self.family].distribution.support
        if not (stated or self.seen.cens):
            return None
        limits = np.tile(np.array([[support.low], [support.high]], float), int(rows.sum()))
        for limit, name, inner in zip(limits, ("lb", "ub"), (np.fmax, np.fmin), strict=True):
            if name in stated and self.builder.is_data(stated[name]):
                values = self.builder.columns.numbers(stated[name])
                limit[:] = inner(limit, np.broadcast_to(values, rows.shape)[rows])
        return np.array([np.clip(self.seen.ends(rows), *limits), limits])

    def observed(self, rows: Array, offset: Array, link: str) -> Response:
        """Return what the default priors are scaled to."""
        complete = self.builder.columns.complete
        trials = complete(self.trials, rows) if self.trials else np.ones(len(offset))
        weights = self.builder.columns.weights[rows]
        y, ends, error = complete(self.response, rows), self._ends(rows), 0.0
        if stated := self._stated.get("se"):
            error = float(np.sqrt(weighted.mean(complete(stated["x"], rows) ** 2, weights)))
        return Response(y, trials, offset, self.family, link, weights, ends, error)

    def add_likelihood(self, law: Law) -> None:
        builder = self.builder
        if (error := self._error(law.distribution)) and _is_on(self._stated["se"].get("sigma")):
            law = law.replacing(scale=call("sqrt", law["scale"] ** 2 + error**2))

        def bound(node: Node, name: str, domain: Domain) -> Expr:
            return laws.argument_of(builder, node, self.axis, domain, f"the {name} bound", None)

        if stated := self._stated.get("trunc"):
            given = {{"lb": "lower", "ub": "upper"}[name]: x for name, x in stated.items()}
            law = laws.bounded(builder, law, self.formula.children[0], given, bound)
        laws.add_likelihood(self.seen, law, self.formula)
