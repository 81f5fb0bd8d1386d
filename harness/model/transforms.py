"""Maps from free coordinates to the values that a parameter may take."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from harness.arrays import Array
from harness.model import algebra
from harness.model.dimensions import Dims, less_one, pairs
from harness.model.expressions import Expr, call

type Evaluator = Callable[[Expr], Any]


class Transform(ABC):
    """Except for an interval, each acts along a value's last dimensions."""

    def free_dims(self, dims: Dims) -> Dims:
        return dims

    @abstractmethod
    def forward(self, free: Expr, dims: Dims) -> tuple[Expr, Expr | None]:
        """Return the value, and terms whose sum is the log Jacobian."""

    @abstractmethod
    def inverse(self, x: Array, last: int, evaluate: Evaluator) -> Array:
        """Return the coordinates of values whose last dimension has the size `last`."""


@dataclass(frozen=True)
class Interval(Transform):
    """Acts on each element alone, and in the same way in every library."""

    low: Expr | None = None
    high: Expr | None = None

    def forward(self, free: Expr, dims: Dims) -> tuple[Expr, Expr | None]:
        if self.low and self.high:
            width = self.high - self.low
            jacobian = call("log", width) + free - 2 * call("softplus", free)
            return self.low + width * call("logistic", free), jacobian
        if self.low:
            return self.low + call("exp", free), free
        return (self.high - call("exp", free), free) if self.high else (free, None)

    def inverse(self, x: Array, last: int, evaluate: Evaluator) -> Array:
        if self.low and self.high:
            low = evaluate(self.low)
            return np.asarray(special.logit((x - low) / (evaluate(self.high) - low)))
        if self.low:
            return np.asarray(np.log(x - evaluate(self.low)))
        return np.asarray(np.log(evaluate(self.high) - x)) if self.high else x


def _by_rows(x: Array, last: int, function: Callable[[Array], Array]) -> Array:
    result = function(x.reshape(*x.shape[:-1], x.shape[-1] // last, last))
    return result.reshape(*x.shape[:-1], math.prod(result.shape[x.ndim - 1 :]))


@dataclass(frozen=True)
class Ordered(Transform):
    """The first element, or the log of its height above a scalar, and then the gaps' logs."""

    low: Expr | None = None

    def forward(self, free: Expr, dims: Dims) -> tuple[Expr, Expr | None]:
        if self.low:
            return self.low + algebra.cumulative(call("exp", free)), free
        is_later = call("positive", algebra.positions(dims[-1]) - 1)
        logs = free * is_later
        return algebra.cumulative(free - logs + call("exp", logs) * is_later), logs

    def inverse(self, x: Array, last: int, evaluate: Evaluator) -> Array:
        if self.low:
            return _by_rows(x - evaluate(self.low), last, lambda y: np.log(np.diff(y, prepend=0)))
        return _by_rows(x, last, lambda y: np.append(y[..., :1], np.log(np.diff(y)), axis=-1))


@dataclass(frozen=True)
class Simplex(Transform):
    """The log of each later share over the first."""

    def free_dims(self, dims: Dims) -> Dims:
        return (*dims[:-1], less_one(dims[-1]))

    def forward(self, free: Expr, dims: Dims) -> tuple[Expr, Expr | None]:
        logs = algebra.log_softmax(algebra.after_zero(free, dims[-1]))
        return call("exp", logs), logs

    def inverse(self, x: Array, last: int, evaluate: Evaluator) -> Array:
        return _by_rows(np.log(x), last, lambda logs: logs[..., 1:] - logs[..., :1])


@dataclass(frozen=True)
class CorrelationRoot(Transform):
    """A correlation matrix's Cholesky factor, from the inverse tanh of partial correlations."""

    def free_dims(self, dims: Dims) -> Dims:
        return (pairs(dims[-1]),)

    def forward(self, free: Expr, dims: Dims) -> tuple[Expr, Expr | None]:
        dim = dims[-1]
        placed = algebra.below_diagonal(free, dim)
        # The log of 1 - tanh², and then that of the length that each row has left.
        logs = 2 * (math.log(2) - placed - call("softplus", -2 * placed))
        left = 0.5 * (algebra.cumulative(logs) - logs)
        value = (call("tanh", placed) + algebra.identity(dim)) * call("exp", left)
        return value, logs + left * algebra.is_below_diagonal(dim)

    def inverse(self, x: Array, last: int, evaluate: Evaluator) -> Array:
        def partials(root: Array) -> Array:
            # Summed from the diagonal back, the squares keep their digits near a correlation of 1.
            after = np.cumsum(root[..., :0:-1] ** 2, axis=-1)[..., ::-1]
            rows, columns = np.tril_indices(last, -1)
            return np.asarray(
                np.arcsinh(root[..., rows, columns] / np.sqrt(after[..., rows, columns]))
            )

        return _by_rows(x, last, partials)
