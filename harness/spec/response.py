"""The left side of a formula: the response, and what is said about it after `|`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.model.distributions import COUNT
from harness.model.expressions import Expr
from harness.model.law import Law
from harness.spec import laws
from harness.spec.builder import Builder
from harness.spec.families import FAMILIES
from harness.spec.inputs import Axis
from harness.spec.pilot import Response
from harness.spec.syntax import Node


def _response(left: Node, family: str) -> tuple[Node, Node | None]:
    """Return the response and, for a binomial, its number of trials."""
    trials = None
    if left.is_call("cbind") and len(left.children) == 2:
        left, trials = left.children[0], replace(left, kind="sum", value="+")
    elif left.is_binary("|") and left.children[1].is_call("trials") and left.children[1].children:
        left, trials = left.children[0], left.children[1].children[0]
    if bool(FAMILIES[family].distribution.having("trials")) != (trials is not None):
        raise left.error(
            "trials need `family: binomial`."
            if trials
            else "a binomial response is written `r | trials(n)` or `cbind(successes, failures)`. "
            "For a yes/no response, use `family: bernoulli`."
        )
    return left, trials


class LeftSide:
    def __init__(self, builder: Builder, formula: Node, family: str, axis: Axis) -> None:
        self.builder, self.formula, self.family, self.axis = builder, formula, family, axis
        self.response, self.trials = _response(formula.children[0], family)

    def arguments(self) -> dict[str, Expr]:
        """Check the response, and return the law's arguments that the data give."""
        inputs, support = self.builder.inputs, FAMILIES[self.family].distribution.support
        inputs.column(self.response, self.axis, support, f"a {self.family} response")
        if not any(self.builder.columns.sources(self.response)):
            raise self.response.error("the response must come from a column of the data.")
        if not self.trials:
            return {}
        return {"n": inputs.column(self.trials, self.axis, COUNT, "a number of trials")}

    def informative_rows(self) -> Array:
        """Return the rows that say something. No other may sway a prior or hide an alias."""
        rows, numbers = self.axis.rows, self.builder.columns.numbers
        if self.trials and not (rows := rows & (numbers(self.trials) > 0)).any():
            raise self.trials.error("every row has 0 trials.")
        return rows

    def observed(self, rows: Array, offset: Array, link: str) -> Response:
        """Return what the default priors are scaled to."""
        complete = self.builder.columns.complete
        trials = complete(self.trials, rows) if self.trials else np.ones(len(offset))
        return Response(complete(self.response, rows), trials, offset, self.family, link)

    def add_likelihood(self, law: Law) -> None:
        laws.add_likelihood(self.builder, self.response, law, self.formula, self.axis)
