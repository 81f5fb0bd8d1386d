"""Elementwise functions: their values and derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from harness.arrays import Array
from harness.model.expressions import Call, Expr, Number, Op, Ref, call, walk
from harness.model.routines import COUNT, NODES, RESULT, ROUTINES, WEIGHTS, Routine, T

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
    # How programs write it, if that keeps fewer digits where only a search would go.
    plainly: Callable[..., Expr] | None = None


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


def _erf_slopes(x: Array, _: Array) -> tuple[Array, Array]:
    first = 2 / np.sqrt(np.pi) * np.exp(-x * x)
    return first, -2 * x * first


def _extreme_partials(x: Array, y: Array, value: Array) -> tuple[list[Array], list[list[float]]]:
    is_first = 1.0 * (value == x)
    return [is_first, 1 - is_first], [[0.0, 0.0], [0.0, 0.0]]


# Past this start, a difference of log gammas is mostly rounding, and Stirling's series is exact.
_STIRLING = 1e6


def _log_rising(x: Array, start: Array) -> Array:
    result = special.gammaln(x + start) - special.gammaln(start)
    if not np.any(is_far := start > _STIRLING):
        return np.asarray(result)
    end = start + x
    far = (start - 0.5) * np.log1p(x / start) + x * (np.log(end) - 1 - 1 / (12 * start * end))
    return np.asarray(np.where(is_far, far, result))


def _log_rising_partials(x: Array, start: Array, _: Array) -> tuple[list[Any], list[list[Any]]]:
    end = start + x
    first, second = special.digamma(end), special.zeta(2, end)
    slope, bend = first - special.digamma(start), second - special.zeta(2, start)
    if np.any(is_far := start > _STIRLING):
        gap = x / start / end
        slope = np.where(is_far, np.log1p(x / start) + gap / 2, slope)
        bend = np.where(is_far, -gap * (1 + (1 / start + 1 / end) / 2), bend)
    return [first, slope], [[second, second], [second, bend]]


def _value(name: str, *arguments: Any) -> Any:
    return FUNCTIONS[name].value(*arguments)


def _weighted_sum(weights: Array, terms: Any) -> Any:
    return (weights * terms).sum(axis=0)


def run(
    routine: Routine,
    arguments: Sequence[Any],
    shape: tuple[int, ...],
    apply: Callable[..., Any] = _value,
    weighted_sum: Callable[[Array, Any], Any] = _weighted_sum,
) -> Any:
    """Follow a routine's steps, on arguments that broadcast to `shape`."""
    scope = dict(zip(routine.arguments, arguments, strict=True))

    def value(expr: Expr) -> Any:
        if isinstance(expr, Call):
            return apply(expr.function, *map(value, expr.arguments))
        assert isinstance(expr, Ref | Number)
        return scope[expr.name] if isinstance(expr, Ref) else np.float64(expr.value)

    for name, expr in routine.steps.items():
        if name != routine.integral:
            scope[name] = value(expr)
            continue
        # The nodes run along a new first axis, as many at once as stay in the processor's cache.
        scope[name], parts = 0.0, min(COUNT, 1 + COUNT * int(np.prod(shape)) // 20_000)
        for part in np.array_split(np.arange(COUNT).reshape(-1, *[1] * len(shape)), parts):
            scope[T.name] = NODES[part]
            scope[name] = apply("add", scope[name], weighted_sum(WEIGHTS[part], value(expr)))
    return scope[RESULT]


def _routine_value(routine: Routine, *arguments: Any) -> Any:
    return run(routine, arguments, np.broadcast_shapes(*map(np.shape, arguments)))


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
    "sin": Function(np.sin, lambda x, y: (np.cos(x), -y)),
    "cos": Function(np.cos, lambda x, y: (-np.sin(x), -y)),
    "arcsinh": Function(np.arcsinh, lambda x, y: (1 / np.hypot(1, x), -x / np.hypot(1, x) ** 3)),
    "erf": Function(special.erf, _erf_slopes, increasing=True),
    "expm1": Function(np.expm1, lambda x, y: (np.exp(x),) * 2, increasing=True),
    "maximum": Function(np.maximum, increasing=True, partials=_extreme_partials),
    "minimum": Function(np.minimum, increasing=True, partials=_extreme_partials),
    # The second argument where the first is 1, and the third, a number, where it is 0.
    "where": Function(np.where),
    "logistic": Function(special.expit, _logistic_slopes, increasing=True),
    "normal_cdf": Function(special.ndtr, _normal_cdf_slopes, increasing=True),
    "log_normal_cdf": Function(special.log_ndtr, _log_normal_cdf_slopes),
    "softplus": Function(_softplus, _softplus_slopes, increasing=True),
    "log1m_exp": Function(lambda x: np.log(-np.expm1(x)), _log1m_exp_slopes),
    "log_add_exp": Function(np.logaddexp, increasing=True, partials=_log_add_exp_partials),
    "lgamma": Function(special.gammaln, lambda x, y: (special.digamma(x), special.zeta(2, x))),
    # The log of start * (start + 1) * ..., for x factors.
    "log_rising": Function(
        _log_rising,
        partials=_log_rising_partials,
        plainly=lambda x, start: call("lgamma", x + start) - call("lgamma", start),
    ),
    # 1 where the argument is above 0, else 0. Every comparison is written with it.
    "positive": Function(
        lambda x: np.asarray(x > 0, dtype=float), lambda x, y: (0.0, None), increasing=True
    ),
    # count * log(x), and 0 where the count is 0. The count is always data.
    "xlogy": Function(special.xlogy),
}
FUNCTIONS |= {name: Function(partial(_routine_value, x)) for name, x in ROUTINES.items()}

_TAME = (
    *("add", "subtract", "multiply", "negate", "abs", "maximum", "minimum", "positive"),
    *("sin", "cos", "tanh", "arctan", "logistic", "normal_cdf", "softplus"),
)


def is_tame(expr: Expr) -> bool:
    """Whether an expression and its gradient are finite wherever all that it reads is."""

    def is_own_tame(node: Expr) -> bool:
        match node:
            case Call(function="power", arguments=(_, Number(value=power))):
                return power.is_integer() and power > 0
            case Call(function="divide", arguments=(_, Number(value=divisor))):
                return divisor != 0
        return node.function in _TAME if isinstance(node, Call) else not isinstance(node, Op)

    return all(map(is_own_tame, walk(expr)))
