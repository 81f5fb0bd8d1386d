"""The part of a model that a new row goes through: one likelihood's law, and all that it reads."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import replace

from harness.analysis.group_effects import above, ties
from harness.arrays import Values
from harness.data.table import Table
from harness.errors import InputError, listed
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Expr, Ref, number, operands, transform, walk
from harness.model.tree import Likelihood, Parameter
from harness.spec.build import Problem
from harness.spec.design import Design
from harness.spec.schema import choice
from harness.spec.syntax import Node


def title_of(design: Design, likelihood: Likelihood) -> str:
    entry = design.entries.get(likelihood.response.name)
    return entry.recipe.nodes[0].text if entry else likelihood.response.name


def _without(condition: Node | None, design: Design, headers: set[str]) -> Node | None:
    """Return a condition less those of its parts that read these columns."""
    if condition and condition.is_binary("&"):
        first, second = (_without(part, design, headers) for part in condition.children)
        return replace(condition, children=(first, second)) if first and second else first or second
    reads = {name.value for name in design.vocabulary.leaves(condition)} if condition else set()
    return None if reads & headers else condition


class Response:
    def __init__(self, problem: Problem, name: str | None, table: Table) -> None:
        self.problem, design = problem, problem.design
        known = {name: own for name, own in problem.elsewhere.items() if own.sd}
        # The standard normals that each new row draws for itself.
        self.noises = [f"noise of {name}" for name in known]
        fitted = problem.with_definitions(
            {
                name: own.mean + own.sd * Ref(own.mean.dims, noise)
                for noise, (name, own) in zip(self.noises, known.items(), strict=True)
                if own.sd
            }
        )
        # How many numbers lie behind each row's predictor.
        self.knots = max(
            (fitted.size(fitted.definitions[x.shared].dim) for x in known.values() if x.shared),
            default=1,
        )
        titles = [title_of(design, item) for item in fitted.likelihoods]
        self.title = titles[0] if name is None else choice(name, titles, "response")
        likelihood = fitted.likelihoods[titles.index(self.title)]
        self.dims, self.dim = likelihood.response.dims, likelihood.response.dims[0]
        self.notes: list[str] = []
        if name is None and len(titles) > 1:
            self.notes.append(f"The model also has {listed(titles[1:])}: set `response` for those.")
        own = set(design.headers([likelihood.response.name], with_axes=False))
        self.condition = _without(design.conditions[self.dim], design, own)
        self.design = replace(design, conditions={**design.conditions, self.dim: self.condition})
        law = likelihood.law.uncensored()
        if trials := law.first("trials"):
            headers = design.headers(fitted.reads(trials) & design.entries.keys(), with_axes=False)
            # cbind(successes, failures) has trials only where the response is known.
            if own & set(headers) and not any(map(table.find, headers)):
                law = law.replacing(trials=number(1))
                self.notes.append(f"The table has no {listed(headers)}, so each row is one trial.")
        # What is worked out from a group's fitted levels, such as a["AITKIN"], by name.
        self._pinned: dict[str, Expr] = {}
        self.model = fitted.mapped(lambda expr: transform(expr, self._pin))
        self.law = law.map(lambda expr: transform(expr, self._pin))
        self.reads = above(self.model, self.model.reads(*self.law.exprs))
        self.inputs = [name for name in design.entries if name in self.reads]
        if not self.is_separable(self.dim) or self.parameters_along(self.dim):
            raise self._tied()

    def _tied(self) -> InputError:
        return InputError(
            f"This run cannot predict: its model ties {self.title} to the rows that were fitted."
        )

    def require_free_rows(self, drawable: Container[str]) -> None:
        """Refuse new rows if each needs a parameter that cannot be drawn alone, or earlier rows."""
        for dim, node in self.design.groups.items():
            is_read = any(self.model.inputs[name].target == dim for name in self.inputs)
            if node.is_call("row") and is_read and dim not in drawable:
                raise self._tied()

    def _pin(self, node: Expr) -> Expr:
        axes = self.design.groups.keys() | self.design.conditions.keys()
        if axes.intersection(node.dims) or not any(x.dim in axes for x in operands(node)):
            return node
        self._pinned[name := f"pinned {len(self._pinned)}"] = node
        return Ref(node.dims, name)

    def with_pinned(self, draws: Values) -> Values:
        scope = Scope(self.problem.model, draws)
        for name, expr in self._pinned.items():
            scope[name] = evaluate(expr, scope)
        return {name: scope[name] for name in (*draws, *self._pinned) if name in self.reads}

    def nodes(self) -> Iterator[Expr]:
        model, roots = self.model, list(self.law.exprs)
        roots += [expr for name, expr in model.definitions.items() if name in self.reads]
        roots += [x for p in model.parameters if p.name in self.reads for x in p.law.exprs]
        return (node for root in roots for node in walk(root))

    def parameters_along(self, dim: str) -> list[Parameter]:
        return [p for p in self.model.parameters if p.name in self.reads and p.dim == dim]

    def is_separable(self, dim: str) -> bool:
        """Whether each row or level stands alone, so that some can be left out or added."""
        fixed = (self.reads & self.model.inputs.keys()) - self.design.entries.keys()
        if any(dim in self.model.inputs[name].dims for name in fixed):
            return False
        if any(p.law.ordered or not p.term_dims for p in self.parameters_along(dim)):
            return False
        return not ties(list(self.nodes()), dim)

    @property
    def across(self) -> str | None:
        """The dimension of the categories, or of the elements of a response that has several."""
        mean = self.law.mean
        return next((x for x in (*self.dims, *(mean.dims if mean else ())) if x != self.dim), None)

    @property
    def has_categories(self) -> bool:
        return self.across is not None and len(self.dims) == 1

    @property
    def labels(self) -> list[str]:
        """The labels along `across`."""
        numbers = range(1, self.model.size(self.across) + 1) if self.across else ()
        return list(self.model.labels.get(str(self.across)) or map(str, numbers))
