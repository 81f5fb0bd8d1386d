"""The families and links of formulas, and the default priors that are scaled to the data."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from harness.arrays import Array
from harness.model.expressions import Expr, call


@dataclass(frozen=True)
class Link:
    inverse: Callable[[Expr], Expr]
    forward: Callable[[float], float]


LINKS = {
    "identity": Link(lambda eta: eta, float),
    "log": Link(lambda eta: call("exp", eta), np.log),
    "logit": Link(lambda eta: call("logistic", eta), special.logit),
    "probit": Link(lambda eta: call("normal_cdf", eta), special.ndtri),
    "cloglog": Link(
        lambda eta: 1 - call("exp", -call("exp", eta)), lambda p: np.log(-np.log1p(-p))
    ),
}


@dataclass(frozen=True)
class Family:
    # The first link is the default.
    links: tuple[str, ...]
    # The distribution's argument that the predictor sets.
    mean: str
    # For each other argument, its parameter's name and default prior.
    others: dict[str, tuple[str, str]] = field(default_factory=dict)


_SIGMA = {"scale": ("sigma", "exponential({rate})")}
_BINARY = Family(("logit", "probit", "cloglog", "log", "identity"), "p")
FAMILIES = {
    "normal": Family(("identity", "log"), "loc", _SIGMA),
    "student_t": Family(("identity", "log"), "loc", {"df": ("df", "gamma(2, 0.1)"), **_SIGMA}),
    "bernoulli": _BINARY,
    "binomial": _BINARY,
    "poisson": Family(("log", "identity"), "mean"),
    "negative_binomial": Family(
        ("log", "identity"), "mean", {"dispersion": ("dispersion", "lognormal(2, 2)")}
    ),
}
WIDTH = 2.5
CORRELATION_PRIOR = "lkj(2)"


def spread(values: Array) -> float:
    """Return the sd; for constant values their size, and for zeros 1."""
    return (
        float(np.std(values) or np.ptp(values)) if np.ptp(values) else abs(float(values[0])) or 1.0
    )


@dataclass(frozen=True)
class Defaults:
    """Weakly informative priors, after Gelman, Hill and Vehtari (2020, section 9.5)."""

    centre: float
    # What counts as a large change of the linear predictor.
    unit: float
    response_sd: float

    @classmethod
    def of(
        cls, y: Array, trials: Array | None, offset: Array, family: str, link: str
    ) -> "Defaults":
        if FAMILIES[family].mean == "p":
            mean = (y.sum() + 0.5) / ((len(y) if trials is None else trials.sum()) + 1)
        else:
            mean = y.mean() if link == "identity" else np.abs(y).mean() or 1 / len(y)
        if link == "identity":
            unit = spread(y / np.maximum(trials, 1) if trials is not None else y - offset)
        else:
            unit = 1.0
        shift = special.logsumexp(offset) - math.log(len(y)) if link == "log" else offset.mean()
        return cls(float(LINKS[link].forward(mean) - shift), unit, spread(y))

    def intercept(self) -> str:
        decimals = 2 - math.floor(math.log10(self.unit))
        return f"normal({round(self.centre, decimals):.15g}, {WIDTH * self.unit:.3g})"

    def coefficient(self, x: Array, beside_intercept: bool) -> str:
        if beside_intercept:
            return f"normal(0, {WIDTH * self.unit / spread(x):.3g})"
        # With no intercept, a coefficient may have to carry the response's level too.
        size = math.hypot(self.unit, self.centre)
        return f"normal(0, {WIDTH * size / spread(x):.3g})"

    def group_sd(self, x: Array) -> str:
        return f"exponential({spread(x) / self.unit:.3g})"

    def other(self, template: str) -> str:
        return template.format(rate=f"{1 / self.response_sd:.3g}")
