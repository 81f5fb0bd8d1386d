"""The unpenalised bases poly(), bs() and ns(), as R defines them."""

from __future__ import annotations

import numpy as np
from scipy import interpolate

from harness.arrays import Array
from harness.spec.arguments import Reader, State, flag, numbers_in, per_row, seen, whole
from harness.spec.syntax import Node, bind

MAX_DEGREE, MAX_DF = 25, 1000


def _of_poly(call: Node) -> dict[str, Node]:
    return bind(call, ["x"], ["degree"], ["raw"])


def learn_poly(columns: Reader, call: Node) -> State:
    given = _of_poly(call)
    x, degree = seen(columns, given["x"]), whole(columns, given, "degree", 1, 1, MAX_DEGREE)
    if flag(columns, given, "raw"):
        return {"powers": np.arange(1, degree + 1)}
    if degree >= (distinct := len(np.unique(x))):
        raise call.error(f"the degree must be below the number of distinct values, {distinct}.")
    # Each polynomial is x times the last, less its projection on the last two (Stieltjes).
    z, centres, norms = x - x.mean(), [], [np.sqrt(len(x))]
    before, last = 0 * z, np.full(len(z), 1 / norms[0])
    for _ in range(degree):
        centres.append(z @ last**2)
        rest = (z - centres[-1]) * last - norms[-1] * before
        norms.append(np.linalg.norm(rest))
        before, last = last, rest / norms[-1]
    return {"mean": np.array(x.mean()), "centres": np.array(centres), "norms": np.array(norms)}


def poly(columns: Reader, call: Node, state: State) -> Array:
    x = per_row(columns, _of_poly(call)["x"])
    if "powers" in state:
        return np.asarray(x[:, None] ** state["powers"])
    z, norms = x - state["mean"], state["norms"]
    found = [0 * z, np.full(len(z), 1 / norms[0])]
    for j, centre in enumerate(state["centres"]):
        found.append(((z - centre) * found[-1] - norms[j] * found[-2]) / norms[j + 1])
    return np.column_stack(found[2:])


def raw_variable(call: Node, state: State) -> Node | None:
    """Return the variable whose plain powers a basis holds, if it does."""
    return _of_poly(call)["x"] if "powers" in state else None


def _of_spline(call: Node) -> dict[str, Node]:
    degree = ["degree"] * (call.value == "bs")
    return bind(call, ["x"], ["df", "knots", *degree, "intercept", "Boundary.knots"], [])


def learn_spline(columns: Reader, call: Node) -> State:
    given, is_natural = _of_spline(call), call.value == "ns"
    x, degree = seen(columns, given["x"]), whole(columns, given, "degree", 3, 1, MAX_DEGREE)
    has_constant, ends = flag(columns, given, "intercept"), np.array([x.min(), x.max()])
    if node := given.get("Boundary.knots"):
        ends = np.sort(numbers_in(columns, node))
        if len(ends) != 2 or not ((ends[0] <= x) & (x <= ends[1])).any():
            raise node.error("expected two numbers with some of the data between them.")
    if ends[0] == ends[1]:
        raise call.error(f"both boundary knots are {ends[0]:g}, so there is no curve to fit.")
    if "knots" in given:
        inner = np.sort(numbers_in(columns, given["knots"]))
        if ((inner <= ends[0]) | (inner >= ends[1])).any():
            raise given["knots"].error(f"knots must lie between {ends[0]:g} and {ends[1]:g}.")
    else:
        least = (1 if is_natural else degree) + has_constant
        count = whole(columns, given, "df", least, least, MAX_DF) - least
        inner = np.quantile(
            x[(ends[0] <= x) & (x <= ends[1])], np.arange(1, count + 1) / (count + 1)
        )
        if np.isin(inner, ends).any():
            raise call.error(
                "so many values are tied at an end that a knot falls on it. Lower df, or set knots."
            )
    knots = np.sort(np.concatenate([np.repeat(ends, degree + 1), inner]))
    weights = np.eye(len(knots) - degree - 1)[:, int(not has_constant) :]
    if is_natural:
        bends = interpolate.BSpline(knots, weights, degree)(ends, nu=2)
        weights = weights @ np.linalg.qr(bends.T, "complete").Q[:, 2:]
    return {"knots": knots, "weights": weights, "degree": np.array(degree)}


def straight_beyond(curves: interpolate.BSpline, x: Array) -> Array:
    """Return splines' values, with their tangents' beyond the boundary knots."""
    inside = np.clip(x, curves.t[0], curves.t[-1])
    return np.asarray(curves(inside) + (x - inside)[:, None] * curves(inside, nu=1))


def spline(columns: Reader, call: Node, state: State) -> Array:
    """Beyond its boundary, bs() continues the last polynomial, and ns() its tangent."""
    x = per_row(columns, _of_spline(call)["x"])
    curves = interpolate.BSpline(state["knots"], state["weights"], int(state["degree"]))
    return straight_beyond(curves, x) if call.value == "ns" else np.asarray(curves(x))
