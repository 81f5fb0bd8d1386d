"""Predictive checks of a response that is a category. Its positions are not numbers to average."""

import numpy as np

from harness.analysis.draws import count_of, in_parts
from harness.analysis.rows import row_count
from harness.arrays import Array, Values
from harness.model.evaluate import Scope, evaluate
from harness.model.tree import Model


def names_of(model: Model) -> list[str]:
    """Return "y = label" for each category of the first response, if it has categories."""
    likelihood = model.likelihoods[0]
    if not likelihood.law.distribution.has_categories:
        return []
    name = likelihood.response.name
    return [f"{name} = {label}" for label in model.labels[str(model.inputs[name].target)]]


def chances(model: Model, scope: Scope, count: int) -> Array:
    """Return the probabilities, with axes (draw, row, category)."""
    mean = model.likelihoods[0].law.mean
    assert mean is not None
    width, flat = model.size(mean.dims[-1]), np.atleast_2d(evaluate(mean, scope))
    return np.broadcast_to(flat.reshape(len(flat), -1, width), (count, row_count(model), width))


def _simulated(p: Array, weights: Array, rng: np.random.Generator) -> Array:
    """A row stands for as many cases as its weight, and for a part of one more."""
    whole, rest = np.divmod(weights, 1)
    counts = rng.multinomial(whole.astype(int), p)
    return counts + rest[:, None] * rng.multinomial(1, p) if rest.any() else counts


def statistics(
    model: Model, draws: Values, rng: np.random.Generator
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return each statistic of the data, and of data simulated from each draw."""
    likelihood, names = model.likelihoods[0], names_of(model)
    y = model.data[likelihood.response.name]
    weights = np.ones(len(y)) * (
        evaluate(likelihood.weight, Scope(model)) if likelihood.weight else 1
    )
    seen, found = np.eye(len(names))[y] * weights[:, None], []
    for part in in_parts(draws, seen.size):
        p = chances(model, Scope(model, part), count_of(part))
        p = p / p.sum(axis=-1, keepdims=True)
        counts = np.array([np.broadcast_to(seen, p.shape), _simulated(p, weights, rng)])
        # Pearson's statistic of one case, for each degree of freedom.
        squares = (1 / np.maximum(p, 1e-100) - 1) / (len(names) - 1)
        totals = [counts.sum(axis=2), (counts * squares).sum(axis=(2, 3))[..., None]]
        found.append(np.concatenate(totals, axis=-1) / weights.sum())
    titles = [*(f"share of {name}" for name in names), "squared standardised residuals"]
    actual, replicated = (dict(zip(titles, x.T, strict=True)) for x in np.hstack(found))
    return actual, replicated
