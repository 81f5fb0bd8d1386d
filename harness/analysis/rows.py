"""A model cut down to one likelihood, or to some of its rows."""

from dataclasses import replace

import numpy as np

from harness.arrays import Array
from harness.model.evaluate import evaluate
from harness.model.expressions import Take
from harness.model.tree import Likelihood, Model


def restricted(model: Model, rows: Array | slice) -> Model:
    """Return the model with only its first likelihood, on the chosen rows."""
    likelihood = model.likelihoods[0]
    dim = str(likelihood.response.dim)
    inputs = {
        name: replace(item, value=item.value[rows]) if item.dims[:1] == (dim,) else item
        for name, item in model.inputs.items()
    }
    sizes = {**model.sizes, dim: len(inputs[likelihood.response.name].value)}
    return replace(model, sizes=sizes, inputs=inputs, likelihoods=(likelihood,))


def with_trials(model: Model, likelihood: Likelihood) -> Array | slice:
    """Return the rows that observed something: one with no trials or no weight did not."""
    sizes = filter(None, [likelihood.law.first("trials"), likelihood.repeats])
    counts = np.prod([evaluate(size, model.data) > 0 for size in sizes], axis=0, dtype=bool)
    return slice(None) if counts.all() else np.asarray(counts)


def alone(model: Model, likelihood: Likelihood) -> Model:
    """Return the model with only this likelihood, on the rows that observed something."""
    return restricted(replace(model, likelihoods=(likelihood,)), with_trials(model, likelihood))


def looks_back(model: Model) -> bool:
    """Whether the first likelihood gives each row a law that reads the responses before it."""
    return model.likelihoods[0].has_lagged_response or reads_other_rows(model)


def reads_other_rows(model: Model) -> bool:
    likelihood = model.likelihoods[0]
    lagged = (x.vector for x in model.nodes if isinstance(x, Take) and x.vector.dim == x.dim)
    return likelihood.response.name in model.reads(*lagged)


def row_count(model: Model) -> int:
    return model.size(model.likelihoods[0].response.dim)


def weights_of(model: Model) -> Array:
    """Return how many times each row of the first likelihood counts."""
    repeats = model.likelihoods[0].repeats
    return model.data[repeats.name] if repeats else np.ones(row_count(model))


def trials_of(model: Model) -> Array | int:
    """Return what the first response is out of: its trials, or else 1."""
    trials = model.likelihoods[0].law.first("trials")
    return np.asarray(evaluate(trials, model.data)) if trials else 1


def response_of(model: Model) -> Array:
    """Return the first response, as a share if it is out of trials."""
    return np.asarray(model.data[model.likelihoods[0].response.name] / trials_of(model))
