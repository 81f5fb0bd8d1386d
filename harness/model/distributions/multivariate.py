"""The distributions of a vector or a matrix."""

from typing import Any

import numpy as np

from harness.model import algebra
from harness.model.distributions.declaration import (
    LOG_2,
    LOG_PI,
    SHAPE,
    Argument,
    Distribution,
    lgamma,
    log,
    positive,
)
from harness.model.distributions.domains import POSITIVE, REAL, UNIT, Domain
from harness.model.expressions import Expr
from harness.model.transforms import CorrelationRoot, Simplex


def _dirichlet(x: Expr, concentration: Expr) -> Expr:
    terms = (concentration - 1) * log(x) - lgamma(concentration)
    return algebra.summed(terms) + lgamma(algebra.summed(concentration))


def _shares(rng: np.random.Generator, concentration: Any, size: int) -> Any:
    gammas = rng.gamma(concentration)
    return gammas / gammas.sum(axis=-1, keepdims=True)


def _lkj(root: Expr, eta: Expr, position: Expr) -> Expr:
    """Lewandowski, Kurowicka and Joe (2009): row i of the root is a point on a half sphere."""
    half = (algebra.summed(1 + 0 * position) - position) / 2 + eta
    past = (position - 1) / 2
    constant = lgamma(half + past) - lgamma(half) - past * LOG_PI
    powers = positive(past) * (2 * half - 2)
    return algebra.summed(powers * log(algebra.diagonal(root)) + constant)


def _correlation_root(rng: np.random.Generator, eta: Any, position: Any, size: int) -> Any:
    width = position.shape[-1]
    rows = np.tril(rng.standard_normal((size, width, width)), -1)
    rows += np.sqrt(rng.chisquare(2 * eta[:, None] + width - position))[..., None] * np.eye(width)
    rows[:, 0, 0] = 1
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def _normal(x: Expr, loc: Expr, root: Expr) -> Expr:
    z = algebra.solved(root, x - loc)
    constant = algebra.summed(log(algebra.diagonal(root)) + 0.5 * (LOG_2 + LOG_PI))
    return -0.5 * algebra.summed(z**2) - constant


# fmt: off
DIRICHLET = Distribution(
    "dirichlet", {"concentration": Argument(POSITIVE, "exponent", 1)}, UNIT, _dirichlet, _shares,
    mean=lambda a: a / algebra.as_columns(algebra.summed(a), a.dims[-1]),
    event=1, constraint=Simplex(), is_concave=True,
)
# The law of a correlation matrix's Cholesky factor. `position` is `algebra.positions`.
LKJ_CHOLESKY = Distribution(
    "lkj_cholesky", {"eta": SHAPE, "position": Argument(POSITIVE, "data", 1)},
    Domain("between -1 and 1", -1, 1, closed=True), _lkj, _correlation_root,
    event=2, constraint=CorrelationRoot(),
)
# `root` is the Cholesky factor of the covariance.
NORMAL_CHOLESKY = Distribution(
    "multivariate_normal_cholesky",
    {"loc": Argument(REAL, "location", 1), "root": Argument(REAL, "scale", 2)}, REAL, _normal,
    lambda rng, loc, root, size: loc + np.matvec(root, rng.standard_normal(loc.shape)),
    mean=lambda loc, root: loc,
    event=1, is_concave=True, is_joint_normal=True,
)
# fmt: on
