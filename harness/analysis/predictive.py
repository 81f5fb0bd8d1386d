"""Simulated data: what the priors imply, and whether the posterior reproduces what was seen.

Each function takes a model with one likelihood, as `rows.alone` gives it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from harness.analysis import category_checks, censoring, joint
from harness.analysis.draws import affordable, band_of, count_of, describe, summary_of, widest
from harness.analysis.predictor import Predictor
from harness.analysis.rows import (
    looks_back,
    response_of,
    restricted,
    row_count,
    trials_of,
    weights_of,
)
from harness.arrays import Array, Values
from harness.formats.findings import Fitted, PosteriorPredictive, PredictiveCheck, PriorPredictive
from harness.model import weighted
from harness.model.distributions import BINARY, Distribution
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Ref
from harness.model.simulate import draw, draw_prior
from harness.model.tree import Model

PROBABILITIES = np.linspace(0.01, 0.99, 50)
MAX_ROWS_SHOWN, _PRIOR_ROWS = 400, 1000
# A check raises an alarm when its p is within ALARM of 0 or 1. Under a right model each tail then
# has a chance of at most twice that (Meng 1994), and simulation error adds a little.
ALARM, FALSE_ALARM_RATE = 0.01, 0.05
_HUGE = 1e100
_ZEROS = "share of zeros"


def _arguments(model: Model, scope: Scope) -> dict[str, Array]:
    law = model.likelihoods[0].law.uncensored()
    return {name: evaluate(expr, scope) for name, expr in law.named.items()}


def _simulate(
    model: Model, scope: Scope, arguments: Values, count: int, rng: np.random.Generator
) -> Array:
    """Return simulated responses, as shares if they are out of trials."""
    scope.update({f" {name}": x for name, x in arguments.items()})
    law = model.likelihoods[0].law.uncensored()
    law = replace(law, arguments=tuple(Ref((), f" {x}") for x in arguments))
    return np.asarray(draw(law, scope, (count, row_count(model)), rng) / trials_of(model))


def _is_binary(model: Model) -> bool:
    return model.likelihoods[0].law.distribution.support is BINARY


def prior_predictive(whole: Model, rng: np.random.Generator) -> PriorPredictive | None:
    """Return quantiles of the simulated response; for a yes/no one, of its probability."""
    if looks_back(whole):
        return None
    whole = joint.marginal(whole)
    model = restricted(whole, rng.permutation(row_count(whole))[:_PRIOR_ROWS])
    count = min(500, affordable(widest(model), 150_000))
    likelihood, scope = model.likelihoods[0], draw_prior(model, count, rng)
    is_binary = _is_binary(model) or likelihood.law.distribution.has_categories
    if likelihood.law.distribution.has_categories:
        simulated = category_checks.chances(model, scope, count)
    elif is_binary:
        chances = evaluate(likelihood.law["level"], scope)
        simulated = np.broadcast_to(chances, (count, row_count(model)))
    else:
        # Vague priors reach the ends of the floats, where NumPy's generators raise errors.
        arguments = {
            name: np.clip(x, np.where(x > 0, 1 / _HUGE, -_HUGE), _HUGE)
            for name, x in _arguments(model, scope).items()
        }
        simulated = _simulate(model, scope, arguments, count, rng)
    if (is_finite := np.isfinite(simulated)).mean() < 0.5:
        return None
    weights = np.broadcast_to(weights_of(model), np.moveaxis(simulated, 1, -1).shape)
    weights = np.moveaxis(weights, -1, 1)[is_finite]
    observed = None
    if not (is_binary or censoring.is_censored(whole).any()):
        observed = weighted.quantiles(response_of(whole), PROBABILITIES, weights_of(whole)).tolist()
    return {
        "response": f"probability of {likelihood.response.name}" if is_binary else _name(model),
        "probabilities": PROBABILITIES.tolist(),
        "simulated": weighted.quantiles(simulated[is_finite], PROBABILITIES, weights).tolist(),
        "observed": observed,
    }


def _name(model: Model) -> str:
    likelihood = model.likelihoods[0]
    trials = getattr(likelihood.law.first("trials"), "name", None)
    return f"{likelihood.response.name} / {trials}" if trials else likelihood.response.name


def _statistics(
    law: Distribution, centre: Array, precision: Array, weights: Array, y: Array
) -> dict[str, Array]:
    """Return each statistic of responses. A residual is measured from its own draw's fit."""
    squares = ((np.log(y) if law.is_logarithmic else y) - centre) ** 2 * precision
    found = {"mean": weighted.mean(y, weights)}
    overall = {"squared standardised residuals": weighted.mean(squares, weights)}
    if law.support is BINARY:
        return found | overall
    found["sd"] = weighted.sd(y, weights)
    if law.support.whole or law.has_atom:
        found[_ZEROS] = weighted.mean(y == 0, weights)
    # A row may stand for several cases or be one that counts for more, and the extremes of the two
    # differ. With one simulated value for each row, averages are safe either way.
    if (weights != 1).any():
        return found | overall
    found |= {"lowest": y.min(axis=-1), "highest": y.max(axis=-1)}
    return found | overall | {"largest standardised residual": np.sqrt(squares.max(axis=-1))}


