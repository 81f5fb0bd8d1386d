"""Lowers a formula to the same parameters and likelihood that could be written out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.errors import InputError, suggestion
from harness.model.distributions import COUNT, EXTENDED, WRITABLE
from harness.model.expressions import Expr, total
from harness.model.law import Law
from harness.spec import laws, terms
from harness.spec.builder import Builder
from harness.spec.defaults import Defaults
from harness.spec.families import FAMILIES, LINKS
from harness.spec.groups import Grouping
from harness.spec.naming import Naming
from harness.spec.pilot import Response
from harness.spec.population import SHARED_PRIOR, Population, identified
from harness.spec.recipes import Column
from harness.spec.syntax import Node


def _response(left: Node, family: str) -> tuple[Node, Node | None]:
    """Return the response and, for a binomial, its number of trials."""
    trials = None
    if left.is_call("cbind") and len(left.children) == 2:
        left, trials = left.children[0], replace(left, kind="sum", value="+")
    elif left.is_binary("|") and left.children[1].is_call("trials") and left.children[1].children:
        left, trials = left.children[0], left.children[1].children[0]
    if bool(WRITABLE[family].having("trials")) != (trials is not None):
        raise left.error(
            "trials need `family: binomial`."
            if trials
            else "a binomial response is written `r | trials(n)` or `cbind(successes, failures)`. "
            "For a yes/no response, use `family: bernoulli`."
        )
    return left, trials


class Lowering:
    def __init__(self, builder: Builder, formula: Node) -> None:
        self.builder, self.inputs, self.spec = builder, builder.inputs, builder.spec
        if not formula.is_binary("~"):
            raise formula.error("expected a formula, such as y ~ x + (1 | group).")
        self.formula = formula
        self.family = self.spec.option("family", FAMILIES) or "normal"
        links = FAMILIES[self.family].links
        self.link = self.spec.option("link", links) or links[0]
        self.axis = self.inputs.rows("", None)
        self.terms = terms.expand(formula.children[1])
        self.response, self.trials = _response(formula.children[0], self.family)
        self.naming = Naming(builder)
        # The population terms but the intercept, by the names of their coefficients.
        self.columns: dict[str, Column] = {}

    def lower(self) -> None:
        builder, naming, family = self.builder, self.naming, FAMILIES[self.family]
        distribution = WRITABLE[self.family]
        self.inputs.column(
            self.response, self.axis, distribution.support, f"a {self.family} response"
        )
        arguments: dict[str, Expr] = {}
        if self.trials:
            arguments["n"] = self.inputs.column(self.trials, self.axis, COUNT, "a number of trials")
        rows = self._informative_rows()
        response = self._observed(rows)
        self._check_response()
        design = terms.design(self.terms, builder.columns, self.axis.rows)
        basis, values = identified(design, naming, rows)
        groupings = self._groupings(rows)
        defaults = Defaults(response, basis, values, [x.groups for x in groupings])
        others = {}
        for argument, (wish, template) in family.others.items():
            name = naming.name(wish)
            others[argument] = (
                name,
                naming.claim(name) or naming.default(name, defaults.other(template)),
            )
            naming.declare(*others[argument])
        hyperparameters = naming.mentioned & naming.stated.keys() - naming.claimed
        for name in hyperparameters:
            naming.declare(name, naming.stated[name])
        parts = []
        if basis:
            population = Population(naming, self.axis, basis, defaults)
            parts = population.parts()
            named = zip(population.names, basis.columns, strict=True)
            self.columns = {name: column for name, column in named if column.parts}
        parts += [part for grouping in groupings for part in grouping.parts(defaults)]
        if not parts:
            raise self.formula.error("the formula has no terms.")
        parts += [self.inputs.column(node, self.axis, EXTENDED) for node in self.terms.offsets]
        arguments |= {key: naming.scalar(name, prior) for key, (name, prior) in others.items()}
        self.predictor = builder.add_definition("eta", total(parts))
        arguments[family.mean] = LINKS[self.link].inverse(self.predictor)
        law = Law(distribution, tuple(arguments[name] for name in distribution.arguments))
        laws.add_likelihood(builder, self.response, law, self.formula, self.axis)
        for name, node in naming.stated.items():
            if name not in {*naming.claimed, *hyperparameters, SHARED_PRIOR}:
                hint = suggestion(name, [*builder.outputs, SHARED_PRIOR])
                raise InputError(f"{node.place}: the formula has no parameter {name!r}.{hint}")

    def _informative_rows(self) -> Array:
        """Return the rows with trials and exposure. No other may sway a prior or hide an alias."""
        rows, numbers = self.axis.rows, self.builder.columns.numbers
        if self.trials and not (rows := rows & (numbers(self.trials) > 0)).any():
            raise self.trials.error("every row has 0 trials.")
        for offset in self.terms.offsets:
            if not (rows := rows & ~np.isinf(numbers(offset))).any():
                raise offset.error("this offset is infinite in every row.")
        return rows

    def _observed(self, rows: Array) -> Response:
        complete, ones = self.builder.columns.complete, np.ones(int(rows.sum()))
        offset = sum((complete(node, rows) for node in self.terms.offsets), 0 * ones)
        trials = complete(self.trials, rows) if self.trials else ones
        return Response(complete(self.response, rows), trials, offset, self.family, self.link)

    def _check_response(self) -> None:
        if not any(self.builder.columns.sources(self.response)):
            raise self.response.error("the response must come from a column of the data.")
        for term in self.terms.terms:
            if own := term.get(terms.key_of(self.response)):
                raise own.error("the response cannot be one of its own predictors.")

    def _groupings(self, rows: Array) -> list[Grouping]:
        found: dict[frozenset[str], Grouping] = {}
        for term in self.terms.grouped:
            for key, group in terms.groupings(term.children[1]).items():
                found.setdefault(key, Grouping(self.naming, self.axis, rows, group)).add(term)
        return list(found.values())
