"""The data of gp(): its scaled variables or, with k, the basis of Solin and Särkkä (2020)."""

from __future__ import annotations

import itertools

import numpy as np
from scipy import optimize, spatial, special

from harness.arrays import Array
from harness.spec.arguments import Reader, State, constant, flag, points_of, variables_of, whole
from harness.spec.syntax import Node

# An exact process factors a matrix of this size at every step of a sampler.
MAX_EXACT = 150
MAX_FUNCTIONS = 500
_TAIL = 0.01


def arguments(call: Node) -> tuple[tuple[Node, ...], dict[str, Node]]:
    return variables_of(call, 3, ["k", "c", "scale"])


def _diameter(points: Array) -> float:
    if points.shape[1] == 1:
        return float(np.ptp(points))
    if len(points) > MAX_EXACT:
        points = points[spatial.ConvexHull(points, qhull_options="QJ").vertices]
    return float(max(np.linalg.norm(points - point, axis=1).max() for point in points))


def _length_prior(points: Array) -> Array:
    """Return the inverse gamma with 1% below the least distance, and 1% above the greatest."""
    most = _diameter(points)
    least = max(spatial.KDTree(points).query(points, 2)[0][:, 1].min(), most / 100)

    def excess(shape: float) -> float:
        low, high = special.gammaincinv(shape, [_TAIL, 1 - _TAIL])
        return float(high / low - max(most / least, 2))

    shape = optimize.brentq(excess, 0.5, 100)
    return np.array([shape, most * special.gammaincinv(shape, _TAIL)])


def learn(columns: Reader, call: Node) -> State:
    variables, given = arguments(call)
    points = np.column_stack([columns.complete(x, columns.kept) for x in variables])
    distinct = np.unique(points, axis=0)
    if len(distinct) < 3:
        raise call.error("gp() needs at least 3 distinct values. Use a plain term.")
    centre = distinct.mean(axis=0)
    unit = _diameter(distinct - centre) if flag(columns, given, "scale", True) else 1.0
    distinct = (distinct - centre) / unit
    state = {"centre": centre, "unit": np.array(unit), "prior": _length_prior(distinct)}
    if "k" not in given:
        if "c" in given:
            raise given["c"].error("c is the boundary of the basis functions, so it needs k.")
        if len(distinct) > MAX_EXACT:
            raise call.error(
                f"an exact gp() takes at most {MAX_EXACT} distinct values, and this has "
                f"{len(distinct):,}. Give it some basis functions, as in k=20."
            )
        return state | {"knots": distinct}
    k = whole(columns, given, "k", 0, 1, int(MAX_FUNCTIONS ** (1 / len(variables))))
    boundary = (constant(columns, given["c"]) if "c" in given else 1.25) * max(1, np.ptp(distinct))
    if boundary <= np.abs(distinct).max():
        raise given["c"].error("the boundary would cut through the data. Try c=1.25.")
    orders = np.array(list(itertools.product(range(1, k + 1), repeat=len(variables))))[:, ::-1]
    return state | {"boundary": np.array(boundary), "frequencies": orders * np.pi / (2 * boundary)}


def values(columns: Reader, call: Node, state: State) -> Array:
    variables = arguments(call)[0]
    points = (points_of(columns, variables) - state["centre"]) / state["unit"]
    if "knots" in state:
        return np.asarray(points)
    boundary, found = state["boundary"], np.ones(1)
    for j, node in enumerate(variables):
        if (stray := (np.abs(points[:, j]) >= boundary) & columns.kept).any():
            low, high = state["centre"][j] + np.array([-1, 1]) * boundary * state["unit"]
            problem = f"the basis of gp() ends at {low:g} and {high:g}. Fit it with a larger c."
            raise columns.table.error(node.text, stray, problem)
        waves = np.sin(np.outer(points[:, j] + boundary, state["frequencies"][:, j]))
        found = found * waves / np.sqrt(boundary)
    return found
