"""Finds draws at which JAGS, which works with probabilities, loses those of the data.

Its `phi` stops short of 0 and 1, so that an outlier ceases to count. Its other links reach them,
which walls off part of the posterior.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from harness.arrays import Values
from harness.backends.jags.spellings import DISTRIBUTIONS
from harness.errors import BackendError
from harness.model.evaluate import Scope, evaluate
from harness.model.tree import Likelihood, Model

# The printer writes these with no 1 - p.
SYMMETRIC = ("bernoulli_logit", "bernoulli_probit")
CLOGLOG = ("bernoulli_cloglog", "binomial_cloglog")
# The least probability that keeps two digits: as it stands, and as a difference from 1.
_DIRECT, _DIFFERENCE = 1e-300, 1e-14
# For each link, the predictor at which a success has a probability, and that for a failure.
_LINKS: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "logit": (special.logit, lambda p: -special.logit(p)),
    "probit": (special.ndtri, lambda p: -special.ndtri(p)),
    "cloglog": (np.log, lambda p: np.log(-np.log(p))),
}
_CELLS_AT_ONCE = 2_000_000


def _limits(likelihood: Likelihood, link: str) -> tuple[float, float]:
    """Return the least predictor for a row with a success, and the most for one with a failure."""
    name, is_plain = likelihood.law.distribution.name, likelihood.weight is None
    low = _LINKS[link][0](_DIFFERENCE if name in CLOGLOG else _DIRECT)
    if is_plain and name in CLOGLOG:
        return low, np.inf
    return low, _LINKS[link][1](_DIRECT if is_plain and name in SYMMETRIC else _DIFFERENCE)


def _refuse_rounded_categories(model: Model, likelihood: Likelihood, flat: Values) -> None:
    """A cumulative probability is a difference from 1, and the others are ratios of odds."""
    law, name = likelihood.law, likelihood.response.name
    step = max(_CELLS_AT_ONCE // model.size(*law.arguments[0].dims, likelihood.response.dim), 1)
    for first in range(0, len(next(iter(flat.values()))), step):
        scope = Scope(model, {key: x[first : first + step] for key, x in flat.items()})
        if "thresholds" in law.named:
            rounded = evaluate(law.density(likelihood.response), scope) < np.log(_DIFFERENCE)
        else:
            rounded = np.abs(evaluate(law.named["eta"], scope)) > -np.log(_DIRECT)
        if rounded.any():
            raise BackendError(
                f"JAGS rounds the probability of {name} in rows that lie too far out, so its draws"
                " would be wrong. Check them for mistakes, or use another backend."
            )


def refuse_rounded(model: Model, values: Values) -> None:
    flat = {name: x.reshape(-1, x.shape[-1]) for name, x in values.items()}
    for likelihood in model.likelihoods:
        law, response = likelihood.law, likelihood.response
        if law.distribution.has_categories:
            _refuse_rounded_categories(model, likelihood, flat)
            continue
        link = law.distribution.name.rpartition("_")[2]
        if link not in _LINKS or law.distribution.name not in DISTRIBUTIONS:
            continue
        hits = model.data[response.name]
        misses = (evaluate(law.named["n"], Scope(model)) if "n" in law.named else 1) - hits
        low, high = _limits(likelihood, link)
        rounded = np.zeros(np.size(hits), dtype=bool)
        step = max(_CELLS_AT_ONCE // len(rounded), 1)
        for first in range(0, len(next(iter(flat.values()))), step):
            scope = Scope(model, {name: x[first : first + step] for name, x in flat.items()})
            eta = np.atleast_2d(evaluate(law.named["eta"], scope))
            beyond = ((hits > 0) & (eta < low)) | ((misses > 0) & (eta > high))
            if likelihood.weight:
                beyond = beyond & (evaluate(likelihood.weight, scope) > 0)
            rounded |= beyond.any(axis=0)
        if rounded.any():
            raise BackendError(
                f"JAGS rounds the probability of {response.name} in {rounded.sum():,} of its rows,"
                f" which lie too far out on the {link} scale, so its draws would be wrong."
                " Check them for mistakes, or use another backend."
            )
