"""The functions that apply only to the data, each with what it learns from the training rows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Array
from harness.data.coding import CodedTable
from harness.errors import listed
from harness.model.distributions.nesting import SIDES
from harness.spec import penalised, spectral, splines, steps
from harness.spec.arguments import Reader, State
from harness.spec.syntax import Node, bind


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


def _row_numbers(columns: Reader, call: Node, state: State) -> Array:
    """A new table's rows come after the fitted ones."""
    bind(call, [], [], [])
    table = columns.table
    before = state["count"] if isinstance(table, CodedTable) and table.has_new_rows else 0
    return np.asarray(before + np.arange(1.0, len(table) + 1))


def _total(columns: Reader, call: Node) -> State:
    return {"sum": columns.complete(bind(call, ["x"], [], [])["x"], columns.kept).sum()}


def branches(call: Node) -> list[Node]:
    given = bind(call, ["test", "yes", "no"], [], [])
    return [given["test"], given["yes"], given["no"]]


def _chosen(test: Array, yes: Any, no: Any) -> Array:
    return np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))


def _range(columns: Reader, call: Node) -> State:
    if call.keywords or not call.children:
        raise call.error(
            f"expected {call.value}(x) or {call.value}(a, b), with no argument by name."
        )
    if len(call.children) > 1 or call.value.startswith("p"):
        return {}
    x = np.broadcast_to(_x(columns, call), columns.kept.shape)
    return {"extreme": getattr(np, f"f{call.value}").reduce(x)}


def _extreme(columns: Reader, call: Node, state: State) -> Any:
    function = getattr(np, EXTREMES[call.value])
    return (
        state["extreme"]
        if state
        else functools.reduce(function, map(columns.numbers, call.children))
    )


def _is_missing(columns: Reader, call: Node) -> Array:
    x = bind(call, ["x"], [], [])["x"]
    return (
        columns.labels(x).codes < 0 if columns.is_categorical(x) else np.isnan(columns.numbers(x))
    )


def _side(word: str, place: Node) -> float:
    """As in brms, a word may be cut short."""
    known = SIDES | {str(code): code for code in SIDES.values()}
    for name, code in known.items():
        if word.strip() and name.startswith(word.strip().lower()):
            return code
    raise place.error(f"{word!r} is no kind of censoring. Use {listed(list(known), 8)}.")


def _sides(columns: Reader, node: Node) -> Any:
    if node.kind == "text":
        return _side(node.value, node)
    if node.is_call("ifelse"):
        test, yes, no = branches(node)
        return _chosen(columns.numbers(test), _sides(columns, yes), _sides(columns, no))
    if not columns.is_categorical(node) or columns.yes_no(node):
        return columns.numbers(node)
    labels = columns.labels(node)
    seen = labels.seen(columns.kept)
    codes = [_side(word, node) if word in seen else np.nan for word in labels.levels]
    return np.array([*codes, np.nan])[labels.codes]


EXTREMES = {"min": "minimum", "max": "maximum", "pmin": "minimum", "pmax": "maximum"}
DATA_FUNCTIONS = {
    **dict.fromkeys(EXTREMES, DataFunction(_extreme, _range)),
    "ifelse": DataFunction(lambda columns, call, _: _chosen(*map(columns.numbers, branches(call)))),
    "is.na": DataFunction(lambda columns, call, _: _is_missing(columns, call)),
    # How each value was seen, as one of the codes in SIDES.
    "cens": DataFunction(lambda columns, call, _: _sides(columns, call.children[0])),
    "row": DataFunction(_row_numbers, lambda columns, _: {"count": np.array(len(columns.table))}),
    "sum": DataFunction(lambda columns, call, state: state["sum"], _total),
    "I": DataFunction(lambda columns, call, _: _x(columns, call)),
    "log2": DataFunction(lambda columns, call, _: np.log2(_x(columns, call))),
    "log10": DataFunction(lambda columns, call, _: np.log10(_x(columns, call))),
    "mean": DataFunction(lambda columns, call, state: state["mean"], _moments),
    "sd": DataFunction(lambda columns, call, state: state["sd"], _moments),
    "scale": DataFunction(
        lambda columns, call, state: (_x(columns, call) - state["mean"]) / state["sd"], _moments
    ),
    "poly": DataFunction(splines.poly, splines.learn_poly, is_basis=True),
    "bs": DataFunction(splines.spline, splines.learn_spline, is_basis=True),
    "ns": DataFunction(splines.spline, splines.learn_spline, is_basis=True),
    "s": DataFunction(penalised.values, penalised.learn, is_basis=True),
    "mo": DataFunction(steps.values, steps.learn, is_basis=True),
    "gp": DataFunction(spectral.values, spectral.learn, is_basis=True),
}
