"""Simulated data: what the priors imply, and whether the posterior reproduces what was seen."""

from typing import Any

import numpy as np

from harness.analysis.draws import describe
from harness.analysis.predictor import Predictor, expected
from harness.arrays import Array, Values
from harness.model.evaluate import Scope, draw, draw_prior, evaluate
from harness.model.tree import Model

PROBABILITIES = np.linspace(0.01, 0.99, 50)
MAX_ROWS_SHOWN = 400


def _simulate(
    model: Model, scope: Scope, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return simulated responses and the observed ones, as shares if they are out of trials."""
    likelihood = model.likelihoods[0]
    y, trials = model.data[likelihood.response.name], likelihood.law.named.get("n")
    per = np.maximum(evaluate(trials, scope), 1) if trials else 1
    return draw(likelihood.law, scope, (count, len(y)), rng) / per, y / per


def prior_predictive(model: Model, count: int, rng: np.random.Generator) -> dict[str, Any] | None:
    """Return quantiles of the simulated response; for a yes/no one, of its probability."""
    likelihood, scope = model.likelihoods[0], draw_prior(model, count, rng)
    simulated, observed = _simulate(model, scope, count, rng)
    if is_binary := likelihood.law.distribution.name == "bernoulli":
        simulated = np.broadcast_to(
            evaluate(expected(likelihood) or likelihood.response, scope), simulated.shape
        )
    finite = simulated[np.isfinite(simulated)]
    if finite.size < simulated.size / 2:
        return None
    return {
        "response": f"probability of {likelihood.response.name}" if is_binary else _name(model),
        "probabilities": PROBABILITIES,
        "simulated": np.quantile(finite[:: 1 + finite.size // 100_000], PROBABILITIES),
        "observed": None if is_binary else np.quantile(observed, PROBABILITIES),
    }


def _name(model: Model) -> str:
    likelihood = model.likelihoods[0]
    trials = getattr(likelihood.law.named.get("n"), "name", None)
    return f"{likelihood.response.name} / {trials}" if trials else likelihood.response.name


def posterior_predictive(model: Model, draws: Values, rng: np.random.Generator) -> dict[str, Any]:
    simulated, observed = _simulate(
        model, Scope(model, draws), len(next(iter(draws.values()))), rng
    )
    centre, variance = simulated.mean(axis=0), simulated.var(axis=0)
    statistics = {
        "mean": lambda y: y.mean(axis=-1),
        "sd": lambda y: y.std(axis=-1),
        "lowest": lambda y: y.min(axis=-1),
        "highest": lambda y: y.max(axis=-1),
        "squared standardised residuals": (
            lambda y: ((y - centre) ** 2 / np.where(variance > 0, variance, np.inf)).mean(axis=-1)
        ),
    }
    is_binary = model.likelihoods[0].law.distribution.name == "bernoulli"
    checks = []
    for name in ("mean", "squared standardised residuals") if is_binary else statistics:
        replicated, actual = statistics[name](simulated), statistics[name](observed)
        tail = np.mean(replicated > actual) + np.mean(replicated == actual) / 2
        checks.append({"statistic": name, "observed": actual, **describe(replicated), "p": tail})
    result: dict[str, Any] = {"response": _name(model), "checks": checks}
    if not is_binary:
        rows = np.unique(np.linspace(0, len(observed) - 1, 5000).astype(int))
        intervals, seen = describe(simulated[:, rows]), observed[rows]
        result["coverage"] = np.mean((intervals["low"] <= seen) & (seen <= intervals["high"]))
        step = -(-len(rows) // MAX_ROWS_SHOWN)
        result["rows"] = {
            "observed": seen[::step],
            **{key: x[::step] for key, x in intervals.items()},
        }
    return result


def fitted_histogram(predictor: Predictor, draws: Values) -> dict[str, Any] | None:
    """Return the counts of fitted probabilities, apart for each outcome of a yes/no response."""
    y = predictor.response()
    if not set(np.unique(y)) <= {0, 1}:
        return None
    fitted = np.broadcast_to(predictor.by_row(draws, {}).mean(axis=0), y.shape)
    edges = np.linspace(min(0, fitted.min()), max(1, fitted.max()), 41)
    name = predictor.likelihood.response.name
    return {
        "edges": edges,
        "counts": {f"{name} = {k}": np.histogram(fitted[y == k], edges)[0] for k in (0, 1)},
    }
