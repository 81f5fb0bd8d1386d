"""Builds a Model from a config and its data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from harness.errors import InputError, suggestion
from harness.formats.result import DataEntry
from harness.model.expressions import Expr
from harness.model.tree import Definition, Model
from harness.spec import categories, dots, singular, written
from harness.spec.arguments import State
from harness.spec.builder import Builder, Elsewhere
from harness.spec.columns import Columns, MissingValues
from harness.spec.design import Design
from harness.spec.formula import Lowering
from harness.spec.reading import read_table
from harness.spec.recipes import Column
from harness.spec.roles import Role, roles
from harness.spec.schema import Spec, read_spec
from harness.spec.syntax import Node
from harness.spec.vocabulary import Vocabulary

MAX_PARAMETERS = 100_000


@dataclass(frozen=True, eq=False)
class Problem:
    """A model together with what it was made from."""

    spec: Spec
    model: Model
    # The training table, and all that was learnt from it.
    columns: Columns
    design: Design
    # A formula's population terms, by the names of their coefficients.
    terms: Mapping[str, Column]
    notes: tuple[str, ...]
    roles: tuple[Role, ...]
    # The expressions of `analysis.by_group`, by title and label.
    by_group: Mapping[str, Mapping[str, Expr]]
    # The definitions that hold only on the fitted rows, with what they are on any other.
    elsewhere: Mapping[str, Elsewhere]
    # A formula's family, link and linear predictor.
    family: str | None = None
    link: str | None = None
    predictor: Expr | None = None
    # Each predictor of the formulas, with its right side.
    right_sides: tuple[tuple[Expr, Node], ...] = ()
    # The link of each further parameter that has a formula.
    further_links: tuple[str, ...] = ()

    @property
    def formula_lines(self) -> list[str]:
        family = ", ".join([f"family {self.family}", f"link {self.link}", *self.further_links])
        return [*self.spec.formula_texts, family] if self.spec.formula else []

    @property
    def data_record(self) -> DataEntry:
        """What a stored run says about its table."""
        return {
            "source": self.columns.table.source.name,
            "rows": int(self.columns.kept.sum()),
            "columns": [
                {"column": x.column, "kind": x.kind, "reference": x.reference, "detail": x.detail}
                for x in self.roles
            ],
        }

    def with_definitions(self, changed: Mapping[str, Expr]) -> Model:
        """Return the model with some definitions changed."""
        steps = [
            Definition(step.name, changed[step.name]) if step.name in changed else step
            for step in self.model.steps
        ]
        return replace(self.model, steps=tuple(steps))

    def require_used(self, prior_number: str) -> None:
        if prior_number not in self.columns.used_numbers:
            hint = suggestion(prior_number, self.columns.used_numbers & self.spec.prior.keys())
            raise InputError(
                f"model.prior.{prior_number}: nothing in the model uses this number, so setting "
                f"it would change nothing.{hint}"
            )


def build(
    config: Mapping[str, Any],
    origin: str,
    frame: pd.DataFrame | None = None,
    learnt: Mapping[str, State] | None = None,
) -> Problem:
    """`learnt` is the state of an earlier build on the same table, which is used again."""
    spec = read_spec(config, origin)
    drop = spec.option("missing", ("error", "drop")) == "drop"
    table = read_table(spec, frame)
    spec = dots.written_out(spec, table)
    kept = np.ones(len(table), dtype=bool)
    while True:
        try:
            return _lower(spec, Columns(Vocabulary.of(spec, learnt), table, kept))
        except MissingValues as gaps:
            kept = kept & ~gaps.where
            if not drop:
                raise
            if not kept.any():
                raise InputError(f"{table.source.name}: every row has a missing value.") from None


def _lower(spec: Spec, columns: Columns) -> Problem:
    table, builder = columns.table, Builder(spec, columns)
    for name in spec.levels:
        if not columns.knows(name):
            raise InputError(
                f"{spec.place('levels')}: no column {name!r}.{suggestion(name, table.names)}"
            )
    terms: Mapping[str, Column] = {}
    family = link = predictor = None
    design_notes: list[str] = []
    right_sides: tuple[tuple[Expr, Node], ...] = ()
    further_links: tuple[str, ...] = ()
    if spec.formula:
        lowering = Lowering(builder, spec.formula)
        lowering.lower()
        terms = {name: x for own in lowering.predictors for name, x in own.columns.items()}
        family, link = lowering.family, lowering.link
        predictor, design_notes = lowering.predictors[0].eta, lowering.naming.notes
        right_sides = tuple((own.eta, own.formula.children[1]) for own in lowering.predictors)
        further_links = tuple(f"{x} for {name}" for name, x in lowering.links.items())
        builder.separate_data_definitions()
    else:
        written.declare_parameters(builder, spec.parameters)
        builder.separate_data_definitions()
        for name, node in spec.parameters.items():
            builder.meaning(name, node)
        written.add_likelihoods(builder)
    for check in builder.checks:
        check()
    written.add_reported(builder)
    by_group = written.group_expressions(builder)
    inputs, reads = builder.inputs, builder.so_far().reads
    model = Model(
        inputs.sizes,
        inputs.labels,
        inputs.items,
        tuple(builder.steps),
        tuple(
            replace(x, has_lagged_response=inputs.has_lag_of(x.response.name, reads(*x.law.exprs)))
            for x in builder.likelihoods
        ),
        tuple(builder.factors),
        tuple(builder.outputs.values()),
        tuple(builder.correlated),
    )
    if model.dimension > MAX_PARAMETERS:
        raise InputError(
            f"{spec.origin}: the model has {model.dimension:,} parameters; the limit is"
            f" {MAX_PARAMETERS:,}."
        )
    found = roles(columns)
    notes = [table.source.note, str(spec.config.get("note", "")).strip(), *table.notes]
    notes += [*design_notes, *categories.remarks(model)]
    if dropped := int((~columns.kept).sum()):
        notes.append(f"Dropped {dropped:,} of {len(table):,} rows for missing values.")
        gaps = (x.column for x in found if x.kind == "factor" and x.column in table.names)
        if any((table.labels(name).codes < 0).any() for name in gaps):
            notes.append(table.source.missing_hint)
    return Problem(
        spec,
        singular.settled(model, inputs),
        columns,
        inputs.design(),
        terms,
        tuple(filter(None, notes)),
        tuple(found),
        by_group,
        builder.elsewhere,
        family,
        link,
        predictor,
        right_sides,
        further_links,
    )
