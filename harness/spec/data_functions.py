"""The functions that apply only to the data, each with what it learns from the training rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from harness.arrays import Array
from harness.data.table import Labels, Table
from harness.spec.syntax import Node, bind

# Arrays of numbers or of text, by name. They are stored with a run.
type State = Mapping[str, Array]


class Reader(Protocol):
    """The part of `Columns` that a function reads its arguments with."""

    table: Table
    # The rows in use. The others have been dropped for a missing value.
    kept: Array

    def numbers(self, node: Node) -> Array: ...

    def labels(self, node: Node) -> Labels: ...

    def is_categorical(self, node: Node) -> bool: ...

    def complete(
        self, node: Node, rows: Array, as_labels: bool = False, infinite: bool = False
    ) -> Array: ...


@dataclass(frozen=True)
class DataFunction:
    # A value for each row of any table, with NaN where an argument is missing.
    values: Callable[[Reader, Node, State], Any]
    # Runs once for each call in a model, on the training table.
    learn: Callable[[Reader, Node], State] | None = None
    # Whether the value is a matrix, whose columns each become a column of the design.
    is_basis: bool = False


def _x(columns: Reader, call: Node) -> Array:
    return columns.numbers(bind(call, ["x"], [], [])["x"])


def _moments(columns: Reader, call: Node) -> State:
    x = _x(columns, call)
    # As in R, a row that is dropped for a gap in another column still counts.
    seen = np.broadcast_to(x, columns.kept.shape)[columns.kept | np.isfinite(x)]
    return {"mean": np.nanmean(seen), "sd": np.nanstd(seen, ddof=1)}


DATA_FUNCTIONS = {
    "I": DataFunction(lambda columns, call, _: _x(columns, call)),
    "log2": DataFunction(lambda columns, call, _: np.log2(_x(columns, call))),
    "log10": DataFunction(lambda columns, call, _: np.log10(_x(columns, call))),
    "mean": DataFunction(lambda columns, call, state: state["mean"], _moments),
    "sd": DataFunction(lambda columns, call, state: state["sd"], _moments),
    "scale": DataFunction(
        lambda columns, call, state: (_x(columns, call) - state["mean"]) / state["sd"], _moments
    ),
}
