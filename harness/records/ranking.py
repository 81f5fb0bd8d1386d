"""Ranks a sweep's points by how well they predict a row that is left out."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from harness.formats.findings import LeaveOneOut, Number
from harness.model.weighted import error_of_sum


class Rank(TypedDict):
    point: str
    elpd: Number
    error: Number
    effective_parameters: Number
    unreliable_rows: int
    # From the best point of its set.
    difference: float
    difference_error: float


def _rank(point: str, loo: LeaveOneOut, best: LeaveOneOut) -> Rank:
    own, top = np.array([loo["pointwise"], best["pointwise"]], dtype=float)
    weights = np.array(loo.get("weights", np.ones(len(own))), dtype=float)
    return {
        "point": point,
        "elpd": loo["elpd"],
        "error": loo["error"],
        "effective_parameters": loo["effective_parameters"],
        "unreliable_rows": loo["unreliable_rows"],
        "difference": weights @ (own - top),
        "difference_error": error_of_sum(own - top, weights),
    }


def ranked(points: Mapping[str, LeaveOneOut]) -> list[list[Rank]]:
    """Rank the points within each set whose likelihoods are of the same outcomes."""
    sets: dict[str, dict[str, float]] = defaultdict(dict)
    for point, loo in points.items():
        if loo["elpd"] is not None:
            sets[loo["outcomes"]][point] = loo["elpd"]
    orders = [sorted(elpds, key=elpds.__getitem__, reverse=True) for elpds in sets.values()]
    return [[_rank(point, points[point], points[order[0]]) for point in order] for order in orders]
