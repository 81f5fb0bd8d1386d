"""The columns that a model's expected response depends on, and the rows that it is about."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.analysis.rows import alone, weights_of, with_trials
from harness.arrays import Array
from harness.model import weighted
from harness.model.distributions import WRITABLE
from harness.model.expressions import Ref, names_in
from harness.model.law import Law
from harness.spec import laws, observation
from harness.spec.build import Problem
from harness.spec.syntax import COMPARISONS, Node

_OF_ROWS = ["where", *observation.KEYWORDS]


def _inside(nodes: Iterable[Node]) -> list[Node]:
    found = list(nodes)
    for node in found:
        named = (x for key, x in node.keywords.items() if key != "by" or node.is_call("s"))
        # The residuals before a row have no part in its expected response.
        found += [] if node.is_call("ar") else [*node.children, *named]
    return found


def _setting_the_mean(node: Node, law: Law) -> Node:
    """Return a written law, with only the arguments that its expected value depends on."""
    given = {key: x for key, x in node.keywords.items() if key not in _OF_ROWS}
    if not node.is_call(*WRITABLE) or law.truncated:
        return replace(node, keywords=given)
    distribution, given = laws.written(node, _OF_ROWS)
    assert distribution.mean is not None
    read = names_in(distribution.mean(*(Ref((), name) for name in distribution.arguments)))
    return replace(node, children=(), keywords={key: x for key, x in given.items() if key in read})


class Variables:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.columns, spec = problem, problem.columns, problem.spec
        if spec.formula:
            mean = problem.model.likelihoods[0].law.mean
            read = problem.model.reads(*filter(None, [mean]))
            sides = tuple(node for eta, node in problem.right_sides if names_in(eta) <= read)
            self._root, self.where = replace(spec.formula, kind="sum", children=sides), None
        else:
            node, law = next(iter(spec.likelihood.values())), problem.model.likelihoods[0].law
            self._root, self.where = _setting_the_mean(node, law), node.keywords.get("where")
        # A group's columns reach the response through the prior of its effects too.
        grouped = {name: x for name, x in spec.parameters.items() if "by" in x.keywords}
        self._meanings = spec.define | ({} if spec.formula else grouped)

    @cached_property
    def rows(self) -> Array:
        """The table's rows that the likelihood applies to, less any with no trials."""
        own = np.flatnonzero(self.columns.meeting(self.where))
        model, rows = self.problem.model, np.zeros(len(self.columns.kept), dtype=bool)
        rows[own[with_trials(model, model.likelihoods[0])]] = True
        return rows

    @cached_property
    def weights(self) -> Array:
        """How many times each of those rows counts."""
        return weights_of(alone(self.problem.model, self.problem.model.likelihoods[0]))

    def average(self, values: Array) -> float:
        """Return the mean of those rows' values, but for any that are missing."""
        is_known = ~np.isnan(values)
        return (
            float(weighted.mean(values[is_known], self.weights[is_known]))
            if is_known.any()
            else np.nan
        )

    def _reach(self, root: Node, through_columns: bool) -> list[Node]:
        """Return all the syntax that an expression is made of, with its names followed."""
        meanings = self._meanings | (self.columns.formulas if through_columns else {})
        nodes = _inside([root])
        for node in nodes:
            if node.kind == "name" and node.value in meanings:
                nodes += _inside([meanings.pop(node.value)])
        return nodes

    def _columns_in(self, nodes: list[Node]) -> dict[str, Node]:
        spec = self.problem.spec
        own = {*spec.prior, *spec.define, *(() if spec.formula else spec.parameters)}
        names = (node for node in nodes if node.kind == "name" and node.value not in own)
        return {name.value: name for name in names if any(self.columns.sources(name))}

    @cached_property
    def direct(self) -> dict[str, Node]:
        """The columns that the model names itself."""
        return self._columns_in(self._reach(self._root, False))

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Those columns, and the ones that they are made from."""
        return self._columns_in(self._reach(self._root, True))

    @cached_property
    def idle(self) -> set[str]:
        """The columns of further formulas that leave the expected response as it is."""
        nodes = [x for _, side in self.problem.right_sides for x in self._reach(side, True)]
        return self._columns_in(nodes).keys() - self.nodes.keys()

    @cached_property
    def groups(self) -> list[str]:
        """The columns that pick a group's effect."""
        nodes = self._reach(self._root, False)
        if self.problem.spec.formula:
            sides = self._root.children
            nodes = [x for side in sides for x in (side.children if side.kind == "sum" else [side])]
            picks = [node for node in nodes if node.is_binary("|", "||")]
        else:
            picks = [node for node in nodes if node.kind == "index"]
        return list(self._columns_in(_inside(x for node in picks for x in node.children[1:])))

    @cached_property
    def numeric(self) -> dict[str, Array]:
        """The values, on every row of the table, of each column that is used as a number."""
        parts = [part for column in self.problem.terms.values() for part in column.parts]
        factors = [
            (*node.children, node)[0]
            for node, level in parts
            if isinstance(level, str) and not node.is_call("cut")
        ]
        as_labels = {*(node.text for node in factors), *self.groups}
        return {
            name: self.columns.numbers(node)
            for name, node in self.nodes.items()
            if not self.columns.is_categorical(node) and name not in as_labels
        }

    def observed(self, name: str) -> Array:
        return np.asarray(self.numeric[name][self.rows])

    def levels(self, name: str) -> list[Any]:
        if name in self.numeric:
            values = self.observed(name)
            return list(np.unique(values[~np.isnan(values)]).tolist())
        return list(self.columns.labels(self.nodes[name]).seen(self.rows))

    def means(self, named: Iterable[str]) -> dict[str, float]:
        """Return the averages of the numbers. A column that is made from others follows them."""
        leading = {*named, *self.direct}
        return {
            name: self.average(self.observed(name))
            for name, node in self.direct.items()
            if name in self.numeric
            and not (self.columns.vocabulary.ancestors(node) - {name}) & leading
        }

    def has_steps(self, name: str) -> bool:
        """Whether a column is the variable of a mo() term."""
        calls = (node for node in self._reach(self._root, False) if node.is_call("mo"))
        return any(x.text == name for node in calls for x in node.children)

    def enters_smoothly(self, name: str) -> bool:
        """Whether a column reaches the response through no comparison, cut() or factor()."""
        return not any(
            name in self._columns_in(self._reach(node, True))
            for node in self._reach(self._root, True)
            if node.is_binary(*COMPARISONS) or node.is_call("cut", "factor", "as.factor", "C")
        )
