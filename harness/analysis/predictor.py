"""The expected response of a model, for other values of its columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis import category_checks, group_effects, joint
from harness.analysis.draws import defined, in_parts
from harness.analysis.held import held, in_kernels
from harness.analysis.priors import pooled
from harness.analysis.rows import alone, trials_of
from harness.analysis.supposed import Supposed
from harness.analysis.variables import Variables
from harness.arrays import Array, Values
from harness.data.cells import TRUTH
from harness.errors import InputError, listed
from harness.model import weighted
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Expr, walk
from harness.model.tree import Model, Parameter
from harness.spec.build import Problem
from harness.spec.columns import Columns

type Setting = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Scenario:
    """A setting as the model's inputs. Rows that have become alike are given once."""

    inputs: Values
    # Each row's share of the average.
    weights: Array
    # The groups' own columns, where they differ from those that were fitted.
    prior_inputs: Values


class Predictor:
    def __init__(self, problem: Problem, model: Model, mean: Expr) -> None:
        self.problem, self.likelihood = problem, model.likelihoods[0]
        self.model, self.mean = alone(model, self.likelihood), mean
        self._shared = [own.shared for own in problem.elsewhere.values() if own.shared]
        self._completed: tuple[Values, Values] = {}, {}
        self.variables = Variables(problem)
        # If there are any, the expected response is the probability of each.
        self.categories = category_checks.names_of(self.model)
        self._reads = self.model.reads(self.mean)
        self._upstream = group_effects.above(self.model, self._reads)

    @classmethod
    def of(cls, problem: Problem) -> Predictor | None:
        """Return the first likelihood's predictor; for a binomial, that of one trial."""
        for likelihood in problem.model.likelihoods[:1]:
            elsewhere = {name: own.mean for name, own in problem.elsewhere.items()}
            model = joint.marginal(problem.with_definitions(elsewhere))
            if not problem.spec.formula:
                model = held(model, problem.design.entries)
            mean = model.likelihoods[0].law.mean
            if mean and mean.dim == likelihood.response.dim and np.any(trials_of(problem.model)):
                return cls(problem, model, mean)
        return None

    @cached_property
    def _in_kernels(self) -> set[str]:
        design, is_written = self.problem.design, not self.problem.spec.formula
        names = in_kernels(self.problem.model) & design.entries.keys() if is_written else ()
        nodes = (node for name in names for node in design.entries[name].recipe.nodes)
        return {name for node in nodes for name in design.vocabulary.ancestors(node)}

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{self.problem.spec.place('analysis')}: {problem}")

    def _value(self, name: str, value: Any) -> Any:
        if name not in self.variables.numeric or isinstance(value, np.ndarray):
            return value
        try:
            return float(TRUTH.get(value.lower(), value) if isinstance(value, str) else value)
        except (TypeError, ValueError):
            raise self._refusal(f"{name} needs one number, not {value!r}.") from None

    def _changed(self, setting: Setting, at_average: bool) -> Columns:
        columns, variables = self.problem.columns, self.variables
        values = {name: self._value(name, value) for name, value in setting.items()}
        changed = Supposed(columns, values, variables.means(setting) if at_average else {})
        for name in setting.keys() - variables.numeric.keys():
            (level,) = changed.labels(node := variables.nodes[name]).seen(variables.rows)
            known = columns.labels(node).seen(columns.kept)
            if level not in known and not (name in variables.groups and columns.declared(node)):
                raise self._refusal(f"no row that was fitted has {name} = {level!r}.")
        return changed

    def _check(self, inputs: Values, setting: Setting) -> None:
        for name, values in inputs.items():
            item = self.model.inputs[name]
            if item.kind == "index" and (values < 0).any():
                raise self._refusal(
                    f"setting {listed(list(setting))} asks for a level of {item.target} that the"
                    " data do not have. Name a group that exists, with all of its columns."
                )
            if not np.isfinite(values).all() and np.isfinite(item.value).all():
                raise self._refusal(
                    f"a term of the model is not finite where {listed(list(setting))} is asked"
                    " for, as with the log of 0. Ask for a contrast between other values."
                )

    def scenario(self, setting: Setting, at_average: bool) -> Scenario:
        """Return the inputs with some columns set; the rest as observed, or at their averages."""
        changed, design = self._changed(setting, at_average), self.problem.design
        for name in setting.keys() & self._in_kernels:
            raise self._refusal(f"{name} is in a covariance, so its effect cannot be worked out.")
        rows, entries = self.variables.rows, sorted(design.entries.items())
        inputs = {
            name: design.by_row(name, changed, rows)
            for name, entry in entries
            if name in self._reads and entry.dim not in design.groups
        }
        weights = self.variables.weights
        if at_average:
            indexes = {n: x for n, x in inputs.items() if self.model.inputs[n].kind == "index"}
            inputs = {n: weighted.mean(x.T, weights)[None] for n, x in inputs.items()}
            weights = np.ones(1)
            if indexes:
                cells = pd.Series(
                    self.variables.weights, pd.MultiIndex.from_frame(pd.DataFrame(indexes))
                )
                cells = cells.groupby(list(indexes)).sum()
                inputs |= {n: cells.index.get_level_values(n).to_numpy() for n in indexes}
                weights = cells.to_numpy()
        own = [n for n, entry in entries if n in self._upstream and entry.dim in design.groups]
        only_set = self._changed(setting, False) if own else changed
        by_level = {name: self._by_level(name, only_set) for name in own}
        inputs |= by_level
        if at_average and not self.names_a_group(setting):
            for name in filter(lambda n: not self.model.inputs[n].target, own):
                mean = self.variables.average(design.by_row(name, changed, rows))
                inputs[name] = np.full(len(by_level[name]), mean)
                if not self._stuck({name: inputs[name]}):
                    by_level[name] = inputs[name]
        self._check(inputs, setting)
        differing = {n: x for n, x in by_level.items() if (x != self.model.data[n]).any()}
        if stuck := self._stuck(differing):
            raise self._refusal(
                f"{listed(list(setting))} changes the prior of {listed(stuck)} by more than a shift"
                " or a stretch, so its effect is not defined. Write the group's effect under"
                " `define`, as in a: gamma * u + e."
            )
        return Scenario(inputs, weights / weights.sum(), differing)

    def _by_level(self, name: str, changed: Columns) -> Array:
        """Return a group's input. Each row stays in the group that it was fitted in."""
        design = self.problem.design
        codes = design.codes(name, self.problem.columns, design.levels)
        return design.by_level(name, changed, codes, design.levels)

    def names_a_group(self, setting: Setting) -> bool:
        return any(name in setting for name in self.variables.groups)

    def _moving(self, inputs: Values, redrawn: list[Parameter]) -> list[Parameter]:
        changed = [*inputs, *(parameter.name for parameter in redrawn)]
        return group_effects.following(self.model, changed, self._upstream)

    def _stuck(self, inputs: Values) -> list[str]:
        return group_effects.rigid(self.model, inputs, self._moving(inputs, []))

    @cached_property
    def indexes(self) -> list[str]:
        """The inputs that pick a group's effect."""
        inputs = self.model.inputs.items()
        return [name for name, item in inputs if item.kind == "index" and name in self._upstream]

    @cached_property
    def population(self) -> list[Parameter]:
        """The effects that new groups would have: none, unless all the pooled ones are normal."""
        picked = [self.model.inputs[name] for name in self.indexes]
        dims, names = {item.target for item in picked}, pooled(self.model) & self._upstream
        effects = [p for p in self.model.parameters if p.name in names and p.dim in dims]
        singled_out = {item.target for item in picked if not item.dims}
        if any(not p.law.distribution.is_gaussian or p.dim in singled_out for p in effects):
            return []
        if effects and self._are_tied(effects):
            return []
        return [] if group_effects.rigid(self.model, (), self._moving({}, effects)) else effects

    def _are_tied(self, effects: list[Parameter]) -> bool:
        """Whether one group's response reads other groups' effects, so that none stands alone."""
        model, moving = self.model, self._moving({}, effects)
        roots = [self.mean, *(x for p in moving for x in p.law.exprs)]
        roots += [expr for name, expr in model.definitions.items() if name in self._upstream]
        names = {p.name for p in moving}
        nodes = [x for root in roots for x in walk(root) if model.parameters_in(x) & names]
        dims = (str(self.mean.dim), *self.problem.design.groups)
        return any(group_effects.ties(nodes, dim) for dim in dims)

    def fitted(self, draws: Values) -> Array:
        return np.asarray(evaluate(self.mean, Scope(self.model, draws)))

    def width(self, scenario: Scenario) -> int:
        """Return how many numbers one draw takes to evaluate."""
        groups = (self.model.size(self.model.inputs[name].target) for name in self.indexes)
        knots = (self.model.size(self.model.definitions[name].dim) for name in self._shared)
        by_row = max([self.model.size(*self.mean.dims[1:]), *knots])
        return max([len(scenario.weights) * by_row, *groups])

    def _with_shared(self, draws: Values) -> Values:
        """Add what is dear and the same in every scenario, which a curve has many of."""
        if self._shared and self._completed[0] is not draws:
            self._completed = draws, {**draws, **defined(self.model, self._shared, draws)}
        return self._completed[1] if self._shared else draws

    def average(self, draws: Values, scenario: Scenario, new_groups: bool = False) -> Array:
        """Return the mean over rows of the expected response, for each draw and any category."""
        redrawn = self.population if new_groups else []
        moving, found = self._moving(scenario.prior_inputs, redrawn), []
        # The same seed gives both sides of a contrast the same new groups.
        rng = np.random.default_rng(0)
        for part in in_parts(self._with_shared(draws), self.width(scenario)):
            means = []
            for new in group_effects.new_distances(self.model, redrawn, part, rng):
                effects = group_effects.moved(self.model, moving, part, scenario.prior_inputs, new)
                rows = self.fitted({**part, **effects, **scenario.inputs})
                if self.categories:
                    rows = rows.reshape(len(rows), -1, len(self.categories)).mT
                means.append((rows * scenario.weights).sum(axis=-1))
            found.append(np.mean(means, axis=0))
        return np.concatenate(found)
