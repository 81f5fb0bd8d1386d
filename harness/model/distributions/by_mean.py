"""The laws as a regression takes them: by their mean, and a shape or an sd that all rows share."""

import math

from harness.model.distributions import continuous, counts
from harness.model.distributions.declaration import (
    LOCATION,
    SCALE,
    SHAPE,
    SKEW,
    TRIALS,
    Argument,
    exp,
    lgamma,
)
from harness.model.distributions.domains import POSITIVE, UNIT
from harness.model.distributions.forms import restated, with_links
from harness.model.expressions import Expr, call, number

_BASES = {item.name: item for item in (*continuous.WRITABLE, *counts.WRITABLE)}
_SIZE, _SHARE = Argument(POSITIVE, "level"), Argument(UNIT, "level")
_CHANCES = ("logit", "probit", "cloglog")


def _skew_normal(mean: Expr, sd: Expr, alpha: Expr) -> tuple[Expr, ...]:
    lean = math.sqrt(2 / math.pi) * alpha / call("sqrt", 1 + alpha**2)
    scale = sd / call("sqrt", 1 - lean**2)
    return mean - scale * lean, scale, alpha


# fmt: off
EXPONENTIAL = with_links(
    restated(
        _BASES["exponential"], "exponential_mean", {"mean": _SIZE},
        lambda mean: (number(1) / mean,), mean=lambda mean: mean, is_glm=True,
    ),
    "log", is_concave=True,
)
GAMMA = with_links(
    restated(
        _BASES["gamma"], "gamma_mean", {"mean": _SIZE, "shape": SHAPE},
        lambda mean, shape: (shape, shape / mean), mean=lambda mean, shape: mean, is_glm=True,
    ),
    "log", is_concave=True,
)
WEIBULL = with_links(
    restated(
        _BASES["weibull"], "weibull_mean", {"mean": _SIZE, "shape": SHAPE},
        lambda mean, shape: (shape, mean * exp(-lgamma(1 + number(1) / shape))),
        mean=lambda mean, shape: mean,
    ),
    "log", is_concave=True,
)
BETA = with_links(
    restated(
        _BASES["beta"], "beta_mean", {"mean": _SHARE, "phi": SHAPE},
        lambda mean, phi: (mean * phi, (1 - mean) * phi), mean=lambda mean, phi: mean,
    ),
    *_CHANCES,
)
BETA_BINOMIAL = with_links(
    restated(
        _BASES["beta_binomial"], "beta_binomial_mean", {"n": TRIALS, "mean": _SHARE, "phi": SHAPE},
        lambda n, mean, phi: (n, mean * phi, (1 - mean) * phi), mean=lambda n, mean, phi: mean,
    ),
    *_CHANCES,
)
SKEW_NORMAL = restated(
    _BASES["skew_normal"], "skew_normal_mean", {"mean": LOCATION, "sd": SCALE, "alpha": SKEW},
    _skew_normal, mean=lambda mean, sd, alpha: mean, is_concave=True,
)
# fmt: on
