"""One linear predictor: the right side of a formula."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from harness.arrays import Array
from harness.model.distributions import EXTENDED
from harness.model.expressions import Expr, total
from harness.spec import terms
from harness.spec.autoregression import with_residuals
from harness.spec.basis import Basis
from harness.spec.columns import is_basis
from harness.spec.defaults import Defaults
from harness.spec.groups import Grouping
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.pilot import Groups
from harness.spec.population import Population, identified
from harness.spec.processes import Process
from harness.spec.recipes import Column
from harness.spec.smooths import Smooth
from harness.spec.syntax import Node

# Makes the defaults, given the population's columns, their values and the groups.
type Scaling = Callable[[Basis | None, list[Array], list[Groups]], Defaults]


class Component(Protocol):
    """A term that has parameters of its own, as a group term has."""

    def parts(self, defaults: Defaults) -> list[Expr]:
        """Add the parameters, and return their parts of the predictor."""


class Predictor:
    """Is made in two steps, since a prior of any predictor may name the family's parameters."""

    def __init__(self, naming: Naming, axis: Axis, formula: Node) -> None:
        self.naming, self.builder, self.axis, self.formula = naming, naming.builder, axis, formula
        self.terms = terms.expand(formula.children[1])
        # The population terms but the intercept, by the names of their coefficients.
        self.columns: dict[str, Column] = {}
        # What stands in for the intercept, in a cumulative family.
        self.thresholds: Expr | None = None

    def exposed(self, rows: Array) -> Array:
        """Return those of the rows whose offsets are finite."""
        for offset in self.terms.offsets:
            if not (rows := rows & ~np.isinf(self.builder.columns.numbers(offset))).any():
                raise offset.error("this offset is infinite in every row.")
        return rows

    def offset(self, rows: Array) -> Array:
        each = (self.builder.columns.complete(node, rows) for node in self.terms.offsets)
        return sum(each, np.zeros(int(rows.sum())))

    def refuse(self, response: Node) -> None:
        used = [node for term in self.terms.terms for node in term.values()]
        bases = filter(is_basis, [*used, *self.terms.special.values()])
        for node in [*used, *(x for call in bases for x in call.children)]:
            if terms.key_of(node) == terms.key_of(response):
                raise node.error("the response cannot be one of its own predictors.")

    def prepare(self, rows: Array, scaling: Scaling) -> None:
        """Work out the columns and the defaults from the rows that say something."""
        design = terms.design(self.terms, self.builder.columns, self.axis.rows)
        special = [(self.naming, self.axis, node) for node in self.terms.special.values()]
        smooths = [Smooth(*x) for x in special if x[2].is_call("s")]
        self._room = {x: room for smooth in smooths for x, room in smooth.straight().items()}
        self.basis, values = identified([*design, *self._room], self.naming, rows)
        groupings = self._groupings(rows)
        self._components: list[Component] = [*smooths, *groupings]
        self._components += [Process(*x) for x in special if x[2].is_call("gp")]
        self.defaults = scaling(self.basis, values, [x.groups for x in groupings])

    def lower(self, thresholds: str | None = None) -> Expr:
        """Add the parameters, and return the predictor on the scale of the link."""
        parts = []
        if self.basis:
            population = Population(self.naming, self.axis, self.basis, self.defaults, self._room)
            parts = population.parts(thresholds)
            self.thresholds = population.thresholds
            named = zip(population.names, self.basis.columns, strict=True)
            self.columns = {name: column for name, column in named if column.parts}
        parts += [part for own in self._components for part in own.parts(self.defaults)]
        if not (parts or thresholds):
            raise self.formula.error("the formula has no terms.")
        parts += [self.builder.inputs.column(x, self.axis, EXTENDED) for x in self.terms.offsets]
        for node in (x for x in self.terms.special.values() if x.is_call("ar")):
            left, response = self.formula.children[0], self.defaults.response
            parts = with_residuals(self.naming, self.axis, node, left, response, total(parts))
        self.eta = self.builder.add_definition(f"{self.naming.prefix}eta", total(parts))
        return self.eta

    def _groupings(self, rows: Array) -> list[Grouping]:
        found: dict[frozenset[str], Grouping] = {}
        for term in self.terms.grouped:
            for key, group in terms.groupings(term.children[1]).items():
                found.setdefault(key, Grouping(self.naming, self.axis, rows, group)).add(term)
        return list(found.values())
