"""Lowers a formula to the same parameters and likelihood that could be written out."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from harness.arrays import Array
from harness.errors import InputError, suggestion
from harness.model.distributions import COUNT, REAL, WRITABLE
from harness.model.expressions import Expr, Product, Ref, Take, names_in, number, total
from harness.model.tree import Input, Law, Output, unused
from harness.spec import laws, terms, written
from harness.spec.builder import Builder
from harness.spec.columns import CONSTANTS, Columns
from harness.spec.correlation import Correlation
from harness.spec.families import CORRELATION_PRIOR, FAMILIES, LINKS, Defaults
from harness.spec.syntax import Node, parse, slug
from harness.spec.terms import Column

SHARED_PRIOR = "coefficients"


def _response(left: Node, family: str) -> tuple[Node, Node | None]:
    """Return the response and, for a binomial, its number of trials."""
    trials = None
    if left.is_call("cbind") and len(left.children) == 2:
        left, trials = left.children[0], replace(left, kind="sum", value="+")
    elif left.is_binary("|") and left.children[1].is_call("trials") and left.children[1].children:
        left, trials = left.children[0], left.children[1].children[0]
    if (family == "binomial") != (trials is not None):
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
        # The priors that no term has claimed yet. What is left is a prior's own parameter.
        self.stated = dict(self.spec.parameters)
        self.names: set[str] = set()
        self.columns: dict[str, Column] = {}
        self._labels: dict[str, str] = {}

    def _values(self, node: Node) -> Array:
        return self.builder.columns.complete(node, self.axis.rows)

    def _name(self, name: str) -> str:
        self.names.add(name := unused(name, {*self.names, *self.spec.prior, *self.spec.define}))
        return name

    def _prior(self, name: str, default: str, *aliases: str) -> Node:
        stated = [self.stated.pop(key) for key in (name, *aliases) if key in self.stated]
        return stated[0] if stated else parse(default, self.spec.place(f"default prior of {name}"))

    def _declare(self, name: str, prior: Node) -> None:
        self.inputs.taken.add(name)
        written.declare_parameters(self.builder, {name: prior})

    def _scalar(self, name: str, prior: Node, label: str | None = None) -> Expr:
        if "by" in prior.keywords:
            raise prior.error("this parameter has one value. For groups, add a term (1 | group).")
        self._declare(name, prior)
        expr = self.builder.meaning(name, prior)
        self.builder.outputs[name] = replace(self.builder.outputs[name], label=label or name)
        return expr

    def _column(self, column: Column) -> Expr:
        encoder = partial(column.values, rows=self.axis.rows)
        item = Input(encoder(self.builder.columns), (self.axis.dim,))
        return self.inputs.add(f"x_{column.name}", item, encoder)

    def lower(self) -> None:
        builder, rows, family = self.builder, self.axis.rows, FAMILIES[self.family]
        distribution = WRITABLE[self.family]
        self.inputs.column(
            self.response, self.axis, distribution.support, f"a {self.family} response"
        )
        arguments: dict[str, Expr] = {}
        if self.trials:
            arguments["n"] = self.inputs.column(self.trials, self.axis, COUNT, "a number of trials")
        offset = sum(map(self._values, self.terms.offsets), np.zeros(int(rows.sum())))
        y, trials = self._values(self.response), self._values(self.trials) if self.trials else None
        self.defaults = Defaults.of(y, trials, offset, self.family, self.link)
        self._check_response()
        others = {
            argument: (self._name(name), self._prior(name, self.defaults.other(default)))
            for argument, (name, default) in family.others.items()
        }
        for name, prior in others.values():
            self._declare(name, prior)
        self._declare_hyperparameters()
        parts = self._population_terms()
        for term in self.terms.grouped:
            for group in terms.groupings(term.children[1]):
                parts += self._group_terms(term, group)
        if not parts:
            raise self.formula.error("the formula has no terms.")
        parts += [self.inputs.column(node, self.axis, REAL) for node in self.terms.offsets]
        arguments |= {key: self._scalar(name, prior) for key, (name, prior) in others.items()}
        self.predictor = builder.add_definition("eta", total(parts))
        arguments[family.mean] = LINKS[self.link].inverse(self.predictor)
        law = Law(distribution, tuple(arguments[name] for name in distribution.arguments))
        laws.add_likelihood(builder, self.response, law, self.formula, self.axis)
        for name, node in self.stated.items():
            if name not in self._hyperparameters and name != SHARED_PRIOR:
                hint = suggestion(name, [*builder.outputs, SHARED_PRIOR])
                raise InputError(f"{node.place}: the formula has no parameter {name!r}.{hint}")

    def _check_response(self) -> None:
        if not any(self.builder.columns.sources(self.response)):
            raise self.response.error("the response must come from a column of the data.")
        for term in self.terms.terms:
            if own := term.get("".join(self.response.text.split())):
                raise own.error("the response cannot be one of its own predictors.")

    def _declare_hyperparameters(self) -> None:
        """Declare each parameter that has a stated prior and is named in another prior."""
        priors = self.spec.parameters.values()
        mentioned = self._mentioned = {name.value for node in priors for name in node.free_names()}
        self._hyperparameters = mentioned & self.stated.keys()
        for name in self._hyperparameters:
            self._declare(name, self.stated[name])

    def _population_terms(self) -> list[Expr]:
        builder, rows = self.builder, self.axis.rows
        intercept = self._name("Intercept") if self.terms.intercept else None
        shared = self.stated.get(SHARED_PRIOR)
        blocks: dict[str, dict[str, Node]] = {}
        singles: dict[str, Node] = {}
        for column in terms.design(self.terms, builder.columns, rows):
            x = column.values(builder.columns, rows)
            if not x.any() and len(column.parts) > 1:
                continue  # An empty cell of an interaction.
            if np.ptp(x) == 0 and (intercept or not x.any()):
                raise column.parts[0][0].error(
                    f"{column.label} is {x[0]:g} in every row, so it explains nothing."
                )
            self.columns[name := self._name(column.name)] = column
            is_taken = column.label != name and column.label in self.names
            self._labels[name] = f"`{column.label}`" if is_taken else column.label
            default = self.defaults.coefficient(x, bool(intercept))
            is_own = name in self.stated or self._labels[name] in self.stated
            prior = (
                self._prior(name, default, self._labels[name]) if is_own or not shared else shared
            )
            distribution, given = laws.written(prior, [])
            is_plain = distribution.support is REAL and distribution.name != "uniform"
            is_fixed = all(n.value in {*self.spec.prior, *CONSTANTS} for n in prior.free_names())
            is_plain &= len(given) == len(distribution.arguments) and name not in self._mentioned
            if is_plain and (is_fixed or prior is shared):
                blocks.setdefault(distribution.name if is_fixed else "", {})[name] = prior
            else:
                singles[name] = prior
                self._declare(name, prior)
        parts = list(map(self._block, blocks.values()))
        for name, prior in singles.items():
            parts.append(
                self._scalar(name, prior, self._labels[name]) * self._column(self.columns[name])
            )
        if intercept:
            parts.insert(0, self._intercept(intercept, parts))
        order = [name for name in (intercept, *self.columns) if name]
        builder.outputs = {name: builder.outputs[name] for name in order} | builder.outputs
        return parts

    def _block(self, priors: dict[str, Node]) -> Expr:
        """Add the coefficients that share a family of priors, as one vector."""
        builder, inputs, rows = self.builder, self.inputs, self.axis.rows
        members = [self.columns[name] for name in priors]
        dim = inputs.dimension("term", tuple(column.label for column in members))
        name, first = (
            inputs.claim(unused("beta", self.names | inputs.taken)),
            next(iter(priors.values())),
        )
        if builder.is_data(first):
            each = [laws.law_of(builder, prior, None, None, []) for prior in priors.values()]
            arguments = [
                inputs.add(
                    f"{name}_{key}",
                    Input(np.array([laws.fixed(builder, law.named[key]) for law in each]), (dim,)),
                )
                for key in each[0].named
            ]
            law = Law(each[0].distribution, tuple(arguments))
        else:
            law = laws.law_of(builder, first, None, name, [])
        vector = laws.add_parameter(builder, name, law, first, dim)
        for position, (member, prior) in enumerate(priors.items()):
            label = self._labels[member]
            builder.outputs[member] = Output(
                member, label, None, vector, True, prior.text, position
            )
            builder.makers[member] = partial(
                builder.element, vector, position, f"{member}_position"
            )

        def encoder(columns: Columns) -> Array:
            return np.column_stack([column.values(columns, rows) for column in members])

        matrix = inputs.add("X", Input(encoder(builder.columns), (self.axis.dim, dim)), encoder)
        return Product(self.axis.dim, matrix.name, vector)

    def _intercept(self, name: str, slopes: list[Expr]) -> Expr:
        builder, is_stated = self.builder, name in self.stated
        prior = self._prior(name, self.defaults.intercept())
        if is_stated or not slopes:
            return self._scalar(name, prior)
        self.inputs.taken.add(name)
        law = laws.law_of(builder, prior, None, name, [])
        loc = law.arguments[0] - total([self._at_means(part) for part in slopes])
        ref = laws.add_parameter(
            builder, name, replace(law, arguments=(loc, law.arguments[1])), prior, None
        )
        builder.outputs[name] = Output(
            name, name, None, ref, True, f"{prior.text} at the predictors' means"
        )
        builder.makers[name] = lambda: ref
        return ref

    def _at_means(self, part: Expr) -> Expr:
        name = (
            part.matrix
            if isinstance(part, Product)
            else next(iter(names_in(part) & self.inputs.encoders.keys()))
        )
        item = self.inputs.items[name]
        mean = self.inputs.add(
            f"{name}_mean", Input(np.asarray(item.value.mean(axis=0)), item.dims[1:])
        )
        if isinstance(part, Product):
            return Product(None, mean.name, part.vector)
        return mean * Ref(None, (names_in(part) - {name}).pop())

    def _group_terms(self, term: Node, group: Node) -> list[Expr]:
        builder, rows = self.builder, self.axis.rows
        inner = terms.expand(term.children[0])
        columns = [Column(())] * inner.intercept + terms.design(inner, builder.columns, rows)
        if inner.grouped or inner.offsets or not 0 < len(columns) <= 10:
            raise term.error("a group term takes 1 to 10 ordinary columns, as in (1 + x | group).")
        axis, prefix = self.inputs.group(group), slug(group.text)
        index = self.inputs.index(group, axis.dim, self.axis)
        correlation = None
        if term.value == "|" and len(columns) > 1:
            names = [column.name for column in columns]
            aliases = [f"cor_{prefix}_{names[0]}_{names[1]}"] * (len(names) == 2)
            prior = self._prior(f"cor_{prefix}", CORRELATION_PRIOR, *aliases)
            correlation = Correlation(builder, f"cor_{prefix}", names, prior)
        parts = []
        for column in columns:
            if f"sd_{prefix}_{column.name}" in self.names:
                raise term.error(f"{column.label} already varies by {group.text}.")
            sd_name, name = (
                self._name(f"sd_{prefix}_{column.name}"),
                self.inputs.claim(self._name(f"{prefix}_{column.name}")),
            )
            prior = self._prior(
                sd_name, self.defaults.group_sd(column.values(builder.columns, rows))
            )
            law = Law(WRITABLE["normal"], (number(0), self._scalar(sd_name, prior)))
            if correlation:
                law = correlation.conditional(Ref(axis.dim, name), law)
            effect = laws.add_parameter(builder, name, law, prior, axis.dim)
            description = f"normal(0, {sd_name}, by={group.text})"
            builder.outputs[name] = Output(name, name, axis.dim, effect, True, description)
            builder.makers[name] = partial(Ref, axis.dim, name)
            by_row = Take(self.axis.dim, effect, index)
            parts.append(by_row * self._column(column) if column.parts else by_row)
        for name in correlation.output_names() if correlation else ():
            builder.makers[name] = partial(Ref, None, f"output {name}")
        return parts