def _checked(model: Model, actuals: Values, replicates: Values) -> PosteriorPredictive:
    checks: list[PredictiveCheck] = []
    for name, actual in actuals.items():
        # Values that each follow the observed past make no series, so only their residuals count.
        if looks_back(model) and "residual" not in name:
            continue
        replicated = replicates[name]
        if name == _ZEROS and not (actual.any() or replicated.any()):
            continue
        # Shares that tie can differ by the order in which they were added.
        ties = np.isclose(replicated, actual, rtol=1e-13, atol=0)
        p = np.mean(np.where(ties, 0.5, replicated > actual))
        checks.append(
            {
                "statistic": name,
                "observed": np.mean(actual),
                **summary_of(replicated),
                "p": p,
                "alarm": not ALARM <= p <= 1 - ALARM,
            }
        )
    return {
        "response": _name(model) + ", one step ahead" * looks_back(model),
        "checks": checks,
        "alarm_below": ALARM,
        "false_alarm_rate": FALSE_ALARM_RATE,
    }


def posterior_predictive(
    model: Model, draws: Values, rng: np.random.Generator
) -> PosteriorPredictive:
    if model.likelihoods[0].law.distribution.has_categories:
        return _checked(model, *category_checks.statistics(model, draws, rng))
    together = (
        joint.replicates(model, draws, rng) if joint.ties_rows(model.likelihoods[0]) else None
    )
    model = joint.marginal(model)
    scope, weights = Scope(model, draws), weights_of(model)
    observed = censoring.completed(model, scope, count_of(draws), rng)
    law, arguments = model.likelihoods[0].law.uncensored().distribution, _arguments(model, scope)
    simulated = _simulate(model, scope, arguments, count_of(draws), rng)
    simulated = simulated if together is None else together
    # Any function of the arguments keeps a check valid, so a truncated law uses its parent's.
    centre, unit = law.standard(*arguments.values()) if law.standard else (np.zeros(1), np.ones(1))
    statistics = partial(_statistics, law, centre, 1 / np.where(unit, unit, np.inf) ** 2, weights)
    # A truncation may keep too little to draw from. Whether it does is no matter of the response,
    # so to put the observed value there leaves every check valid.
    undrawn = np.isnan(simulated)
    result = _checked(
        model, statistics(observed), statistics(np.where(undrawn, observed, simulated))
    )
    result["share_not_simulated"] = undrawn.mean()
    drawn = np.flatnonzero(~undrawn.any(axis=0))
    if len(drawn) and not _is_binary(model):
        rows = drawn[np.unique(np.linspace(0, len(drawn) - 1, 5000).astype(int))]
        intervals, seen = describe(simulated[:, rows]), observed[..., rows]
        is_inside = (intervals["low"] <= seen) & (seen <= intervals["high"])
        result["coverage"] = np.mean(weighted.mean(is_inside, weights[rows]))
        if len(rows := rows[~censoring.is_censored(model)[rows]]):
            rows = rows[:: -(-len(rows) // MAX_ROWS_SHOWN)]
            shown = response_of(model)[rows].tolist()
            result["rows"] = {"observed": shown, **band_of(simulated[:, rows])}
    return result


def fitted_histogram(predictor: Predictor, draws: Values) -> Fitted | None:
    """Return the counts of fitted probabilities, apart for each outcome of a yes/no response."""
    y = response_of(predictor.model)
    if predictor.categories or not set(np.unique(y)) <= {0, 1}:
        return None
    fitted = np.broadcast_to(predictor.fitted(draws).mean(axis=0), y.shape)
    edges = np.linspace(min(0, fitted.min()), max(1, fitted.max()), 41)
    name, weights = predictor.likelihood.response.name, weights_of(predictor.model)
    return {
        "edges": edges.tolist(),
        "counts": {
            f"{name} = {k}": np.histogram(fitted[y == k], edges, weights=weights[y == k])[
                0
            ].tolist()
            for k in (0, 1)
        },
    }
