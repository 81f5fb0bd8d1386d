"""The basis of mo(): a variable's rank, and then whether each step up has been taken."""

from __future__ import annotations

import numpy as np

from harness.arrays import Array
from harness.spec.arguments import Reader, State, per_row
from harness.spec.syntax import Node, bind

MAX_STEPS = 100


def variable(call: Node) -> Node:
    return bind(call, ["x"], [], [])["x"]


def learn(columns: Reader, call: Node) -> State:
    node = variable(call)
    if columns.is_categorical(node):
        if not columns.has_order(node):
            raise node.error(
                f"mo() needs the order of these labels. List them under `levels.{node.text}`, "
                "lowest first."
            )
        codes = columns.complete(node, columns.kept, as_labels=True)
        state = {"levels": np.array(columns.labels(node).levels)[np.unique(codes)]}
        count = len(state["levels"]) - 1
    else:
        x = columns.complete(node, columns.kept)
        if (stray := x != np.round(x)).any():
            where = np.flatnonzero(columns.kept)[stray]
            problem = f"mo() needs whole numbers or ordered labels, but this is {x[stray][0]:g}."
            raise columns.table.error(node.text, where, problem)
        state, count = {"ends": np.array([x.min(), x.max()])}, int(np.ptp(x))
    if not 0 < count <= MAX_STEPS:
        raise call.error(f"mo() takes 1 to {MAX_STEPS} steps, and this has {count:,}.")
    return state


def values(columns: Reader, call: Node, state: State) -> Array:
    """Between whole numbers, as at an average, a step is taken in part."""
    node = variable(call)
    if "levels" in state:
        labels, count = columns.labels(node), len(state["levels"]) - 1
        rank = labels.regrouped(labels.levels, state["levels"].tolist()).codes.astype(float)
        rank[labels.codes < 0] = np.nan
        problem = "no row that was fitted has this level."
    else:
        low, high = state["ends"]
        rank, count = per_row(columns, node) - low, int(high - low)
        problem = f"mo() was fitted from {low:g} to {high:g}, and says nothing beyond."
    if (stray := ((rank < 0) | (rank > count)) & columns.kept).any():
        raise columns.table.error(node.text, stray, problem)
    return np.column_stack([rank, np.clip(rank[:, None] - np.arange(count), 0, 1)])
