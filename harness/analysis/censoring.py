"""The true values of a censored response, drawn so that simulated ones have their like to meet.

Under a right model, data that are completed with each draw's own parameters follow the same law as
that draw's simulation (Gelman and others 2005), so a check keeps its rate of false alarms.
"""

from dataclasses import replace

import numpy as np

from harness.analysis.rows import response_of
from harness.arrays import Array
from harness.model.distributions.nesting import SIDES
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Ref
from harness.model.simulate import draw
from harness.model.tree import Model


def _sides(model: Model) -> list[Array]:
    """Return how each value of the first response was seen, and then any intervals' ends."""
    law = model.likelihoods[0].law
    own = law.arguments[len(law.uncensored().arguments) :]
    return [evaluate(expr, model.data) for expr in own] or [np.zeros(len(response_of(model)))]


def is_censored(model: Model) -> Array:
    return np.asarray(_sides(model)[0] != SIDES["none"])


def completed(model: Model, scope: Scope, count: int, rng: np.random.Generator) -> Array:
    """Return the first response. If any value is censored, it has axes (draw, row)."""
    y, (side, *ends), law = response_of(model), _sides(model), model.likelihoods[0].law.uncensored()
    if not (rows := is_censored(model)).any():
        return y
    bounds = (
        np.where(side == SIDES["left"], -np.inf, y + law.distribution.support.whole),
        np.select([side == SIDES["left"], side == SIDES["right"]], [y, np.inf], (y, *ends)[-1]),
    )
    values = (*(evaluate(expr, scope) for expr in law.arguments), *bounds)
    own = {str(i): np.broadcast_to(x, (count, len(y)))[:, rows] for i, x in enumerate(values)}
    *arguments, low, high = (Ref((), name) for name in own)
    between = replace(law, arguments=tuple(arguments), lower=low, upper=high)
    whole = np.tile(y.astype(float), (count, 1))
    drawn = draw(between, own, (count, int(rows.sum())), rng)
    whole[:, rows] = np.where(np.isnan(drawn), y[rows], drawn)
    return whole
