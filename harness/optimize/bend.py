"""A change of coordinates that straightens the funnel under one group sd.

Given that sd, the other coordinates have precision A + B / sd², and one basis makes both A and B
diagonal. In it, each direction is shifted and stretched as the sd moves, so it is centred just as
far as the data inform it. That is exact for a normal response, however the groups are confounded
with the slopes, where one centring weight for all directions is not.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.arrays import Array


@dataclass(frozen=True, eq=False)
class Bend:
    """point = origin + basis @ (pull * (e - 1) / p + w / sqrt(p)), with p = 1 - share + share * e.

    e = (unit * (floor + exp(-u))) ** power is the prior's precision, over that at the mode.
    The scales, u among them, are the same on both sides.
    """

    origin: Array
    basis: Array
    # The prior's share of each direction's precision at the mode, and its gradient there.
    share: Array
    pull: Array
    # The unit vector that picks the sd's coordinate, u.
    chooser: Array
    # unit, floor and power
    law: Array

    @classmethod
    def straight(cls, size: int) -> Bend:
        zeros = np.zeros(size)
        return cls(zeros, np.eye(size), zeros, zeros, zeros, np.array([1.0, 1.0, 0.0]))

    def arrays(self) -> tuple[Array, ...]:
        return self.origin, self.basis, self.share, self.pull, self.chooser, self.law

    def forward(self, w: Array) -> tuple[Array, Array]:
        return bent(w, self.arrays(), np)

    def inverse(self, points: Array) -> Array:
        shift, root = _shift_and_root(points, self.arrays(), np)
        return np.asarray(((points - self.origin) @ np.linalg.inv(self.basis).T - shift) * root)


def _shift_and_root(w: Any, arrays: Sequence[Any], library: Any) -> tuple[Any, Any]:
    _, _, share, pull, chooser, law = arrays
    scale = (w * chooser).sum(axis=-1, keepdims=True)
    tightness = (law[0] * (law[1] + library.exp(-scale))) ** law[2]
    precision = 1 - share + share * tightness
    return pull * (tightness - 1) / precision, library.sqrt(precision)


def bent(w: Any, arrays: Sequence[Any], library: Any) -> tuple[Any, Any]:
    """Return points and the log Jacobian, up to a constant, in NumPy, JAX or PyTensor."""
    origin, basis, *_ = arrays
    shift, root = _shift_and_root(w, arrays, library)
    return origin + (shift + w / root) @ basis.T, -library.log(root).sum(axis=-1)
