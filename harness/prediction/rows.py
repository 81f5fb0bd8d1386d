"""A new table as a model's inputs, and the draws of its rows' responses."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Array, Values
from harness.data import files
from harness.data.coding import CodedTable
from harness.data.files import Source
from harness.data.table import Table
from harness.errors import InputError, listed
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import spread
from harness.model.simulate import draw
from harness.prediction.levels import Levels
from harness.prediction.means import expected
from harness.prediction.populations import Wish, modes_of, with_stand_ins
from harness.prediction.response import Response
from harness.spec.build import Problem
from harness.spec.columns import MEND_GAPS, MissingValues
from harness.spec.reading import decimal_mark
from harness.spec.schema import check_keys

type DataLike = pd.DataFrame | str | os.PathLike[str] | None
# The most cells of design matrices that are held at once.
_MATRIX_CELLS = 20_000_000


@dataclass(frozen=True)
class Request:
    """The settings of a prediction, as docs/predicting.md gives them."""

    groups: Wish = "fitted"
    response: str | None = None
    draws: int | None = None
    seed: int = 0
    sheet: str | None = None
    decimal: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Request:
        return cls(**check_keys(given, [field.name for field in fields(cls)], "predict"))

    def __post_init__(self) -> None:
        for name, least in (("draws", 2), ("seed", 0)):
            value = getattr(self, name)
            is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
            if not (is_whole and value >= least) and (name, value) != ("draws", None):
                raise InputError(f"{name}: expected a whole number from {least}, found {value!r}.")


def source_of(problem: Problem, data: DataLike, sheet: str | None) -> Source:
    """Read a table. None stands for the one that was fitted."""
    if data is None:
        return problem.columns.table.source
    if isinstance(data, pd.DataFrame):
        source = files.from_frame(data)
    elif isinstance(data, str | os.PathLike):
        wanted = problem.design.codings.keys()
        source = files.read(os.fspath(data), wanted, sheet and str(sheet), problem.spec.levels)
    else:
        kind = type(data).__name__
        raise InputError(f"data: expected a pandas DataFrame or a path, found {kind}.")
    if not len(source.frame):
        raise InputError(f"{source.name} has no rows of data.")
    return source


class Rows:
    """Those of a table's rows that have a prediction. All that can be wrong is found at once."""

    def __init__(self, problem: Problem, source: Source, request: Request, are_apart: bool) -> None:
        self.response = response = Response(problem, request.response, table := Table(source))
        design, modes = response.design, modes_of(response, request.groups)
        has_new_rows = source is not problem.columns.table.source
        source = with_stand_ins(table, response, modes, are_apart)
        self.columns = columns = design.read(source, decimal_mark(request.decimal, "decimal"))
        assert isinstance(columns.table, CodedTable)
        columns.table.has_new_rows = has_new_rows
        if has_new_rows:
            response.require_free_rows(modes)
        by_row = [name for name in response.inputs if design.entries[name].dim == response.dim]
        self._matrices = [name for name in by_row if len(response.model.inputs[name].dims) > 1]
        while True:
            try:
                data = design.data(columns, response.inputs, modes, self._matrices)
                chosen = columns.meeting(response.condition)
                break
            except MissingValues as gaps:
                if problem.spec.config.get("missing") != "drop":
                    raise InputError(str(gaps).replace(MEND_GAPS, "Fill it in.")) from None
                columns.kept = columns.kept & ~gaps.where
        unidentified = design.unidentified(columns, chosen)
        is_known = ~np.any([np.zeros(chosen.sum(), dtype=bool), *unidentified.values()], axis=0)
        self.positions = np.flatnonzero(chosen)[is_known]
        self._vectors = {x: data.values[x][is_known] for x in by_row if x in data.values}
        self.levels = Levels(response, modes, data)
        self.groups = self.levels.described(self._vectors, len(self.positions))
        where = response.condition.text if response.condition else ""
        blanks = {
            "a value is missing": ~columns.kept,
            f"the likelihood is only for those where {where}": columns.kept & ~chosen,
            f"the rows that were fitted say nothing of {listed(list(unidentified))}": ~is_known,
        }
        self.notes = response.notes + [
            f"Left {marks.sum():,} of {len(table):,} rows blank, since {why}."
            for why, marks in blanks.items()
            if marks.any()
        ]

    def stretches(self, most: int | None = None) -> Iterator[tuple[slice, Values]]:
        """Yield runs of rows with their inputs, so that a wide design is never held whole."""
        response, count = self.response, len(self.positions)
        width = sum(response.model.data[name].shape[1] for name in self._matrices)
        step = most or max(1, _MATRIX_CELLS // max(width, 1))
        for start in range(0, count, step):
            part, chosen = slice(start, min(start + step, count)), np.zeros_like(self.columns.kept)
            chosen[self.positions[part]] = True
            inputs = {name: values[part] for name, values in self._vectors.items()}
            by_row = response.design.by_row
            yield part, inputs | {x: by_row(x, self.columns, chosen) for x in self._matrices}

    def simulate(self, scope: Scope, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the expected response and a new one, with axes (draw, row, element).

        Categories each have a probability, and a new response is the position of one.
        """
        response, law = self.response, self.response.law
        length, width = scope.size(response.dim), scope.size(response.across)
        shape = (count, length * width)
        with np.errstate(all="ignore"):
            if not response.across:
                return expected(law, scope, shape)[..., None], draw(law, scope, shape, rng)[
                    ..., None
                ]
            mean = law.mean
            assert mean is not None
            if trials := law.first("trials"):
                mean = spread(mean, (response.dim, response.across)) * trials
            values = evaluate(spread(mean, (response.dim, response.across)), scope)
            means = np.broadcast_to(values, shape).reshape(count, length, width)
            if not response.has_categories:
                return means, draw(law, scope, shape, rng).reshape(means.shape)
            chosen = (means.cumsum(axis=-1)[..., :-1] < rng.random((count, length, 1))).sum(axis=-1)
            return means, np.where(np.isnan(means[..., 0]), np.nan, chosen)[..., None]
