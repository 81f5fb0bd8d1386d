"""Elementwise functions: their values and derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from harness.arrays import Array

type Slopes = Callable[[Array, Array], tuple[Any, Any]]


@dataclass(frozen=True)
class Function:
    value: Callable[..., Array]
    # The first and second derivative of a unary function, from its argument and its value.
    slopes: Slopes | None = None
    increasing: bool = False
    # For several arguments, given those and the value: the first derivative in each, and the
    # second in each pair. Arithmetic needs none.
    partials: Callable[..., tuple[Sequence[Any], Sequence[Sequence[Any]]]] | None = None


def _softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def _softplus_slopes(x: Array, _: Array) -> tuple[Array, Array]:
    p = special.expit(x)
    return p, p * special.expit(-x)


def _logistic_slopes(x: Array, p: Array) -> tuple[Array, Array]:
    q = special.expit(-x)
    return p * q, p * q * (q - p)


def _normal_cdf_slopes(x: Array, _: Array) -> tuple[Array, Array]:
    density = np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi)
    return density, -x * density


def _log_normal_cdf_slopes(x: Array, _: Array) -> tuple[Array, Array]:
    hazard = np.sqrt(2 / np.pi) / special.erfcx(-x / np.sqrt(2))
    return hazard, -hazard * (x + hazard)


def _log1m_exp_slopes(x: Array, _: Array) -> tuple[Array, Array]:
    first = -1 / np.expm1(-x)
    return first, first - first * first


def _log_add_exp_partials(x: Array, y: Array, _: Array) -> tuple[list[Array], list[list[Array]]]:
    p, q = special.expit(x - y), special.expit(y - x)
    return [p, q], [[p * q, -p * q], [-p * q, p * q]]


FUNCTIONS: dict[str, Function] = {
    "add": Function(np.add),
    "subtract": Function(np.subtract),
    "multiply": Function(np.multiply),
    "divide": Function(np.divide),
    "power": Function(np.power),
    "negate": Function(np.negative, lambda x, y: (-1.0, None)),
    "exp": Function(np.exp, lambda x, y: (y, y), increasing=True),
    "log": Function(np.log, lambda x, y: (1 / x, -1 / (x * x)), increasing=True),
    "log1p": Function(np.log1p, lambda x, y: (1 / (1 + x), -1 / (1 + x) ** 2)),
    "sqrt": Function(np.sqrt, lambda x, y: (0.5 / y, -0.25 / (x * y)), increasing=True),
    "abs": Function(np.abs, lambda x, y: (np.sign(x), None)),
    "arctan": Function(np.arctan, lambda x, y: (1 / (1 + x * x), -2 * x / (1 + x * x) ** 2)),
    "tanh": Function(np.tanh, lambda x, y: (1 - y * y, -2 * y * (1 - y * y)), increasing=True),
    "logistic": Function(special.expit, _logistic_slopes, increasing=True),
    "normal_cdf": Function(special.ndtr, _normal_cdf_slopes, increasing=True),
    "log_normal_cdf": Function(special.log_ndtr, _log_normal_cdf_slopes),
    "softplus": Function(_softplus, _softplus_slopes, increasing=True),
    "log1m_exp": Function(lambda x: np.log(-np.expm1(x)), _log1m_exp_slopes),
    "log_add_exp": Function(np.logaddexp, increasing=True, partials=_log_add_exp_partials),
    "lgamma": Function(special.gammaln, lambda x, y: (special.digamma(x), special.zeta(2, x))),
    # 1 where the argument is above 0, else 0. Every comparison is written with it.
    "positive": Function(
        lambda x: np.asarray(x > 0, dtype=float), lambda x, y: (0.0, None), increasing=True
    ),
    # count * log(x), and 0 where the count is 0. The count is always data.
    "xlogy": Function(special.xlogy),
}
