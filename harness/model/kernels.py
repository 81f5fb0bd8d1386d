"""Covariance functions, as in Rasmussen and Williams (2006), chapter 4.

Each takes the `gaps` between points, a matrix for each coordinate, and a length for each.
"""

import math
from collections.abc import Callable, Sequence

from harness.model import algebra
from harness.model.expressions import Expr, call, total

type Kernel = Callable[[Sequence[Expr], Sequence[Expr]], Expr]


def gaps(x: Expr) -> Expr:
    """Return the square matrix of the differences between a vector's elements."""
    return algebra.as_columns(x, x.dims[0]) - x


def _squared_distance(gaps: Sequence[Expr], lengths: Sequence[Expr]) -> Expr:
    if len(set(lengths)) == 1:
        return total([gap**2 for gap in gaps]) / lengths[0] ** 2
    return total([gap**2 / length**2 for gap, length in zip(gaps, lengths, strict=True)])


def _distance(gaps: Sequence[Expr], lengths: Sequence[Expr]) -> Expr:
    if len(gaps) == 1:
        return call("abs", gaps[0]) / lengths[0]
    # A root has no slope at 0, where a point meets itself.
    apart = call("positive", total([gap**2 for gap in gaps]))
    return apart * call("sqrt", _squared_distance(gaps, lengths) + (1 - apart))


def squared_exponential(gaps: Sequence[Expr], lengths: Sequence[Expr]) -> Expr:
    return call("exp", -0.5 * _squared_distance(gaps, lengths))


def matern12(gaps: Sequence[Expr], lengths: Sequence[Expr]) -> Expr:
    return call("exp", -_distance(gaps, lengths))


def matern32(gaps: Sequence[Expr], lengths: Sequence[Expr]) -> Expr:
    r = math.sqrt(3) * _distance(gaps, lengths)
    return (1 + r) * call("exp", -r)


def matern52(gaps: Sequence[Expr], lengths: Sequence[Expr]) -> Expr:
    r = math.sqrt(5) * _distance(gaps, lengths)
    return (1 + r + r**2 / 3) * call("exp", -r)


def periodic(gaps: Sequence[Expr], lengths: Sequence[Expr], periods: Sequence[Expr]) -> Expr:
    chords = [call("sin", math.pi * gap / p) for gap, p in zip(gaps, periods, strict=True)]
    return call("exp", -2 * _squared_distance(chords, lengths))


# Each is a correlation: 1 where there is no gap.
STATIONARY: dict[str, Kernel] = {
    kernel.__name__: kernel for kernel in (squared_exponential, matern12, matern32, matern52)
}
