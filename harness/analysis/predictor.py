"""The expected response of a model, for other values of its columns."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from harness.arrays import Array, Values
from harness.data.cells import TRUTH
from harness.errors import InputError
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Expr
from harness.model.tree import Likelihood
from harness.spec.build import Problem
from harness.spec.inputs import seen
from harness.spec.syntax import COMPARISONS, Node

_CELLS_AT_ONCE = 100_000


def expected(likelihood: Likelihood) -> Expr | None:
    """Return the expected response; for a binomial, that of one trial."""
    named = likelihood.law.named
    if likelihood.law.truncated or likelihood.law.distribution.name == "lognormal":
        return None
    return named.get("p") or named.get("mean") or named.get("loc")


class Predictor:
    def __init__(self, problem: Problem, mean: Expr) -> None:
        self.problem, self.model, self.columns, self.mean = (
            problem,
            problem.model,
            problem.columns,
            mean,
        )
        self.likelihood = problem.model.likelihoods[0]
        self._read = sorted(self.model.reads(mean) & problem.encoders.keys())

    @classmethod
    def of(cls, problem: Problem) -> Predictor | None:
        mean = expected(problem.model.likelihoods[0]) if problem.model.likelihoods else None
        return cls(problem, mean) if mean and mean.dim else None

    @cached_property
    def _direct(self) -> dict[str, Node]:
        """The columns that the predictor names itself."""
        spec = self.problem.spec
        roots = (
            [spec.formula.children[1]] if spec.formula else [next(iter(spec.likelihood.values()))]
        )
        own = {*spec.prior, *spec.define, *(() if spec.formula else spec.parameters)}
        names = [name for root in roots for name in root.names()]
        for name in names:
            if name.value in spec.define:
                names += spec.define[name.value].names()
        return {n.value: n for n in names if n.value not in own and any(self.columns.sources(n))}

    @cached_property
    def variables(self) -> dict[str, Node]:
        """Those columns, and the ones that they are made from."""
        found = dict(self._direct)
        for name in (names := list(found)):
            for inner in (
                self.columns.formulas[name].names() if name in self.columns.formulas else ()
            ):
                if inner.value not in found and any(self.columns.sources(inner)):
                    found[inner.value] = inner
                    names.append(inner.value)
        return found

    @cached_property
    def numeric(self) -> dict[str, Array]:
        """The values of each variable that the predictor uses as a number."""
        parts = [part for column in self.problem.terms.values() for part in column.parts]
        factors = [
            (*node.children, node)[0]
            for node, level in parts
            if level is not None and not node.is_call("cut")
        ]
        as_labels = {node.text for node in factors} | self.model.labels.keys() - {"term"}
        return {
            name: self.columns.numbers(node)
            for name, node in self.variables.items()
            if not self.columns.is_categorical(node) and name not in as_labels
        }

    def observed(self, name: str) -> Array:
        return np.asarray(self.numeric[name][self.columns.kept])

    def levels(self, name: str) -> list[Any]:
        if name in self.numeric:
            values = self.observed(name)
            return list(np.unique(values[~np.isnan(values)]).tolist())
        return list(seen(self.columns.labels(self.variables[name]), self.columns.kept))

    def enters_smoothly(self, name: str) -> bool:
        """Whether a variable reaches the predictor through no comparison, cut() or factor()."""
        spec = self.problem.spec
        nodes = [spec.formula or next(iter(spec.likelihood.values())), *spec.define.values()]
        nodes += [self.columns.formulas[x] for x in self.variables if x in self.columns.formulas]
        for node in nodes:
            is_step = node.is_binary(*COMPARISONS) or node.is_call(
                "cut", "factor", "as.factor", "C"
            )
            if is_step and name in self.columns.ancestors(node):
                return False
            nodes += node.children
        return True

    def _value(self, name: str, value: Any) -> Any:
        if name not in self.numeric or isinstance(value, np.ndarray):
            return value
        try:
            return float(TRUTH.get(value.lower(), value) if isinstance(value, str) else value)
        except (TypeError, ValueError):
            place = self.problem.spec.place("analysis")
            raise InputError(f"{place}: {name} needs one number, not {value!r}.") from None

    def inputs(self, setting: Mapping[str, Any], at_average: bool) -> dict[str, Array]:
        """Return the inputs with some columns set; the rest as observed, or at their averages."""
        means = {
            name: np.nanmean(self.observed(name))
            for name, node in self._direct.items()
            # A column that is made from others follows them.
            if at_average
            and name in self.numeric
            and not (self.columns.ancestors(node) - {name}) & {*setting, *self._direct}
        }
        values = {name: self._value(name, value) for name, value in setting.items()}
        changed = self.columns.replacing(values, means)
        inputs = {name: self.problem.encoders[name](changed) for name in self._read}
        if at_average:
            real = (name for name in inputs if self.model.inputs[name].kind == "real")
            inputs |= {name: inputs[name].mean(axis=0, keepdims=True) for name in real}
        return inputs

    def by_row(self, values: Values, inputs: Values) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(evaluate(self.mean, Scope(self.model, {**values, **inputs})))

    def average(self, values: Values, setting: Mapping[str, Any], at_average: bool) -> Array:
        """Return the mean over rows of the expected response, for each draw."""
        inputs = self.inputs(setting, at_average)
        count, rows = len(next(iter(values.values()))), max(map(len, inputs.values()), default=1)
        step = max(1, _CELLS_AT_ONCE // rows)
        parts = (
            {name: x[i : i + step] for name, x in values.items()} for i in range(0, count, step)
        )
        return np.concatenate([self.by_row(part, inputs).mean(axis=-1) for part in parts])

    def response(self) -> Array:
        """Return the observed response, on the scale of `mean`."""
        y, trials = (
            self.model.data[self.likelihood.response.name],
            self.likelihood.law.named.get("n"),
        )
        return np.asarray(
            y / np.maximum(evaluate(trials, self.model.data), 1) if trials else y, dtype=float
        )
