"""The families and links of formulas."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from harness.model.distributions import WRITABLE, Distribution, by_mean, excess_zeros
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
    "logm1": Link(
        lambda eta: 1 + call("exp", eta),
        lambda x: np.log(x - 1),
        lambda eta: 1 + np.exp(eta),
        np.exp,
    ),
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


class Other(NamedTuple):
    """A further parameter of a family."""

    name: str
    # Its default prior. {rate} is one over the response's spread.
    prior: str
    # Its link, where a formula models it.
    link: str


@dataclass(frozen=True)
class Family:
    distribution: Distribution
    # The first link is the default.
    links: tuple[str, ...]
    # The distribution's argument that the predictor sets.
    mean: str
    # What the response is: a measurement, a count, a number of successes, a size or a share that
    # varies in step with its mean, or a measurement once its logarithm is taken.
    kind: Literal["loc", "mean", "p", "size", "logarithm"]
    # By the distribution's other arguments.
    others: Mapping[str, Other] = field(default_factory=dict)

    def with_others(self, **others: Other) -> Family:
        return replace(self, others={**self.others, **others})


def _zero_inflated(family: Family) -> Family:
    wrapped = replace(family, distribution=excess_zeros.zero_inflated(family.distribution))
    return wrapped.with_others(zi=Other("zi", "beta(1, 1)", "logit"))


def _hurdle(family: Family) -> Family:
    wrapped = replace(family, distribution=excess_zeros.hurdle(family.distribution))
    return wrapped.with_others(hu=Other("hu", "beta(1, 1)", "logit"))


_SIGMA = Other("sigma", "exponential({rate})", "log")
_DF = Other("df", "gamma(2, 0.1)", "log")
_DISPERSION = Other("dispersion", "lognormal(2, 2)", "log")
_PHI = Other("phi", "lognormal(2, 3)", "log")
_REAL, _POSITIVE = ("identity", "log"), ("log", "identity")
_CHANCE = ("logit", "probit", "cloglog", "log", "identity")

_NORMAL = Family(WRITABLE["normal"], _REAL, "loc", "loc", {"scale": _SIGMA})
_STUDENT = Family(WRITABLE["student_t"], _REAL, "loc", "loc", {"df": _DF, "scale": _SIGMA})
_LOGNORMAL = Family(WRITABLE["lognormal"], ("identity",), "loc", "logarithm", {"scale": _SIGMA})
_GAMMA = Family(by_mean.GAMMA, _POSITIVE, "mean", "size").with_others(
    shape=Other("shape", "lognormal(1, 3)", "log")
)
_BETA = Family(by_mean.BETA, _CHANCE, "mean", "size", {"phi": _PHI})
_BINOMIAL = Family(WRITABLE["binomial"], _CHANCE, "p", "p")
_POISSON = Family(WRITABLE["poisson"], _POSITIVE, "mean", "mean")
_NEGATIVE_BINOMIAL = Family(
    WRITABLE["negative_binomial"], _POSITIVE, "mean", "mean", {"dispersion": _DISPERSION}
)
_NEGBINOMIAL = _NEGATIVE_BINOMIAL.with_others(dispersion=_DISPERSION._replace(name="shape"))

FAMILIES = {
    "normal": _NORMAL,
    "gaussian": _NORMAL,
    "student_t": _STUDENT,
    "student": _STUDENT.with_others(df=_DF._replace(name="nu", link="logm1")),
    "skew_normal": Family(by_mean.SKEW_NORMAL, _REAL, "mean", "loc").with_others(
        sd=_SIGMA, alpha=Other("alpha", "normal(0, 4)", "identity")
    ),
    "lognormal": _LOGNORMAL,
    "gamma": _GAMMA,
    "Gamma": _GAMMA,
    "weibull": Family(by_mean.WEIBULL, _POSITIVE, "mean", "size").with_others(
        shape=Other("shape", "lognormal(0.5, 1.5)", "log")
    ),
    "exponential": Family(by_mean.EXPONENTIAL, _POSITIVE, "mean", "size"),
    "beta": _BETA,
    "Beta": _BETA,
    "bernoulli": Family(WRITABLE["bernoulli"], _CHANCE, "p", "p"),
    "binomial": _BINOMIAL,
    "beta_binomial": Family(
        by_mean.BETA_BINOMIAL, _CHANCE, "mean", "p", {"phi": _PHI._replace(prior="lognormal(3, 2)")}
    ),
    "poisson": _POISSON,
    "negative_binomial": _NEGATIVE_BINOMIAL,
    "negbinomial": _NEGBINOMIAL,
    "zero_inflated_poisson": _zero_inflated(_POISSON),
    "zero_inflated_negbinomial": _zero_inflated(_NEGBINOMIAL),
    "zero_inflated_binomial": _zero_inflated(_BINOMIAL),
    "hurdle_poisson": _hurdle(_POISSON),
    "hurdle_negbinomial": _hurdle(_NEGBINOMIAL),
    "hurdle_gamma": _hurdle(_GAMMA),
    "hurdle_lognormal": _hurdle(_LOGNORMAL),
}
