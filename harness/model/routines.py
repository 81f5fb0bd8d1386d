"""Functions that are written once, as expressions. Each program defines them for itself.

No library has the incomplete gamma and beta functions with logarithms and gradients that stay exact
far out. Here the smaller tail is an integral over fixed nodes, scaled to the integrand's decay.
A case is chosen by multiplying with 0 or 1, so every case is kept finite where it is not taken.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from harness.model.expressions import Expr, Ref, call

exp, log, log1p, sqrt, lgamma, positive, log1m_exp, log_cdf = (
    partial(call, name)
    for name in ("exp", "log", "log1p", "sqrt", "lgamma", "positive", "log1m_exp", "log_normal_cdf")
)

# The trapezium rule in s, where t = exp(s - exp(-s)) (Takahasi and Mori 1974).
FIRST, STEP, COUNT = -3.3, 0.165, 48
_GRID = FIRST + STEP * np.arange(COUNT)
NODES = np.exp(_GRID - np.exp(-_GRID))
WEIGHTS = STEP * NODES * (1 + np.exp(-_GRID))
# The dimension of a routine's arguments, and the variable of integration.
ELEMENT, T = " element", Ref((), " t")
# A beta law with so large an exponent is a gamma law, to every digit.
_HUGE = 1e30


@dataclass
class Routine:
    """Its names start with a space, as none of a model's can."""

    summary: str
    arguments: list[str]
    steps: dict[str, Expr] = field(default_factory=dict)
    # The step, if any, whose value is its expression's integral over T, from 0 up.
    integral: str | None = None

    def let(self, name: str, value: Expr) -> Expr:
        self.steps[f" {name}"] = value
        return Ref((ELEMENT,), f" {name}")

    def integrate(self, integrand: Expr) -> Expr:
        self.integral = " area"
        return self.let("area", integrand)


ROUTINES: dict[str, Routine] = {}
RESULT = " result"


def _routine(write: Callable[..., Expr]) -> Callable[..., Expr]:
    names = [f" {name}" for name in inspect.signature(write).parameters][1:]
    own = ROUTINES[write.__name__] = Routine(str(write.__doc__), names)
    own.steps[RESULT] = write(own, *(Ref((ELEMENT,), name) for name in names))
    return partial(call, write.__name__)


def _either(is_first: Expr, first: Expr | float, second: Expr | float) -> Expr:
    return is_first * first + (1 - is_first) * second


@_routine
def beta_series(own: Routine, a: Expr, b: Expr, odds: Expr) -> Expr:
    """2F1(a + b, 1; a + 1; x), for x with odds of at most (a + 1) / (b + 1)."""
    decay = a + 1 - (b - 1) * odds + 1.5 * sqrt(1 + b * odds * (1 + odds))
    h = own.let("h", call("divide", 1, decay))
    area = own.integrate(exp((b - 1) * log1p(-odds * call("expm1", -h * T)) - (a + 1) * h * T))
    return 1 + (a + b) * odds * h * area


@_routine
def beta_log_odds(own: Routine, a: Expr, b: Expr, odds: Expr) -> Expr:
    """The log odds that a beta variable lies below the value with these odds."""
    near = own.let("near", positive(a + 1 - odds * (b + 1)))
    first = own.let("first", _either(near, a, b))
    series = beta_series(first, _either(near, b, a), near * odds + (1 - near) / odds)
    front = lgamma(a + b) - lgamma(a) - lgamma(b) - a * log1p(odds**-1) - b * log1p(odds)
    small = own.let("small", front + log(series / first))
    return (2 * near - 1) * (small - log1m_exp(small))


@_routine
def gamma_log_odds(own: Routine, shape: Expr, x: Expr) -> Expr:
    """The log odds that a gamma variable of rate 1 lies below x."""
    near = own.let("near", positive(shape + 1 - x))
    first = own.let("first", _either(near, shape, _HUGE))
    odds = _either(near, x, _HUGE) / _either(near, _HUGE, x)
    series = beta_series(first, _either(near, _HUGE, shape), odds)
    small = own.let("small", shape * log(x) - x - lgamma(shape) + log(series / first))
    return (2 * near - 1) * (small - log1m_exp(small))


@_routine
def t_log_odds(own: Routine, df: Expr, z: Expr) -> Expr:
    """The log odds that a Student-t variable lies below z."""
    q = own.let("q", z * z / df)
    near = own.let("near", positive(3 - q * (df + 2)))
    far_q = own.let("far_q", _either(near, 1, q))
    a, b = _either(near, 0.5, df / 2), _either(near, df / 2, 0.5)
    series = own.let("series", beta_series(a, b, _either(near, q, 1) / far_q))
    constant = lgamma((df + 1) / 2) - lgamma(df / 2) - 0.5 * math.log(math.pi)
    front = own.let("front", constant - (df + 1) / 2 * log1p(q))
    small = own.let("small", _either(near, -1, front + 0.5 * log(far_q) + log(series / df)))
    middle = own.let("middle", 2 * near * z / sqrt(df) * exp(front) * series)
    far = (1 - 2 * positive(z)) * (small - log1m_exp(small))
    return log1p(middle) - log1p(-middle) + (1 - near) * far


@_routine
def log_skew_tail(own: Routine, alpha: Expr, z: Expr) -> Expr:
    """The log of the mass that a skew normal law has below z. Each case follows from one tail."""
    up, right = own.let("up", positive(z)), own.let("right", positive(alpha))
    w, a = own.let("w", (2 * up - 1) * z), own.let("a", (2 * right - 1) * alpha)
    h = own.let("h", call("divide", 1, (1 + a * a) * w + 2 * sqrt(1 + a * a)))
    start = own.let("start", log_cdf(-a * w))
    area = own.integrate(exp(log_cdf(-a * (w + h * T)) - start - h * T * (w + 0.5 * h * T)))
    thin = own.let("thin", start - 0.5 * w * w + log(math.sqrt(2 / math.pi) * h * area))
    normal = own.let("plain", log_cdf(-w))
    below = _either(right, thin, normal + log(2 - exp(thin - normal)))
    above = _either(right, log(call("erf", math.sqrt(0.5) * w) + exp(thin)), log1m_exp(thin))
    return _either(up, above, below)


@_routine
def log_cloglog(own: Routine, x: Expr) -> Expr:
    """log(1 - exp(-exp(x))), which far down is x itself."""
    near = own.let("near", positive(x + 40))
    return _either(near, log1m_exp(-exp(near * x)), x)


@_routine
def log_between(own: Routine, start: Expr, end: Expr) -> Expr:
    """The log of the mass between two values, from the log odds of lying below each."""
    return log1m_exp(start - end) - call("softplus", start) - call("softplus", -end)
