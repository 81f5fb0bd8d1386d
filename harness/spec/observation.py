"""How a response was seen: each row's weight, and whether its value is only a bound."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.model.distributions import NON_NEGATIVE, REAL, Distribution, Domain, nesting
from harness.model.distributions.nesting import SIDES, CannotNest
from harness.model.expressions import Ref, call
from harness.model.law import Law
from harness.model.tree import Factor
from harness.spec.builder import Builder
from harness.spec.inputs import Axis
from harness.spec.syntax import Node, parse

# What a written-out likelihood takes beside its law's own arguments.
KEYWORDS = ("weight", "cens", "until")


@dataclass(frozen=True, eq=False)
class Observation:
    builder: Builder
    axis: Axis
    response: Node
    weight: Node | None = None
    cens: Node | None = None
    until: Node | None = None

    def __post_init__(self) -> None:
        for node in filter(None, (self.weight, self.cens, self.until)):
            if not self.builder.is_data(node):
                raise node.error("this must come from the data, and not from a parameter.")
        if self.until and not self.cens:
            raise self.until.error("`until` ends an interval, so it needs `cens` too.")

    def _input(self, node: Node, domain: Domain, role: str) -> tuple[Ref, Array]:
        ref = self.builder.inputs.column(node, self.axis, domain, role)
        return ref, self.builder.inputs.items[ref.name].value

    def _require(self, node: Node, valid: Array, rule: str) -> None:
        self.builder.inputs.check(node, self.axis, valid, rule)

    def weights(self) -> tuple[Ref | None, Array]:
        if not self.weight:
            return None, np.ones(int(self.axis.rows.sum()))
        ref, values = self._input(self.weight, NON_NEGATIVE, "a weight")
        if not values.any():
            raise self.weight.error("every row has a weight of 0.")
        return ref, values

    def _sides(self, cens: Node) -> tuple[Ref, Array]:
        """Return how each value was seen, as codes."""
        node = replace(cens, kind="call", value="cens", children=(cens,), keywords={})
        self.builder.columns.numbers(node)  # so that an error points at what was written
        node = parse(f"cens({cens.written})", cens.place)
        values = self.builder.columns.complete(node, self.axis.rows)
        self._require(
            node, np.isin(values, [*SIDES.values()]), f"it must be {nesting.SIDE.description}"
        )
        return self._input(node, nesting.SIDE, "it")

    def column(self, distribution: Distribution, name: str) -> Ref:
        """Return the response. A censored value may lie at the very end of the support."""
        support, role = distribution.support, f"a {name} response"
        if not self.cens:
            return self._input(self.response, support, role)[0]
        ref, values = self._input(self.response, support._replace(closed=True), role)
        is_bound = self._sides(self.cens)[1] != SIDES["none"]
        self._require(
            self.response,
            support.contains(values) | is_bound,
            f"{role} must be {support.description}",
        )
        return ref

    def ends(self, rows: Array) -> Array:
        """Return the least and the greatest that each true value can be, by its censoring."""
        numbers = self.builder.columns.numbers
        y = numbers(self.response)[rows]
        sides = self._sides(self.cens)[1][rows[self.axis.rows]] if self.cens else np.zeros(len(y))
        low = np.where(sides == SIDES["left"], -np.inf, y)
        high = np.where(sides == SIDES["right"], np.inf, y)
        if self.until and (is_interval := sides == SIDES["interval"]).any():
            # A faulty end is refused later.
            until = np.broadcast_to(numbers(self.until), rows.shape)[rows]
            high = np.where(is_interval, np.fmax(y, until), high)
        return np.array([low, high])

    def censored(self, law: Law, y: Array, low: Any, high: Any) -> Law:
        """Return the law of what was seen of values `y`, which lie between `low` and `high`."""
        assert self.cens is not None
        (side, codes), response = self._sides(self.cens), self.response
        support, more = law.distribution.support, []
        rule = "a {}-censored value must lie {} the {} that the response can be"
        is_possible = (codes != SIDES["left"]) | (y > low) | support.whole
        self._require(response, is_possible, rule.format("left", "above", "least"))
        is_possible = (codes != SIDES["right"]) | (y < high)
        self._require(response, is_possible, rule.format("right", "below", "most"))
        if (is_interval := codes == SIDES["interval"]).any():
            if not self.until:
                raise self.cens.error(
                    "an interval needs its upper end: cens(side, end) in a formula, or else until=."
                )
            # The other rows need no end.
            text = (
                f"ifelse(cens({self.cens.written}) == 2, {self.until.written}, {response.written})"
            )
            node = parse(text, self.until.place)
            self.builder.columns.complete(self.until, self._marked(is_interval))
            ends = self.builder.columns.complete(node, self.axis.rows)
            for valid, rule in (
                (ends > y, f"lie above {response.text}"),
                (ends <= high, "not lie above the most that the response can be"),
                ((ends == np.round(ends)) | (not support.whole), "be a whole number"),
            ):
                self._require(self.until, valid | ~is_interval, f"an interval's end must {rule}")
            more.append(self._input(node, REAL, "an interval's end")[0])
        try:
            law, sides = law.folded(), tuple(x for x, code in SIDES.items() if code in codes)
            form = nesting.censored(law.distribution, sides)
        except CannotNest as error:
            raise self.cens.error(str(error)) from None
        return Law(form, (*law.arguments, side, *more))

    def _marked(self, chosen: Array) -> Array:
        """Return some of the axis's rows as rows of the table."""
        rows = self.axis.rows.copy()
        rows[rows] = chosen
        return rows

    def weighted(self, factor: Factor) -> Factor:
        """Count a normaliser as often as its row. A row that does not count rules nothing out."""
        weight, values = self.weights()
        if weight is None:
            return factor
        term = factor.expr if factor.role == "guard" else weight * factor.expr
        if factor.expr.dims and not values.all():
            term = call("where", call("positive", weight), term, 0)
        return replace(factor, expr=term)
