"""The families and links of formulas."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from harness.model.expressions import Expr, call


@dataclass(frozen=True)
class Link:
    inverse: Callable[[Expr], Expr]
    # In numbers: the link, its inverse, and the slope of that.
    forward: Callable[[Any], Any]
    mean: Callable[[Any], Any]
    slope: Callable[[Any], Any]


LINKS = {
    "identity": Link(lambda eta: eta, np.asarray, np.asarray, np.ones_like),
    "log": Link(lambda eta: call("exp", eta), np.log, np.exp, np.exp),
    "logit": Link(
        lambda eta: call("logistic", eta),
        special.logit,
        special.expit,
        lambda eta: 0.25 / np.cosh(eta / 2) ** 2,
    ),
    "probit": Link(
        lambda eta: call("normal_cdf", eta),
        special.ndtri,
        special.ndtr,
        lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
    ),
    "cloglog": Link(
        lambda eta: 1 - call("exp", -call("exp", eta)),
        lambda p: np.log(-np.log1p(-p)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta: np.exp(eta - np.exp(eta)),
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
