"""The basis of s(), in mixed-model form: straight columns, then those with a unit penalty.

Thin plate splines follow Wood (2003), and cubic ones Wood (2017, section 5.3.1). Columns and
penalties are scaled as mgcv scales them, so that the coefficients and their sd are brms's.
"""

from __future__ import annotations

import numpy as np
from scipy import interpolate, linalg, special
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import cdist

from harness.arrays import Array
from harness.spec.arguments import Reader, State, points_of, variables_of, whole
from harness.spec.splines import straight_beyond
from harness.spec.syntax import Node

MAX_KNOTS, MAX_K = 2000, 200
_DEFAULT_K = {1: 10, 2: 30}
_ROWS_AT_ONCE = 1000


def arguments(call: Node) -> tuple[tuple[Node, ...], dict[str, Node]]:
    return variables_of(call, 2, ["k", "by", "bs"])


def _radial(points: Array, knots: Array) -> Array:
    r = cdist(points, knots)
    return np.asarray(r**3 / 12 if knots.shape[1] == 1 else special.xlogy(r**2, r) / (8 * np.pi))


def _with_constant(points: Array) -> Array:
    return np.column_stack([np.ones(len(points)), points])


def _curves(knots: Array, heights: Array) -> interpolate.BSpline:
    return interpolate.make_interp_spline(knots[:, 0], heights, bc_type="natural")


def _values(points: Array, knots: Array, weights: Array) -> Array:
    """With one variable the weights are heights at the knots, so long data need no distances."""
    if knots.shape[1] == 1:
        return straight_beyond(_curves(knots, weights), points[:, 0])
    distinct, own = np.unique(points, axis=0, return_inverse=True)
    parts = np.array_split(distinct, 1 + len(distinct) // _ROWS_AT_ONCE)
    return np.vstack([np.hstack([_radial(x, knots), _with_constant(x)]) @ weights for x in parts])[
        own
    ]


def _signs(points: Array, columns: Array) -> Array:
    """Return signs that depend on the columns alone, as an eigenvector's own does not."""
    return np.asarray(np.copysign(1, np.exp(np.tanh(points / points.std(axis=0))).sum(1) @ columns))


def _unbent(constraints: Array) -> Array:
    """Return the null space of some rows, reflecting each in turn onto the last free axis."""
    space = np.eye(constraints.shape[1])
    for row in constraints:
        mirror = row @ space
        size = np.linalg.norm(mirror)
        # With knots that are symmetric the last element is 0, and rounding must not pick its sign.
        mirror[-1] += np.copysign(size, mirror[-1] + 1e-9 * size)
        space = (space - np.outer(space @ mirror, 2 * mirror / (mirror @ mirror)))[:, :-1]
    return space


def _thin_plate(points: Array, distinct: Array, k: int) -> tuple[Array, Array, Array]:
    knots = distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), MAX_KNOTS)).astype(int)]
    radial, straight = _radial(knots, knots), _with_constant(knots)
    if len(knots) > 10 * k:
        sizes, vectors = eigsh(radial, k, v0=np.random.default_rng(0).normal(size=len(knots)))
    else:
        sizes, vectors = np.linalg.eigh(radial)
    kept = np.sort(np.argsort(np.abs(sizes))[-k:])
    kept = kept[np.argsort(-sizes[kept])]
    sizes, vectors, free = sizes[kept], vectors[:, kept], straight.shape[1]
    vectors = vectors * _signs(knots, vectors)
    space = _unbent(straight.T @ vectors)
    weights = linalg.block_diag(vectors @ space, np.eye(free))
    if knots.shape[1] == 1:
        weights = np.hstack([vectors * sizes @ space, straight])
    penalty = linalg.block_diag(space.T * sizes @ space, np.zeros((free, free)))
    rms = np.sqrt(np.mean(_values(points, knots, weights) ** 2, axis=0))
    return knots, weights / rms, penalty / np.outer(rms, rms)


