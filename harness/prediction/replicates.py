"""What a model says of the rows that were fitted: their densities, and responses drawn again."""

from dataclasses import replace

import numpy as np

from harness.analysis.draws import count_of, in_parts
from harness.analysis.importance import log_densities
from harness.analysis.rows import row_count
from harness.arrays import Array, Values
from harness.model.evaluate import Scope, evaluate
from harness.model.expressions import Ref
from harness.model.simulate import draw
from harness.model.tree import Model

_HUGE = 1e100


def pointwise(single: Model, draws: Values) -> Array:
    """Return the log density of each row of a model's one likelihood, with axes (draw, row)."""
    found, done = np.empty((count_of(draws), row_count(single))), 0
    for part in log_densities(single, draws):
        found[:, done : (done := done + len(part))] = part.T
    return found


def simulated(single: Model, draws: Values, rng: np.random.Generator) -> Array:
    """Return new responses before any censoring, with axes (draw, element)."""
    likelihood = single.likelihoods[0]
    law, size = likelihood.law.uncensored(), single.size(*likelihood.response.dims)
    refs = tuple(Ref(expr.dims, f" {name}") for name, expr in law.named.items())
    found, done = np.empty((count_of(draws), size)), 0
    for part in in_parts(draws, single.widest):
        scope, count = Scope(single, part), count_of(part)
        for ref, expr in zip(refs, law.arguments, strict=True):
            x = np.asarray(evaluate(expr, scope))
            # Vague priors reach the ends of the floats, where NumPy's generators raise errors.
            safe = np.clip(x, np.where(x > 0, 1 / _HUGE, -_HUGE), _HUGE)
            scope[ref.name] = safe if x.dtype.kind == "f" else x
        drawn = draw(replace(law, arguments=refs), scope, (count, size), rng)
        found[done : (done := done + count)] = drawn
    return found
