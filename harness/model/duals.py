"""Arrays together with their rates of change along several directions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


def _plus(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else a + b


@dataclass(frozen=True, slots=True)
class Dual:
    value: Any
    # One more axis, in front, runs along the directions. None stands for 0.
    tangent: Any = None

    def linear(self, function: Callable[[Any], Any]) -> Dual:
        """Apply a linear function, which must count axes from the end."""
        return Dual(function(self.value), None if self.tangent is None else function(self.tangent))

    def _bilinear(self, function: Callable[[Any, Any], Any], other: Dual) -> Dual:
        own = None if self.tangent is None else function(self.tangent, other.value)
        others = None if other.tangent is None else function(self.value, other.tangent)
        return Dual(function(self.value, other.value), _plus(own, others))

    def __add__(self, other: Dual) -> Dual:
        value, tangent = self.value + other.value, _plus(self.tangent, other.tangent)
        if tangent is not None:
            tangent = np.broadcast_to(tangent, np.broadcast_shapes(tangent.shape, value.shape))
        return Dual(value, tangent)

    def __neg__(self) -> Dual:
        return self.linear(np.negative)

    def __mul__(self, other: Dual) -> Dual:
        return self._bilinear(np.multiply, other)

    def __matmul__(self, other: Dual) -> Dual:
        return self._bilinear(np.matmul, other)

    @property
    def T(self) -> Dual:
        return self.linear(np.matrix_transpose)

    def with_tangent(self, value: Any, rule: Callable[[Any], Any]) -> Dual:
        """Return a function's value at this one, given how it carries a tangent."""
        return Dual(value, None if self.tangent is None else rule(self.tangent))

    def spread(self, *shape: int) -> Dual:
        """Repeat trailing axes of length 1, so that they have this shape."""
        return self.linear(lambda x: np.broadcast_to(x, (*x.shape[: -len(shape)], *shape)))

    def fitted(self, *shape: int) -> Dual:
        """Give the trailing axes this shape: sum those that must shrink, and repeat the rest."""
        axes = tuple(axis for axis in range(-len(shape), 0) if shape[axis] == 1)
        return self.linear(lambda x: x.sum(axes, keepdims=True) if axes else x).spread(*shape)