def _cubic(distinct: Array, k: int) -> tuple[Array, Array, Array]:
    knots = np.quantile(distinct, np.linspace(0, 1, k), axis=0)
    bends, gaps = _curves(knots, np.eye(k))(knots[:, 0], nu=2), np.diff(knots[:, 0])[:, None]
    # The second derivative is straight between knots, so its square has an exact integral.
    middles, rises = (bends[1:] + bends[:-1]) / 2, np.diff(bends, axis=0)
    return knots, np.eye(k), middles.T @ (gaps * middles) + rises.T @ (gaps * rises) / 12


def _size(columns: Reader, call: Node, width: int, distinct: int) -> int:
    given = arguments(call)[1]
    k = whole(columns, given, "k", _DEFAULT_K[width], width + 2, MAX_K)
    if k > distinct:
        advice = f"Set k={distinct} or less." if distinct > width + 1 else "Use a plain term."
        raise call.error(f"k is {k}, but there are only {distinct} distinct values. {advice}")
    return k


def _by(columns: Reader, call: Node) -> tuple[Array, bool]:
    """Return what multiplies the first curve, and whether the curves are centred."""
    if (by := arguments(call)[1].get("by")) is None:
        return np.ones(1), True
    if columns.is_categorical(by) or columns.yes_no(by):
        codes = columns.complete(by, columns.kept, as_labels=True)
        return codes == codes.min(), True
    if not np.ptp(x := columns.complete(by, columns.kept)):
        raise by.error(f"this is {x[0]:g} in every row, so leave `by` out.")
    return x, False


def learn(columns: Reader, call: Node) -> State:
    variables, given = arguments(call)
    kind, width = given["bs"].literal if "bs" in given else "tp", len(variables)
    if kind != "tp" and (kind, width) != ("cr", 1):
        raise given["bs"].error('the basis can be "tp", or with one variable "cr".')
    points = np.column_stack([columns.complete(x, columns.kept) for x in variables])
    by, is_centred = _by(columns, call)
    # A surface's basis depends on the units, so only a curve's variable can be standardised.
    centre, unit = points.mean(axis=0), (points.std() or 1.0) if width == 1 else 1.0
    points = (points - centre) / unit
    # Knots that only rounding sets apart would make a singular spline.
    first = np.unique((points / (points.std() or 1)).round(8), axis=0, return_index=True)[1]
    k = _size(columns, call, width, len(first))
    if np.linalg.matrix_rank(points / np.abs(points).max(axis=0).clip(1e-300), 1e-8) < width:
        raise call.error("these variables lie on a line, so smooth just one of them.")
    distinct = points[first]
    knots, weights, penalty = (
        _cubic(distinct, k) if kind == "cr" else _thin_plate(points, distinct, k)
    )
    matrix = _values(points, knots, weights)
    penalty *= np.linalg.norm(matrix, np.inf) ** 2 / np.linalg.norm(penalty, 1)
    space = linalg.null_space(matrix.mean(axis=0)[None]) if is_centred else np.eye(k)
    sizes, vectors = np.linalg.eigh(space.T @ penalty @ space)
    rank = k - width - 1
    if sizes[-rank] < 1e-14 * sizes[-1]:
        raise call.error("the values are too bunched for this basis. Lower k, or smooth their log.")
    mixing = space @ vectors[:, ::-1][:, :rank] / np.sqrt(sizes[::-1][:rank])
    mixing *= _signs(points, matrix @ mixing)
    straight = _with_constant(points)[:, int(is_centred) :] * by[:, None]
    size = np.mean((matrix @ mixing * by[:, None]) ** 2)
    return {
        "centre": centre,
        "unit": np.array(unit),
        "knots": knots,
        "weights": weights @ mixing,
        "straight": np.sqrt(size / np.mean(straight**2, axis=0)),
    }


def values(columns: Reader, call: Node, state: State) -> Array:
    points = (points_of(columns, arguments(call)[0]) - state["centre"]) / state["unit"]
    straight = _with_constant(points)[:, -len(state["straight"]) :] * state["straight"]
    return np.hstack([straight, _values(points, state["knots"], state["weights"])])
