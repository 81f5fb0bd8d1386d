"""A formula's group terms.

In (year | g), the intercepts at year 0 have a huge sd and a correlation next to -1, which no fixed
prior suits and no sampler likes. So under default priors the effects that are sampled are those
of the centred columns, and lme4's quantities are worked out from them.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from harness.arrays import Array
from harness.errors import listed
from harness.model.dimensions import along
from harness.model.distributions import WRITABLE
from harness.model.expressions import Expr, Ref, Take, call, number, total
from harness.model.law import Law
from harness.spec import laws, terms
from harness.spec.basis import Basis
from harness.spec.correlation import Correlation
from harness.spec.defaults import Defaults
from harness.spec.inputs import Axis
from harness.spec.naming import Naming
from harness.spec.pilot import Groups
from harness.spec.recipes import Column, Matrix
from harness.spec.syntax import Node, slug

MAX_CORRELATED = 10
CORRELATION_PRIOR = "lkj(2)"


@dataclass(frozen=True, eq=False)
class _Block:
    """Effects that have one correlation matrix."""

    columns: list[Column]
    # The reported effects are `unmixing @ sampled`.
    unmixing: Array
    # The prefix of the predictor's names.
    within: str

    @property
    def written(self) -> list[str]:
        """The names of the effects that are reported."""
        return [self.within + column.name for column in self.columns]

    def is_moved(self, j: int) -> bool:
        return bool(np.count_nonzero(self.unmixing[j]) > 1)

    @property
    def names(self) -> list[str]:
        """The names of the effects that are sampled."""
        return [name + "_at_mean" * self.is_moved(j) for j, name in enumerate(self.written)]

    def recipe(self, j: int) -> Matrix:
        """Return the column of an effect that is sampled."""
        used = np.flatnonzero(self.unmixing[:, j])
        return Matrix(tuple(self.columns[k] for k in used), self.unmixing[used, j])


class Grouping:
    """All the effects of one grouping factor."""

    def __init__(self, naming: Naming, axis: Axis, rows: Array, group: Node) -> None:
        self.naming, self.builder, self.inputs = naming, naming.builder, naming.builder.inputs
        self.axis, self.rows, self.group, self.prefix = axis, rows, group, slug(group.text)
        self._blocks: list[_Block] = []
        self._matrix = f"cor_{self.prefix}_{naming.prefix}".removesuffix("_")

    def add(self, term: Node) -> None:
        columns = self.builder.columns
        for block in terms.blocks(term):
            design = terms.design(block, columns, self.axis.rows)
            # An empty cell's effects would be in no row.
            design = [column for column in design if column.values(columns, self.rows).any()]
            if not 0 < len(design) <= MAX_CORRELATED:
                raise term.error(
                    f"a group term can correlate 1 to {MAX_CORRELATED} columns, and this has "
                    f"{len(design)}. For a factor's levels, use (1 | {self.group.text}:factor)."
                )
            earlier = {column.label for other in self._blocks for column in other.columns}
            for column in filter(lambda column: column.label in earlier, design):
                raise term.error(
                    f"{column.label} already varies by {self.group.text}. Join the two terms, or "
                    "leave it out of one: 0 + leaves out the intercept."
                )
            self._blocks.append(self._block(design))

    def _block(self, design: list[Column]) -> _Block:
        """Centre the columns, unless a stated prior is about something that this would change."""
        plain, columns = (
            _Block(design, np.eye(len(design)), self.naming.prefix),
            self.builder.columns,
        )
        if len(design) == 1:
            return plain
        values = [column.values(columns, self.rows) for column in design]
        block = replace(
            plain, unmixing=Basis.of(design, values, columns, self.rows).centred.unmixing
        )
        changed = {self._matrix} | (self._reported(plain) - self._reported(block))
        return plain if changed & {*self.naming.stated, *self.naming.mentioned} else block

    def _reported(self, block: _Block) -> set[str]:
        pairs = itertools.combinations(block.names, 2)
        own = {f"{kind}{self.prefix}_{name}" for name in block.names for kind in ("", "sd_")}
        return own | {f"cor_{self.prefix}_{a}_{b}" for a, b in pairs}

    @cached_property
    def _values(self) -> list[Array]:
        """The columns of the effects that are sampled, once every term has been added."""
        pairs = [(block, j) for block in self._blocks for j in range(len(block.columns))]
        return [block.recipe(j).values(self.builder.columns, self.rows, {}) for block, j in pairs]

    @property
    def groups(self) -> Groups:
        codes = self.builder.columns.complete(self.group, self.axis.rows, as_labels=True)
        return Groups(codes[self.rows[self.axis.rows]], [x for x in self._values if np.ptp(x)])

    def parts(self, defaults: Defaults) -> list[Expr]:
        """Add the effects, and return their parts of the predictor."""
        design = [column for block in self._blocks for column in block.columns]
        basis = Basis.of(design, self._values, self.builder.columns, self.rows)
        if basis.aliases:
            aliased = listed([design[j].label for j in basis.aliases])
            self.naming.notes.append(
                f"Among the effects of {self.group.text}, earlier ones already span {aliased}, so "
                "the priors help to decide how the variance is shared between them."
            )
        # An effect that holds at a distant origin needs room for what the slopes add up to there.
        sizes = basis.centred.as_reported(1 / basis.centred.spreads)
        ends = np.cumsum([len(block.columns) for block in self._blocks])
        return [
            part
            for block, own in zip(self._blocks, np.split(sizes, ends), strict=False)
            for part in self._effects(block, own, defaults)
        ]

    def _correlation(self, names: list[str]) -> Correlation:
        key = f"cor_{self.prefix}"
        aliases = [f"{key}_{names[0]}_{names[1]}"] * (len(names) == 2)
        prior = self.naming.claim(*aliases) or self.naming.claim(self._matrix)
        prior = prior or self.naming.default(self._matrix, CORRELATION_PRIOR)
        return Correlation(self.builder, key, names, prior)

    def _effects(self, block: _Block, sizes: Array, defaults: Defaults) -> list[Expr]:
        builder, naming, group = self.builder, self.naming, self.group
        dim = self.inputs.group(group).dim
        index = self.inputs.index(group, dim, self.axis)
        correlation = self._correlation(block.names) if len(block.columns) > 1 else None
        parts, sds, effects = [], [], []
        for j, own in enumerate(block.names):
            sd_name = naming.name(f"sd_{self.prefix}_{own}")
            name = self.inputs.claim(naming.name(f"{self.prefix}_{own}"))
            prior = naming.claim(sd_name) or naming.default(sd_name, defaults.group_sd(sizes[j]))
            sds.append(naming.scalar(sd_name, prior))
            law = Law(WRITABLE["normal"], (number(0), sds[j]))
            if correlation:
                law = correlation.conditional(Ref(along(dim), name), law)
            effects.append(laws.add_parameter(builder, name, law, prior, dim))
            self.naming.report(name, effects[j], f"normal(0, {sd_name}, by={group.text})")
            by_row = Take((self.axis.dim,), effects[j], index)
            parts.append(by_row * self._column(block, j) if block.columns[j].parts else by_row)
        if correlation:
            for name in correlation.output_names():
                builder.makers[name] = partial(Ref, (), f"output {name}")
            if any(map(block.is_moved, range(len(sds)))):
                self._report_at_origin(block, effects, sds, correlation)
        return parts

    def _column(self, block: _Block, j: int) -> Expr:
        recipe = block.recipe(j)
        name = block.columns[j].name + ("_less_mean" if len(recipe.columns) > 1 else "")
        return self.inputs.declare(f"x_{name}", recipe, self.axis)

    def _report_at_origin(
        self, block: _Block, effects: list[Expr], sds: list[Expr], correlation: Correlation
    ) -> None:
        """Report the effects, sds and correlations of the columns as they are written."""
        prefix, define, name = self.prefix, self.builder.add_definition, self.naming.name
        follows = f"follows from the priors of {listed([f'{prefix}_{x}' for x in block.names])}"
        root = correlation.cholesky
        loadings: list[list[Expr]] = []
        reported = list(sds)
        for j, own in enumerate(block.written):
            weights = {k: float(w) for k, w in enumerate(block.unmixing[j]) if w}
            loadings.append(
                [
                    define(
                        f"{prefix}_{own}_loading",
                        total([w * sds[k] * root[k][m] for k, w in weights.items() if k >= m]),
                    )
                    for m in range(max(weights) + 1)
                ]
            )
            if block.is_moved(j):
                reported[j] = call("sqrt", total([x**2 for x in loadings[j]]))
                self.naming.report(name(f"sd_{prefix}_{own}"), reported[j], follows)
                effect = total([w * effects[k] for k, w in weights.items()])
                self.naming.report(name(f"{prefix}_{own}"), effect, follows)
        for j, later in enumerate(block.written):
            for i, own in enumerate(block.written[:j]):
                if block.is_moved(i) or block.is_moved(j):
                    covariance = total(
                        [a * b for a, b in zip(loadings[i], loadings[j], strict=False)]
                    )
                    value = covariance / (reported[i] * reported[j])
                    self.naming.report(name(f"cor_{prefix}_{own}_{later}"), value, follows)
